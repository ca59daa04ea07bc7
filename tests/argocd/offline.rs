//! The offline commands, judged by a real API server.

#[path = "../offline/gate_table.rs"]
mod gate_table;

use serde_json::Value;

use crate::lab::{self, Json};

const WAVEGATE: &str = env!("CARGO_BIN_EXE_wavegate");

#[test]
fn lint_refuses_exactly_the_gates_that_the_api_server_refuses() {
    let lab = lab::shared();
    let mut disagreements = Vec::new();
    for (gate, is_accepted) in gate_table::gates() {
        let server = lab.kubectl(&["create", "--dry-run=server", "--filename=-"]).stdin(&gate).output();
        let lint = lab.command(WAVEGATE).args(&["lint", "-"]).stdin(&gate).output();
        if [server.status.success(), lint.status.success()] != [is_accepted; 2] {
            disagreements.push(format!("{gate}\n{}{}", server.stderr, lint.stdout));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn what_init_writes_can_be_applied() {
    let lab = lab::shared();
    let repository = lab::checkout("tests/offline/fixtures/platform");
    for (flags, waves) in [(&[][..], 6), (&["--from-annotations"], 0)] {
        let gate = lab.command(WAVEGATE).arg("init").arg(&repository).args(flags).ok();
        let stored = lab.kubectl(&["apply", "--dry-run=server", "--output=json", "--filename=-"]).stdin(gate).ok();
        let stored: Value = serde_json::from_str(&stored).unwrap();
        assert_eq!((stored.name(), stored.items("/spec/waves").len()), ("platform", waves));
    }
}
