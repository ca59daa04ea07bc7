//! From a set to its Applications.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::clusters::Cluster;
use super::failure::{Budget, Failure};
use super::generators::{self, FindCheckout, Generators};
use super::git::Listing;
use super::template::Filler;
use crate::api::keys;
use crate::manifests::{Gap, GapKind, Hides, Node, Object, SYNC_WAVE, yaml};

#[derive(Default)]
pub struct Expander {
    budget: Budget,
    listings: HashMap<PathBuf, Listing>,
}

impl Expander {
    /// All of a set's Applications or none, as Argo CD creates none once a generator fails.
    pub fn expand<'a>(
        &'a mut self,
        set: &Object,
        clusters: &'a [Cluster],
        find_checkout: &'a mut FindCheckout<'a>,
    ) -> Result<Vec<Node>, Failure> {
        let (spec, Self { budget, listings }) = (&set.node["spec"], self);
        let mut generators = Generators { filler: Filler::new(spec), budget, listings, clusters, find_checkout };
        let (mut applications, mut names) = (Vec::new(), HashSet::new());
        for generator in spec["generators"].items() {
            let own = &generators::kind(generator)?.1["template"];
            let template =
                if own.is_map() { spec["template"].patched(&without_zeros(own)) } else { spec["template"].clone() };
            for parameters in generators.generate(generator, 0)? {
                let Generators { filler, budget, .. } = &mut generators;
                let mut application = filler.fill(&template, &parameters, budget)?;
                if spec["templatePatch"].as_str().is_some() {
                    application = patched(&application, &filler.fill(&spec["templatePatch"], &parameters, budget)?)?;
                }
                check_filled(&application)?;
                if !names.insert(application["metadata"]["name"].text().to_owned()) {
                    return Err(format!("it gives two the name {}", application["metadata"]["name"].text()).into());
                }
                applications.push(application);
            }
        }
        Ok(applications)
    }
}

/// A generator's own template overrides only what it sets.
fn without_zeros(node: &Node) -> Node {
    if !node.is_map() {
        return node.clone();
    }
    let set = node.entries().filter(|(_, field)| !field.is_zero()).map(|(key, field)| (key, without_zeros(field)));
    Node { at: node.at, ..Node::map(set) }
}

fn patched(application: &Node, patch: &Node) -> Result<Node, Failure> {
    let changes = yaml::first(patch.text()).map_err(|cause| format!("in its templatePatch, {cause}"))?;
    if changes.measure().weight > 100 * (patch.text().len() + 1) {
        return Err("aliases make its templatePatch too large".into());
    }
    Ok(if changes.is_map() { application.patched(&changes.placed(patch.at)) } else { application.clone() })
}

/// A parameter that the generator lacks stays in the text, and Argo CD cannot make a sound Application of that.
fn check_filled(application: &Node) -> Result<(), Failure> {
    let (metadata, spec) = (&application["metadata"], &application["spec"]);
    if metadata["name"].text().is_empty() {
        return Err("its template gives no name".into());
    }
    let annotations = [SYNC_WAVE, keys::DEPENDS_ON].map(|key| &metadata["annotations"][key]);
    let maps = metadata["labels"].entries().chain(spec["destination"].entries()).map(|(_, value)| value);
    let mut decisive = [&metadata["name"]].into_iter().chain(annotations).chain(maps).map(Node::text);
    match decisive.find(|text| text.contains("{{") || text.contains("<no value>")) {
        Some(text) if text.contains("{{.") || text.contains("{{ .") => {
            Err(format!("its template leaves {text:?} unfilled, which needs goTemplate: true").into())
        }
        Some(text) => Err(format!("its template leaves {text:?} unfilled").into()),
        None => Ok(()),
    }
}

/// The names that a set's Applications can have.
pub fn names(set: &Object) -> Hides {
    let spec = &set.node["spec"];
    let renames = |generator: &Node| generator.entries().any(|(_, it)| !it["template"]["metadata"]["name"].is_zero());
    if spec["templatePatch"].text().contains("name:") || spec["generators"].items().iter().any(renames) {
        return Hides::Anything;
    }
    let name = spec["template"]["metadata"]["name"].text();
    let (start, end) = (name.split("{{").next().unwrap_or_default(), name.rsplit("}}").next().unwrap_or_default());
    Hides::Named { start: start.trim().to_owned(), end: end.trim().to_owned() }
}

pub fn gap(set: &Object, failure: &Failure) -> Gap {
    let kind = if matches!(failure, Failure::NoClusters) { GapKind::NoClusters } else { GapKind::Unexpanded };
    let message = format!("the Applications of {set} are not in the input: {failure}");
    Gap::new(kind, set.place(), message).hiding(names(set)).caused_by(failure)
}
