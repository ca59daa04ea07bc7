//! What the nodes of a picture say, and where they lead.

use std::collections::HashMap;

use super::figure::{Kind, Label, Node};
use super::order::{Focus, Order};
use crate::cli::cluster::dashboard::address::{self, Search};
use crate::cli::cluster::dashboard::rows::{Row, short_name};
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::output::count;
use crate::cli::cluster::verdicts::Verdicts;

/// Of the Applications in a wave's box.
const MOST_LINES: usize = 6;

pub struct Labels<'a> {
    verdicts: &'a Verdicts<'a>,
    by_wave: HashMap<&'a str, Vec<&'a Row<'a>>>,
    search: &'a Search,
    focus: Option<Focus>,
}

impl<'a> Labels<'a> {
    pub fn new(verdicts: &'a Verdicts<'a>, rows: &'a [Row<'a>], search: &'a Search, focus: Option<Focus>) -> Self {
        let mut by_wave: HashMap<&str, Vec<&Row<'_>>> = HashMap::new();
        for (wave, row) in rows.iter().filter_map(|row| Some((row.wave?, row))) {
            by_wave.entry(wave).or_default().push(row);
        }
        Self { verdicts, by_wave, search, focus }
    }

    pub fn is_picked(&self, row: &Row<'_>) -> bool {
        let is_focus = self.focus.is_some_and(|focus| row.entry == Some(focus.entry));
        is_focus || !self.search.is_empty() && row.matches(self.search)
    }

    /// The Applications in a wave's box. Those of a split wave have nodes of their own.
    pub fn contents(&self, batch: usize) -> &[&Row<'_>] {
        let layout = &self.verdicts.layout;
        let wave = &layout.waves[layout.batches[batch].wave as usize];
        self.by_wave.get(&*wave.name).filter(|_| wave.batch == batch && !wave.is_split).map_or(&[], Vec::as_slice)
    }

    pub fn node(&self, batch: usize, order: &Order<'_>) -> Node {
        let layout = &self.verdicts.layout;
        let index = layout.batches[batch].wave as usize;
        let (wave, is_root) = (&*layout.waves[index].name, order.root == Some(batch));
        if let Some(row) = order.rows[batch] {
            let detail = if layout.waves.len() > 1 { format!("{} · {wave}", row.word) } else { row.word.clone() };
            return Node { label: self.label(row), detail, is_root, ..Node::blank(Kind::Application) };
        }
        let status = self.verdicts.wave(index);
        let detail =
            status.map_or("Unknown".to_owned(), |it| format!("{:?} · {}/{}", it.phase, it.passing, it.applications));
        let cause = status.and_then(|it| it.message.as_ref()).map(|message| format!(": {message}")).unwrap_or_default();
        let label = Label {
            text: format!("wave {wave}"),
            tone: order.tones[batch],
            description: format!("wave {wave}, {detail}{cause}"),
            address: address::part_of(&self.verdicts.gate.key, Some(wave), None),
            is_picked: false,
        };
        Node { label, detail, contents: self.lines(wave, self.contents(batch)), is_root, ..Node::blank(Kind::Wave) }
    }

    fn lines(&self, wave: &str, rows: &[&Row<'_>]) -> Vec<Label> {
        let mut rows = rows.to_vec();
        rows.sort_by_cached_key(|row| !self.is_picked(row));
        let is_telling = |row: &&&Row<'_>| rows.len() <= MOST_LINES || row.tone < Tone::Waiting || self.is_picked(row);
        let (shown, rest) = rows.split_at(rows.iter().take(MOST_LINES).take_while(is_telling).count());
        let counts = Tone::ALL.map(|tone| (tone, rest.iter().filter(|row| row.tone == tone).count()));
        let folds = counts
            .into_iter()
            .filter(|(_, number)| *number > 0)
            .map(|(tone, number)| self.folded(number, Some(wave), tone));
        shown.iter().map(|row| self.label(row)).chain(folds).collect()
    }

    fn label(&self, row: &Row<'_>) -> Label {
        let cause = if row.message.is_empty() { String::new() } else { format!(": {}", row.message) };
        Label {
            text: short_name(&row.key, &self.verdicts.gate.key.namespace),
            tone: row.tone,
            description: format!("{}, {}{cause}", row.key, row.word),
            address: address::application(&row.key),
            is_picked: self.is_picked(row),
        }
    }

    /// Of Applications in a wave, or with none named of waves.
    pub fn folded(&self, number: usize, wave: Option<&str>, tone: Tone) -> Label {
        let what = count(number, if wave.is_some() { "Application" } else { "wave" });
        Label {
            text: format!("{number} {}", tone.name()),
            tone,
            description: format!("{what}, {}; follow the link to list them", tone.name()),
            address: address::part_of(&self.verdicts.gate.key, wave, Some(tone)),
            is_picked: false,
        }
    }
}
