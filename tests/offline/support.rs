//! Writing small repositories, and running the binary in them.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const WAVE: &str = "argocd.argoproj.io/sync-wave";
pub const HOOK: &str = "argocd.argoproj.io/hook";
pub const DEPENDS_ON: &str = "wavegate.io/depends-on";
pub const URL: &str = "https://git.example.com/shop";
pub const GATE: &str = "wavegate.io/gate";

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{}{}", self.stdout, self.stderr))
    }

    /// Everything that a user sees.
    pub fn transcript(&self) -> String {
        format!("exit code {}\n--- stderr\n{}--- stdout\n{}", self.code, self.stderr, self.stdout)
    }

    /// Each finding as `severity rule`.
    #[track_caller]
    pub fn findings(&self) -> Vec<String> {
        list(&self.json())
            .iter()
            .map(|found| format!("{} {}", text(&found["severity"]), text(&found["rule"])))
            .collect()
    }

    /// Each wave of the first gate as `name: a b`.
    #[track_caller]
    pub fn waves(&self) -> Vec<String> {
        let wave = |wave: &Value| {
            let names: Vec<&str> = list(&wave["applications"]).iter().map(text).collect();
            format!("{}: {}", text(&wave["name"]), names.join(" "))
        };
        list(&self.json()["gates"][0]["waves"]).iter().map(wave).collect()
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavegate"));
    command.args(arguments.split(' ')).current_dir(folder).env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[track_caller]
pub fn run_in(folder: &Path, arguments: &str, input: &[u8]) -> Output {
    finish(&mut command(folder, arguments), input)
}

#[track_caller]
pub fn finish(command: &mut Command, input: &[u8]) -> Output {
    let mut child = command.spawn().unwrap();
    // It may stop reading at its limit.
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let (stdout, stderr) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    let code = output.status.code().filter(|code| *code <= 2).unwrap_or_else(|| panic!("{}\n{stderr}", output.status));
    Output { code, stdout, stderr }
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/offline/fixtures").join(name)
}

pub struct Repo(TempDir);

impl Repo {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn of(objects: &[Value]) -> Self {
        Self::new().with("all.yaml", objects)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn with(self, name: &str, objects: &[Value]) -> Self {
        self.file(name, yaml(objects))
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Output {
        run_in(self.path(), arguments, b"")
    }

    #[track_caller]
    pub fn pipe(&self, arguments: &str, input: &str) -> Output {
        run_in(self.path(), arguments, input.as_bytes())
    }

    /// Makes it a checkout with this remote.
    pub fn cloned_from(self, url: &str) -> Self {
        self.file(".git/config", format!("[remote \"origin\"]\n\turl = {url}\n"))
    }

    /// A chart with these templates.
    pub fn chart(self, folder: &str, templates: &[(&str, &str)]) -> Self {
        let name = folder.rsplit('/').next().unwrap();
        let repo =
            self.file(&format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
        templates.iter().fold(repo, |repo, (file, text)| repo.file(&format!("{folder}/templates/{file}"), text))
    }

    #[track_caller]
    pub fn waves(&self) -> Vec<String> {
        self.run("plan . -o json").waves()
    }

    #[track_caller]
    pub fn findings(&self) -> Vec<String> {
        self.run("lint . -o json").findings()
    }

    /// Asserts the severities of all that one rule finds, and returns its messages and fixes.
    #[track_caller]
    pub fn expect(&self, rule: &str, severities: &[&str]) -> String {
        let output = self.run("lint . -o json");
        let all = output.json();
        let found: Vec<&Value> = list(&all).iter().filter(|found| found["rule"] == rule).collect();
        assert_eq!(found.iter().map(|found| text(&found["severity"])).collect::<Vec<_>>(), severities, "{all:#}");
        assert_eq!(output.code == 1, list(&all).iter().any(|found| found["severity"] == "error"));
        found.iter().map(|found| format!("{}; {}\n", text(&found["message"]), text(&found["fix"]))).collect()
    }
}

pub fn yaml(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{}", serde_saphyr::to_string(object).unwrap())).collect()
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn deployment(name: &str) -> Value {
    object("apps/v1", "Deployment", name)
}

pub fn crd() -> Value {
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com")
        .set("spec", json!({"group": "example.com", "names": {"kind": "Widget"}}))
}

pub fn widget() -> Value {
    object("example.com/v1", "Widget", "blue")
}

/// Its path and its destination have its name.
pub fn app(name: &str) -> Value {
    let source = json!({"repoURL": URL, "path": name});
    let destination = json!({"server": "https://kubernetes.default.svc", "namespace": name});
    object("argoproj.io/v1alpha1", "Application", name)
        .set("metadata/namespace", "argocd")
        .set("spec", json!({"project": "default", "source": source, "destination": destination}))
}

/// A parent, which deploys to Argo CD's namespace.
pub fn parent(name: &str) -> Value {
    app(name).set("spec/destination/namespace", "argocd")
}

/// A set whose template is this Application.
pub fn set_of(name: &str, generator: Value, application: Value) -> Value {
    let template = json!({"metadata": application["metadata"], "spec": application["spec"]});
    object("argoproj.io/v1alpha1", "ApplicationSet", name)
        .set("spec", json!({"generators": [generator], "template": template}))
}

/// Writes an Application for each entry of the value `apps`, which gives its wave.
pub const APPLICATIONS_TEMPLATE: &str = r#"{{- range $name, $wave := .Values.apps }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {{ $name }}
  namespace: argocd
  annotations:
    argocd.argoproj.io/sync-wave: {{ $wave | quote }}
spec:
  project: default
  source: {repoURL: "https://git.example.com/shop", path: {{ $name }}}
  destination: {server: "https://kubernetes.default.svc", namespace: {{ $name }}}
{{- end }}
"#;

#[track_caller]
pub fn assert_has(found: impl AsRef<str>, words: &str) {
    assert!(found.as_ref().contains(words), "{words:?} is not in: {}", found.as_ref());
}

pub fn chart(name: &str) -> Value {
    app(name).set("spec/source", json!({"repoURL": "https://charts.example.com", "chart": name}))
}

/// The gate `shop`.
pub fn gate(spec: Value) -> Value {
    object("wavegate.io/v1alpha1", "WaveGate", "shop").set("metadata/namespace", "argocd").set("spec", spec)
}

pub fn named_gate(name: &str, waves: Value) -> Value {
    gate(json!({"waves": waves})).set("metadata/name", name)
}

/// A gate with one Application in each wave, which has its name.
pub fn gate_of(names: &[&str]) -> Value {
    gate(json!({"waves": names.iter().map(|name| json!({"name": name, "applications": [name]})).collect::<Vec<_>>()}))
}

pub trait Edit: Sized {
    fn set(self, path: &str, value: impl Into<Value>) -> Self;
    fn annotated(self, key: &str, value: impl Into<Value>) -> Self;
    fn labelled(self, key: &str, value: &str) -> Self;

    fn wave(self, number: i64) -> Self {
        self.annotated(WAVE, number.to_string())
    }

    fn after(self, names: &str) -> Self {
        self.annotated(DEPENDS_ON, names)
    }

    fn member(self) -> Self {
        self.labelled(GATE, "shop")
    }
}

impl Edit for Value {
    fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('/').fold(&mut self, |node, key| &mut node[key]) = value.into();
        self
    }

    fn annotated(mut self, key: &str, value: impl Into<Value>) -> Self {
        self["metadata"]["annotations"][key] = value.into();
        self
    }

    fn labelled(mut self, key: &str, value: &str) -> Self {
        self["metadata"]["labels"][key] = value.into();
        self
    }
}
