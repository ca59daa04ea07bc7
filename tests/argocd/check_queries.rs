//! Checks that query a real Prometheus.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::routing::any;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::lab::{self, DEPLOYMENT, Json, Lab, Pods, Scene};
use crate::render::read;
use crate::steering::*;
use crate::tenancy::Team;

/// Ten good requests a scrape, and five bad ones while version 2 runs in that namespace.
fn exporter(lab: &Lab, namespace: &str) -> impl Fn() -> String + Clone + Send + Sync + 'static {
    let (api, path) = (lab.api().clone(), DEPLOYMENT.at(namespace, "app"));
    let counts = Arc::new([AtomicU64::new(0), AtomicU64::new(0)]);
    move || {
        let running = api.call("GET", &path, &Value::Null).unwrap_or_default();
        let errors = if running.text("/spec/template/spec/containers/0/image") == "app:v2" { 5 } else { 0 };
        let line = |code, count| format!("http_requests_total{{cluster=\"canary-1\",code=\"{code}\"}} {count}\n");
        line(200, counts[0].fetch_add(10, Relaxed)) + &line(500, counts[1].fetch_add(errors, Relaxed))
    }
}

/// The example's gate, with seconds for its minutes.
fn take_example(scene: &mut Scene, clusters: [&str; 2]) {
    let text = read("examples/canary.yaml").replace("2m", "3s").replace("10m", "9s").replace("30s", "5s");
    scene.gate["spec"] = serde_saphyr::from_str::<Value>(&text).unwrap()["spec"].take();
    for (wave, server) in clusters.into_iter().enumerate() {
        scene.gate["spec"]["waves"][wave]["clusters"] = json!([server]);
        scene.members[wave].application["spec"]["destination"]["server"] = server.into();
    }
}

#[test]
fn a_healthy_canary_whose_errors_rise_is_rolled_back_and_its_fix_goes_on() {
    let lab = lab::exclusive();
    let (mut scene, [canary, production]) = ladder(&lab, "shop");
    let cluster = lab.remote_cluster(&[&canary]);
    take_example(&mut scene, [&cluster.server, "https://kubernetes.default.svc"]);
    let prometheus = lab.prometheus(exporter(&lab, &canary));
    lab.stop_controllers();
    let source = format!("--prometheus=main={}", prometheus.url);
    let controller = lab.start_controller_with("main", &[&source, "--prometheus-ca-file=main=lab.crt"]);
    let scene = scene.installed();

    let (committed_at, commit) = (Timestamp::now(), scene.commit(2));
    lab.pods(&canary, Pods::Held);
    scene.notify_top();
    wait_given(&lab, &scene, &canary, 2);
    let queries = || prometheus.queried_at("canary").into_iter().filter(|at| *at > committed_at).collect::<Vec<_>>();
    lab.stays(4, "nothing is asked about a wave that is not Healthy", || queries().is_empty());
    let unready_until = Timestamp::now();
    lab.pods(&canary, Pods::Normal);
    let cause = wait_stalled(&lab, &scene, "RolledBack");
    assert_eq!(images(&lab, &scene), ["app:v1", "app:v1"]);
    assert_eq!(scene.judge.changed_to(2), [canary.as_str()]);
    assert!(queries()[0] >= unready_until + SignedDuration::from_secs(3), "the delay was cut short");

    let why = lab.wavegate(&["why", &production]).output().stdout;
    let history = lab.wavegate(&["history", scene.gate.name(), "2"]).ok();
    let status = lab.wavegate(&["status", scene.gate.name()]).output().stdout;
    for text in [&cause, &why, &history, &status] {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_says(
            &text,
            &["rate(http_requests_total", "gave 0.33", r#"{cluster="canary-1"}"#, "above its max of 0.01"],
        );
    }
    assert_says(&history, &[&commit[..7], "CHECK", "Failed"]);

    scene.commit(3);
    scene.notify_top();
    scene.wait(3);
    scene.judge.assert_in_order();
    assert!(handover(&scene, 0, 3) >= Duration::from_secs(9));
    let gate = format!("gate_namespace=\"argocd\",gate=\"{}\"", scene.gate.name());
    let failed = format!("wavegate_check_verdicts_total{{{gate},verdict=\"failed\"}} 1");
    let phase = format!("wavegate_check_phase{{{gate},wave=\"canary\",check=\"errors\",phase=\"Passed\"}} 1");
    assert_says(&controller.get("/metrics").1, &[&failed, &phase]);
}

/// Servers that are no Prometheus, each under its own path. The flag says that a redirect was followed.
fn impostors(lab: &Lab) -> (String, Arc<AtomicBool>) {
    let was_followed = Arc::new(AtomicBool::new(false));
    let flag = was_followed.clone();
    let guarded = async |headers: HeaderMap| {
        let has = |name: &str, value: &str| headers.get(name).is_some_and(|it| it == value);
        let scalar = json!({"status": "success", "data": {"resultType": "scalar", "result": [1, "0"]}});
        (has("authorization", "Bearer sesame") && has("x-scope-orgid", "shop"))
            .then(|| scalar.to_string())
            .ok_or(StatusCode::UNAUTHORIZED)
    };
    let router = Router::new()
        .route("/slow/api/v1/query", any(std::future::pending::<()>))
        .route("/huge/api/v1/query", any(async || " ".repeat(2 << 20)))
        .route("/moved/api/v1/query", any(async || Redirect::temporary("/elsewhere")))
        .route("/elsewhere", any(async move || flag.store(true, Relaxed)))
        .route("/guarded/api/v1/query", any(guarded));
    (format!("http://{}", lab.serve(router)), was_followed)
}

fn check(name: &str, source: &str, query: &str) -> Value {
    json!({"name": name, "prometheus": {"source": source, "query": query, "max": 1, "interval": "5s"}})
}

fn checked<'a>(lab: &'a Lab, name: &str, checks: Value) -> Scene<'a> {
    let (mut scene, [_, _]) = ladder(lab, name);
    scene.gate["spec"]["waves"][0]["checks"] = checks;
    scene
}

