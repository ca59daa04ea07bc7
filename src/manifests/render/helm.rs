//! `helm template`, with an Application's values, parameters and options.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::copy::Copy;
use super::job::{Job, Rendered};
use super::program::Runner;
use super::refusal::Refusal;
use crate::manifests::ignored::Ignored;
use crate::manifests::{Node, chart, file, file_text, paths, yaml};

const MAX_VALUES: usize = 8 << 20;

/// Two that are equal render the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Helm {
    folder: PathBuf,
    top: PathBuf,
    release: String,
    flags: Vec<String>,
    /// From the Application itself. They come after all files.
    values: String,
}

impl Helm {
    pub fn new(job: &Job, runner: &Runner) -> Result<Self, Refusal> {
        let options = &job.source["helm"];
        let first = |texts: &[&str]| texts.iter().find(|text| !text.is_empty()).map(|text| (*text).to_owned());
        let name = job.application.map_or("release-name", |application| application.name());
        let mut flags = Vec::new();
        flags.extend(first(&[options["namespace"].text(), job.destination()]).map(|it| format!("--namespace={it}")));
        flags.extend(first(&[options["kubeVersion"].text()]).map(|version| format!("--kube-version={version}")));
        flags.extend(options["apiVersions"].items().iter().map(|version| format!("--api-versions={}", version.text())));
        for written in options["valueFiles"].items() {
            let files = value_files(job, written.text(), runner)?;
            if files.is_empty() && !options["ignoreMissingValueFiles"].is_true() {
                return Err(Refusal::Failed(format!("its values file {} does not exist", written.text())));
            }
            // The flag takes a list in CSV.
            flags.extend(files.iter().map(|file| format!("--values=\"{}\"", file.replace('"', "\"\""))));
        }
        for parameter in options["parameters"].items() {
            let flag = if parameter["forceString"].is_true() { "set-string" } else { "set" };
            let value = job.with_variables(&parameter["value"].scalar().unwrap_or_default());
            flags.push(format!("--{flag}={}={}", parameter["name"].text(), escaped(&value)));
        }
        for parameter in options["fileParameters"].items() {
            let (name, written) = (parameter["name"].text(), parameter["path"].text());
            // Such a name would end early, and Helm would take the rest for another file.
            let file = value_files(job, written, runner)?.pop().filter(|_| !name.contains(['=', ',']));
            let file = file.ok_or_else(|| Refusal::Failed(format!("its parameter {name} has no file {written}")))?;
            flags.push(format!("--set-file={name}={}", escaped(&file)));
        }
        let switches = [
            ("--include-crds", !options["skipCrds"].is_true()),
            ("--skip-schema-validation", options["skipSchemaValidation"].is_true()),
            ("--skip-tests", options["skipTests"].is_true()),
        ];
        flags.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned()));
        let values = match &options["valuesObject"] {
            object if object.is_null() => options["values"].text().to_owned(),
            object if object.measure().weight <= MAX_VALUES => object.to_json().to_string(),
            _ => return Err(Refusal::Failed(format!("its values pass the limit of {} MiB", MAX_VALUES >> 20))),
        };
        let release = first(&[options["releaseName"].text(), name]).unwrap_or_default();
        Ok(Self { folder: job.folder.to_owned(), top: job.top.to_owned(), release, flags, values })
    }

    pub fn render(&self, runner: &Runner) -> Result<Vec<Rendered>, Refusal> {
        let mut copy = Copy::new(&self.top)?;
        copy.add(&self.folder)?;
        self.supply_dependencies(&mut copy, runner)?;
        fs::write(copy.scratch().join("values.yaml"), &self.values)?;
        let flags = self.flags.iter().map(String::as_str).chain(["--values=values.yaml", "--", &self.release]);
        let mut arguments: Vec<OsString> = ["template"].into_iter().chain(flags).map(OsString::from).collect();
        arguments.push(copy.of(&self.folder).into());
        let mut origin = None;
        Rendered::all_in(&runner.run("helm", &arguments, &copy)?, |text, _| {
            // Only the first document of a file of CRDs has the comment.
            origin = source_comment(text).map(|(_, path)| self.folder.join(path)).or(origin.take());
            origin.clone()
        })
    }

    /// Puts into `charts/` what `helm dependency build` would, and runs that only for what must be downloaded.
    fn supply_dependencies(&self, copy: &mut Copy, runner: &Runner) -> Result<(), Refusal> {
        let read = |name| yaml::first(&file_text::read(&copy.of(&self.folder).join(name)).ok()?).ok();
        let lists: Vec<Node> = [chart::FILE_NAME, "requirements.yaml"].into_iter().filter_map(read).collect();
        let dependencies: Vec<&Node> = lists.iter().flat_map(|list| list["dependencies"].items()).collect();
        let charts = copy.of(&self.folder).join("charts");
        let entries = fs::read_dir(&charts).into_iter().flatten().flatten();
        let present: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        let is_present = |name: &str| {
            let is_version =
                |rest: &str| rest.trim_start_matches(['-', 'v']).starts_with(|it: char| it.is_ascii_digit());
            present.iter().filter_map(|file| file.strip_prefix(name)).any(|rest| rest.is_empty() || is_version(rest))
        };
        let missing = || dependencies.iter().filter(|dependency| !is_present(dependency["name"].text()));
        let local = |dependency: &Node| chart::local_dependency(&self.folder, dependency);
        let Some(remote) = missing().find(|it| local(it).is_none() && !it["repository"].is_zero()) else {
            let folders = missing().filter_map(|dependency| local(dependency)).enumerate();
            return folders
                .into_iter()
                .try_for_each(|(index, it)| copy.add_as(&it, &charts.join(format!("local-{index}"))));
        };
        if !runner.settings.allows_network {
            return Err(Refusal::NeedsNetwork(format!("the chart {}", remote["name"].text())));
        }
        for (index, dependency) in dependencies.iter().enumerate() {
            let url = dependency["repository"].text();
            if let Some(folder) = local(dependency) {
                copy.add(&folder)?;
            } else if url.starts_with("http") {
                runner.run("helm", &["repo", "add", "--", &format!("r{index}"), url].map(OsString::from), copy)?;
            }
        }
        runner.run("helm", &["dependency".into(), "build".into(), copy.of(&self.folder).into()], copy).map(drop)
    }
}

