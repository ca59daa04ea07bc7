//! Each receiver by its name, and which gates may use it.

use std::collections::HashMap;

use globset::GlobSet;

use super::line::Line;
use crate::controller::leadership::Leadership;
use crate::controller::settings::Receiver;
use crate::model::{Delivery, GateKey, Receipt};

pub struct Receivers(HashMap<String, (Line, GlobSet)>);

impl Receivers {
    /// Reads no file, so that a Secret which is missing keeps no gate from rolling out.
    pub fn new(receivers: &[Receiver]) -> Self {
        Self(receivers.iter().map(|it| (it.name.clone(), (Line::new(it), it.namespaces.clone()))).collect())
    }

    fn find(&self, gate: &GateKey, name: &str) -> Option<&Line> {
        self.0.get(name).filter(|(_, open_to)| open_to.is_match(&*gate.namespace)).map(|(line, _)| line)
    }

    pub fn is_open_to(&self, gate: &GateKey, name: &str) -> bool {
        self.find(gate, name).is_some()
    }

    pub async fn deliver(&self, gate: &GateKey, delivery: &Delivery, leadership: &Leadership) -> Receipt {
        match self.find(gate, &delivery.receiver) {
            Some(line) => line.send(gate, &delivery.notification, leadership).await,
            None => Receipt::Failed("it is not open to the gate's namespace".into(), None),
        }
    }
}
