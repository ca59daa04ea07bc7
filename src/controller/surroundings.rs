//! Watches AppProjects, Argo CD's settings and the fence.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use parking_lot::Mutex;

use super::context::Context;
use super::index::Feed;
use super::watch::{api_in, code_of, mirror};
use crate::argocd;
use crate::model::{Fence, Project};

pub fn follow_projects(context: Arc<Context>) -> impl Future<Output = ()> {
    context.index.lock().begin_list(&Feed::Projects);
    let api = api_in(&context.client, Some(&context.settings.argocd_namespace), &argocd::project_resource());
    let read = |project: &DynamicObject| Project {
        labels: project.labels().clone(),
        windows: argocd::read_project(&project.data["spec"]),
    };
    mirror(api, None, read, move |projects| {
        let mut index = context.index.lock();
        let Ok(projects) = projects else { return index.begin_list(&Feed::Projects) };
        if index.projects.by_name != *projects {
            index.projects.by_name = projects.clone();
            index.wake_all();
        }
        index.end_list(&Feed::Projects);
    })
}

/// Without the right to read them there are no global projects. Argo CD still enforces their windows itself.
pub fn follow_settings(context: Arc<Context>) -> impl Future<Output = ()> {
    context.index.lock().begin_list(&Feed::Settings);
    let api = api_in(&context.client, Some(&context.settings.argocd_namespace), &ApiResource::erase::<ConfigMap>(&()));
    let read = |settings: &DynamicObject| argocd::read_global_projects(&settings.data["data"]);
    mirror(api, Some(argocd::SETTINGS), read, move |settings| {
        let global = match settings {
            Ok(settings) => settings.values().flatten().cloned().collect(),
            Err(error) if code_of(error) == Some(403) => Vec::new(),
            Err(_) => return context.index.lock().begin_list(&Feed::Settings),
        };
        let mut index = context.index.lock();
        if index.projects.global != global {
            index.projects.global = global;
            index.wake_all();
        }
        index.end_list(&Feed::Settings);
    })
}

pub fn follow_fence(context: Arc<Context>) -> impl Future<Output = ()> {
    context.index.lock().begin_list(&Feed::Fence);
    async move {
        let name = &context.settings.fence_name;
        let denies = |binding: &DynamicObject| {
            let spec = &binding.data["spec"];
            let actions = spec["validationActions"].as_array();
            spec["policyName"] == **name && actions.is_some_and(|actions| actions.iter().any(|action| action == "Deny"))
        };
        let parts = Mutex::new([None, None]);
        tokio::join!(
            follow_fence_part(
                &context,
                &parts,
                0,
                ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
                |_| true
            ),
            follow_fence_part(
                &context,
                &parts,
                1,
                ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
                denies
            ),
        );
    }
}

async fn follow_fence_part(
    context: &Context,
    parts: &Mutex<[Option<Fence>; 2]>,
    part: usize,
    (kind, plural): (&str, &str),
    is_sound: impl Fn(&DynamicObject) -> bool,
) {
    let name = &context.settings.fence_name;
    let group_version_kind = GroupVersionKind::gvk("admissionregistration.k8s.io", "v1", kind);
    let api = api_in(&context.client, None, &ApiResource::from_gvk_with_plural(&group_version_kind, plural));
    mirror(api, Some(name), is_sound, |found| {
        let fault = match found.map(|found| found.values().next()).map_err(code_of) {
            Ok(Some(true)) => None,
            Ok(Some(false)) => Some("does not deny for that policy"),
            Ok(None) => Some("is missing"),
            Err(Some(404)) => Some("is missing, as this Kubernetes is older than 1.30"),
            Err(Some(403)) => Some("cannot be read"),
            // The fence is only reported, and no release rests on it.
            Err(_) => return,
        };
        let mut parts = parts.lock();
        parts[part] =
            Some(fault.map_or(Fence::Present, |it| Fence::Missing(format!("the fence's {kind} {name:?} {it}").into())));
        if let [Some(policy), Some(binding)] = &*parts {
            let fence = if *policy == Fence::Present { binding } else { policy };
            let mut index = context.index.lock();
            if index.fence != *fence {
                index.fence = fence.clone();
                index.wake_all();
            }
            index.end_list(&Feed::Fence);
        }
    })
    .await;
}
