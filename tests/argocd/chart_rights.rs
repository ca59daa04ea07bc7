//! What the installed chart lets the controller, its pods and the cluster's users do.

use serde_json::{Value, json};

use crate::lab::{self, DEPLOYMENT, Json, Kind, Lab, NAMESPACE, POD, SYSTEM};

pub const CONTROLLER: &str = "system:serviceaccount:wavegate-system:wavegate";

/// Asks the API server's authorizer. `request` reads `VERB RESOURCE.GROUP[/SUBRESOURCE] [NAMESPACE[/NAME]]`.
pub fn may(lab: &Lab, user: &str, request: &str) -> bool {
    let split = |text: &'_ str, at: char| {
        let (first, second) = text.split_once(at).unwrap_or((text, ""));
        (first.to_owned(), second.to_owned())
    };
    let (verb, rest) = split(request, ' ');
    let (kind, place) = split(&rest, ' ');
    let ((kind, subresource), (namespace, name)) = (split(&kind, '/'), split(&place, '/'));
    let (resource, group) = split(&kind, '.');
    let attributes = json!({
        "verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace, "name": name,
    });
    let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
    let answer = lab.api().call("POST", &Kind("authorization.k8s.io/v1", "SubjectAccessReview").all(), &review);
    answer.expect("ask the authorizer")["status"]["allowed"] == true
}

/// Gives a user a ClusterRole in one namespace.
pub fn bind(lab: &Lab, user: &str, role: &str, namespace: &str) {
    const GROUP: &str = "rbac.authorization.k8s.io";
    let fields = json!({
        "roleRef": {"apiGroup": GROUP, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": GROUP, "kind": "User", "name": user}],
    });
    lab.apply(&Kind("rbac.authorization.k8s.io/v1", "RoleBinding").object(namespace, user, fields));
}

#[test]
fn the_controller_has_no_more_rights_than_it_needs() {
    let lab = lab::shared();
    for request in [
        "patch applications.argoproj.io default",
        "patch wavegates.wavegate.io/status default",
        "watch configmaps argocd/argocd-cm",
        "update leases.coordination.k8s.io wavegate-system/wavegate",
        "watch customresourcedefinitions.apiextensions.k8s.io",
    ] {
        assert!(may(&lab, CONTROLLER, request), "the controller may not {request}");
    }
    for request in [
        "get secrets argocd",
        "list secrets wavegate-system",
        "list configmaps argocd",
        "create applications.argoproj.io argocd",
        "delete applications.argoproj.io argocd",
        "patch appprojects.argoproj.io argocd",
        "patch wavegates.wavegate.io argocd",
        "approve wavegates.wavegate.io argocd",
        "create leases.coordination.k8s.io kube-system",
        "update leases.coordination.k8s.io wavegate-system/other",
        "delete validatingadmissionpolicybindings.admissionregistration.k8s.io /wavegate",
        "list deployments.apps default",
    ] {
        assert!(!may(&lab, CONTROLLER, request), "the controller may {request}");
    }
}

#[test]
fn the_built_in_roles_cover_gates() {
    let lab = lab::shared();
    let team = lab.namespace("team");
    for (role, expected) in [("view", "list"), ("edit", "list create delete"), ("admin", "list create delete approve")]
    {
        let user = lab.name(role);
        bind(&lab, &user, role, &team);
        let allowed = |verb: &&str| may(&lab, &user, &format!("{verb} wavegates.wavegate.io {team}"));
        let verbs =
            || ["list", "create", "delete", "approve"].into_iter().filter(allowed).collect::<Vec<_>>().join(" ");
        lab.wait(&format!("{role} to allow exactly: {expected}"), || verbs() == expected);
        assert!(!may(&lab, &user, &format!("patch wavegates.wavegate.io/status {team}")), "{role} may write status");
    }
}

#[test]
fn the_restricted_pod_security_level_admits_the_pods() {
    let lab = lab::shared();
    let strict = lab.namespace("strict");
    let level = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    lab.patch(&NAMESPACE.at("", &strict), &json!({"metadata": {"labels": level}}));
    let admit = |pod: &Value| lab.api().call("POST", &(POD.within(&strict) + "?dryRun=All"), pod);
    let pod = POD.object(&strict, "wavegate", lab.get(&DEPLOYMENT.at(SYSTEM, "wavegate"))["spec"]["template"].take());

    let mut lax = pod.clone();
    lax["spec"]["containers"][0]["securityContext"].take();
    lab.wait("the level to refuse a lax pod", || admit(&lax).is_err_and(|error| error.message.contains("PodSecurity")));
    assert_eq!(admit(&pod).expect("the chart's pod is admitted").name(), "wavegate");
}
