//! A rollout as a whole.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::task::Task;
use crate::api::{CheckStatus, Intervention, RecordPhase, RollbackStatus, WaveTimes};
use crate::model::{Digest, Key, Text};

/// These limits keep each WaveRollout well under 512 KiB. The first also holds the rollout as a whole.
const TASKS_IN_FIRST_PART: u32 = 100;
const TASKS_IN_OTHER_PARTS: u32 = 200;
const WAVES_KEPT: usize = 200;
const REVISIONS_KEPT: usize = 20;
const VERDICTS_KEPT: usize = 10;
const INTERVENTIONS_KEPT: usize = 50;

#[derive(Clone)]
pub struct Rollout {
    pub number: i64,
    pub token: Digest,
    pub started_at: Timestamp,
    pub course: Course,
    /// When and how it ended.
    pub end: Option<(Timestamp, RecordPhase)>,
    pub skipped: BTreeSet<String>,
    /// Those that its tasks have had, oldest first.
    pub revisions: Vec<Text>,
    pub interventions: Vec<Intervention>,
    pub waves: Vec<WaveTimes>,
    pub former: Vec<FormerTask>,
    pub tasks_made: u32,
}

/// The task of an Application that has left the gate, or that has had a task in a later rollout.
#[derive(Clone)]
pub struct FormerTask {
    pub key: Key,
    pub wave: Option<Text>,
    pub message: Option<Text>,
    pub task: Task,
}

#[derive(Clone, Hash)]
pub enum Course {
    Forward,
    /// Something has been pruned, which no rollback could bring back in order.
    Pruning,
    /// Rolling back, or rolled back and held.
    Back(Box<RollbackStatus>),
}

impl Rollout {
    pub fn new(number: i64, token: Digest, started_at: Timestamp) -> Self {
        let (skipped, revisions, interventions, waves, former) = Default::default();
        let (course, end, tasks_made) = (Course::Forward, None, 0);
        Self { number, token, started_at, course, end, skipped, revisions, interventions, waves, former, tasks_made }
    }

    pub fn rollback(&self) -> Option<&RollbackStatus> {
        match &self.course {
            Course::Back(rollback) => Some(rollback),
            _ => None,
        }
    }

    pub fn parts(&self) -> u16 {
        let others = self.tasks_made.saturating_sub(TASKS_IN_FIRST_PART).div_ceil(TASKS_IN_OTHER_PARTS);
        u16::try_from(others + 1).unwrap_or(u16::MAX)
    }

    /// The part for one more task.
    pub fn take_place(&mut self) -> u16 {
        self.tasks_made += 1;
        self.parts()
    }

    /// Goes on from a stored rollout, whose last part may have room left.
    pub fn make_room(&mut self, parts: u16, tasks: usize) {
        let before_last =
            u32::from(parts).checked_sub(2).map_or(0, |full| TASKS_IN_FIRST_PART + full * TASKS_IN_OTHER_PARTS + 1);
        let capacity = TASKS_IN_FIRST_PART + u32::from(parts.saturating_sub(1)) * TASKS_IN_OTHER_PARTS;
        self.tasks_made = u32::try_from(tasks).unwrap_or(u32::MAX).clamp(before_last, capacity);
    }

    pub fn note_revision(&mut self, revision: &Text) {
        if !self.revisions.contains(revision) {
            push_keeping(&mut self.revisions, revision.clone(), REVISIONS_KEPT);
        }
    }

    pub fn times_of(&mut self, wave: &str) -> &mut WaveTimes {
        let position = self.waves.iter().position(|times| times.name == wave).unwrap_or_else(|| {
            push_keeping(&mut self.waves, WaveTimes { name: wave.to_owned(), ..WaveTimes::default() }, WAVES_KEPT);
            self.waves.len() - 1
        });
        &mut self.waves[position]
    }

    pub fn note_verdict(&mut self, wave: &str, verdict: &CheckStatus) {
        let checks = &mut self.times_of(wave).checks;
        checks.retain(|earlier| earlier.name != verdict.name);
        push_keeping(checks, verdict.clone(), VERDICTS_KEPT);
    }

    pub fn note_intervention(&mut self, intervention: Intervention) {
        push_keeping(&mut self.interventions, intervention, INTERVENTIONS_KEPT);
    }
}

fn push_keeping<T>(list: &mut Vec<T>, item: T, most: usize) {
    list.drain(..(list.len() + 1).saturating_sub(most));
    list.push(item);
}
