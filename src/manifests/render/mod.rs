//! Running Helm and Kustomize as Argo CD would, on a copy of the files that they need.

mod copy;
mod helm;
mod job;
mod kustomize;
mod origin;
mod program;
mod refusal;

pub use helm::{Helm, source_comment};
pub use job::{Job, Rendered};
pub use kustomize::Kustomize;
pub use origin::Outline;
pub use program::Runner;
pub use refusal::Refusal;
