//! The chart's admission policies, asked through dry runs.

use std::iter::repeat_n;

use serde_json::{Value, json};

use crate::chart_rights::{bind, may};
use crate::lab::{self, APPLICATION, GATE, Lab, NAMESPACE, application, member_of};

/// The refusal of a dry run, if there is one.
fn refusal(lab: &Lab, method: &str, path: &str, body: &Value) -> Option<String> {
    let error = lab.api().call(method, &format!("{path}?dryRun=All"), body).err()?;
    assert_eq!(error.code, 403, "{error}");
    Some(error.message)
}

/// A member that neither Argo CD nor the controller syncs.
fn idle_member(lab: &Lab) -> Value {
    let source = json!({"repoURL": "git://127.0.0.1/none", "path": "."});
    let mut member = member_of(&lab.name("absent"), application(&lab.name("idle"), source, "default"));
    member["metadata"]["annotations"]["argocd.argoproj.io/skip-reconcile"] = "true".into();
    member
}

fn sync(automated: bool, info: &str) -> Value {
    let info = json!([{"name": "wavegate", "value": info}]);
    json!({"operation": {"initiatedBy": {"automated": automated, "username": "wavegate"}, "info": info, "sync": {}}})
}

#[test]
fn the_fence_refuses_only_the_start_of_a_members_automated_sync() {
    let lab = lab::shared();
    let mut member = idle_member(&lab);
    let path = lab.apply(&member);
    let patch = |body: &Value| refusal(&lab, "PATCH", &path, body);

    let message = patch(&sync(true, "override")).expect("neither our name nor our info opens the fence");
    assert!(message.contains(&format!("kubectl wavegate force {} -n argocd --reason", lab.name("idle"))), "{message}");
    assert_eq!(patch(&sync(false, "")), None);
    assert_eq!(patch(&json!({"operation": {"sync": {}}})), None);

    let mut leaving = sync(true, "");
    leaving["metadata"]["labels"]["wavegate.io/gate"] = Value::Null;
    assert_eq!(patch(&leaving), None);

    // Only the holder of our own CRD is exempt, and the search for it stays within the API server's budget.
    let crd = |name: &str| json!({"kind": "CustomResourceDefinition", "name": name});
    for (last, exempt) in [(json!({}), false), (crd("wavegates.wavegate.io"), true)] {
        let mut large = sync(true, "");
        large["status"]["resources"] = repeat_n(crd("others.example.com"), 15_000).chain([last]).collect();
        assert_eq!(patch(&large).is_none(), exempt);
    }

    member["metadata"]["name"] = lab.name("new").into();
    member["operation"] = sync(true, "")["operation"].take();
    assert!(refusal(&lab, "POST", &APPLICATION.within("argocd"), &member).is_some(), "a member born syncing");

    lab.patch(&path, &sync(false, ""));
    assert_eq!(patch(&json!({"status": {"operationState": null}, "operation": {"sync": {"prune": true}}})), None);
}

#[test]
fn the_strict_policies_guard_manual_syncs_and_approvals() {
    let lab = lab::exclusive();
    lab.install_chart(&json!({"fence": {"manualSync": "Deny"}, "approvalPolicy": {"enabled": true}}));
    a_manual_sync_needs_the_override(&lab);
    only_an_approver_gets_past_an_approval(&lab);
}

fn a_manual_sync_needs_the_override(lab: &Lab) {
    let path = lab.apply(&idle_member(lab));
    let patch = |body: &Value| refusal(lab, "PATCH", &path, body);
    for manual in [sync(false, "please"), json!({"operation": {"sync": {}}})] {
        assert!(patch(&manual).is_some_and(|message| message.contains("wavegate=override")), "{manual}");
    }
    assert_eq!(patch(&sync(false, "override")), None);
    assert!(patch(&sync(true, "override")).is_some());
}

