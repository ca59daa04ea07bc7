//! WaveGate against a real Argo CD. `lab/src/lib.rs` explains the lab that these tests share.

use wavegate_lab as lab;

#[path = "../chart/promtool.rs"]
mod promtool;
#[path = "../chart/render.rs"]
mod render;

mod approval;
mod argocd_rules;
mod bad_input;
mod budgets;
mod busy_repository;
mod chart_lifecycle;
mod chart_monitoring;
mod chart_policies;
mod chart_rights;
mod cli_acting;
mod cli_errors;
mod cli_reading;
mod cli_waiting;
mod crashes;
mod dependencies;
mod examples;
mod failover;
mod faults;
mod faulty_proxy;
mod graph_steering;
mod helm_nulls;
mod history;
mod hooks_alone;
mod independence;
mod lost_comparison;
mod make_before_break;
mod misleading_health;
mod needless_waits;
mod offline;
mod order;
mod other_gates;
mod outliving;
mod owners;
mod pacing;
mod progress;
mod proxy;
mod quiet_watch;
mod remembering;
mod repair;
mod replaced_gate;
mod reporting;
mod requests;
mod requires;
mod rollback;
mod running;
mod scene_extras;
mod second_thoughts;
mod sources;
mod stale_status;
mod steering;
mod strangers;
mod tenancy;
mod the_lab;
mod tolerated_failures;
mod twins;
mod window_schedules;
