//! Programs from conda-forge, installed at pinned versions on first use.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Instant;

use super::{Run, say};

/// Helm, as the lab runs it.
pub fn helm() -> PathBuf {
    tool("kubernetes-helm", "4.2.0").join("helm")
}

pub fn kubectl() -> PathBuf {
    tool("kubernetes-client", &kubernetes_version()).join("kubectl")
}

/// Installs a conda-forge package unless it is there, and returns its `bin` directory.
pub fn tool(package: &str, version: &str) -> PathBuf {
    let cache = cache();
    let prefix = cache.join(format!("{package}-{version}"));
    let finished = prefix.join(".installed");
    if !finished.exists() {
        fs::create_dir_all(&cache).expect("create the lab's cache directory");
        let lock = File::create(cache.join("install.lock")).expect("create the install lock");
        lock.lock().expect("take the install lock");
        if !finished.exists() {
            let installer = installer();
            say(&format!("installing {package} {version} from conda-forge into {}", cache.display()));
            let began = Instant::now();
            // An interrupted install may have left half a prefix.
            let _ = fs::remove_dir_all(&prefix);
            Run::new(installer)
                .args(&["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge", "--prefix"])
                .arg(&prefix)
                .arg(format!("{package}={version}"))
                .within(3600)
                .ok();
            File::create(&finished).expect("mark the install as finished");
            say(&format!("installed {package} in {:.0?}", began.elapsed()));
        }
    }
    prefix.join("bin")
}

pub fn argocd_version() -> String {
    env::var("WAVEGATE_LAB_ARGOCD").unwrap_or_else(|_| "3.4.3".into())
}

pub fn kubernetes_version() -> String {
    env::var("WAVEGATE_LAB_KUBERNETES").unwrap_or_else(|_| "1.34.3".into())
}

/// The directories of a lab's servers, ahead of the user's own `PATH`.
pub(super) fn search_path() -> Vec<PathBuf> {
    let mut path = vec![git_programs()];
    path.extend([
        tool("kubernetes-server", &kubernetes_version()),
        tool("argocd-cli", &argocd_version()),
        tool("etcd", "3.4.16"),
        tool("openssl", "3.6.5"),
        tool("redis-server", "8.8.0"),
    ]);
    path.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    path
}

fn git_programs() -> PathBuf {
    let git = on_path("git").expect("the lab needs `git`, which is not on PATH: install your system's git package");
    let programs = PathBuf::from(Run::new(git).arg("--exec-path").ok().trim());
    assert!(
        programs.join("git-daemon").exists(),
        "the lab needs `git daemon`, which this Git lacks: install your system's git-daemon package"
    );
    programs
}

fn installer() -> PathBuf {
    ["micromamba", "mamba", "conda"].into_iter().find_map(on_path).expect(
        "the lab installs Kubernetes and Argo CD from conda-forge, and needs `micromamba`, `mamba` or `conda` on PATH: \
         see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html",
    )
}

pub(super) fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|directory| directory.join(program)).find(|path| path.is_file())
}

pub(super) fn cache() -> PathBuf {
    env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .expect("the lab needs HOME or XDG_CACHE_HOME, to keep its programs there")
        .join("wavegate-lab")
}
