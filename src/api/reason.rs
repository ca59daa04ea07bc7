//! The words that conditions, blockers and Events give as their reason.

/// Declares an enum whose doc comments also reach the reference page.
macro_rules! reasons {
    ($(#[$meta:meta])* $name:ident { $(#[doc = $meaning:literal] $variant:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $(#[doc = $meaning] $variant,)* }

        impl $name {
            #[allow(dead_code, reason = "only some sets of reasons are listed in a schema")]
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            #[cfg(test)]
            pub const MEANINGS: &[(Self, &str)] = &[$((Self::$variant, $meaning),)*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => stringify!($variant),)* }
            }
        }

        impl std::str::FromStr for $name {
            type Err = ();

            fn from_str(word: &str) -> Result<Self, ()> {
                match word { $(stringify!($variant) => Ok(Self::$variant),)* _ => Err(()) }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str(self.as_str())
            }
        }
    };
}

reasons! {
    /// Ordered worst first: of several blockers, the one with the lowest reason is named.
    Reason {
        /// The gate cannot be read, is past its budget or has too long a name, or it has a malformed glob, selector or value. A malformed wave holds all above it.
        InvalidSpec,
        /// A member matches no wave, and is held.
        NoWave,
        /// A member matches several waves, and is held.
        SeveralWaves,
        /// A member's sync-wave annotation, or an ancestor's, is not an integer. The member is held.
        InvalidSyncWave,
        /// A parent that is a member lies in a higher wave than its child.
        ParentAboveChild,
        /// An ApplicationSet's RollingSync also drives a member, which is held.
        RollingSyncConflict,
        /// A member's `wavegate.io/depends-on` is too long, or has a malformed entry. It is held, with all that depends on it.
        InvalidDependency,
        /// A check or an expression cannot run: its source, its CronJob or a right is missing, or it does not compile.
        InvalidCheck,
        /// Applications depend on each other in a cycle, or gates wait for each other's Applications.
        Cycle,
        /// A deletion waits for something that its parent will do only after that deletion.
        DeletionDeadlock,
        /// A member is being deleted, and one that remains names it in `depends-on`.
        InUse,
        /// A member is being deleted, and its parent or ApplicationSet still has it in Git, as after a revert.
        StillWanted,
        /// A rollback's sync failed. It is not tried again.
        RollbackFailed,
        /// The rollout was rolled back, and is held until Git changes or someone retries.
        RolledBack,
        /// The members that a failed rollout changed are returning to their previous targets.
        RollingBack,
        /// A sync failed. Its target is not tried again until it changes or someone retries.
        SyncFailed,
        /// A check failed. It runs again for new targets, after an edit, or when someone retries.
        CheckFailed,
        /// A wave was not Healthy within its timeout.
        TimedOut,
        /// Dips in health have kept a soak from ending within its own length plus the timeout. Nothing is rolled back for it.
        SoakOverdue,
        /// The API server refuses WaveGate's writes to the Application.
        WriteRefused,
        /// The Application cannot be parsed.
        Unreadable,
        /// Argo CD cannot render or compare the Application, or cannot reach its repository.
        ComparisonError,
        /// The Application is being deleted.
        Deleting,
        /// Git holds no resources for the Application any more, and it lacks prune with allowEmpty.
        WouldEmpty,
        /// The Application's health is Degraded.
        Degraded,
        /// A sync has failed, and Argo CD is trying it again.
        Retrying,
        /// A sync waits for someone to confirm a prune.
        AwaitingPruneConfirmation,
        /// Someone synced the member to another target. That is not undone until the next change.
        ManualSync,
        /// The live state differs from a target that was synced, and nothing heals it yet.
        Drifted,
        /// The gate or the member is suspended.
        Suspended,
        /// The Application's health is Suspended, as with a paused Deployment.
        HealthSuspended,
        /// The Application's health is Missing.
        Missing,
        /// The Application's health is Unknown.
        HealthUnknown,
        /// A name in a wave or in `depends-on`, a literal namespace or a gate in `gates` has no Application, or the wave or the gate is empty.
        NoApplication,
        /// An object in `requires` does not exist, lacks its condition, does not meet its expression or cannot be read.
        RequirementUnmet,
        /// A check got no data, an error or no reply. That counts toward the wave's timeout.
        CheckUnanswered,
        /// A parent or ApplicationSet has yet to deliver a spec or a new Application, or to show that it has.
        AwaitingOwner,
        /// The Application's health is Progressing.
        Progressing,
        /// A sync is running, or its result has yet to be compared.
        Syncing,
        /// An observed Application has a change, which this gate does not sync.
        OutOfSync,
        /// Argo CD has yet to compare the Application's present spec.
        NotCompared,
        /// WaveGate waits for Argo CD to answer a refresh, to know that the Application has seen Git's newest state.
        Confirming,
        /// The wave's changes wait for an approval.
        AwaitingApproval,
        /// An AppProject's sync window is closed, or malformed.
        WindowClosed,
        /// The member waits for a slot under `maxParallel`.
        AwaitingSlot,
        /// The member's change waits for something that it depends on, or for an older change to go first.
        AwaitingTurn,
        /// The wave is Healthy, and its checks have yet to pass.
        Checking,
        /// The wave is Healthy, and has to stay so for its soak.
        Soaking,
        /// Every wave passes, and leftovers are being pruned from the top down.
        Pruning,
        /// A member is being deleted, and keeps its resources until its turn has come.
        DeletionHeld,
        /// A warning: under `onFailure: Rollback`, a member's `revisionHistoryLimit` keeps nothing to return to.
        NoWayBack,
        /// A warning: under `onFailure: Rollback`, a wave has no `timeout`, so its health never rolls it back.
        NoTimeout,
        /// A warning: a member has nothing but hooks and lacks `wavegate.io/sync-on`, or that annotation is malformed.
        SyncOn,
        /// A warning: a decision hangs on what a target renders to, and Argo CD's API has not told.
        RenderingUnknown,
        /// `Enforced` is False: the admission policy or its binding is missing, does not deny, or cannot be read.
        FenceMissing,
        /// `Enforced` is False: an upper wave has an Application that nothing holds.
        NotHeld,
        /// `Enforced` is False: an Application uses the source hydrator, whose commits say nothing about the order of the dry ones.
        SourceHydrator,
        /// `Enforced` is False: under `deletionOrder: Reverse`, a member lacks `Delete=confirm`, or Argo CD does not obey it.
        DeletionNotHeld,
        /// `Enforced` is True.
        Fenced,
        /// `Stalled` is False.
        NotStalled,
        /// `Ready` is True: every wave is Healthy, and no rollout is under way.
        AllWavesHealthy,
        /// `Ready` is True, but for the members whose failures `maxFailures` tolerates. The message names them.
        FailuresTolerated,
    }
}

