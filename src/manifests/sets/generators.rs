//! From a generator to the parameters of each of its Applications.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::clusters::{self, Cluster};
use super::failure::{Budget, Failure};
use super::git::{self, Listing};
use super::parameters::{flat, flattened, selector};
use super::template::Filler;
use crate::manifests::{Node, yaml};

/// Argo CD's types let a matrix or a merge hold one more of them, and no further.
const MAX_NESTING: usize = 2;

/// The checkout of a repository, given its URL and some folders that it should have.
pub type FindCheckout<'a> = dyn FnMut(&str, &[String]) -> Option<PathBuf> + 'a;

pub struct Generators<'a> {
    pub filler: Filler,
    pub budget: &'a mut Budget,
    pub listings: &'a mut HashMap<PathBuf, Listing>,
    pub clusters: &'a [Cluster],
    pub find_checkout: &'a mut FindCheckout<'a>,
}

/// The kind of a generator, and its settings.
pub fn kind(generator: &Node) -> Result<(&str, &Node), Failure> {
    let mut kinds = generator.entries().filter(|(kind, settings)| *kind != "selector" && !settings.is_null());
    match (kinds.next(), kinds.next()) {
        (Some(only), None) => Ok(only),
        _ => Err("each of its generators must be of one kind".into()),
    }
}

impl Generators<'_> {
    pub fn generate(&mut self, generator: &Node, nesting: usize) -> Result<Vec<Node>, Failure> {
        let (kind, settings) = kind(generator)?;
        let mut generated = match kind {
            "list" => self.list(settings)?,
            "git" => self.git(settings)?,
            "clusters" => self.clusters(settings)?,
            "matrix" | "merge" if nesting == MAX_NESTING => return Err("its generators are nested too deeply".into()),
            "matrix" => self.matrix(settings["generators"].items(), nesting + 1)?,
            "merge" => self.merge(settings, nesting + 1)?,
            _ => return Err(format!("it generates them by {kind}").into()),
        };
        generated.iter().try_for_each(|parameters| self.budget.spend(parameters.measure().weight))?;
        if !generator["selector"].is_null() {
            let selects = selector(&generator["selector"])?;
            generated.retain(|parameters| selects(&flat(parameters)));
        }
        Ok(generated)
    }

    fn list(&mut self, list: &Node) -> Result<Vec<Node>, Failure> {
        let mut elements = Vec::new();
        for element in list["elements"].items() {
            let fields = element.entries().filter(|(key, _)| *key != "values").chain(element["values"].entries());
            let other = fields.into_iter().find(|(_, value)| value.as_str().is_none());
            if let Some((key, value)) = other.filter(|_| !self.filler.is_go()) {
                return Err(format!("{key} in its list is {}, which needs goTemplate", value.sort()).into());
            }
            elements.push(if self.filler.is_go() { element.clone() } else { flattened(element) });
        }
        let more = yaml::first(list["elementsYaml"].text()).map_err(|cause| format!("in its elementsYaml, {cause}"))?;
        elements.extend_from_slice(more.items());
        match elements.iter().all(Node::is_map) && (more.is_null() || more.sort() == "a list") {
            true => Ok(elements),
            false => Err("the elements of its list must be mappings".into()),
        }
    }

    fn git(&mut self, generator: &Node) -> Result<Vec<Node>, Failure> {
        let url = generator["repoURL"].text();
        let root = (self.find_checkout)(url, &git::fixed_folders(generator));
        let root = root.ok_or_else(|| format!("it generates them from {url}, which is not in the input"))?;
        let listing = self.listings.entry(root.clone()).or_insert_with(|| Listing::of(&root));
        let generated = git::generate(generator, (&root, listing), self.filler.is_go(), self.budget)?;
        generated.iter().map(|parameters| self.with_values(parameters, generator)).collect()
    }

    fn clusters(&mut self, generator: &Node) -> Result<Vec<Node>, Failure> {
        let mut generated = Vec::new();
        for cluster in clusters::generate(generator, self.clusters)? {
            let parameters = if self.filler.is_go() { cluster } else { flattened(&cluster) };
            generated.push(self.with_values(&parameters, generator)?);
        }
        Ok(if generator["flatList"].is_true() {
            vec![Node::map([("clusters", Node::list(generated))])]
        } else {
            generated
        })
    }

    /// Adds a generator's `values`, which may use the other parameters.
    fn with_values(&mut self, parameters: &Node, generator: &Node) -> Result<Node, Failure> {
        if generator["values"].entries().next().is_none() {
            return Ok(parameters.clone());
        }
        let values = self.filler.fill(&generator["values"], parameters, self.budget)?;
        Ok(match self.filler.is_go() {
            true => parameters.with("values", values),
            false => parameters.patched(&flattened(&Node::map([("values", values)]))),
        })
    }

    fn matrix(&mut self, generators: &[Node], nesting: usize) -> Result<Vec<Node>, Failure> {
        let [first, second] = generators else { return Err("its matrix must have two generators".into()) };
        let mut generated = Vec::new();
        for outer in self.generate(first, nesting)? {
            let (second, weight) = (self.filled_generator(second, &outer)?, outer.measure().weight);
            for inner in self.generate(&second, nesting)? {
                self.budget.spend(weight)?;
                let differs =
                    |(key, value): &(&str, &Node)| outer.get(key).is_some_and(|it| it.scalar() != value.scalar());
                if let Some((key, _)) = inner.entries().find(differs).filter(|_| !self.filler.is_go()) {
                    return Err(format!("the two generators of its matrix disagree on {key}").into());
                }
                let both = inner.patched(&outer);
                generated.push(if self.filler.is_go() { both } else { flattened(&both) });
            }
        }
        Ok(generated)
    }

    /// The second generator of a matrix may use the parameters of the first, except in its `values`.
    fn filled_generator(&mut self, generator: &Node, parameters: &Node) -> Result<Node, Failure> {
        let (kind, settings) = kind(generator)?;
        let without_values = settings.with("values", Node::list([]));
        let filled = self.filler.fill(&without_values, parameters, self.budget)?;
        Ok(generator.with(kind, filled.with("values", settings["values"].clone())))
    }

    fn merge(&mut self, merge: &Node, nesting: usize) -> Result<Vec<Node>, Failure> {
        let (keys, generators) = (merge["mergeKeys"].items(), merge["generators"].items());
        let [base, overrides @ ..] = generators else { return Err("its merge has no generators".into()) };
        if keys.is_empty() || overrides.is_empty() {
            return Err("its merge needs mergeKeys and two generators".into());
        }
        let mut keyed = |generator| {
            let mut by_key = BTreeMap::new();
            for parameters in self.generate(generator, nesting)? {
                let key = Node::list(keys.iter().map(|key| parameters[key.text()].clone())).to_json().to_string();
                if by_key.insert(key.clone(), parameters).is_some() {
                    return Err(Failure::from(format!("a generator of its merge gives the key {key} twice")));
                }
            }
            Ok(by_key)
        };
        let mut merged = keyed(base)?;
        for generator in overrides {
            for (key, parameters) in keyed(generator)? {
                merged.entry(key).and_modify(|known| *known = known.patched(&parameters));
            }
        }
        Ok(merged.into_values().collect())
    }
}
