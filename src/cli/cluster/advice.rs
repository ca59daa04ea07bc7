//! The command that would help, ready to paste.

use serde::Serialize;

use super::invocation;
use super::options::Connection;
use super::snapshot::Gate;
use crate::api::{Reason, keys};
use crate::engine::layout::Layout;
use crate::model::{App, GateKey, Key};

const IN_CLUSTER: [&str; 2] = ["https://kubernetes.default.svc", "in-cluster"];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Advice {
    pub command: String,
    pub effect: String,
}

pub fn advice(command: String, effect: impl Into<String>) -> Advice {
    Advice { command, effect: effect.into() }
}

/// Writes commands that reach the same cluster as the one that is running.
#[derive(Clone)]
pub struct Shell {
    pub program: &'static str,
    pub flags: Vec<String>,
}

fn quote(word: &str) -> String {
    let is_safe = |sign: char| sign.is_ascii_alphanumeric() || "-_./:=@,".contains(sign);
    if !word.is_empty() && word.chars().all(is_safe) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn line<'a>(program: &str, words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().fold(program.to_owned(), |line, word| line + " " + &quote(word))
}

impl Shell {
    pub fn of(options: &Connection) -> Self {
        let kubeconfig = options.kubeconfig.iter().map(|path| format!("--kubeconfig={}", path.display()));
        let context = options.context.iter().map(|context| format!("--context={context}"));
        let user = options.user.iter().map(|user| format!("--as={user}"));
        let groups = options.groups.iter().map(|group| format!("--as-group={group}"));
        Self { program: invocation::program(), flags: kubeconfig.chain(context).chain(user).chain(groups).collect() }
    }

    pub fn ours(&self, words: &[&str]) -> String {
        line(self.program, words.iter().copied().chain(self.flags.iter().map(String::as_str)))
    }

    pub fn kubectl(&self, words: &[&str]) -> String {
        line("kubectl", words.iter().copied().chain(self.flags.iter().map(String::as_str)))
    }

    pub fn on_gate(&self, verb: &str, gate: &GateKey, more: &[&str]) -> String {
        self.ours(&[&[verb, &gate.name], more, &["-n", &gate.namespace]].concat())
    }

    /// A derived wave may be called `-1`, which the commands accept as it is.
    pub fn on_wave(&self, verb: &str, gate: &GateKey, wave: &str) -> String {
        self.on_gate(verb, gate, &[wave])
    }

    pub fn why(&self, app: &Key) -> Advice {
        advice(self.ours(&["why", &app.name, "-n", &app.namespace]), "trace the cause")
    }

    pub fn force(&self, app: &Key) -> Advice {
        let command = self.ours(&["force", &app.name, "-n", &app.namespace, "--reason", "TEXT"]);
        advice(command, format!("in an incident: sync {} now, out of order", app.name))
    }

    pub fn find_controller(&self) -> Advice {
        advice(self.kubectl(&["get", "pods", "-A", "-l", "app.kubernetes.io/name=wavegate"]), "find the controller")
    }

    pub fn unlabel(&self, app: &Key) -> Advice {
        let label = format!("{}-", keys::GATE);
        let command = self.kubectl(&["label", "applications.argoproj.io", &app.name, &label, "-n", &app.namespace]);
        advice(command, "hand it back to Argo CD; if Git or an ApplicationSet defines it, remove the label there")
    }

    pub fn inspect(&self, app: &App) -> Advice {
        advice(line("argocd", ["app", "get", &app.key.to_string()]), "see each resource's state, as Argo CD has it")
    }

    fn workloads(&self, app: &App) -> Option<Advice> {
        let destination = &app.shape.destination;
        let is_here = IN_CLUSTER.contains(&&**destination.cluster()) && !destination.namespace.is_empty();
        is_here.then(|| advice(self.kubectl(&["get", "pods", "-n", &destination.namespace]), "look at its pods"))
    }

    /// Of a wave with edges, only the one Application need be left behind.
    fn skip(&self, gate: &GateKey, layout: &Layout, wave: &str, app: Option<&App>) -> Advice {
        let is_split = layout.waves.iter().any(|it| *it.name == *wave && it.is_split);
        let (command, subject) = match app.filter(|_| is_split) {
            Some(app) => (self.on_gate("skip", gate, &["--app", &app.key.to_string()]), &*app.key.name),
            None => (self.on_wave("skip", gate, wave), wave),
        };
        advice(command, format!("in an incident: let this rollout go on without {subject}"))
    }

    fn edit_depends_on(&self, app: &App) -> Option<Advice> {
        let command = self.kubectl(&["edit", "applications.argoproj.io", &app.key.name, "-n", &app.key.namespace]);
        let effect = format!("correct its {}; if Git or an ApplicationSet defines it, do that there", keys::DEPENDS_ON);
        app.shape.depends_on.is_some().then(|| advice(command, effect))
    }

