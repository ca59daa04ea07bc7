//! What people are told, in Argo CD and through receivers.

mod formats;
mod in_argocd;
mod receivers;
mod webhook;
