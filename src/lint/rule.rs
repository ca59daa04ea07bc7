//! The rules' names. `docs/lint-rules.md` has a section for each.

use std::fmt;

use serde::{Serialize, Serializer};

macro_rules! rules {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule { $($variant,)* }

        impl Rule {
            pub const ALL: &[Rule] = &[$(Rule::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Rule::$variant => $name,)* }
            }
        }
    };
}

rules! {
    CrdOrder "crd-order",
    CrdFromChild "crd-from-child",
    SkipDryRun "skip-dry-run",
    SingleWave "single-wave",
    WaveGaps "wave-gaps",
    WaveNumber "wave-number",
    WavePolicy "wave-policy",
    JobInWave "job-in-wave",
    HookDeletePolicy "hook-delete-policy",
    WorkloadInHook "workload-in-hook",
    HealthCheck "health-check",
    PruneOrder "prune-order",
    ForeignNamespace "foreign-namespace",
    UngatedWaves "ungated-waves",
    GateInvalid "gate-invalid",
    GateMember "gate-member",
    GateLabel "gate-label",
    GateName "gate-name",
    GateDependency "gate-dependency",
    GateCycle "gate-cycle",
    GateRequires "gate-requires",
    GateCheck "gate-check",
    GateReplaced "gate-replaced",
    GateTimeout "gate-timeout",
    GateHooks "gate-hooks",
    GateDeletion "gate-deletion",
    Unreadable "unreadable",
    Unrendered "unrendered",
    Unexpanded "unexpanded",
    Duplicate "duplicate",
}

impl Rule {
    /// Whether the pattern is its name, or the start of it and `*`.
    pub fn matches(self, pattern: &str) -> bool {
        let pattern = pattern.trim();
        pattern.strip_suffix('*').map_or(self.name() == pattern, |start| self.name().starts_with(start))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_rule_has_its_section() {
        let page = include_str!("../../docs/lint-rules.md");
        let sections: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("## ")).collect();
        assert_eq!(sections, super::Rule::ALL.iter().map(|rule| rule.name()).collect::<Vec<_>>());
    }
}
