//! What a render is given, and what it gives.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::refusal::Refusal;
use crate::manifests::{Node, Object, yaml};

pub struct Job<'a> {
    pub folder: &'a Path,
    /// The top of its repository, which nothing that it reads may leave.
    pub top: &'a Path,
    /// The Application's source, or null.
    pub source: &'a Node,
    pub application: Option<&'a Object>,
    /// By the `ref` of each of the Application's sources: its checkout, if the input has it.
    pub references: &'a HashMap<String, Option<PathBuf>>,
}

impl Job<'_> {
    pub fn destination(&self) -> &str {
        self.application.map_or("", |application| application.node["spec"]["destination"]["namespace"].text())
    }

    /// Fills in Argo CD's build environment. The process's own is never read, and the commit is not known.
    pub fn with_variables(&self, text: &str) -> String {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$(\$|\w+|\{[^}]*\})").expect("the pattern is valid"));
        let value = |found: &Captures| match found[1].trim_matches(['{', '}']) {
            "$" => "$",
            "ARGOCD_APP_NAME" => self.application.map_or("", Object::name),
            "ARGOCD_APP_NAMESPACE" => self.destination(),
            "ARGOCD_APP_PROJECT_NAME" => self.application.map_or("", |it| it.node["spec"]["project"].text()),
            "ARGOCD_APP_SOURCE_REPO_URL" => self.source["repoURL"].text(),
            "ARGOCD_APP_SOURCE_PATH" => self.source["path"].text(),
            "ARGOCD_APP_SOURCE_TARGET_REVISION" => self.source["targetRevision"].text(),
            "ARGOCD_APP_REVISION" | "ARGOCD_APP_REVISION_SHORT" | "ARGOCD_APP_REVISION_SHORT_8" => "unknown",
            _ => "",
        };
        VARIABLE.replace_all(text, |found: &Captures| value(found).to_owned()).into_owned()
    }
}

/// A document of a program's output, and the file that it was made from.
pub struct Rendered {
    pub node: Node,
    pub origin: Option<PathBuf>,
}

impl Rendered {
    /// `origin` is given each document's text and content.
    pub fn all_in(output: &str, mut origin: impl FnMut(&str, &Node) -> Option<PathBuf>) -> Result<Vec<Self>, Refusal> {
        let mut rendered = Vec::new();
        for document in yaml::parse(output) {
            let node =
                document.content.map_err(|fault| Refusal::Failed(format!("in its output, {}", fault.message)))?;
            if node.measure().weight > 100 * (document.range.len() + 1) {
                return Err(Refusal::Failed("aliases make its output too large".to_owned()));
            }
            rendered.push(Self { origin: origin(&output[document.range], &node), node });
        }
        Ok(rendered)
    }
}
