//! Reads a required object whole, and evaluates an expression on it off the controller's thread.

use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::core::GroupVersion;
use kube::{Client, ResourceExt};
use serde_json::Value;

use super::shares::Shares;
use crate::api::{is_set, keys};
use crate::controller::required::list_kinds;
use crate::controller::watch::api_in;
use crate::model::{Answer, Expression, GateKey, RequiredKey};

const LONGEST_READ: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Evaluator {
    shares: Shares,
}

impl Evaluator {
    pub async fn ask(&self, client: &Client, gate: &GateKey, text: String, key: Option<&RequiredKey>) -> Answer {
        // Namespaces take turns.
        let _places = self.shares.take([(gate.namespace.to_string(), 1), (String::new(), 2)]).await;
        let object = match key {
            Some(key) => Some(tokio::time::timeout(LONGEST_READ, read(client, gate, key)).await.ok().flatten()),
            None => None,
        };
        let evaluate = move || match (Expression::compile(&text), object) {
            (Err(why), _) => Answer::Invalid(format!("{why}; correct the gate").into()),
            (Ok(_), None | Some(None)) => Answer::Unknown("it cannot be read at the moment".into()),
            (Ok(expression), Some(Some(object))) => match expression.holds_for(&object) {
                Ok(true) => Answer::Yes,
                Ok(false) => Answer::No("that is false".into()),
                Err(why) => Answer::No(why.into()),
            },
        };
        let broken = |_| Answer::Invalid("the evaluator cannot handle that expression; write it another way".into());
        tokio::task::spawn_blocking(evaluate).await.unwrap_or_else(broken)
    }
}

/// By a list, which is the right that `requires` has. The consent is that of the very version that is evaluated.
async fn read(client: &Client, gate: &GateKey, key: &RequiredKey) -> Option<Value> {
    let kinds = list_kinds(client, &key.api_version).await.ok()?;
    let kind = kinds.iter().find(|it| it.kind == key.kind && !it.name.contains('/'))?;
    let gvk = key.api_version.parse::<GroupVersion>().ok()?.with_kind(&key.kind);
    let api = api_in(
        client,
        kind.namespaced.then_some(&*key.namespace),
        &ApiResource::from_gvk_with_plural(&gvk, &kind.name),
    );
    let named = ListParams::default().fields(&format!("metadata.name={}", key.name));
    let mut object: DynamicObject = api.list(&named).await.ok()?.items.pop()?;
    let consents = is_set(object.labels().get(keys::CHECK).map(String::as_str));
    object.metadata.managed_fields = None;
    object.types = Some(kube::api::TypeMeta { api_version: key.api_version.clone(), kind: key.kind.clone() });
    serde_json::to_value(object).ok().filter(|_| consents || !key.needs_consent(kind.namespaced, &gate.namespace))
}
