//! What is drawn, before it has a place.

use crate::cli::cluster::dashboard::tone::Tone;

#[derive(Default)]
pub struct Figure {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// How many arrows there was no room for.
    pub left_out: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Wave,
    Application,
    /// Many of one state.
    Fold,
    /// A point where arrows meet, as for a glob.
    Join,
}

pub struct Node {
    pub kind: Kind,
    pub label: Label,
    pub detail: String,
    /// A wave's Applications, unless they have nodes of their own.
    pub contents: Vec<Label>,
    /// Something depends on it, and no arrow leads there.
    pub leads_on: bool,
    pub is_root: bool,
    pub is_on_path: bool,
}

pub struct Label {
    pub text: String,
    pub tone: Tone,
    /// For a pointer that rests on it, and for a screen reader.
    pub description: String,
    pub address: String,
    /// The search has found it, or the page is about it.
    pub is_picked: bool,
}

/// It leads from what goes first.
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub is_on_path: bool,
}

impl Node {
    pub fn blank(kind: Kind) -> Self {
        let (text, description, address, detail, contents) = Default::default();
        let label = Label { text, tone: Tone::Healthy, description, address, is_picked: false };
        Self { kind, label, detail, contents, leads_on: false, is_root: false, is_on_path: false }
    }
}
