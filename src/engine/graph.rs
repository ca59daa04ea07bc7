//! The gate as nodes and edges. What a change demands flows down the edges, and permission to go on flows up them.
//!
//! A node is a batch: the Applications that share their clocks. That is a whole wave, or one Application of a wave that
//! has `depends-on` edges. Two waves of 1,000 so take one edge and not a million.

use typed_index_collections::TiVec;

use super::layout::{Batch, Entry, Holds, Layout, Leaver, Pacing, Role, WaveLayout};
use crate::api::APPLICATION_PREFIX;

macro_rules! index {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl From<usize> for $name {
            fn from(index: usize) -> Self {
                Self(index as u32)
            }
        }

        impl From<$name> for usize {
            fn from(index: $name) -> Self {
                index.0 as Self
            }
        }
    };
}

index!(
    /// An Application or ApplicationSet that the gate knows of.
    AppId
);
index!(WaveId);
index!(BatchId);

pub type PerApp<T> = TiVec<AppId, T>;
pub type PerWave<T> = TiVec<WaveId, T>;
pub type PerBatch<T> = TiVec<BatchId, T>;
/// For each batch, whether it is in the set.
pub type Batches = PerBatch<bool>;

/// A value that travels along edges. Where several meet at a node, they are joined.
pub trait Flow: Copy + Default {
    fn join(self, other: Self) -> Self;
}

impl Flow for bool {
    fn join(self, other: Self) -> Self {
        self || other
    }
}

/// The greatest. With [`std::cmp::Reverse`], the least.
impl<T: Copy + Ord> Flow for Option<T> {
    fn join(self, other: Self) -> Self {
        self.max(other)
    }
}

impl<A: Flow, B: Flow> Flow for (A, B) {
    fn join(self, other: Self) -> Self {
        (self.0.join(other.0), self.1.join(other.1))
    }
}

#[derive(Default)]
pub struct Graph {
    pub layout: Layout,
}

impl Graph {
    fn batch(&self, batch: BatchId) -> &Batch {
        &self.layout.batches[usize::from(batch)]
    }

    fn needs(&self, batch: BatchId) -> impl DoubleEndedIterator<Item = BatchId> + Clone {
        self.batch(batch).needs.iter().copied().map(BatchId)
    }

    /// Visits each batch after all that it needs, with the join of what their visits returned, and returns those.
    pub fn flow_up<T: Flow>(&self, mut visit: impl FnMut(BatchId, T) -> T) -> PerBatch<T> {
        let mut given: PerBatch<T> = TiVec::with_capacity(self.layout.batches.len());
        for batch in self.batches() {
            let from_below = self.needs(batch).fold(T::default(), |all, need| all.join(given[need]));
            given.push(visit(batch, from_below));
        }
        given
    }

    /// Visits each batch after all that need it, with the join of `top` and of what their visits returned, and returns
    /// those.
    pub fn flow_down<T: Flow>(&self, top: T, mut visit: impl FnMut(BatchId, T) -> T) -> PerBatch<T> {
        let mut values = self.per_batch(|_| top);
        for batch in self.batches().rev() {
            values[batch] = visit(batch, values[batch]);
            self.needs(batch).for_each(|need| values[need] = values[need].join(values[batch]));
        }
        values
    }

    pub fn at_or_above(&self, seeds: &Batches) -> Batches {
        self.flow_up(|batch, is_above| is_above || seeds[batch])
    }

    pub fn at_or_below(&self, seeds: &Batches) -> Batches {
        self.flow_down(false, |batch, is_below| is_below || seeds[batch])
    }

    /// These, what they depend on, and what depends on them. A branch that only shares a dependency is not tied.
    pub fn tied_to(&self, seeds: &Batches) -> Batches {
        self.at_or_above(seeds).into_iter().zip(self.at_or_below(seeds)).map(|(above, below)| above || below).collect()
    }

    /// Whether there are no branches.
    pub fn is_line(&self) -> bool {
        self.batches().zip(self.batches().skip(1)).all(|(lower, upper)| self.needs(upper).any(|need| need == lower))
    }

    pub fn batches(&self) -> impl DoubleEndedIterator<Item = BatchId> + Clone + use<> {
        (0..self.layout.batches.len()).map(BatchId::from)
    }

    pub fn per_batch<T>(&self, value: impl FnMut(BatchId) -> T) -> PerBatch<T> {
        self.batches().map(value).collect()
    }

    pub fn has_needs(&self, batch: BatchId) -> bool {
        !self.batch(batch).needs.is_empty()
    }

    pub fn holds(&self, batch: BatchId) -> Holds {
        self.batch(batch).holds
    }

    /// Sorted by name. A parent with descendants in higher waves is here only for its delivery of their specs.
    pub fn apps_of(&self, batch: BatchId) -> impl Iterator<Item = AppId> + Clone {
        let (wave, holds) = (self.wave(self.wave_of_batch(batch)), self.holds(batch));
        let whole = if holds == Holds::Wave && !wave.is_split { &wave.entries[..] } else { &[] };
        whole.iter().copied().map(AppId::from).chain(if let Holds::App(app) = holds { Some(AppId(app)) } else { None })
    }

