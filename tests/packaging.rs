//! Every way of getting the binary gives one that works away from the checkout.
//! It makes three release builds of the last commit, so it runs only when named: `cargo test --test packaging`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use wavegate_lab::{Lab, Options, Run, SYSTEM, checkout};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The builds share this program's target directory, so dependencies are compiled once.
fn target() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().expect("tmp lies in the target directory")
}

fn build(script: &str, folder: &Path) {
    Run::new("sh").args(&["-ec", script]).dir(folder).env("CARGO_TARGET_DIR", target()).within(3600).ok();
}

fn clone_into(folder: &Path) {
    Run::new("git").args(&["clone", "--quiet"]).arg(checkout("")).arg(folder).ok();
}

fn as_the_dockerfile_does(folder: &Path) -> PathBuf {
    clone_into(folder);
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    let dockerfile = read("Dockerfile").replace("\\\n", " ");
    build(&format!("rm -rf {}", read(".dockerignore").replace('\n', " ")), folder);
    for step in dockerfile.lines().filter_map(|line| line.strip_prefix("RUN ")) {
        let command: Vec<_> = step.split_whitespace().skip_while(|word| word.starts_with("--mount=")).collect();
        build(&command.join(" "), folder);
    }
    let copied = dockerfile.lines().find_map(|line| line.strip_prefix("COPY --from=build /src/")?.split(' ').next());
    let binary = folder.join(copied.expect("the Dockerfile copies the binary"));

    let in_the_base_image = ["linux-vdso", "ld-linux", "libc.so", "libm.so", "libgcc_s.so"];
    for library in Run::new("ldd").arg(&binary).ok().lines() {
        assert!(in_the_base_image.iter().any(|name| library.contains(name)), "the image lacks {library}");
    }
    binary
}

fn from_the_crate(folder: &Path) -> PathBuf {
    clone_into(&folder.join("clone"));
    build("cargo package --locked --no-verify", &folder.join("clone"));
    Run::new("tar").arg("-xzf").arg(target().join(format!("package/wavegate-{VERSION}.crate"))).dir(folder).ok();
    build(&format!("rm -rf clone; cargo install --locked --path wavegate-{VERSION} --root out"), folder);
    folder.join("out/bin/wavegate")
}

fn from_a_git_url(folder: &Path) -> PathBuf {
    clone_into(&folder.join("clone"));
    build(r#"cargo install --locked --git "file://$PWD/clone" wavegate --root out"#, folder);
    folder.join("out/bin/wavegate")
}

#[test]
fn each_build_runs_as_controller_and_as_plugin() {
    let ways =
        [("image", as_the_dockerfile_does as fn(&Path) -> PathBuf), ("crate", from_the_crate), ("git", from_a_git_url)];
    let installed = ways.map(|(name, build)| {
        let (sources, bin) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::copy(build(sources.path()), bin.path().join("wavegate")).unwrap();
        symlink("wavegate", bin.path().join("kubectl-wavegate")).unwrap();
        (name, bin)
    });

    let lab = Lab::launch(Options { without_controller: true, ..Options::default() });
    let kubectl = lab.command("sh").args(&["-c", "command -v kubectl"]).ok();
    for (name, bin) in installed {
        let run =
            lab.command(bin.path().join("wavegate")).args(&["run", "--http-addr=127.0.0.1:0", "--log-format=json"]);
        let controller = lab.spawn_controller(run.kubeconfig(&lab.service_account(SYSTEM, "wavegate")));
        let (lower, upper) = (format!("{name}-db"), format!("{name}-api"));
        let scene = lab.named_scene(name, &[("data", &[&lower]), ("serving", &[&upper])]).installed();
        scene.judge.assert_in_order();

        let plugin = |arguments: &[&str]| {
            lab.command(kubectl.trim()).env("PATH", bin.path()).arg("wavegate").args(arguments).ok()
        };
        assert!(plugin(&["--version"]).contains(VERSION));
        assert!(plugin(&["status", name]).contains("serving"));
        assert!(controller.terminate().success());
    }
}
