//! What comes before what in a gate, along `after`, `gates` and `depends-on`.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::engine::layout::{Holds, Layout};

/// Each costs a pass over the gate to find, and a byte for each batch to keep.
const MOST_REMEMBERED: usize = 64;

/// How one Application stands to another, the most favourable to the first coming first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    Before,
    /// They share a wave that has no edges.
    Beside,
    /// They lie in branches that no path ties together.
    Unordered,
    After,
    /// They are in no gate and under separate roots, whose numbers nothing compares.
    Apart,
}

#[derive(Default)]
pub struct Precedence {
    is_line: bool,
    /// By batch: the batches that come after it.
    later: RefCell<HashMap<u32, Vec<bool>>>,
}

impl Precedence {
    pub fn of(layout: &Layout) -> Self {
        Self { is_line: layout.is_line(), later: RefCell::default() }
    }

    /// Of two batches of the layout that it was made for.
    pub fn relation(&self, layout: &Layout, first: u32, second: u32) -> Relation {
        if first == second {
            return Relation::Beside;
        }
        let (lower, upper, relation) =
            if first < second { (first, second, Relation::Before) } else { (second, first, Relation::After) };
        if self.is_line {
            return relation;
        }
        let mut known = self.later.borrow_mut();
        if known.len() >= MOST_REMEMBERED && !known.contains_key(&lower) {
            known.clear();
        }
        let find = || earlier_of(layout, [(lower, ())]).iter().map(Option::is_some).collect();
        if known.entry(lower).or_insert_with(find)[upper as usize] { relation } else { Relation::Unordered }
    }
}

/// For each batch, the mark of one of these batches that comes before it.
pub fn earlier_of<Mark: Copy>(layout: &Layout, marked: impl IntoIterator<Item = (u32, Mark)>) -> Vec<Option<Mark>> {
    let (mut own, mut earlier) = (vec![None; layout.batches.len()], vec![None; layout.batches.len()]);
    marked.into_iter().for_each(|(batch, mark)| _ = own[batch as usize].get_or_insert(mark));
    for (index, batch) in layout.batches.iter().enumerate() {
        earlier[index] = batch.needs.iter().find_map(|need| earlier[*need as usize].or(own[*need as usize]));
    }
    earlier
}

/// For each batch, whether an Application waits for it. An empty wave stands for some, if `empty_counts`.
pub fn awaited(layout: &Layout, empty_counts: bool) -> Vec<bool> {
    let mut is_awaited = vec![false; layout.batches.len()];
    for (index, batch) in layout.batches.iter().enumerate().rev() {
        let wave = &layout.waves[batch.wave as usize];
        let has_applications = match batch.holds {
            Holds::App(_) => true,
            Holds::Wave => !wave.is_split && (empty_counts || !wave.entries.is_empty()),
            Holds::Parent(_) | Holds::Nothing => false,
        };
        if has_applications || is_awaited[index] {
            batch.needs.iter().for_each(|need| is_awaited[*need as usize] = true);
        }
    }
    is_awaited
}