fn only_an_approver_gets_past_an_approval(lab: &Lab) {
    let team = lab.namespace("team");
    bind(lab, "developer", "edit", &team);
    bind(lab, "release-manager", "wavegate-approve", &team);
    lab.wait("the roles", || may(lab, "release-manager", &format!("approve wavegates.wavegate.io {team}")));
    let waves = json!([
        {"name": "canary", "namespaces": ["canary"]},
        {"name": "prod", "namespaces": ["prod-*"], "approval": "Manual"},
        {"name": "edge", "namespaces": ["edge"]},
    ]);
    let gate = GATE.object(&team, "shop", json!({"spec": {"waves": waves}}));
    let path = lab.apply(&gate);

    let kubectl = |user, arguments: &[&str]| {
        lab.kubectl(&["--as", user, "--namespace", &team, "--dry-run=server"]).args(arguments)
    };
    let patch = |user, patch: &Value| kubectl(user, &["patch", "wavegate/shop", "--patch", &patch.to_string()]);
    let annotate = |user, key: &str, value: Value| {
        patch(user, &json!({"metadata": {"annotations": {key: value}}})).arg("--type=merge")
    };
    let edit = |user, change: &Value| patch(user, &json!([change])).arg("--type=json");
    let refused = |run: lab::Run, text: &str| {
        let message = run.fails();
        assert!(message.contains("wavegate-approval") && message.contains(text), "{message}");
    };

    for key in ["wavegate.io/approve", "wavegate.io/skip"] {
        refused(annotate("developer", key, json!("prod@1 by developer")), "needs the verb `approve`");
        for forged in ["prod@1", "prod@1 by developer", "prod@1 by developer by release-manager"] {
            refused(annotate("release-manager", key, json!(forged)), "WAVE@TOKEN by release-manager");
        }
        annotate("release-manager", key, json!("prod@1 by release-manager")).ok();
    }
    let skip = |user| annotate(user, "wavegate.io/skip", json!(format!("app:{team}/prod-eu@1 by {user}")));
    refused(skip("developer"), "needs the verb `approve`");
    skip("release-manager").ok();
    let approved = json!({"metadata": {"annotations": {"wavegate.io/approve": "prod@1 by developer"}}});
    let create = kubectl("developer", &["create", "--filename=-"]);
    refused(create.stdin(GATE.object(&team, "new", json!({"spec": {}, "metadata": approved["metadata"]}))), "the verb");

    let evasions = [
        json!({"op": "remove", "path": "/spec/waves/1/approval"}),
        json!({"op": "remove", "path": "/spec/waves/1"}),
        json!({"op": "remove", "path": "/spec/waves"}),
        json!({"op": "replace", "path": "/spec/waves/1/name", "value": "renamed"}),
        json!({"op": "replace", "path": "/spec/waves/1/namespaces", "value": ["nothing"]}),
        json!({"op": "add", "path": "/spec/waves/1/selector", "value": {"matchLabels": {"no": "such"}}}),
        json!({"op": "add", "path": "/spec/waves/0/applications", "value": ["prod-eu"]}),
        json!({"op": "move", "from": "/spec/waves/1", "path": "/spec/waves/0"}),
        json!({"op": "add", "path": "/spec/waves/2/after", "value": []}),
        json!({"op": "add", "path": "/spec/waves/2/after", "value": ["canary"]}),
        json!({"op": "add", "path": "/spec/waves/0/gates", "value": ["prod"]}),
        json!({"op": "add", "path": "/spec/waves/1/maxFailures", "value": "100%"}),
        json!({"op": "add", "path": "/spec/waves/1/maxFailures", "value": 3}),
    ];
    for evasion in &evasions {
        refused(edit("developer", evasion), "`approval: Manual`");
    }
    edit("release-manager", &evasions[0]).ok();
    edit("release-manager", &evasions[8]).ok();
    refused(kubectl("developer", &["delete", "wavegate/shop"]), "`approval: Manual`");

    // Someone else's approval on the gate does not get in the way of ordinary work.
    lab.annotate(&path, "wavegate.io/approve", "prod@1 by admin");
    edit("developer", &json!({"op": "add", "path": "/spec/waves/1/soak", "value": "5m"})).ok();
    edit("developer", &json!({"op": "add", "path": "/spec/waves/0/approval", "value": "Manual"})).ok();
    annotate("developer", "wavegate.io/suspend", json!("incident")).ok();
    annotate("developer", "wavegate.io/approve", Value::Null).ok();
    lab.apply(&GATE.object(&team, "open", json!({"spec": {}})));
    kubectl("developer", &["delete", "wavegate/open"]).ok();

    let largest = |soak: &str| {
        let wave = |index| json!({"name": format!("w{index}"), "applications": [format!("a{index}")], "approval": "Manual", "soak": soak});
        json!({"spec": {"waves": (0..200).map(wave).collect::<Vec<_>>()}})
    };
    lab.apply(&GATE.object(&team, "largest", largest("1m")));
    kubectl("developer", &["patch", "wavegate/largest", "--type=merge", "--patch", &largest("2m").to_string()]).ok();

    // The lab's namespace controller is an administrator, so a user who may only edit stands in for it.
    let finalizer = |names: Value| lab.patch(&path, &json!({"metadata": {"finalizers": names}}));
    finalizer(json!(["example.com/hold"]));
    let cleaner = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "wavegate-edit"},
        "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "cleaner"}],
    });
    lab.apply(&lab::Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding").object("", "cleaner", cleaner));
    lab.wait("the role", || may(lab, "cleaner", "deletecollection wavegates.wavegate.io"));
    let empty = || lab.kubectl(&["--as=cleaner", "delete", "--raw", &GATE.within(&team)]);
    refused(empty(), "`approval: Manual`");
    lab.delete(&NAMESPACE.at("", &team));
    lab.wait("a deleted namespace to be emptied without the verb", || empty().output().status.success());
    finalizer(Value::Null);
}
