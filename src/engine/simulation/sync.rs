//! Argo CD's operations.

use super::argo::Depth;
use super::objects::{Source, Sync};
use super::scenario::Role;
use super::world::{Millis, SECOND, World};
use crate::model::{Health, OperationState, Origin, Purpose};

/// Children turn Degraded after their progress deadline, and that fails a parent that waits for them.
const PROGRESS_DEADLINE: Millis = 90 * SECOND;

impl World {
    pub fn set_operation(&mut self, index: usize, origin: Origin, purpose: Purpose, source: Source, prunes: bool) {
        let (state, next_at) = (OperationState::Queued, Some(self.soon()));
        let sync = Sync {
            origin,
            purpose,
            source,
            prunes,
            state,
            has_applied: false,
            started_at: None,
            finished_at: None,
            next_at,
        };
        self.write(index, |stored| stored.sync = Some(sync));
    }

    /// The fence refuses it on members.
    pub fn auto_sync(&mut self, index: usize) {
        let (object, stored) = (&self.scenario.objects[index], self.stored[index].as_ref().unwrap());
        let Some(status) = stored.status.as_ref().filter(|it| it.source.spec == stored.spec && !it.has_error) else {
            return;
        };
        if !object.is_member
            && object.role != Role::Set
            && !stored.is_syncing()
            && (status.differs || status.has_leftover)
        {
            self.set_operation(index, Origin::Automated, Purpose::Sync, status.source, true);
        }
    }

    pub fn run_sync(&mut self, index: usize) {
        let now = self.now;
        let due = self.stored[index].as_ref().and_then(|stored| stored.sync.as_ref());
        let Some(mut sync) = due.filter(|sync| sync.next_at.is_some_and(|at| at <= now)).cloned() else { return };
        let before = sync.state;
        sync.started_at.get_or_insert(now);
        sync.next_at = Some(self.soon());
        let is_member = self.scenario.objects[index].is_member;
        sync.state = match sync.state {
            OperationState::Terminating => OperationState::Failed,
            OperationState::Queued => OperationState::Running,
            _ if !sync.has_applied && is_member && self.chance(self.odds.failed_sync) => {
                sync.next_at = Some(now + 5 * SECOND);
                let gives_up = sync.state == OperationState::Retrying;
                self.needs_new_commit |= gives_up;
                if gives_up { OperationState::Failed } else { OperationState::Retrying }
            }
            _ if self.is_workload(index) => self.sync_workload(index, &mut sync),
            _ => self.sync_parent(index, &mut sync),
        };

        let has_ended = matches!(sync.state, OperationState::Succeeded | OperationState::Failed);
        if has_ended {
            (sync.finished_at, sync.next_at) = (Some(now), None);
            self.say(format!("{}'s {} {:?}", self.scenario.name(index), sync.purpose.as_str(), sync.state));
            self.queue_comparison(index, Depth::Cached);
        }
        let is_full = matches!(sync.purpose, Purpose::Sync | Purpose::Rollback);
        let deployed = (sync.state == OperationState::Succeeded && is_full).then_some((sync.source, now));
        if sync.state == before {
            self.stored[index].as_mut().unwrap().sync = Some(sync);
        } else {
            self.write(index, |stored| {
                stored.sync = Some(sync);
                stored.history.extend(deployed);
            });
        }
    }

    fn sync_workload(&mut self, index: usize, sync: &mut Sync) -> OperationState {
        let file = self.git.file(sync.source.revision, index).clone();
        let runs_hook = self.scenario.objects[index].has_hook && sync.purpose == Purpose::Sync;
        if !std::mem::replace(&mut sync.has_applied, true) {
            let (state, workload) = (Some((file.version, sync.source.spec)), &mut self.workloads[index]);
            if sync.purpose != Purpose::Prune {
                if workload.state != state {
                    (workload.state, workload.ready_at) = (state, file.ready_after.map(|wait| self.now + wait));
                }
                workload.has_drifted = false;
                workload.has_extra |= file.removed_extra.is_none();
            }
            workload.has_extra &= !(sync.prunes && file.removed_extra.is_some());
            if matches!(sync.purpose, Purpose::Sync | Purpose::Rollback) {
                workload.is_unfinished = runs_hook;
            }
            self.note_applied(index, sync.purpose);
            self.queue_comparison(index, Depth::Recent);
        }
        if !runs_hook {
            OperationState::Succeeded
        } else if !self.workloads[index].is_ready(self.now) {
            sync.next_at = Some(self.now + 3 * SECOND);
            OperationState::Running
        } else if sync.state != OperationState::AwaitingHook {
            OperationState::AwaitingHook
        } else if file.hook_fails {
            OperationState::Failed
        } else {
            self.workloads[index].is_unfinished = false;
            OperationState::Succeeded
        }
    }

    /// One child at a time: in any order, or with the Lua health check, wave after Healthy wave.
    fn sync_parent(&mut self, index: usize, sync: &mut Sync) -> OperationState {
        sync.has_applied = true;
        let mut children = self.children_at(index, sync.source.revision);
        self.rng.shuffle(&mut children);
        let is_lua = self.scenario.objects[index].role == Role::Parent { lua: true };
        let wave = |child: usize| self.scenario.objects[child].wave.filter(|_| is_lua);
        let is_applied =
            |child: usize| self.stored[child].as_ref().is_some_and(|it| it.spec == self.child_spec(sync.source, child));
        let Some(next) = children.iter().copied().filter(|child| !is_applied(*child)).min_by_key(|child| wave(*child))
        else {
            return OperationState::Succeeded;
        };
        let is_healthy =
            |child: usize| self.stored[child].iter().flat_map(|it| &it.status).any(|it| it.health == Health::Healthy);
        if self.now < self.parents_pause_until {
            sync.next_at = Some(self.parents_pause_until);
        } else if children.iter().all(|child| wave(*child) >= wave(next) || is_healthy(*child)) {
            self.deliver(sync.source, next);
            self.queue_comparison(index, Depth::Recent);
        } else if sync.started_at.is_some_and(|start| self.now > start + PROGRESS_DEADLINE) {
            self.needs_new_commit |= self.scenario.objects[index].is_member;
            return OperationState::Failed;
        } else {
            sync.next_at = Some(self.now + 3 * SECOND);
        }
        OperationState::Running
    }
}
