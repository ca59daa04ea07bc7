//! The controller: watches feed an index, the engine decides, and this carries the decisions out.

mod allowance;
mod api;
mod apply;
mod argocd_api;
mod catch_up;
mod clock;
mod context;
mod deliveries;
mod endpoint;
mod events;
mod fairness;
mod gates;
mod head;
mod http;
mod index;
mod job_use;
mod leadership;
mod lease;
mod member_events;
mod metrics;
mod orphans;
mod preflight;
mod probes;
mod receivers;
mod reconcile;
mod records;
mod required;
mod run;
mod serve;
mod settings;
mod snapshots;
mod surroundings;
mod watch;

pub use self::serve::run;
pub use self::settings::{Format, Link, Receiver, Settings, Source};
