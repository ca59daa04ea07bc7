//! A crash after each write in turn: the write takes effect, and the controller dies without its reply.
//!
//! A first round runs undisturbed and shows which writes there are. Each of them then gets a round of its own.

use std::future;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::Method;
use axum::response::Response;
use parking_lot::Mutex;
use serde_json::Value;

use crate::lab::{self, APPLICATION, Json, Lab, Scene, What, app};
use crate::proxy::{Proxy, WholeRequest, pass_on};
use crate::scene_extras::our_operations;
use crate::steering::*;

/// Longer than the controller holds back a write, so that a round's last writes do not count towards the next.
const QUIET: Duration = Duration::from_millis(1200);

/// Writes are counted by sort, so that one status write more or less does not move the crash off a sync.
#[derive(Clone, Debug, PartialEq)]
enum Sort {
    /// A sync or a rollback of this Application.
    Operation(String),
    /// Any other write to this Application, such as a refresh.
    Application(String),
    Status,
    Record,
    Other,
}

impl Sort {
    fn of(request: &WholeRequest) -> Option<Self> {
        let path: Vec<&str> = request.uri().path().split('/').collect();
        let resource = path.iter().position(|part| *part == "namespaces").map_or(&[][..], |at| &path[at + 2..]);
        let operates = || serde_json::from_slice(request.body()).is_ok_and(|body: Value| body["operation"].is_object());
        match resource {
            _ if request.method() == Method::GET => None,
            ["leases" | "events", ..] => None,
            ["applications", name] if operates() => Some(Self::Operation(name.to_string())),
            ["applications", name] => Some(Self::Application(name.to_string())),
            ["wavegates", ..] => Some(Self::Status),
            ["waverollouts", ..] => Some(Self::Record),
            _ => Some(Self::Other),
        }
    }
}

/// A sort, and how many of that sort came before it in the round.
type Write = (Sort, usize);

