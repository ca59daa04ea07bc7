//! One Kubernetes object of the input, and how Argo CD would schedule it.

use std::fmt;
use std::sync::Arc;

use super::{Node, Place, SYNC_WAVE, Value};
use crate::argocd::SYNC_OPTIONS;

pub const HOOK: &str = "argocd.argoproj.io/hook";
pub const HELM_HOOK: &str = "helm.sh/hook";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    PreSync,
    Sync,
    PostSync,
    /// Skipped, or a hook for a failure, a deletion or a test.
    Never,
}

/// When a sync applies an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub phase: Phase,
    pub wave: i64,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.phase {
            Phase::Sync | Phase::Never => write!(f, "wave {}", self.wave),
            phase => write!(f, "{phase:?} wave {}", self.wave),
        }
    }
}

pub struct Object {
    pub file: usize,
    pub node: Node,
    pub group: String,
    pub kind: String,
    pub step: Step,
    /// It only amends another object, as a Kustomize patch does.
    pub is_patch: bool,
    /// The ApplicationSet that generates it.
    pub set: Option<usize>,
    /// The namespace that a kustomization gives it, where that was not rendered.
    pub given_namespace: Option<Arc<str>>,
    pub reach: Reach,
    /// Only Kustomize reads it, which puts the values of annotations in quotes.
    pub is_kustomized: bool,
}

/// Whether a sync reads a file, and so whether a fault in it can fail one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// A sync reads it, or nothing in the input tells otherwise.
    Read,
    /// It lies outside all that the input's Applications sync. It may be applied by hand.
    Loose,
    /// It lies in a folder that is synced without it.
    LeftOut,
}

impl Object {
    pub fn new(file: usize, node: Node) -> Self {
        let group = node["apiVersion"].text().rsplit_once('/').map_or("", |(group, _)| group).to_owned();
        let kind = node["kind"].text().to_owned();
        Self::of_kind(file, node, group, kind)
    }

    /// An Application from the filled-in template of a set.
    pub fn generated(file: usize, node: Node, set: usize) -> Self {
        Self { set: Some(set), ..Self::of_kind(file, node, "argoproj.io".to_owned(), "Application".to_owned()) }
    }

    fn of_kind(file: usize, node: Node, group: String, kind: String) -> Self {
        let step = Step { phase: Phase::Sync, wave: 0 };
        let (given_namespace, reach, is_kustomized) = (None, Reach::Read, false);
        let mut object =
            Self { file, node, group, kind, step, is_patch: false, set: None, given_namespace, reach, is_kustomized };
        let number = |key| object.annotations()[key].scalar()?.parse().ok();
        let wave = number(SYNC_WAVE).or_else(|| number("helm.sh/hook-weight")).unwrap_or(0);
        object.step = Step { phase: object.phase(), wave };
        let spec = &object.node["spec"];
        object.is_patch = if object.is_application() {
            spec["destination"].is_null() && spec["project"].is_null()
        } else {
            object.node.get("$patch").is_some()
        };
        object
    }

    fn phase(&self) -> Phase {
        let Some(hook) = self.hook() else { return Phase::Sync };
        let phases = hook.text().split(',').map(|name| match name.trim() {
            "PreSync" | "pre-install" | "pre-upgrade" => Phase::PreSync,
            "Sync" => Phase::Sync,
            "PostSync" | "post-install" | "post-upgrade" => Phase::PostSync,
            _ => Phase::Never,
        });
        phases.min().unwrap_or(Phase::Never)
    }

    /// The annotation that makes it a hook.
    pub fn hook(&self) -> Option<&Node> {
        let annotations = self.annotations();
        annotations.get(HOOK).or_else(|| annotations.get(HELM_HOOK).filter(|hook| hook.text() != "crd-install"))
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn is_application(&self) -> bool {
        self.is("argoproj.io", "Application")
    }

    pub fn is_application_set(&self) -> bool {
        self.is("argoproj.io", "ApplicationSet")
    }

    pub fn is_rolling_sync(&self) -> bool {
        self.node["spec"]["strategy"]["type"].text() == "RollingSync"
    }

    /// An Application, ApplicationSet or AppProject.
    pub fn is_argo_cds(&self) -> bool {
        self.is_application() || self.is_application_set() || self.is("argoproj.io", "AppProject")
    }

    /// An Application, an ApplicationSet or a gate: what the order is made of.
    pub fn is_ordering(&self) -> bool {
        self.is_application() || self.is_application_set() || self.is_gate()
    }

    /// Whether a fault in it would show on a cluster. Roots and gates are often applied by hand.
    pub fn is_applied(&self) -> bool {
        self.reach == Reach::Read || (self.reach == Reach::Loose && self.is_ordering())
    }

    /// For an Application: whether Argo CD syncs it without being asked.
    pub fn is_automated(&self) -> bool {
        let automated = &self.node["spec"]["syncPolicy"]["automated"];
        !automated.is_null() && !matches!(automated["enabled"].value, Value::Bool(false))
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Under any group, so that a mistake in `apiVersion` is reported.
    pub fn is_gate(&self) -> bool {
        self.kind == "WaveGate"
    }

    pub fn name(&self) -> &str {
        let metadata = &self.node["metadata"];
        metadata["name"].as_str().unwrap_or_else(|| metadata["generateName"].text())
    }

    pub fn namespace(&self) -> Option<&str> {
        self.node["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    pub fn annotations(&self) -> &Node {
        &self.node["metadata"]["annotations"]
    }

    pub fn labels(&self) -> &Node {
        &self.node["metadata"]["labels"]
    }

    /// The annotation, if it lists this sync option.
    pub fn sync_option(&self, option: &str) -> Option<&Node> {
        let options = self.annotations().get(SYNC_OPTIONS)?;
        options.text().split(',').any(|listed| listed.trim() == option).then_some(options)
    }

    /// For an Application: the entry of its sync policy that sets this option for all its resources.
    pub fn policy_option(&self, option: &str) -> Option<&Node> {
        self.node["spec"]["syncPolicy"]["syncOptions"].items().iter().find(|listed| listed.text() == option)
    }

    /// For an Application: where its manifests come from.
    pub fn sources(&self) -> &[Node] {
        let spec = &self.node["spec"];
        match (spec["sources"].items(), spec.get("source").or_else(|| spec["sourceHydrator"].get("drySource"))) {
            ([], Some(source)) => std::slice::from_ref(source),
            (sources, _) => sources,
        }
    }

    /// The line of its kind.
    pub fn place(&self) -> Place {
        self.place_of(self.node.get("kind").unwrap_or(&self.node))
    }

    pub fn place_of(&self, field: &Node) -> Place {
        Place { file: self.file, at: field.at }
    }

    /// The line that sets its wave, or else that of its kind.
    pub fn wave_place(&self) -> Place {
        self.annotations().get(SYNC_WAVE).map_or_else(|| self.place(), |wave| self.place_of(wave))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.name() {
            "" => f.write_str(&self.kind),
            name => write!(f, "{} {name}", self.kind),
        }
    }
}

/// Whether a tool is yet to fill this in: `{{ x }}`, `${X}`, `$(X)`, `<X>` or `__X__`.
pub fn is_placeholder(text: &str) -> bool {
    text.contains("{{")
        || text.contains('$')
        || (text.contains('<') && text.contains('>'))
        || text.matches("__").count() > 1
}
