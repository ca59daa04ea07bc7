//! The lab itself: the other tests mean something only if these hold.

use std::os::unix::fs::symlink;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, getpgid, kill_process_group};
use serde_json::json;

use crate::lab::{self, Component, DEPLOYMENT, JOB, Json, Owner, PATIENCE, Pods, Run, Sandbox, What, application};
use crate::scene_extras::names;

#[test]
fn the_judge_sees_argo_cd_alone_run_out_of_order() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    scene.owner = Owner::ApplicationSet;
    scene.unlabel();
    let (low, high) = (lab.name("w0-a"), lab.name("w1-a"));
    scene.create();
    scene.judge.wait(1);

    scene.commit(2);
    scene.notify_top();
    lab.wait("the top wave to take v2", || scene.judge.is_ready(&high, 2));
    assert_eq!(scene.judge.changed_to(2), [high.as_str()], "nobody told the lower wave");

    // Having the version is not enough: the lower wave must be ready at it.
    lab.pods(&low, Pods::Held);
    scene.commit(3);
    scene.notify(&[&low]);
    lab.wait("the lower wave to take v3", || !scene.judge.changed_to(3).is_empty());
    scene.notify_top();
    lab.wait("the top wave to take v3", || scene.judge.is_ready(&high, 3));
    lab.pods(&low, Pods::Normal);
    scene.judge.wait(3);

    scene.commit_only(4, &[&high]);
    scene.notify_top();
    scene.judge.wait(4);

    let late: Vec<_> = scene.judge.out_of_order().into_iter().filter(|step| step.version > 1).collect();
    assert_eq!(late.iter().map(|step| step.version).collect::<Vec<_>>(), [2, 3]);
    assert_eq!(late[0].what, What::Changed { ahead_of: vec![low] });
}

#[test]
fn the_judge_follows_dependencies_through_others_and_no_further() {
    let lab = lab::shared();
    let scene = lab.graph_scene("gate", &[("db", &[]), ("api", &["db"]), ("web", &["api"]), ("docs", &[])]);
    let [db, api, web, docs] = names(&scene);
    scene.judge.untouched(&api, 1);
    for namespace in [&web, &docs] {
        let mut deployment = lab::deployment("app", "app:v1", 0.0);
        deployment["metadata"]["namespace"] = json!(namespace);
        lab.apply(&deployment);
    }
    let early: Vec<_> = scene.judge.out_of_order().into_iter().map(|step| (step.namespace, step.what)).collect();
    assert_eq!(early, [(web, What::Changed { ahead_of: vec![db] })]);
}

#[test]
fn pods_turn_unready_and_back_and_jobs_end_as_their_image_says() {
    let lab = lab::shared();
    let namespace = lab.namespace("pods");
    for mut object in
        [lab::deployment("app", "app:v1", 0.0), lab::job("good", "app", 0.0), lab::job("bad", "broken", 0.0)]
    {
        object["metadata"]["namespace"] = json!(namespace);
        lab.apply(&object);
    }
    lab.wait_object(&JOB.at(&namespace, "good"), "success", |job| job.condition("Complete")["status"] == "True");
    lab.wait_object(&JOB.at(&namespace, "bad"), "failure", |job| job.condition("Failed")["status"] == "True");
    for (rule, available) in [(Pods::Normal, "True"), (Pods::Unready, "False"), (Pods::Normal, "True")] {
        lab.pods(&namespace, rule);
        lab.wait_object(&DEPLOYMENT.at(&namespace, "app"), &format!("Available={available}"), |deployment| {
            deployment.condition("Available")["status"] == available
        });
    }
}

#[test]
fn argo_cd_reads_branches_and_charts_and_notices_an_unreachable_repository() {
    let lab = lab::shared();
    let (from_git, from_chart) = (lab.namespace("git"), lab.namespace("chart"));
    let judge = lab.judge(&[(&from_git, 0), (&from_chart, 0)]);
    let main = lab.repo();
    main.write("app/app.json", &lab::deployment("app", "app:v1", 0.0)).commit();
    let next = main.branch("next");
    next.remove("app/app.json").write("app/next.json", &lab::deployment("app", "app:v2", 0.0)).commit();
    let charts = lab.chart_repo();
    charts.publish("app", "1.2.0", &[("templates/app.yaml", lab::deployment("app", "app:v2", 0.0))]);
    lab.apply(&application(&from_git, next.source("app"), &from_git));
    lab.apply(&application(&from_chart, charts.source("app", "1.x"), &from_chart));
    judge.wait(2);

    for reachable in [false, true] {
        main.set_reachable(reachable);
        let compared = lab.refresh(&from_git);
        assert_eq!(compared.condition("ComparisonError").is_null(), reachable, "{compared}");
    }
}

#[test]
fn a_user_has_only_the_rights_given() {
    let lab = lab::shared();
    let namespace = lab.namespace("team");
    let user = lab.user(
        &lab.name("reader"),
        &namespace,
        json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]),
    );
    lab.wait("the Role to apply", || lab.kubectl(&["get", "pods"]).kubeconfig(&user).output().status.success());
    assert!(lab.kubectl(&["get", "pods", "--namespace=argocd"]).kubeconfig(&user).fails().contains("Forbidden"));
}

