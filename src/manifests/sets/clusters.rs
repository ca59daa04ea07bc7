//! The clusters that Argo CD knows, and the generator over them.

use std::collections::BTreeMap;
use std::str::FromStr;

use k8s_openapi::ByteString;

use super::failure::Failure;
use super::parameters::{normalize, selector};
use crate::manifests::{Node, Object};

const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";
const LOCAL_NAME: &str = "in-cluster";
const LOCAL_SERVER: &str = "https://kubernetes.default.svc";

#[derive(Clone, Default)]
pub struct Cluster {
    name: String,
    server: String,
    project: String,
    /// Empty for the local cluster while it has no Secret.
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl Cluster {
    pub fn of_secret(secret: &Object) -> Option<Self> {
        if !secret.is("", "Secret") || secret.labels()[SECRET_TYPE].text() != "cluster" {
            return None;
        }
        let field = |key: &str| {
            let encoded = || serde_json::from_value::<ByteString>(secret.node["data"][key].text().into()).ok();
            let decoded = || String::from_utf8(encoded()?.0).ok();
            secret.node["stringData"][key].as_str().map(str::to_owned).or_else(decoded).unwrap_or_default()
        };
        let strings = |map: &Node| map.entries().map(|(key, it)| (key.to_owned(), it.text().to_owned())).collect();
        let (labels, annotations) = (strings(secret.labels()), strings(secret.annotations()));
        Some(Self { name: field("name"), server: field("server"), project: field("project"), labels, annotations })
    }

    fn local() -> Self {
        Self { name: LOCAL_NAME.to_owned(), server: LOCAL_SERVER.to_owned(), ..Self::default() }
    }

    fn parameters(&self) -> Node {
        let fields = [("name", &self.name), ("server", &self.server), ("project", &self.project)];
        let fields = Node::map(fields.map(|(key, text)| (key, Node::string(&**text))));
        let fields = fields.with("nameNormalized", Node::string(normalize(&self.name)));
        let maps = [("labels", &self.labels), ("annotations", &self.annotations)];
        let strings = |map: &BTreeMap<String, String>| Node::map(map.iter().map(|(k, v)| (&**k, Node::string(&**v))));
        let metadata = maps.into_iter().filter(|(_, map)| !map.is_empty()).map(|(key, map)| (key, strings(map)));
        if self.labels.is_empty() { fields } else { fields.with("metadata", Node::map(metadata)) }
    }
}

/// `NAME[,server=URL][,LABEL=VALUE]…`
impl FromStr for Cluster {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split(',').map(str::trim);
        let name = parts.next().filter(|name| !name.is_empty() && !name.contains('='));
        let name = name.ok_or("begin with the cluster's name, as in eu,env=prod")?;
        if text.trim() == LOCAL_NAME {
            return Ok(Self::local());
        }
        let pair = |part: &str| part.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned()));
        let pairs = parts.map(|part| pair(part).ok_or(format!("{part:?} is not LABEL=VALUE")));
        let mut labels = pairs.collect::<Result<BTreeMap<_, _>, _>>()?;
        let usual = if name == LOCAL_NAME { LOCAL_SERVER.to_owned() } else { format!("https://{name}") };
        let server = labels.remove("server").unwrap_or(usual);
        labels.insert(SECRET_TYPE.to_owned(), "cluster".to_owned());
        Ok(Self { name: name.to_owned(), server, labels, ..Self::default() })
    }
}

/// Nested parameters for each cluster that the generator selects. Of two with one name, the first counts.
pub fn generate(generator: &Node, clusters: &[Cluster]) -> Result<Vec<Node>, Failure> {
    if clusters.is_empty() {
        return Err(Failure::NoClusters);
    }
    let selects = selector(&generator["selector"])?;
    let with_secret = clusters.iter().filter(|cluster| !cluster.labels.is_empty());
    let by_name: BTreeMap<&str, &Cluster> = with_secret.rev().map(|cluster| (&*cluster.name, cluster)).collect();
    let mut selected: Vec<&Cluster> = by_name.into_values().filter(|cluster| selects(&cluster.labels)).collect();
    let local = Cluster::local();
    if generator["selector"].is_zero() && !selected.iter().any(|cluster| cluster.server == LOCAL_SERVER) {
        selected.push(&local);
    }
    Ok(selected.into_iter().map(Cluster::parameters).collect())
}
