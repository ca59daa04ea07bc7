//! Which members get an Event now. It remembers only those that are held, and only in memory: a new leader tells again.

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::member_words::describe_situation;
use super::situation::{Hold, Situation, Situations, differs};
use crate::api::{EventReason, Reason, TaskState};
use crate::engine::fingerprint::hash;
use crate::engine::graph::AppId;
use crate::engine::standing::Explainer;
use crate::engine::time::{after, backoff};
use crate::model::{App, MemberEvent};

/// A shorter wait is no news.
const GRACE: SignedDuration = SignedDuration::from_secs(10);
/// The pause before another cause is told doubles up to this, for causes that flap.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(5);
/// The API server keeps an Event for an hour.
const RENEWAL: SignedDuration = SignedDuration::from_mins(45);
/// One gate makes at most so many in each period.
const MOST: usize = 25;
const PERIOD: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub struct MemberEvents {
    /// By a digest of each one's name and uid.
    spells: HashMap<u64, Spell>,
    /// When the present period ends, and how many it has had.
    period: Option<(Timestamp, usize)>,
    has_looked: bool,
}

/// An unbroken time in which a member is held, left behind or rolled back.
#[derive(Clone, Copy)]
struct Spell {
    event: EventReason,
    since: Timestamp,
    told: Option<Told>,
}

#[derive(Clone, Copy)]
struct Told {
    event: EventReason,
    at: Timestamp,
    /// Digests of the situation, and of its words. Two situations may read the same to a team that sees neither.
    situation: u64,
    words: u64,
    /// How many Events came before this one.
    earlier: u32,
}

/// The first go first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Outcome,
    Cause,
    Renewal,
}

#[derive(Clone, Copy)]
struct Owed<'a> {
    rank: (Urgency, Timestamp),
    member: &'a App,
    id: Option<AppId>,
    situation: Situation,
}

fn name_of(member: &App) -> u64 {
    hash((&member.key, member.uid))
}

impl Spell {
    /// When the next Event is due.
    fn next(&self, situation: Situation) -> (Urgency, Timestamp) {
        match self.told {
            None if self.event == EventReason::RolledBack => (Urgency::Outcome, self.since),
            Some(told) if told.event != self.event && self.event != EventReason::Held => (Urgency::Outcome, self.since),
            Some(told) if told.situation == hash(situation) => (Urgency::Renewal, after(told.at, RENEWAL)),
            Some(told) if told.event == self.event => {
                (Urgency::Cause, after(told.at, backoff(GRACE, 2, told.earlier, LONGEST_PAUSE)))
            }
            _ => (Urgency::Cause, after(self.since, GRACE)),
        }
    }
}

impl MemberEvents {
    pub fn take(&mut self, explainer: Explainer<'_>) -> Vec<MemberEvent> {
        let view = explainer.view;
        let (before, mut situations, mut owed) =
            (std::mem::take(&mut self.spells), Situations::new(explainer), Vec::new());
        let placed = view.graph.members().map(|id| (view.app(id), Some(id), situations.of(id)));
        for (member, id, situation) in placed.chain(members_of_held_gate(explainer)) {
            if before.is_empty() && situation.event().is_none() {
                continue;
            }
            let name = name_of(member);
            let Some(spell) = self.follow(explainer, id, situation, before.get(&name).copied()) else { continue };
            self.spells.insert(name, spell);
            let (rank, situation) = match situation {
                Situation::Free | Situation::Other if has_started(explainer, id, spell.since) => {
                    ((Urgency::Outcome, spell.since), Situation::Other)
                }
                Situation::Free => ((Urgency::Outcome, spell.since), situation),
                Situation::Other => continue,
                _ => (spell.next(situation), situation),
            };
            owed.extend(view.has_come(rank.1).then_some(Owed { rank, member, id, situation }));
        }
        self.has_looked = true;
        self.tell(explainer, owed)
    }

