//! Reading and writing a gate's status and its WaveRollouts. Every write names the resourceVersion that it replaces.

use std::collections::BTreeSet;

use axum::http::{self, HeaderValue, header};
use kube::api::{DeleteParams, GetParams, ListParams, ObjectList, Patch, PatchParams, PostParams};
use kube::core::{PartialObjectMeta, Request};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::api::{ApiError, Writer};
use crate::api::{WaveGate, WaveGateStatus, WaveRollout, keys};
use crate::engine::Reply;
use crate::model::GateKey;

const MANAGER: &str = "wavegate";
/// Far more than any gate within its budget can fill.
const MOST_PARTS: i64 = 1000;

/// The objects of one gate.
pub struct Records<'a> {
    pub writer: &'a Writer,
    pub gate: &'a GateKey,
}

type Metadata = PartialObjectMeta<WaveRollout>;

fn version_of(object: &impl ResourceExt) -> u64 {
    object.resource_version().and_then(|version| version.parse().ok()).unwrap_or_default()
}

fn if_found<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(ApiError::Status { code: 404, .. }) => Ok(None),
        result => result.map(Some),
    }
}

impl Records<'_> {
    fn gates(&self) -> Request {
        Request::new(WaveGate::url_path(&(), Some(&self.gate.namespace)))
    }

    fn rollouts(&self) -> Request {
        Request::new(WaveRollout::url_path(&(), Some(&self.gate.namespace)))
    }

    async fn send<T: serde::de::DeserializeOwned>(&self, request: http::Request<Vec<u8>>) -> Result<T, ApiError> {
        Ok(serde_json::from_slice(&self.writer.send(request).await?)?)
    }

    pub async fn read_gate(&self) -> Result<WaveGate, ApiError> {
        let gate = self.send(self.gates().get(&self.gate.name, &GetParams::default())?).await;
        if_found(gate)?.ok_or(ApiError::GateGone)
    }

    /// The objects of the newest rollout, and of those that it lists as unfinished. The status nearly always says which
    /// is the newest, which spares a list.
    pub async fn read_rollouts(&self, gate: &WaveGate) -> Result<Vec<WaveRollout>, ApiError> {
        let uid = gate.uid().unwrap_or_default();
        let hint = gate.status.as_ref().and_then(|status| status.rollouts).filter(|it| (1..i64::MAX).contains(it));
        let mut first = None;
        if let Some(number) = hint {
            first = self.read_part(&uid, number, 1).await?;
            if first.is_some() && self.read_part(&uid, number + 1, 1).await?.is_some() {
                first = None;
            }
        }
        if first.is_none()
            && let Some(number) = self.find_newest(&uid).await?
        {
            first = self.read_part(&uid, number, 1).await?;
        }
        let Some(first) = first else { return Ok(Vec::new()) };
        let unfinished = first.spec.rollout.iter().flat_map(|rollout| rollout.unfinished.iter().copied());
        let older: BTreeSet<i64> = unfinished.filter(|number| *number < first.spec.number).collect();
        let mut all = vec![first];
        for number in older {
            all.extend(self.read_part(&uid, number, 1).await?);
        }
        for index in 0..all.len() {
            let (number, parts) = (all[index].spec.number, all[index].spec.rollout.as_ref().map_or(1, |it| it.parts));
            for part in 2..=parts.min(MOST_PARTS) {
                all.extend(self.read_part(&uid, number, part).await?);
            }
        }
        Ok(all)
    }

    /// One that does not parse, or that is not what its name says, is as good as none.
    async fn read_part(&self, uid: &str, number: i64, part: i64) -> Result<Option<WaveRollout>, ApiError> {
        let name = WaveRollout::name_for(&self.gate.name, uid, number, part);
        let found = if_found(self.writer.send(self.rollouts().get(&name, &GetParams::default())?).await)?;
        let object = found.and_then(|json| serde_json::from_slice::<WaveRollout>(&json).ok());
        Ok(object.filter(|it| it.belongs_to(uid) && (it.spec.number, it.spec.part) == (number, part)))
    }

    async fn find_newest(&self, uid: &str) -> Result<Option<i64>, ApiError> {
        // A name that is too long for a label has no members, and the server would refuse the selector.
        if self.gate.name.len() > 63 {
            return Ok(None);
        }
        let params = ListParams::default().labels(&format!("{}={}", keys::GATE, self.gate.name));
        let listed: ObjectList<Metadata> = self.send(self.rollouts().list_metadata(&params)?).await?;
        let number_of = |object: &Metadata| {
            let number: i64 = object.labels().get(keys::ROLLOUT)?.parse::<i32>().ok()?.into();
            (object.name_any() == WaveRollout::name_for(&self.gate.name, uid, number, 1)).then_some(number)
        };
        Ok(listed.iter().filter_map(number_of).max())
    }

    pub async fn write_rollout(&self, object: &WaveRollout) -> Result<Reply, ApiError> {
        let (name, json) = (object.name_any(), serde_json::to_vec(object)?);
        let params = PostParams { field_manager: Some(MANAGER.to_owned()), ..PostParams::default() };
        let is_known = object.metadata.resource_version.is_some();
        let request = match is_known {
            true => self.rollouts().replace(&name, &params, json)?,
            false => self.rollouts().create(&params, json)?,
        };
        match self.send::<Metadata>(request).await {
            Ok(written) => Ok(Reply::Done(version_of(&written))),
            Err(ApiError::Status { code: 404, .. }) if is_known => Ok(Reply::Conflict(None)),
            Err(ApiError::Status { code: 409, .. }) => {
                let found = self.send::<Metadata>(self.rollouts().get_metadata(&name, &GetParams::default())?).await;
                Ok(Reply::Conflict(if_found(found)?.as_ref().map(version_of)))
            }
            Err(error) => Err(error),
        }
    }

    pub async fn trim(&self, oldest_kept: i64, spared: &[i64]) -> Result<Reply, ApiError> {
        let spared: String = spared.iter().map(|number| format!(",{}!={number}", keys::ROLLOUT)).collect();
        let selector = format!("{}={},{}<{oldest_kept}{spared}", keys::GATE, self.gate.name, keys::ROLLOUT);
        let request =
            self.rollouts().delete_collection(&DeleteParams::default(), &ListParams::default().labels(&selector))?;
        self.writer.send(request).await.map(|_| Reply::Done(0))
    }

    /// Replaces the whole status.
    pub async fn write_status(&self, uid: &str, status: &WaveGateStatus, version: u64) -> Result<Reply, ApiError> {
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version.to_string()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        match self.patch_status(patch, "application/json-patch+json").await {
            Ok(written) => Ok(Reply::Done(version_of(&written))),
            Err(ApiError::Status { code: 409, .. }) => {
                let found =
                    self.send::<Metadata>(self.gates().get_metadata(&self.gate.name, &GetParams::default())?).await;
                let same = if_found(found)?.filter(|gate| gate.uid().as_deref() == Some(uid));
                Ok(Reply::Conflict(Some(version_of(&same.ok_or(ApiError::GateGone)?))))
            }
            Err(error) => Err(error),
        }
    }

    /// Sets the fields that `status` has, and leaves the others.
    pub async fn merge_status(&self, status: &WaveGateStatus, version: u64) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"resourceVersion": version.to_string()}, "status": status});
        self.patch_status(patch, "application/merge-patch+json").await.map(drop)
    }

    async fn patch_status(&self, patch: Value, kind: &'static str) -> Result<Metadata, ApiError> {
        let params = PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() };
        let mut request = self.gates().patch_subresource("status", &self.gate.name, &params, &Patch::Merge(patch))?;
        request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
        // The watch may not yet have shown that the gate is gone.
        if_found(self.send(request).await)?.ok_or(ApiError::GateGone)
    }
}
