//! `kustomize build`, after the edits that Argo CD makes for an Application's options.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::copy::Copy;
use super::job::{Job, Rendered};
use super::program::Runner;
use super::refusal::Refusal;
use crate::manifests::{Node, Value, file_text, kustomize, paths, yaml};

const ORIGIN: &str = "config.kubernetes.io/origin";
const MAX_WEIGHT: usize = 8 << 20;

/// Two that are equal render the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Kustomize {
    file: PathBuf,
    top: PathBuf,
    /// The kustomization with the Application's options, as JSON.
    edited: String,
}

impl Kustomize {
    pub fn new(job: &Job) -> Result<Self, Refusal> {
        let (file, written) = read(job.folder)?.ok_or_else(|| Refusal::Failed("it has no kustomization".to_owned()))?;
        if written.measure().weight.max(job.source["kustomize"].measure().weight) > MAX_WEIGHT {
            return Err(Refusal::Failed(format!("its kustomization passes the limit of {} MiB", MAX_WEIGHT >> 20)));
        }
        Ok(Self { file, top: job.top.to_owned(), edited: edited(written, job).to_json().to_string() })
    }

    pub fn render(&self, runner: &Runner) -> Result<Vec<Rendered>, Refusal> {
        let (mut copy, folder) = (Copy::new(&self.top)?, self.file.parent().unwrap_or(&self.top));
        let mut pending = vec![(folder.to_owned(), yaml::first(&self.edited).map_err(Refusal::Failed)?)];
        let mut seen = HashSet::from([folder.to_owned()]);
        while let Some((folder, node)) = pending.pop() {
            if let Some(download) = kustomize::download(&node).filter(|_| !runner.settings.allows_network) {
                return Err(Refusal::NeedsNetwork(download.to_owned()));
            }
            copy.add(&folder)?;
            for reference in kustomize::references(&node).into_iter().filter(|it| !kustomize::is_remote(it)) {
                if Path::new(reference).is_absolute() {
                    return Err(Refusal::Failed(format!("{reference} leads out of the repository")));
                }
                let path = paths::tidy(&folder.join(reference));
                if seen.insert(path.clone()) {
                    copy.add(&path)?;
                    pending.extend(read(&path)?.map(|(_, node)| (path, node)));
                }
            }
        }
        fs::write(copy.of(&self.file), &self.edited)?;
        Rendered::all_in(&build(&copy.of(folder), &copy, runner)?, |_, node| {
            let origin = yaml::first(node["metadata"]["annotations"][ORIGIN].text()).ok()?;
            let path = origin["path"].as_str().or(origin["configuredIn"].as_str())?;
            origin["repo"].is_null().then(|| paths::tidy(&folder.join(path)))
        })
        .map(|all| all.into_iter().map(without_origin).collect())
    }
}

fn read(folder: &Path) -> Result<Option<(PathBuf, Node)>, Refusal> {
    let Some(file) = kustomize::FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file()) else {
        return Ok(None);
    };
    let node = yaml::first(&file_text::read(&file)?);
    Ok(Some((file, node.map_err(|cause| Refusal::Failed(format!("in a kustomization, {cause}")))?)))
}

fn build(folder: &Path, copy: &Copy, runner: &Runner) -> Result<String, Refusal> {
    let run = |program, verb: &str| {
        let mut arguments: Vec<OsString> = vec![verb.into(), folder.into()];
        arguments.extend(runner.lifts_load_restriction.then(|| "--load-restrictor=LoadRestrictionsNone".into()));
        arguments.extend(runner.settings.allows_network.then(|| "--enable-helm".into()));
        runner.run(program, &arguments, copy)
    };
    match run("kustomize", "build") {
        Err(Refusal::NoProgram(_)) => run("kubectl", "kustomize").map_err(|refusal| match refusal {
            Refusal::NoProgram(_) => Refusal::NoProgram("kustomize or kubectl"),
            other => other,
        }),
        result => result,
    }
}

fn without_origin(Rendered { node, origin }: Rendered) -> Rendered {
    let kept = node["metadata"]["annotations"].entries().filter(|(key, _)| *key != ORIGIN);
    let kept = Node::map(kept.map(|(key, value)| (key, value.clone())));
    let annotations = if kept.entries().next().is_none() { Node::NULL } else { kept };
    let metadata = node["metadata"].patched(&Node::map([("annotations", Node::NULL)]));
    let metadata = metadata.patched(&Node::map([("annotations", annotations)]));
    Rendered { node: node.with("metadata", metadata), origin }
}

/// What `kustomize edit` would make of it. An option replaces the kustomization's own value, and a list is added to.
fn edited(mut node: Node, job: &Job) -> Node {
    let options = &job.source["kustomize"];
    for field in ["namePrefix", "nameSuffix", "namespace"].into_iter().filter(|field| !options[field].is_zero()) {
        node = node.with(field, options[field].clone());
    }
    let filled =
        |map: &Node| Node::map(map.entries().map(|(key, it)| (key, Node::string(job.with_variables(it.text())))));
    let (mut labels, annotations) = (None, &options["commonAnnotations"]);
    if options["labelWithoutSelector"].is_true() && options["commonLabels"].is_map() {
        let templates = Node { value: Value::Bool(options["labelIncludeTemplates"].is_true()), at: 0 };
        labels = Some(Node::map([("pairs", filled(&options["commonLabels"])), ("includeTemplates", templates)]));
    } else if options["commonLabels"].is_map() {
        node = node.patched(&Node::map([("commonLabels", filled(&options["commonLabels"]))]));
    }
    if annotations.is_map() {
        let added =
            if options["commonAnnotationsEnvsubst"].is_true() { filled(annotations) } else { annotations.clone() };
        node = node.patched(&Node::map([("commonAnnotations", added)]));
    }
    let is_wanted = |it: &&Node| !options["ignoreMissingComponents"].is_true() || job.folder.join(it.text()).exists();
    let additions = [
        ("labels", labels.into_iter().collect::<Vec<_>>()),
        ("images", options["images"].items().iter().map(|it| image(&job.with_variables(it.text()))).collect()),
        ("replicas", options["replicas"].items().iter().map(replicas).collect()),
        ("patches", options["patches"].items().to_vec()),
        ("components", options["components"].items().iter().filter(is_wanted).cloned().collect()),
        ("buildMetadata", vec![Node::string("originAnnotations")]),
    ];
    for (field, added) in additions.into_iter().filter(|(_, added)| !added.is_empty()) {
        let name = |item: &Node| item["name"].as_str().or(item.as_str()).map(str::to_owned);
        let replaced: HashSet<String> = added.iter().filter_map(name).collect();
        let kept = node[field].items().iter().filter(|item| name(item).is_none_or(|name| !replaced.contains(&name)));
        node = node.with(field, Node::list(kept.cloned().chain(added)));
    }
    node
}

/// From `[old=]name[:tag][@digest]`.
fn image(written: &str) -> Node {
    let (old, new) = written.split_once('=').map_or((None, written), |(old, new)| (Some(old), new));
    let (new, digest) = new.split_once('@').unwrap_or((new, ""));
    let (name, tag) = new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((new, ""));
    let fields = [("name", old.unwrap_or(name)), ("newName", name), ("newTag", tag), ("digest", digest)];
    Node::map(fields.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| (key, Node::string(text))))
}

fn replicas(written: &Node) -> Node {
    let count = written["count"].scalar().and_then(|count| count.parse().ok());
    written.with("count", Node { value: Value::Integer(count.unwrap_or_default()), at: 0 })
}