    /// The member's spell after this look. One that has ended stays until its end has been told.
    fn follow(
        &self,
        explainer: Explainer<'_>,
        id: Option<AppId>,
        situation: Situation,
        before: Option<Spell>,
    ) -> Option<Spell> {
        let now = explainer.view.now;
        let Some(event) = situation.event() else { return before.filter(|spell| spell.told.is_some()) };
        let task = id.and_then(|id| explainer.record.live_task(id));
        // The leader before has told of it, so its release is owed even if this one says nothing else.
        let is_inherited = !self.has_looked && task.is_some_and(|task| after(task.since, GRACE) <= now);
        let inherited = is_inherited.then_some(Told { event, at: now, situation: 0, words: 0, earlier: 0 });
        let begun = Spell { event, since: now, told: before.and_then(|spell| spell.told).or(inherited) };
        Some(before.filter(|spell| spell.event == event).unwrap_or(begun))
    }

    fn tell(&mut self, explainer: Explainer<'_>, mut owed: Vec<Owed<'_>>) -> Vec<MemberEvent> {
        let (view, mut events) = (explainer.view, Vec::new());
        if owed.is_empty() {
            return events;
        }
        let (end, spent) = self.period.filter(|(end, _)| view.now < *end).unwrap_or((after(view.now, PERIOD), 0));
        let room = MOST.saturating_sub(spent).min(view.facts.room_for_events);
        if room > 0 {
            owed.sort_by_key(|owed| owed.rank);
        }
        for owed in owed {
            if events.len() == room {
                view.wake_at(end);
                break;
            }
            events.extend(self.word(explainer, &owed));
        }
        self.period = Some((end, spent + events.len()));
        events
    }

    /// None if it would only repeat the last one.
    fn word(&mut self, explainer: Explainer<'_>, owed: &Owed<'_>) -> Option<MemberEvent> {
        let (Owed { rank: (urgency, _), member, id, situation }, view) = (*owed, explainer.view);
        let message = describe_situation(explainer, member, id, situation);
        let reason = situation.event().unwrap_or(EventReason::Released);
        let last = self.spells.get(&name_of(member)).and_then(|spell| spell.told);
        let same = last.filter(|told| told.words == hash(&message) && urgency != Urgency::Renewal);
        if reason == EventReason::Released {
            self.spells.remove(&name_of(member));
        } else {
            let earlier = last.filter(|_| urgency != Urgency::Renewal).map_or(0, |told| told.earlier.saturating_add(1));
            let new = Told { event: reason, at: view.now, situation: 0, words: hash(&message), earlier };
            let told = Told { situation: hash(situation), ..same.unwrap_or(new) };
            self.spells.get_mut(&name_of(member))?.told = Some(told);
            view.wake_at(after(told.at, RENEWAL).max(after(view.now, GRACE)));
        }
        same.is_none().then(|| MemberEvent { key: member.key.clone(), uid: member.uid, reason, message })
    }
}

/// A gate that is held as a whole has laid out no Applications. An orphan gets an Event of its own.
fn members_of_held_gate(explainer: Explainer<'_>) -> impl Iterator<Item = (&App, Option<AppId>, Situation)> {
    let (view, catalog) = (explainer.view, explainer.view.facts.catalog);
    let members = view.graph.layout.is_held.then(|| catalog.members_of(&view.rules.gate)).into_iter().flatten();
    members.filter(|member| !catalog.orphans.contains(&member.key)).map(|member| {
        let situation =
            if differs(member) { Situation::Held(Hold::Plain(Reason::InvalidSpec)) } else { Situation::Other };
        (&**member, None, situation)
    })
}

/// Whether a sync or a prune of ours has reached it since then.
fn has_started(explainer: Explainer<'_>, id: Option<AppId>, since: Timestamp) -> bool {
    use TaskState::{Failed, Pruned, Synced, Syncing};
    let task = id.and_then(|id| explainer.record.task(id));
    task.is_some_and(|task| matches!(task.state, Syncing | Synced | Failed | Pruned) && task.started_at > Some(since))
}
