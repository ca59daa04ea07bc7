//! The namespaces whose Applications may exist for a gate.

use super::budget;
use super::effort::Effort;
use super::globs::Globs;
use crate::api::keys;
use crate::model::{App, GateKey};

/// A gate's `applicationNamespaces`.
#[derive(Default)]
pub struct Scope {
    is_given: bool,
    listed: Option<Box<Globs>>,
}

impl Scope {
    pub fn of(application_namespaces: Option<&[String]>) -> Result<Self, String> {
        let Some(written) = application_namespaces else { return Ok(Self::default()) };
        Ok(Self { is_given: true, listed: Globs::of("applicationNamespaces", written)? })
    }

    pub fn is_given(&self) -> bool {
        self.is_given
    }

    /// `own_namespace_only` says what a gate without the field gets.
    pub fn covers(&self, gate: &GateKey, app: &App, own_namespace_only: bool) -> bool {
        self.covers_within(gate, app, own_namespace_only, &Effort::of(budget::STEPS_FOR_ONE))
    }

    pub(super) fn covers_within(&self, gate: &GateKey, app: &App, own_namespace_only: bool, effort: &Effort) -> bool {
        app.key.namespace == gate.namespace
            || !self.is_given && !own_namespace_only
            || self.listed.as_ref().is_some_and(|globs| globs.admit(&app.key.namespace, effort))
    }
}

/// Why a gate does not take an Application of another namespace whose labels name it. Only that Application's own team
/// is told, so that nobody can stall another's gate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exclusion {
    Unlisted,
    NeverAccepted,
    NoWave,
}

impl Exclusion {
    pub fn message(self) -> String {
        let (cause, fix) = match self {
            Self::Unlisted => {
                ("the gate takes no Applications from its namespace", "add that to the gate's applicationNamespaces")
            }
            Self::NeverAccepted => {
                ("Argo CD has never accepted its spec, and no wave names it", "mend its InvalidSpecError")
            }
            Self::NoWave => ("it matches no wave", "add it to one"),
        };
        format!("{cause}, so it is held; {fix}, or remove the label {}", keys::GATE)
    }
}
