//! The Applications that `plan` lists are those that Argo CD creates.