    /// The parents whose health is judged here, with their last descendants, since it may wait for theirs.
    pub fn parents_of(&self, batch: BatchId) -> impl Iterator<Item = AppId> + Clone {
        let (wave, holds) = (self.wave(self.wave_of_batch(batch)), self.holds(batch));
        let whole = if holds == Holds::Wave && !wave.is_split { &wave.parents[..] } else { &[] };
        let own = if let Holds::Parent(app) = holds { Some(AppId(app)) } else { None };
        whole.iter().copied().map(AppId::from).chain(own)
    }

    pub fn batch_of(&self, app: AppId) -> Option<BatchId> {
        self.place(app).wave.map(|_| BatchId(self.place(app).batch))
    }

    pub fn is_in(&self, app: AppId, batches: &Batches) -> bool {
        self.batch_of(app).is_some_and(|batch| batches[batch])
    }

    pub fn wave_of_batch(&self, batch: BatchId) -> WaveId {
        WaveId(self.batch(batch).wave)
    }

    pub fn pacing(&self, batch: BatchId) -> &Pacing {
        &self.wave(self.wave_of_batch(batch)).pacing
    }

    /// The one that passes when the wave does.
    pub fn batch_of_wave(&self, wave: WaveId) -> BatchId {
        self.wave(wave).batch.into()
    }

    pub fn batches_in(&self, wave: WaveId) -> impl DoubleEndedIterator<Item = BatchId> + Clone {
        let own = self.batch_of_wave(wave);
        self.needs(own).filter(move |need| self.wave_of_batch(*need) == wave).chain([own])
    }

    /// What a skip calls it. It is the same in every layout.
    pub fn name_of(&self, batch: BatchId) -> Option<String> {
        match self.holds(batch) {
            Holds::Wave => Some(self.wave(self.wave_of_batch(batch)).name.to_string()),
            Holds::App(app) => Some(format!("{APPLICATION_PREFIX}{}", self.place(AppId(app)).key)),
            Holds::Parent(app) => Some(format!("parent:{}", self.place(AppId(app)).key)),
            Holds::Nothing => None,
        }
    }

    pub fn apps(&self) -> impl Iterator<Item = AppId> + Clone + use<> {
        (0..self.layout.entries.len()).map(AppId::from)
    }

    pub fn members(&self) -> impl Iterator<Item = AppId> + Clone {
        self.apps().filter(|app| self.is_member(*app))
    }

    pub fn waves(&self) -> impl DoubleEndedIterator<Item = WaveId> + Clone + use<> {
        (0..self.layout.waves.len()).map(WaveId::from)
    }

    pub fn per_app<T>(&self, value: impl FnMut(AppId) -> T) -> PerApp<T> {
        self.apps().map(value).collect()
    }

    pub fn place(&self, app: AppId) -> &Entry {
        &self.layout.entries[usize::from(app)]
    }

    pub fn wave(&self, wave: WaveId) -> &WaveLayout {
        &self.layout.waves[usize::from(wave)]
    }

    /// Sorted by name.
    pub fn apps_in(&self, wave: WaveId) -> impl Iterator<Item = AppId> + Clone {
        self.wave(wave).entries.iter().copied().map(AppId::from)
    }

    pub fn wave_of(&self, app: AppId) -> Option<WaveId> {
        self.place(app).wave.map(WaveId::from)
    }

    pub fn is_member(&self, app: AppId) -> bool {
        self.place(app).role == Role::Member
    }

    /// It is a member of a wave that has `maxFailures`.
    pub fn may_be_tolerated(&self, app: AppId) -> bool {
        self.is_member(app) && self.wave_of(app).is_some_and(|wave| self.wave(wave).pacing.max_failures.is_some())
    }

    pub fn leavers(&self) -> impl Iterator<Item = (AppId, &Leaver)> + Clone {
        self.layout.leaving.leavers.iter().map(|(entry, leaver)| (AppId::from(*entry), leaver))
    }

    pub fn leaver(&self, app: AppId) -> Option<&Leaver> {
        self.layout.leaving.leavers.get(&usize::from(app))
    }

    /// Where a leaver stands in the order, in its wave or out of it.
    pub fn batch_of_leaver(&self, app: AppId) -> Option<BatchId> {
        self.leaver(app)?.wave.map(|_| BatchId(self.place(app).batch))
    }

    pub fn owns_a_deletion(&self, app: AppId) -> bool {
        self.layout.leaving.waiting_owners.contains(&usize::from(app))
    }

    /// It is in a wave, or owns something that is.
    pub fn matters(&self, app: AppId) -> bool {
        self.place(app).wave.or(self.place(app).serves).is_some()
    }

    /// Each `(child, owner)` from this one up to its root.
    pub fn ancestry(&self, app: AppId) -> impl Iterator<Item = (AppId, AppId)> + Clone {
        let link = |child: AppId| Some((child, AppId::from(self.place(child).owner.proven()?)));
        std::iter::successors(link(app), move |(_, owner)| link(*owner))
    }

    pub fn has_member_ancestor(&self, app: AppId) -> bool {
        self.ancestry(app).any(|(_, owner)| self.is_member(owner))
    }
}
