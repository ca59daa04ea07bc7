//! The names of things.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Application,
    ApplicationSet,
}

/// Names an Application or an ApplicationSet. It prints as `namespace/name`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(Arc<KeyParts>);

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyParts {
    pub kind: Kind,
    pub namespace: Text,
    pub name: Box<str>,
}

impl Key {
    pub fn new(kind: Kind, namespace: impl Into<Text>, name: &str) -> Self {
        Self(Arc::new(KeyParts { kind, namespace: namespace.into(), name: name.into() }))
    }

    pub fn application(namespace: impl Into<Text>, name: &str) -> Self {
        Self::new(Kind::Application, namespace, name)
    }

    /// Whether `name` or `namespace/name` means this one.
    pub fn is_called(&self, written: &str) -> bool {
        match written.split_once('/') {
            Some((namespace, name)) => *self.namespace == *namespace && *self.name == *name,
            None => *self.name == *written,
        }
    }
}

impl Deref for Key {
    type Target = KeyParts;

    fn deref(&self) -> &KeyParts {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.namespace, self.name)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?} {self}", self.kind)
    }
}

/// Names a WaveGate. It prints as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GateKey {
    pub namespace: Text,
    pub name: Text,
}

impl GateKey {
    pub fn new(namespace: impl Into<Text>, name: impl Into<Text>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for GateKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.namespace, self.name)
    }
}