#[test]
fn the_judge_and_the_kubelet_outlast_restarts() {
    let lab = lab::exclusive();
    let mut scene = lab.scene(1, 1);
    scene.unlabel();
    scene.create();
    scene.judge.wait(1);
    lab.restart(Component::ApiServer);
    lab.restart(Component::ApplicationController);
    scene.commit(2);
    scene.notify_all();
    scene.judge.wait(2);
    assert_eq!(scene.judge.changed_to(2), scene.names());
}

#[test]
fn the_chart_is_put_back_after_a_test_that_changed_it() {
    {
        let lab = lab::exclusive();
        lab.delete(&lab::POLICY_BINDING.at("", "wavegate"));
        lab.wait("the fence to open", || lab.fence_refusal().is_none());
    }
    assert!(lab::exclusive().fence_refusal().is_some());
}

#[test]
fn every_server_is_in_the_sandbox_and_on_loopback() {
    let lab = lab::shared();
    let group = |pid: u32| getpgid(Pid::from_raw(pid.cast_signed())).unwrap();
    let sandboxed = lab.command("sleep").arg("600").spawn(lab.log(&lab.unique("sleep")));
    assert_ne!(group(sandboxed.pid()), getpgid(None).unwrap());

    let tables = ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let rows = tables.iter().flat_map(|table| table.lines()).map(|row| row.split_whitespace().collect::<Vec<_>>());
    let beyond_loopback: Vec<_> = rows
        .filter(|row| row[3] == "0A" && !row[1].starts_with("0100007F:"))
        .map(|row| format!("socket:[{}]", row[9]))
        .collect();
    for component in Component::ALL {
        assert_eq!(group(lab.pid(component)), group(sandboxed.pid()), "{component:?}");
        let files = fs::read_dir(format!("/proc/{}/fd", lab.pid(component))).unwrap();
        let open = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok());
        let exposed = open.filter(|target| beyond_loopback.iter().any(|socket| target == Path::new(socket))).count();
        // Argo CD fixes the address of this one's metrics.
        assert!(exposed <= usize::from(component == Component::ApplicationController), "{component:?}");
    }
}

#[test]
fn the_lab_names_what_it_needs_and_cannot_find() {
    let machine = tempfile::tempdir().unwrap();
    let complaint = || {
        let test =
            Run::new(env::current_exe().unwrap()).args(&["--exact", "the_lab::a_user_has_only_the_rights_given"]);
        test.env("PATH", machine.path()).env("XDG_CACHE_HOME", machine.path()).arg("--nocapture").fails()
    };
    assert!(complaint().contains("needs `git`"));
    let git = Run::new("sh").args(&["-c", "command -v git"]).ok();
    symlink(git.trim(), machine.path().join("git")).unwrap();
    assert!(complaint().contains("needs `micromamba`"));
}

/// Runs itself again as a program that owns a sandbox, and ends that program in each way.
#[test]
fn nothing_outlives_a_sandbox() {
    if let Some(report) = env::var_os("WAVEGATE_LAB_TEST_REPORT") {
        own_a_sandbox(Path::new(&report));
    }
    let is_running =
        |pid: &str| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    for signal in [None, Some(Signal::INT), Some(Signal::KILL)] {
        let scratch = tempfile::tempdir().unwrap();
        let report = scratch.path().join("report");
        let output = fs::File::create(scratch.path().join("output")).unwrap();
        let mut owner = Command::new("env")
            // A shell starts its background jobs with SIGINT ignored.
            .arg("--default-signal=INT")
            .arg(env::current_exe().unwrap())
            .args(["--exact", "the_lab::nothing_outlives_a_sandbox"])
            .env("WAVEGATE_LAB_TEST_REPORT", &report)
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .process_group(0)
            .spawn()
            .unwrap();
        let text =
            lab::poll(PATIENCE, || fs::read_to_string(&report).ok().filter(|text| text.ends_with('\n'))).unwrap();
        let [child, grandchild, root, logs] = text.lines().collect::<Vec<_>>()[..] else { panic!("{text}") };
        assert!(is_running(child) && is_running(grandchild) && Path::new(root).exists());

        match signal {
            // To the whole group, as a terminal does.
            Some(signal) => kill_process_group(Pid::from_child(&owner), signal).unwrap(),
            None => fs::remove_file(&report).unwrap(),
        }
        let status = owner.wait().unwrap();
        assert!(!status.success() && status.signal() == signal.map(Signal::as_raw), "{status}");
        let left =
            || is_running(child) || is_running(grandchild) || Path::new(root).exists() || Path::new(logs).exists();
        assert!(
            lab::poll(PATIENCE, || (!left()).then_some(())).is_some(),
            "after {signal:?}, some of this is left:\n{text}"
        );
    }
}

/// Panics once the report that it wrote is removed.
fn own_a_sandbox(report: &Path) -> ! {
    let sandbox = Sandbox::new(env::split_paths(&env::var_os("PATH").unwrap()).collect(), None);
    let command = sandbox.command("sh").args(&["-c", "sleep 600 & echo $!; wait"]);
    let log = sandbox.logs.join("sh.log");
    // A test's thread ends long before the servers that it started.
    let child = thread::spawn(|| command.spawn(log)).join().unwrap();
    let grandchild = lab::poll(PATIENCE, || Some(child.log()).filter(|log| log.ends_with('\n'))).unwrap();
    let (root, logs) = (sandbox.root.display(), sandbox.logs.display());
    fs::write(report, format!("{}\n{grandchild}{root}\n{logs}\n", child.pid())).unwrap();
    lab::poll(PATIENCE, || (!report.exists()).then_some(()));
    panic!("the owner of the sandbox panics");
}
