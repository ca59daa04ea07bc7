//! The flags of `wavegate run` that name Prometheus servers.

use std::path::PathBuf;

use clap::Args;
use globset::{Glob, GlobSetBuilder};
use http::Uri;

use crate::controller::{Link, Source};

#[derive(Args)]
pub struct Sources {
    /// A Prometheus that checks may query under this name; may be repeated, as may the next four
    #[arg(long, value_name = "NAME=URL", value_parser = |text: &str| named(text, parse_server))]
    prometheus: Vec<(String, Uri)>,
    /// A glob on the namespaces whose gates may use that source [default: Argo CD's namespace]
    #[arg(long, value_name = "NAME=GLOB", value_parser = |text: &str| named(text, Glob::new))]
    prometheus_namespace: Vec<(String, Glob)>,
    /// A file with a bearer token for that source; it is read for each query
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    prometheus_token_file: Vec<(String, PathBuf)>,
    /// A file with a "Name: value" line for each header to send to that source; it is read for each query
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    prometheus_headers_file: Vec<(String, PathBuf)>,
    /// A file with the PEM certificates that vouch for that source [default: the system's]
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    prometheus_ca_file: Vec<(String, PathBuf)>,
}

pub fn parse_server(text: &str) -> Result<Uri, &'static str> {
    let is_plain = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
    let uri = text.parse().ok().filter(|uri| is_plain(uri) && !text.contains('@'));
    uri.ok_or("give http:// or https://, a host, and at most a port and a path")
}

pub fn named<T, E: ToString>(text: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("put a name and = before it")?;
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-';
    if !(1..=40).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err("a name has up to 40 small letters, digits and hyphens".to_owned());
    }
    Ok((name.to_owned(), parse(value).map_err(|error| error.to_string())?))
}

pub fn named_file(text: &str) -> Result<(String, PathBuf), String> {
    named(text, str::parse)
}

pub fn of<'a, T>(all: &'a [(String, T)], name: &'a str) -> impl Iterator<Item = &'a T> {
    all.iter().filter(move |(its, _)| its == name).map(|(_, value)| value)
}

impl Sources {
    pub fn gather(&self, argocd_namespace: &str) -> Result<Vec<Source>, String> {
        let files = [&self.prometheus_token_file, &self.prometheus_headers_file, &self.prometheus_ca_file];
        let used = files.into_iter().flatten().map(|it| &it.0).chain(self.prometheus_namespace.iter().map(|it| &it.0));
        for name in used.chain(self.prometheus.iter().map(|it| &it.0)) {
            if of(&self.prometheus, name).count() != 1 {
                return Err(format!("give --prometheus {name}=URL exactly once"));
            }
        }
        let source = |(name, server): &(String, Uri)| {
            let [token_file, headers_file, ca_file] = files.map(|all| of(all, name).last().cloned());
            let mut globs = GlobSetBuilder::new();
            of(&self.prometheus_namespace, name).for_each(|glob| _ = globs.add(glob.clone()));
            if of(&self.prometheus_namespace, name).next().is_none() {
                globs.add(Glob::new(argocd_namespace)?);
            }
            let link = Link { server: server.clone(), token_file, headers_file, ca_file };
            Ok(Source { name: name.clone(), link, namespaces: globs.build()? })
        };
        self.prometheus.iter().map(source).collect::<Result<_, globset::Error>>().map_err(|error| error.to_string())
    }
}