reasons! {
    /// These are no cause of any wait.
    ReceiverReason {
        /// A warning: `notify` names a receiver that the chart lacks, or has not opened to the gate's namespace.
        UnknownReceiver,
        /// A warning: the last three tries to deliver a message to a receiver have failed.
        ReceiverFailing,
    }
}

reasons! {
    EventReason {
        /// A member needs a sync, and a rollout began.
        RolloutStarted,
        /// A newer change took the place of the one that was rolling out.
        RolloutReplaced,
        /// Every change of the rollout is out and Healthy.
        RolloutFinished,
        /// A wave's first sync started.
        WaveReleased,
        /// A released wave turned Healthy.
        WaveHealthy,
        /// A check passed.
        CheckPassed,
        /// A check failed.
        CheckFailed,
        /// A wave's leftovers are being pruned.
        WavePruned,
        /// A member's turn to be deleted has come.
        DeletionConfirmed,
        /// A wave's changes wait for an approval.
        ApprovalNeeded,
        /// An approval was accepted.
        Approved,
        /// A wave is skipped in this rollout.
        Skipped,
        /// A retry was accepted.
        Retried,
        /// An approval or a skip did nothing. The note says why.
        RequestRejected,
        /// The gate, or some members, were suspended.
        Suspended,
        /// A suspension ended.
        Resumed,
        /// Someone synced a member past the gate.
        ManualSync,
        /// Someone synced a member with `kubectl wavegate force`.
        Forced,
        /// A rollback began.
        RollbackStarted,
        /// A rollback has returned all that it can. On an Application: it is being returned, or could not be.
        RolledBack,
        /// The condition `Stalled` turned True, or took another cause.
        Stalled,
        /// On an Application: its label names no gate that takes it, so nothing will sync it.
        Orphaned,
        /// On an Application: its change or its deletion has waited for 10 s, or now waits for something else.
        Held,
        /// On an Application: the wait that it was told of has ended.
        Released,
        /// On an Application: its wave goes on without it, under `maxFailures` or after a skip.
        LeftBehind,
    }
}
