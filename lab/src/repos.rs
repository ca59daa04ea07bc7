//! Git repositories and Helm chart repositories, served on loopback.

use std::fs;
use std::path::{Path, PathBuf};

use axum::extract;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Component, Lab, Run};

/// Writes a string as it is and any other value as JSON. Null deletes the file or folder.
fn write(root: &Path, name: &str, content: &Value) {
    let path = root.join(name);
    let done = match content {
        Value::Null if path.is_dir() => fs::remove_dir_all(&path),
        Value::Null => fs::remove_file(&path),
        _ => fs::create_dir_all(path.parent().unwrap_or(root))
            .and_then(|()| fs::write(&path, content.as_str().map_or_else(|| format!("{content:#}\n"), String::from))),
    };
    done.unwrap_or_else(|error| panic!("cannot change {}: {error}", path.display()));
}

/// One branch of a served Git repository.
#[derive(Clone)]
pub struct Repo<'a> {
    lab: &'a Lab,
    pub url: String,
    pub branch: String,
    /// The work tree.
    pub dir: PathBuf,
    exported: PathBuf,
}

impl Repo<'_> {
    pub fn git(&self, arguments: &[&str]) -> Run {
        let settings = ["-c", "user.name=lab", "-c", "user.email=lab@example.com", "-c", "maintenance.auto=false"];
        self.lab.command("git").dir(&self.dir).args(&settings).args(arguments)
    }

    /// Changes a file for the next commit. A string is written as it is, any other value as JSON.
    pub fn write(&self, path: &str, content: &Value) -> &Self {
        write(&self.dir, path, content);
        self
    }

    /// Deletes a file or folder in the next commit.
    pub fn remove(&self, path: &str) -> &Self {
        self.write(path, &Value::Null)
    }

    /// Commits what was written, and returns the commit's id. Nobody is told.
    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]).ok();
        self.git(&["commit", "--allow-empty", "--quiet", "--message=Change manifests"]).ok();
        self.head()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"]).ok().trim().into()
    }

    /// A new branch that starts at this one's head.
    pub fn branch(&self, name: &str) -> Self {
        let dir = self.lab.dir().join(self.lab.unique("branch"));
        self.git(&["worktree", "add", "--quiet", "-b", name]).arg(&dir).ok();
        Self { branch: name.into(), dir, ..self.clone() }
    }

    /// An Application's `source` for a folder of this branch.
    pub fn source(&self, path: &str) -> Value {
        json!({"repoURL": self.url, "targetRevision": self.branch, "path": path})
    }

    pub fn set_reachable(&self, reachable: bool) {
        let done = if reachable { fs::write(&self.exported, "") } else { fs::remove_file(&self.exported) };
        done.expect("change whether the repository is served");
    }
}

/// A served Helm chart repository.
pub struct ChartRepo<'a> {
    lab: &'a Lab,
    pub url: String,
    dir: PathBuf,
}

impl ChartRepo<'_> {
    /// Publishes a chart made of these files, such as `templates/app.yaml` and `values.yaml`.
    pub fn publish(&self, chart: &str, version: &str, files: &[(&str, Value)]) {
        let source = self.lab.dir().join(self.lab.unique("chart"));
        write(&source, "Chart.yaml", &json!({"apiVersion": "v2", "name": chart, "version": version}));
        for (name, content) in files {
            write(&source, name, content);
        }
        self.publish_folder(&source);
    }

    pub fn publish_folder(&self, chart: &Path) {
        self.lab.helm(&["package"]).arg(chart).dir(&self.dir).ok();
        self.lab.helm(&["repo", "index", ".", "--url", &self.url]).dir(&self.dir).ok();
    }

    /// An Application's `source`. `version` may be a range.
    pub fn source(&self, chart: &str, version: &str) -> Value {
        json!({"repoURL": self.url, "chart": chart, "targetRevision": version})
    }
}

impl Lab {
    /// A new, empty repository on the branch `main`.
    pub fn repo(&self) -> Repo<'_> {
        let name = self.unique("repo");
        self.command("git").args(&["init", "--quiet", "--template=", "--initial-branch=main", &name]).ok();
        let dir = self.dir().join(&name);
        let repo = Repo {
            lab: self,
            url: format!("git://127.0.0.1:{}/{name}", self.port(Component::Git)),
            branch: "main".into(),
            exported: dir.join(".git/git-daemon-export-ok"),
            dir,
        };
        repo.set_reachable(true);
        repo
    }

    /// A new, empty chart repository.
    pub fn chart_repo(&self) -> ChartRepo<'_> {
        let dir = self.dir().join(self.unique("charts"));
        fs::create_dir(&dir).expect("create a chart repository");
        let served = dir.clone();
        let serve = move |extract::Path(file): extract::Path<String>| {
            let content = Path::new(&file).file_name().and_then(|name| fs::read(served.join(name)).ok());
            std::future::ready(content.ok_or(StatusCode::NOT_FOUND))
        };
        let address = self.serve(axum::Router::new().route("/{file}", axum::routing::get(serve)));
        ChartRepo { lab: self, url: format!("http://{address}"), dir }
    }

    /// Serves HTTP on loopback for as long as the lab runs.
    pub fn serve(&self, router: axum::Router) -> std::net::SocketAddr {
        let runtime = &self.api().runtime;
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("listen on loopback");
        let address = listener.local_addr().expect("a listener has an address");
        runtime.spawn(axum::serve(listener, router).into_future());
        address
    }
}
