//! What a history may contain. Each has only a few of these, so that rare pairs meet undisturbed by the rest.

use std::fmt;

use fastrand::Rng;

macro_rules! features {
    ($($(#[$meta:meta])* $name:ident $weight:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Feature { $($(#[$meta])* $name,)* }

        /// Each with how much more often than the rarest it is drawn.
        const WEIGHTS: &[(Feature, u8)] = &[$((Feature::$name, $weight),)*];
    };
}

features! {
    Owners 3,
    MemberParent 1,
    /// Children whose spec names a SHA, so that only their owner's commit moves them.
    PinnedChildren 2,
    TwoRepositories 3,
    Hooks 2,
    Observed 1,
    FirstInstall 1,
    AddedApplications 2,
    DeletedApplications 1,
    ShortHistory 1,

    Soak 2,
    MaxParallel 2,
    Approval 2,
    Requires 1,
    AfterAllWaves 2,
    Rollback 2,
    Timeout 2,
    Window 1,

    BrokenCommits 3,
    Reverts 1,
    ForcePushes 1,
    Dips 1,
    Flapping 1,
    Drift 1,

    Suspensions 1,
    Retries 1,
    Skips 1,
    ManualSyncs 1,
    ManualRollbacks 1,
    SelectiveSyncs 1,
    DryRuns 1,
    PacingEdits 1,
    OrderEdits 1,
    RecreatedGate 1,

    Crashes 2,
    StalledWatches 2,
    Slowness 2,
    FailedWrites 2,
    FailedSyncs 2,
    Overlooked 1,
    /// Argo CD after 3.5, which removes a refresh's annotation in a write of its own, even if that of the status failed.
    LostComparisons 1,
    FailedStatusWrites 1,
    LateStatusWrites 1,
    CutStatus 1,
    OverwrittenStatus 1,
    /// One fault never ends, and all that does not depend on it must reach the head all the same.
    LastingFault 2,

    DependsOn 3,
    /// Waves that give `after`.
    Branches 2,
    EdgeEdits 1,
    MaxFailures 2,
    /// A member's cluster is out of reach for a while.
    CutOff 1,
    /// Argo CD's API tells what a target renders to, late or not at all while faults last.
    ArgoCdApi 2,
    OrderedDeletion 2,
    /// Queries and Jobs, and releases that are Healthy and fail them.
    Checks 2,
}

#[derive(Clone, Copy, Default)]
pub struct Features(u64);

impl Features {
    pub const ALL: Self = Self(u64::MAX);

    pub fn random(rng: &mut Rng) -> Self {
        let percent = [6, 12, 12, 25][rng.usize(..4)];
        let drawn = WEIGHTS.iter().filter(|(_, weight)| rng.u8(..100) < weight * percent);
        drawn.map(|(feature, _)| *feature).collect()
    }

    /// From names that commas separate.
    pub fn parse(names: &str) -> Self {
        let named = |name: &str| Self::ALL.iter().find(|it| format!("{it:?}") == name).expect("a feature's name");
        names.split(',').filter(|name| !name.is_empty()).map(named).collect()
    }

    pub fn has(self, feature: Feature) -> bool {
        let has = |feature: Feature| self.0 >> feature as u8 & 1 == 1;
        has(feature) || feature == Feature::DeletedApplications && has(Feature::OrderedDeletion)
    }

    pub fn iter(self) -> impl Iterator<Item = Feature> {
        WEIGHTS.iter().map(|(feature, _)| *feature).filter(move |feature| self.has(*feature))
    }

    pub fn adjusted(self, with: Self, without: Self) -> Self {
        Self((self.0 | with.0) & !without.0)
    }

    pub fn shared_with(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<All: IntoIterator<Item = Feature>>(all: All) -> Self {
        Self(all.into_iter().fold(0, |bits, feature| bits | 1 << feature as u8))
    }
}

impl fmt::Debug for Features {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}
