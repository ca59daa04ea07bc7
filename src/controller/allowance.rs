//! Shares a namespace's budget out among its gates, oldest first, so that every replica refuses the same ones.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::engine::layout::budget::{self, Size};
use crate::model::{GateKey, Text};

#[derive(Default)]
pub struct Allowances {
    /// Each namespace's gates, oldest first.
    namespaces: HashMap<Text, Vec<Share>>,
}

struct Share {
    created: Timestamp,
    name: Text,
    size: Size,
    is_refused: bool,
}

/// A gate, and why it is refused if it is.
pub type Verdict = (GateKey, Option<String>);

impl Allowances {
    pub fn namespace_count(&self) -> usize {
        self.namespaces.len()
    }

    /// Returns the verdicts that this changes. The gate's own counts as changed if it is a refusal.
    pub fn put(&mut self, gate: &GateKey, created: Timestamp, size: Size) -> Vec<Verdict> {
        let shares = self.namespaces.entry(gate.namespace.clone()).or_default();
        shares.retain(|share| share.name != gate.name);
        let place = shares.partition_point(|share| (share.created, &share.name) < (created, &gate.name));
        shares.insert(place, Share { created, name: gate.name.clone(), size, is_refused: false });
        share_out(&gate.namespace, shares)
    }

    /// Returns the verdicts that this changes.
    pub fn remove(&mut self, gate: &GateKey) -> Vec<Verdict> {
        let Some(shares) = self.namespaces.get_mut(&gate.namespace) else { return Vec::new() };
        shares.retain(|share| share.name != gate.name);
        let verdicts = share_out(&gate.namespace, shares);
        if shares.is_empty() {
            self.namespaces.remove(&gate.namespace);
        }
        verdicts
    }
}

fn share_out(namespace: &Text, shares: &mut [Share]) -> Vec<Verdict> {
    let (mut used, mut changed) = (Size::default(), Vec::new());
    for share in shares {
        let fits = share.size.fits(budget::GATE) && (used + share.size).fits(budget::NAMESPACE);
        if fits == share.is_refused {
            share.is_refused = !fits;
            changed.push((GateKey::new(namespace.clone(), share.name.clone()), refusal(share.size, used)));
        }
        if fits {
            used = used + share.size;
        }
    }
    changed
}

fn refusal(size: Size, used: Size) -> Option<String> {
    size.fault().map(|fault| format!("{fault}; split it")).or_else(|| {
        let limit = (used + size).excess(budget::NAMESPACE)?;
        Some(format!("with the older gates it is past its namespace's budget of {limit}; shrink or delete some"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(allowances: &mut Allowances, namespace: &str, age: i64, values: usize) -> Vec<Verdict> {
        let (gate, created) = (GateKey::new(namespace, format!("g{age}")), Timestamp::from_second(age).unwrap());
        allowances.put(&gate, created, Size { gates: 1, values, bytes: 0 })
    }

    fn refused(verdicts: Vec<Verdict>) -> Vec<(String, bool)> {
        verdicts.into_iter().map(|(gate, refusal)| (gate.to_string(), refusal.is_some())).collect()
    }

    #[test]
    fn the_youngest_gate_is_refused_whatever_the_order_of_arrival_and_until_there_is_room() {
        let mut allowances = Allowances::default();
        assert!((2..=7).all(|age| put(&mut allowances, "a", age, 30_000).is_empty()));
        assert_eq!(refused(put(&mut allowances, "a", 1, 30_000)), [("a/g7".into(), true)]);
        assert_eq!(put(&mut allowances, "a", 8, 100), [], "a small one still fits");
        assert_eq!(put(&mut allowances, "b", 9, 30_000), []);
        assert_eq!(refused(put(&mut allowances, "a", 7, 29_000)), [("a/g7".into(), true)]);
        assert_eq!(refused(allowances.remove(&GateKey::new("a", "g3"))), [("a/g7".into(), false)]);
    }

    #[test]
    fn a_gate_past_its_own_budget_takes_nothing_from_the_others() {
        let mut allowances = Allowances::default();
        let verdicts = put(&mut allowances, "a", 0, 199_999);
        assert!(verdicts[0].1.as_ref().is_some_and(|it| it.contains("a gate's budget of 30000")), "{verdicts:?}");
        assert!((1..=2_000).all(|age| put(&mut allowances, "a", age, 10).is_empty()));
        let verdicts = put(&mut allowances, "a", 2_001, 10);
        assert!(verdicts[0].1.as_ref().is_some_and(|it| it.contains("budget of 2000 gates")), "{verdicts:?}");
    }
}
