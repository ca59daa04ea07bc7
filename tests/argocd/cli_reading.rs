//! `status`, `why` and completion.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::lab::{self, Json, Lab, Pods, application, member_of};

#[track_caller]
pub fn assert_has(text: &str, phrases: &[&str]) {
    let squeezed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    phrases.iter().for_each(|phrase| assert!(squeezed.contains(phrase), "{phrase:?} is not in:\n{text}"));
}

#[track_caller]
pub fn report(lab: &Lab, arguments: &[&str]) -> Value {
    serde_json::from_str(&lab.wavegate(arguments).arg("-ojson").ok()).expect("one JSON document")
}

#[test]
fn one_command_finds_the_cause_across_two_gates() {
    let lab = lab::shared();
    let mut shop = lab.named_scene("shop", &[("serving", &["api"])]);
    let platform = lab.named_scene("platform", &[("operators", &["operator"]), ("data", &["db"])]).installed();
    let [operator, db, api, gate] = ["operator", "db", "api", "shop"].map(|name| lab.name(name));
    let serving = shop.gate["spec"]["waves"][0].take();
    shop.gate["spec"]["waves"] = json!([{"name": "platform", "applications": [db]}, serving]);
    let shop = shop.installed();
    assert_has(&lab.wavegate(&["why", &api]).ok(), &["nothing holds it"]);

    let watch = lab.wavegate(&["status", &gate, "--watch"]).spawn(lab.log(&lab.name("watch")));
    let cut_short = format!("set -o pipefail; wavegate status {gate} --watch | head -1");
    let cut_short = lab.command("bash").args(&["-c", &cut_short]).spawn(lab.log(&lab.name("head")));
    lab.wait("both watches to begin", || [&watch, &cut_short].iter().all(|it| it.log().contains("Gate:")));

    lab.pods(&operator, Pods::Held);
    let stuck = platform.commit(2);
    shop.commit(2);
    shop.notify_all();
    let chain = lab.wait_some("the chain to reach the operator", || {
        let chain = report(&lab, &["why", &api])["chain"].as_array()?.clone();
        (chain.last()?["reason"] == "Progressing").then_some(chain)
    });
    let path: Vec<_> =
        chain.iter().map(|link| format!("{} {}", link.text("/wave"), link.text("/application"))).collect();
    let expected = [("serving", &api), ("platform", &db), ("data", &db), ("operators", &operator)];
    assert_eq!(path, expected.map(|(wave, app)| format!("{wave} argocd/{app}")));
    let why = lab.kubectl(&["wavegate", "--context", "lab", "why", &api]).ok();
    let force = format!("kubectl wavegate force {api} -n argocd --reason TEXT --context=lab");
    assert_has(&why, &[&format!("kubectl get pods -n {operator} --context=lab"), &force]);

    let status = lab.wavegate(&["status", &lab.name("platform")]).ok();
    let row = format!("operators {operator} argocd/{operator} Synced Progressing {}", &stuck[..7]);
    assert_has(&status, &["State: Progressing", "operators Syncing", "data Waiting", &row]);
    assert!(!status.contains('\u{1b}') && !status.contains("warning"), "{status}");
    let as_json = report(&lab, &["status", &gate]);
    assert_eq!(as_json["controller"]["state"], "Present");
    assert_eq!(as_json["gates"][0]["waves"][0]["applications"][0]["observed"], true);
    let as_yaml: Value = serde_saphyr::from_str(&lab.wavegate(&["status", &gate, "-o", "yaml"]).ok()).unwrap();
    assert_eq!(as_yaml["gates"][0]["name"], gate);

    let rule = |group, resource| json!({"apiGroups": [group], "resources": [resource], "verbs": ["get", "list"]});
    let of_gates = lab.user(&lab.name("gates-only"), "argocd", json!([rule("wavegate.io", "wavegates")]));
    let partial = lab.wavegate(&["status", &gate]).kubeconfig(&of_gates).ok();
    assert_has(&partial, &["warning: you may not list Applications", &format!("argocd/{db} - -")]);
    let from_elsewhere = lab.wavegate(&["status", &gate, "-A", "-n", "default"]).kubeconfig(&of_gates).ok();
    assert_has(&from_elsewhere, &["only those in argocd", &format!("Gate: argocd/{gate}")]);
    assert_has(&lab.wavegate(&["why", &api]).kubeconfig(&of_gates).fails(), &["cannot list", "applications"]);
    let rules = json!([rule("wavegate.io", "wavegates"), rule("argoproj.io", "applications")]);
    let of_team = lab.user(&lab.name("team"), "argocd", rules);
    assert_has(&lab.wavegate(&["why", &api]).kubeconfig(&of_team).ok(), &["only those in argocd", &operator]);
    // With no right to watch, it reads again and again.
    let polling = lab.wavegate(&["status", &gate, "-w"]).kubeconfig(&of_team).spawn(lab.log(&lab.name("poll")));
    lab.wait("the third watch to begin", || polling.log().contains("Gate:"));

    lab.pods(&operator, Pods::Normal);
    let ready = format!("argocd/{gate} is Ready\n");
    lab.wait("the watches to see the end", || [&watch, &polling].iter().all(|it| it.log().ends_with(&ready)));
    assert_has(&watch.log(), &["wave serving: Waiting, 0/1 passing", "wave serving: Healthy, 1/1 passing"]);
    assert!(cut_short.wait().success(), "{}", cut_short.log());
}

