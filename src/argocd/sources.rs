//! An Application's sources, and their digests.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::wire::{self, Str, one_or_many};
use super::{canonical, nulls};
use crate::model::Digest;

const NAMES_REF: [&str; 3] = ["repoURL", "chart", "targetRevision"];
const ONLY_RENDERS: [&str; 7] = ["path", "helm", "kustomize", "directory", "plugin", "ref", "name"];

/// The sources that a spec stands for, or that a sync was made from.
pub struct Sources {
    pub values: Vec<Value>,
    /// Leaves out nulls in Helm values, as Argo CD's own records do.
    pub digest: Digest,
    pub plural: bool,
}

impl Sources {
    pub fn of(spec: &wire::Spec<'_>) -> serde_json::Result<Self> {
        let plural = !spec.sources.is_empty() && spec.source_hydrator.is_none();
        let values = match &spec.source_hydrator {
            Some(wire::Hydrator { dry_source, sync_source }) => vec![json!({
                "repoURL": **if sync_source.repo_url.is_empty() { &dry_source.repo_url } else { &sync_source.repo_url },
                "path": *sync_source.path,
                "targetRevision": *sync_source.target_branch,
            })],
            None => parse_sources(one_or_many(spec.source.as_ref(), &spec.sources))?,
        };
        Ok(Self { digest: digest_of(&values), values, plural })
    }

    /// Those of an operation or a history entry.
    pub fn recorded(one: Option<&RawValue>, many: &[&RawValue]) -> serde_json::Result<Self> {
        let mut values = parse_sources(one_or_many(one.as_ref(), many))?;
        values.iter_mut().for_each(nulls::recover);
        Ok(Self { digest: digest_of(&values), values, plural: !many.is_empty() })
    }

    /// Covers where its Helm values have nulls, if they have any.
    pub fn nulls(&self) -> Option<Digest> {
        let of_source = |(index, source)| nulls::find(source).into_iter().map(move |it| format!("{index}{it}"));
        let all: Vec<String> = self.values.iter().enumerate().flat_map(of_source).collect();
        (!all.is_empty()).then(|| Digest::of(all))
    }

    pub fn to_json(&self) -> Value {
        if self.plural { json!(self.values) } else { json!(self.values.first()) }
    }
}

fn parse_sources(sources: &[&RawValue]) -> serde_json::Result<Vec<Value>> {
    sources.iter().map(|source| canonical::parse(Some(source))).collect()
}

fn digest_of(sources: &[Value]) -> Digest {
    Digest::of(sources.iter().map(|source| canonical::digest(source).bytes()))
}

pub fn sources_digest(sources: &[&RawValue]) -> serde_json::Result<Digest> {
    Ok(digest_of(&parse_sources(sources)?))
}

pub fn content(sources: Digest, revisions: &[Str<'_>]) -> Digest {
    let sources = sources.bytes();
    Digest::of([&sources[..]].into_iter().chain(revisions.iter().map(|revision| revision.as_bytes())))
}

/// A spec that went from several sources to one can leave the plural behind in status.
pub fn present_revisions<'a>(sync: &'a wire::SyncStatus<'a>, sources: &Sources) -> &'a [Str<'a>] {
    if sources.plural { &sync.revisions } else { std::slice::from_ref(&sync.revision) }
}

/// Covers what decides which revision a source resolves to. Sources with one head are taken to be equally new at one
/// revision, so a field counts unless it is known not to matter: `tagPrefix` does, and so may whatever Argo CD adds.
pub fn head(source: &Value) -> Digest {
    let field = |name: &str| source[name].as_str().unwrap_or_default();
    let repository = field("repoURL").trim_end_matches('/').trim_end_matches(".git");
    let reference = Some(field("targetRevision")).filter(|reference| !reference.is_empty()).unwrap_or("HEAD");
    let head = Digest::of([repository, field("chart"), reference]);

    let is_other = |name: &str| !NAMES_REF.contains(&name) && !ONLY_RENDERS.contains(&name);
    let fields = source.as_object().into_iter().flatten().filter(|(name, _)| is_other(name));
    let others: Value = fields.map(|(name, field)| (name, field.clone())).collect();
    if canonical::is_omitted(&others) {
        head
    } else {
        Digest::of([head, canonical::digest(&others)].map(Digest::bytes))
    }
}
