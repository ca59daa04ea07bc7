//! What all the controller's tasks share.

use std::sync::Arc;

use kube::Client;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::api::Writer;
use super::argocd_api::ArgoCdApi;
use super::events::Events;
use super::fairness::Fairness;
use super::index::Index;
use super::leadership::Leadership;
use super::metrics::Metrics;
use super::probes::{Evaluator, Sources};
use super::receivers::Receivers;
use super::settings::Settings;
use crate::model::MemberEvent;

pub struct Context {
    pub settings: Settings,
    pub client: Client,
    pub argocd_api: Option<ArgoCdApi>,
    pub sources: Sources,
    pub evaluator: Evaluator,
    pub writer: Writer,
    pub leadership: Arc<Leadership>,
    pub index: Mutex<Index>,
    pub fairness: Fairness,
    pub events: Events,
    pub member_events: mpsc::Sender<MemberEvent>,
    pub receivers: Receivers,
    pub metrics: Metrics,
}