#[test]
fn it_keeps_kubectls_habits() {
    let lab = lab::shared();
    let (team, gate, orphan) = (lab.namespace("team"), lab.name("shop"), lab.name("stray"));
    let waves = json!([{"name": "data", "namespaces": [team]}, {"name": "-1", "namespaces": ["none"]}]);
    let path = lab.apply(&lab::GATE.object(&team, &gate, json!({"spec": {"waves": waves}})));
    lab.apply(&member_of(&gate, application(&orphan, lab.repo().source("."), &team)));
    lab.wait_condition(&path, "Ready", "False", "");

    assert_has(
        &lab.wavegate(&["status", &gate]).fails(),
        &[&format!("add -n {team}"), &format!("holds argocd/{orphan}")],
    );
    assert_has(&lab.wavegate(&["retry", &gate]).fails(), &[&format!("add -n {team}")]);
    assert_has(&lab.wavegate(&["status", "-A", "--all"]).ok(), &[&format!("argocd/{orphan} argocd/{gate}")]);
    assert_has(&lab.wavegate(&["why", &orphan]).ok(), &["Orphaned", &format!("gate-namespace={team}")]);
    for place in [&["-n", &team, "status"][..], &["status", &format!("{team}/{gate}")], &["status", &gate, "-A"]] {
        assert_eq!(report(&lab, place)["gates"][0]["namespace"], team, "{place:?}");
    }
    assert_has(&lab.wavegate(&["approve", &gate, "-1", "-n", &team]).fails(), &["the wave -1 has nothing to approve"]);
    let elsewhere = lab.wavegate(&["status", &gate, "-n", &team]).kubeconfig(&lab.dir().join("absent"));
    assert_has(&elsewhere.arg("--kubeconfig").arg(lab.kubeconfig()).ok(), &["data Waiting"]);
    assert_has(&lab.wavegate(&["status", "--as=nobody"]).fails(), &["\"nobody\" cannot list", "wavegate-view"]);
    assert_has(&lab.kubectl(&["wavegate", "wait", "--help"]).ok(), &["Usage: kubectl wavegate wait"]);

    let on_a_terminal = |colour: &str| {
        let script = lab.command("script").args(&["-qec", &format!("wavegate status -n {team}"), "/dev/null"]);
        script.env("TERM", "xterm").env("NO_COLOR", colour).ok().contains('\u{1b}')
    };
    assert_eq!((on_a_terminal(""), on_a_terminal("1")), (true, false));

    symlink("wavegate", lab.dir().join("bin/kubectl_complete-wavegate")).unwrap();
    let complete = |words: &[&str]| lab.kubectl(&["__complete", "wavegate"]).args(words).ok();
    assert_eq!(complete(&["su"]), "suspend\n:4\n");
    assert_eq!(complete(&["force", "--ter"]), "--terminate\n:4\n");
    assert_eq!(complete(&["status", "-o", "j"]), "json\n:4\n");
    assert_eq!(complete(&["status", "--context", ""]), "lab\n:4\n");
    assert_eq!(complete(&["why", &lab.name("st")]), format!("{orphan}\n:4\n"));
    assert_eq!(complete(&["skip", "-n", &team, ""]), format!("{gate}\n:4\n"));
    assert_eq!(complete(&["skip", &gate, "-n", &team, "d"]), "data\n:4\n");
}
