//! Argo CD's kinds, as the API server names them.

use kube::core::{ApiResource, GroupVersionKind};

use crate::model::Kind;

pub const GROUP: &str = "argoproj.io";

fn resource_named(kind: &str, plural: &str) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, "v1alpha1", kind), plural)
}

pub fn resource(kind: Kind) -> ApiResource {
    match kind {
        Kind::Application => resource_named("Application", "applications"),
        Kind::ApplicationSet => resource_named("ApplicationSet", "applicationsets"),
    }
}

pub fn project_resource() -> ApiResource {
    resource_named("AppProject", "appprojects")
}