#[test]
fn what_is_no_answer_holds_its_own_wave_in_its_own_words() {
    let lab = lab::exclusive();
    let prometheus = lab.prometheus(|| "load{node=\"a\"} 0.5\nload{node=\"b\"} 7\nload{node=\"c\"} 2\n".to_owned());
    let (url, was_followed) = impostors(&lab);
    fs::write(lab.dir().join("source.token"), "sesame\n").unwrap();
    fs::write(lab.dir().join("source.headers"), "\u{feff}X-Scope-OrgID: shop\r\n\r\n").unwrap();
    let mut flags = ["slow", "huge", "moved", "guarded"].map(|it| format!("--prometheus={it}={url}/{it}")).to_vec();
    flags.extend([
        format!("--prometheus=main={}", prometheus.url),
        format!("--prometheus=untrusted={}", prometheus.url),
        format!("--prometheus=down=http://127.0.0.1:{}", lab::free_port()),
        "--prometheus-ca-file=main=lab.crt".to_owned(),
        "--prometheus-token-file=guarded=source.token".to_owned(),
        "--prometheus-headers-file=guarded=source.headers".to_owned(),
    ]);
    lab.stop_controllers();
    lab.start_controller_with("main", &flags.iter().map(String::as_str).collect::<Vec<_>>());

    let troubles = [
        (check("empty", "main", "nothing"), "the result is empty"),
        (check("nan", "main", "0 / 0"), "is NaN"),
        (check("error", "main", "load + on (job) load"), "an error of the type \"execution\""),
        (check("slow", "slow", "up"), "did not answer within 10s"),
        (check("down", "down", "up"), "cannot be reached: Connection refused"),
        (check("untrusted", "untrusted", "up"), "certificate"),
        (check("moved", "moved", "up"), "no redirect is followed"),
        (check("huge", "huge", "up"), "larger than 1 MiB"),
    ];
    let mut held = checked(&lab, "held", troubles.iter().map(|(check, _)| check.clone()).collect());
    held.gate["spec"]["waves"][0]["timeout"] = "20s".into();
    let sound = checked(&lab, "sound", json!([check("low", "main", "min(load)"), check("guarded", "guarded", "up")]));
    let mut several = checked(&lab, "several", json!([check("all", "main", "load")]));
    let (team, mut closed) = (Team::new(&lab), checked(&lab, "closed", json!([check("peek", "main", "vector(42)")])));
    team.adopt(&mut closed);
    team.apply(&closed.gate);
    closed.create();
    [&held, &sound, &several].into_iter().for_each(Scene::install);

    sound.wait(1);
    let worst = r#"node="b"}, the worst of 3 series, above its max of 1"#;
    assert_says(&wait_stalled(&lab, &several, "CheckFailed"), &["load gave 7", worst]);
    assert_says(
        &wait_stalled(&lab, &closed, "InvalidCheck"),
        &["no source \"main\" is open", "chart value prometheus"],
    );
    assert_eq!(prometheus.queried_at("42"), []);
    assert_says(&wait_stalled(&lab, &held, "TimedOut"), &["did not pass within its timeout", "has no answer"]);
    wait_gate(&lab, &held, "each check to say what is wrong", |gate| {
        let mut checks = gate.wave("w0").items("/checks").iter().zip(&troubles);
        checks.len() == troubles.len()
            && checks
                .all(|(check, (_, words))| check["phase"] == "Unanswered" && check.text("/message").contains(words))
    });
    assert!(!was_followed.load(Relaxed));
    for scene in [&held, &several, &closed] {
        assert_eq!(scene.judge.changed_to(1), scene.wave(0));
    }

    for (mistake, words) in [("load[1m]", "gives a range vector"), ("load{", "refuses the query")] {
        set_wave(&lab, &several, 0, "checks", json!([check("all", "main", mistake)]));
        several.wait_condition("Stalled", "True", words);
    }
    several.gate["spec"]["waves"][0]["checks"][0]["prometheus"]["max"] = 7.into();
    lab.apply(&several.gate);
    several.wait(1);
}