#[derive(Default)]
struct Round {
    writes: Vec<Write>,
    last_write_at: Option<Instant>,
    fatal: Option<Write>,
    crash: Crash,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Crash {
    #[default]
    NotYet,
    /// The fatal write has taken effect, and no later one may.
    Due,
    Over,
}

impl Round {
    /// Counts a write that has taken effect.
    fn count(&mut self, sort: Sort) {
        let write = (sort.clone(), self.writes.iter().filter(|(earlier, _)| *earlier == sort).count());
        if self.fatal.as_ref() == Some(&write) {
            self.crash = Crash::Due;
        }
        self.writes.push(write);
        self.last_write_at = Some(Instant::now());
    }
}

async fn forward(round: Arc<Mutex<Round>>, upstream: kube::Client, request: WholeRequest) -> Response {
    let Some(sort) = Sort::of(&request) else { return pass_on(&upstream, request).await };
    let is_dead = || round.lock().crash == Crash::Due;
    if !is_dead() {
        let reply = pass_on(&upstream, request).await;
        if reply.status().is_success() {
            round.lock().count(sort);
        }
        if !is_dead() {
            return reply;
        }
    }
    future::pending().await
}

/// Commits one version after another, crashes the controller once in each but the first, and returns the last.
/// `has_ended` says when a version's round is over, and `check` then judges it.
fn crash_after_each_write(
    lab: &Lab,
    scene: &Scene,
    operations_of_each_member: usize,
    has_ended: impl Fn(u32) -> bool,
    check: impl Fn(u32),
) -> u32 {
    let round = Arc::new(Mutex::new(Round::default()));
    let shared = Arc::clone(&round);
    let proxy = Proxy::start(lab, move |upstream, request| forward(Arc::clone(&shared), upstream, request));
    let is_quiet = || round.lock().last_write_at.is_none_or(|at| at.elapsed() > QUIET);
    lab.controller().kill();
    proxy.start_controller(lab);
    let applications = lab.record(&APPLICATION.within("argocd"));

    let mut version = 1;
    let mut play = |fatal: Option<Write>| {
        version += 1;
        println!("v{version}: a crash after {fatal:?}");
        *round.lock() = Round { fatal, ..Round::default() };
        scene.commit(version);
        scene.notify_top();
        lab.wait(&format!("the round of v{version} to end"), || {
            if round.lock().crash == Crash::Due {
                lab.controller().kill();
                round.lock().crash = Crash::Over;
                proxy.start_controller(lab);
                round.lock().last_write_at = Some(Instant::now());
            }
            has_ended(version) && is_quiet() && round.lock().crash != Crash::Due
        });
        let played = std::mem::take(&mut *round.lock());
        scene.judge.assert_in_order();
        check(version);
        for member in scene.names() {
            let expected = operations_of_each_member * (version as usize - 1);
            assert_eq!(our_operations(&applications, member).len(), expected, "operations of {member} by v{version}");
        }
        played
    };

    let writes = play(None).writes;
    let mut crashes = Vec::new();
    for write in writes {
        // A round may need fewer status writes or refreshes than the first.
        if play(Some(write.clone())).crash == Crash::Over {
            crashes.push(write);
        }
    }
    println!("it crashed after {crashes:?}");
    for member in scene.names() {
        for nth in 0..operations_of_each_member {
            assert!(crashes.contains(&(Sort::Operation(member.into()), nth)), "{member} is not in {crashes:?}");
        }
    }
    assert!(crashes.contains(&(Sort::Status, 0)), "{crashes:?}");

    // The proxy goes with this function.
    lab.controller().kill();
    lab.start_controller("main");
    version
}

fn two_quick_waves(lab: &Lab) -> (Scene<'_>, [String; 2]) {
    let (mut scene, members) = ladder(lab, "gate");
    scene.members.iter_mut().for_each(|member| member.ready_after = 0.1);
    without_retries(&mut scene);
    (scene, members)
}

#[test]
#[ignore = "a slower suite: see docs/contributing.md"]
fn a_rollout_ends_in_order_with_one_sync_each_whichever_write_the_controller_dies_after() {
    let lab = lab::exclusive();
    let (scene, members) = two_quick_waves(&lab);
    let scene = scene.installed();
    let has_ended = |version| {
        members.iter().all(|member| scene.judge.is_ready(member, version))
            && lab.get(&scene.gate_path()).condition("Ready")["status"] == "True"
    };
    let check = |version| assert_eq!(images(&lab, &scene), vec![format!("app:v{version}"); 2]);
    crash_after_each_write(&lab, &scene, 1, has_ended, check);
}

#[test]
#[ignore = "a slower suite: see docs/contributing.md"]
fn a_rollback_returns_each_member_once_from_the_top_down_whichever_write_the_controller_dies_after() {
    let lab = lab::exclusive();
    let (mut scene, [low, top]) = two_quick_waves(&lab);
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    let scene = scene.installed();
    write_hook(&scene, &top, "PostSync", "broken");

    // What happened to the Deployments from the first change to a version on, as (member, version, is a change).
    let story = |version: u32| -> Vec<(String, u32, bool)> {
        let steps = scene.judge.seen().into_iter().skip_while(|step| step.version != version);
        let steps = steps.filter(|step| step.is_change() || step.what == What::Ready);
        steps.map(|step| (step.namespace.clone(), step.version, step.is_change())).collect()
    };
    let has_ended = |version| {
        story(version).contains(&(low.clone(), 1, false))
            && lab.get(&app(&low))["operation"].is_null()
            && lab.get(&scene.gate_path()).condition("Stalled")["reason"] == "RolledBack"
    };
    let check = |version| {
        let mut story = story(version);
        // Readiness may flicker while old pods go.
        story.dedup();
        let turns = [(&low, version), (&top, version), (&top, 1), (&low, 1)];
        let expected =
            turns.map(|(member, version)| [true, false].map(|is_change| (member.clone(), version, is_change)));
        assert_eq!(story, expected.concat());
        assert_eq!(images(&lab, &scene), ["app:v1"; 2]);
    };
    let fix = crash_after_each_write(&lab, &scene, 2, has_ended, check) + 1;

    scene.repo.remove(&format!("{top}/hook.json"));
    scene.commit(fix);
    scene.notify_top();
    scene.wait(fix);
    scene.judge.assert_in_order();
}
