//! What people are told, in Argo CD and through receivers.
