//! Which objects are synced together.

use std::collections::HashMap;

/// The objects of one sync. Applications with the same sources share a bundle. What no Application of the input
/// syncs is bundled by chart, by kustomization, by folder, or as all of standard input.
#[derive(Default)]
pub struct Bundle {
    /// Sorted.
    pub objects: Vec<usize>,
    /// The objects of the Applications that sync it.
    pub owners: Vec<usize>,
    /// Kustomize or a plugin may change its waves, hooks or Applications, so what is written may not be what is synced.
    pub is_inexact: bool,
    /// The sync has more than these: a chart from elsewhere, or templates that were not rendered.
    pub is_partial: bool,
}

#[derive(Default)]
pub struct Contents {
    pub bundles: Vec<Bundle>,
    /// By an Application's object: its bundle, if a source of it was found.
    pub bundle_of: HashMap<usize, usize>,
}