/// The chart's name and the template's path, from the comment that Helm puts before a document.
pub fn source_comment(text: &str) -> Option<(&str, &str)> {
    text.lines().take(3).find_map(|line| line.strip_prefix("# Source: "))?.split_once('/')
}

/// The files that an entry of `valueFiles` stands for: a path, a glob, `$ref/path`, or a URL.
fn value_files(job: &Job, written: &str, runner: &Runner) -> Result<Vec<String>, Refusal> {
    let reference = written.strip_prefix('$').and_then(|rest| rest.split_once('/'));
    let (top, base, path) = match reference.and_then(|(name, path)| Some((job.references.get(name)?, path))) {
        Some((Some(top), path)) => (&**top, &**top, job.with_variables(path)),
        Some((None, _)) => return Err(Refusal::Failed(format!("the repository of {written} is not in the input"))),
        None => (job.top, if written.starts_with('/') { job.top } else { job.folder }, job.with_variables(written)),
    };
    if path.starts_with("https://") || path.starts_with("http://") {
        return if runner.settings.allows_network { Ok(vec![path]) } else { Err(Refusal::NeedsNetwork(path)) };
    } else if path.contains("://") {
        return Err(Refusal::Failed(format!("its values file {path} needs a plugin of Helm")));
    }
    let path = paths::tidy(&base.join(path.trim_start_matches('/')));
    let leaves = || Refusal::Failed(format!("its values file {written} leads out of the repository"));
    let within = path.strip_prefix(top).map_err(|_| leaves())?;
    let files = if has_glob(within) { matches(top, within)? } else { vec![path.clone()] };
    let name = |file: PathBuf| paths::is_within(&file, top).then(|| file.to_string_lossy().into()).ok_or_else(leaves);
    files.into_iter().filter(|file| file.is_file()).map(name).collect()
}

fn has_glob(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '['])
}

fn matches(top: &Path, pattern: &Path) -> Result<Vec<PathBuf>, Refusal> {
    let glob = GlobBuilder::new(&pattern.to_string_lossy()).literal_separator(true).build();
    let glob = glob.map_err(|error| Refusal::Failed(error.to_string()))?.compile_matcher();
    let fixed = pattern.ancestors().find(|folder| !has_glob(folder)).unwrap_or(Path::new(""));
    let files = file::walk(&top.join(fixed), true, &Ignored::default()).into_iter().map(|(file, _)| file);
    Ok(files.filter(|file| file.strip_prefix(top).is_ok_and(|path| glob.is_match(path))).collect())
}

/// Argo CD escapes a parameter's commas, unless it is a list in braces.
fn escaped(value: &str) -> String {
    let is_list = value.starts_with('{') && value.ends_with('}');
    if is_list { value.to_owned() } else { value.replace("\\,", ",").replace(',', "\\,") }
}