    /// What helps against one cause in a gate.
    pub fn against(
        &self,
        reason: Reason,
        (gate, layout): (&Gate, &Layout),
        wave: Option<&str>,
        app: Option<&App>,
    ) -> Vec<Advice> {
        use Reason::*;
        let key = &gate.key;
        let retry = |effect: &str| Some(advice(self.on_gate("retry", key, &[]), effect));
        let can_skip = gate.rollouts().any(|rollout| rollout.rollback.is_none());
        let skip = wave.filter(|_| can_skip).map(|wave| self.skip(key, layout, wave, app));
        let edit_edges = app.and_then(|app| self.edit_depends_on(app));
        let (inspect, workloads) = (app.map(|app| self.inspect(app)), app.and_then(|app| self.workloads(app)));
        let edit = self.kubectl(&["edit", "wavegate", &key.name, "-n", &key.namespace]);
        let edit = Some(advice(edit, "correct the gate; if it lives in Git, do that there"));
        let argocd = |words: &[&str], effect: &str| {
            let name = app?.key.to_string();
            Some(advice(line("argocd", ["app", words[0], &name].into_iter().chain(words[1..].iter().copied())), effect))
        };
        let all = match reason {
            InvalidSpec | NoWave | SeveralWaves | ParentAboveChild => vec![edit],
            Cycle | InvalidDependency => vec![edit_edges.or(edit)],
            NoApplication => vec![edit_edges.or(edit), skip],
            RolledBack | RollbackFailed => vec![retry("roll the same commit out again; a new commit needs no retry")],
            SyncFailed => vec![inspect, retry("try the same commit again; a new commit needs no retry"), skip],
            InUse | StillWanted | DeletionDeadlock => vec![inspect],
            CheckFailed => vec![retry("run the checks again; a new commit needs no retry"), skip],
            SoakOverdue | InvalidCheck => vec![edit, skip],
            TimedOut => vec![workloads, inspect, retry("restart the timeout"), skip],
            Degraded | Progressing | Missing | HealthUnknown | HealthSuspended => vec![workloads, inspect, skip],
            ComparisonError => vec![argocd(&["get", "--hard-refresh"], "render it again, once it is mended"), skip],
            Unreadable | Deleting | WouldEmpty | Retrying | Syncing | NotCompared | AwaitingOwner => vec![inspect],
            AwaitingPruneConfirmation => vec![argocd(&["confirm-deletion"], "let the prune go ahead")],
            ManualSync => vec![retry("return it to what Git holds")],
            Drifted | OutOfSync => vec![argocd(&["diff"], "see what differs"), skip],
            WindowClosed => vec![app.map(|app| {
                advice(line("argocd", ["proj", "windows", "list", &app.project]), "see when the window opens")
            })],
            Suspended => vec![Some(self.resume(gate, app))],
            AwaitingApproval => vec![wave.map(|wave| advice(self.on_wave("approve", key, wave), "approve the wave"))],
            RequirementUnmet | CheckUnanswered => vec![skip],
            WriteRefused => vec![Some(self.find_controller())],
            RollingBack | Confirming | AwaitingSlot | AwaitingTurn | Checking | Soaking | Pruning | DeletionHeld => {
                vec![Some(advice(self.on_gate("status", key, &["--watch"]), "watch it go on by itself"))]
            }
            FailuresTolerated => vec![app.map(|app| self.why(&app.key))],
            InvalidSyncWave | RollingSyncConflict | FenceMissing | NoWayBack | NoTimeout | SyncOn
            | RenderingUnknown | NotHeld | DeletionNotHeld | SourceHydrator | Fenced | NotStalled | AllWavesHealthy => {
                Vec::new()
            }
        };
        all.into_iter().flatten().collect()
    }

    pub fn resume(&self, gate: &Gate, app: Option<&App>) -> Advice {
        let key = &gate.key;
        if gate.spec.suspend {
            let patch = r#"--patch={"spec":{"suspend":false}}"#;
            let command = self.kubectl(&["patch", "wavegate", &key.name, "-n", &key.namespace, "--type=merge", patch]);
            return advice(command, "turn off spec.suspend; if the gate lives in Git, do that there");
        }
        let is_whole = gate.suspensions().iter().any(|suspension| suspension.applications.is_empty());
        let command = match app {
            _ if is_whole => self.on_gate("resume", key, &[]),
            Some(app) => self.on_gate("resume", key, &["--app", &app.key.to_string()]),
            None => self.on_gate("resume", key, &["--all"]),
        };
        advice(command, "end the suspension")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_command_keeps_its_cluster_and_runs_nothing_else() {
        let shell = Shell::of(&Connection { context: Some("eu prod".into()), ..Connection::default() });
        assert_eq!(
            shell.on_wave("skip", &GateKey::new("argocd", "shop"), "it's $(late)"),
            r"wavegate skip shop 'it'\''s $(late)' -n argocd '--context=eu prod'"
        );
    }
}
