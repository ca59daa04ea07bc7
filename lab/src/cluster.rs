//! Credentials for the control plane, and what Argo CD needs to find in it.

use std::env;
use std::path::{self, PathBuf};

use serde_json::{Value, json};

use super::objects::path_of;
use super::sandbox::Sandbox;
use super::{APPLICATION, APPLICATION_SET, CONFIG_MAP, Component, Json, Kind, Lab, NAMESPACE, PROJECT, schemaless_crd};

pub(super) const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Writes the key, the certificate and the administrator's kubeconfig. Returns the administrator's token.
pub(super) fn write_credentials(sandbox: &Sandbox, port: u16) -> String {
    sandbox
        .command("openssl")
        .args(&["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-subj", "/CN=lab"])
        .args(&["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"])
        .args(&["-keyout", "lab.key", "-out", "lab.crt"])
        .ok();
    let token = sandbox.command("openssl").args(&["rand", "-hex", "16"]).ok().trim().to_owned();
    sandbox.write("tokens.csv", &format!("{token},admin,admin,system:masters\n"));
    write_kubeconfig(sandbox, "kubeconfig", port, "argocd", &json!({"token": token}));
    token
}

fn write_kubeconfig(sandbox: &Sandbox, file: &str, port: u16, namespace: &str, user: &Value) -> PathBuf {
    let cluster =
        json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": sandbox.root.join("lab.crt")});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": namespace}}],
    });
    sandbox.write(file, &config.to_string())
}

impl Lab {
    /// The administrator's kubeconfig, whose namespace is `argocd`.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir().join("kubeconfig")
    }

    /// A kubeconfig that signs in as a ServiceAccount, in its namespace.
    pub fn service_account(&self, namespace: &str, name: &str) -> PathBuf {
        let path = Kind("v1", "ServiceAccount").at(namespace, name) + "/token";
        match self.api().call("POST", &path, &json!({"spec": {"expirationSeconds": 30 * 86_400}})) {
            Ok(answer) => self.kubeconfig_of(namespace, &json!({"token": answer["status"]["token"]})),
            Err(error) => panic!("no token for ServiceAccount {namespace}/{name}: {error}"),
        }
    }

    /// A kubeconfig of a user whose only rights are these RBAC `rules`, in `namespace`.
    pub fn user(&self, name: &str, namespace: &str, rules: Value) -> PathBuf {
        self.apply(&Kind(RBAC, "Role").object(namespace, name, json!({"rules": rules})));
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": name}],
        });
        self.apply(&Kind(RBAC, "RoleBinding").object(namespace, name, binding));
        self.kubeconfig_of(namespace, &json!({"token": self.world.token, "as": name}))
    }

    fn kubeconfig_of(&self, namespace: &str, user: &Value) -> PathBuf {
        let file = self.unique("kubeconfig");
        write_kubeconfig(&self.world.sandbox, &file, self.port(Component::ApiServer), namespace, user)
    }

    /// Creates the namespace `self.name(name)`, and returns that name.
    pub fn namespace(&self, name: &str) -> String {
        let name = self.name(name);
        self.install(&NAMESPACE.object("", &name, json!({})));
        name
    }

    /// As `apply`, for an object that outlasts the test.
    #[track_caller]
    pub fn install(&self, object: &Value) {
        let path = path_of(object);
        if let Err(error) = self.api().call("APPLY", &path, object) {
            panic!("cannot apply {path}: {error}");
        }
    }

    /// Sets keys of `argocd-cm`, such as a health check, until the test ends.
    pub fn configure_argocd(&self, data: Value) {
        self.require_alone();
        self.write_argocd_settings(data);
    }

    fn write_argocd_settings(&self, mut data: Value) {
        // Argo CD's own manifests leave out these busy kinds too.
        data["resource.exclusions"] =
            json!([{"apiGroups": ["coordination.k8s.io"], "kinds": ["Lease"]}]).to_string().into();
        let fields = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}, "data": data});
        self.install(&CONFIG_MAP.object("argocd", "argocd-cm", fields));
    }

    pub fn install_argocd_crds(&self) {
        if let Some(directory) = env::var_os("WAVEGATE_LAB_ARGOCD_CRDS") {
            let directory = path::absolute(directory).expect("WAVEGATE_LAB_ARGOCD_CRDS names a directory");
            self.kubectl(&["apply", "--server-side", "--force-conflicts", "--filename"]).arg(directory).ok();
        } else {
            minimal_crds().iter().for_each(|crd| self.install(crd));
        }
        for kind in [APPLICATION, APPLICATION_SET, PROJECT] {
            self.wait(&format!("the CRD of {}", kind.1), || {
                self.find(&kind.all()).is_some_and(|list| !list.text("/kind").is_empty())
            });
        }
    }

    /// Puts Argo CD's settings and default project in place, or back in place.
    pub(super) fn install_argocd_settings(&self) {
        self.install(&NAMESPACE.object("", "argocd", json!({})));
        self.write_argocd_settings(json!({}));
        let secret = json!({
            "metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}},
            "stringData": {"server.secretkey": self.world.token},
        });
        self.install(&Kind("v1", "Secret").object("argocd", "argocd-secret", secret));
        self.install(&project("default"));
    }
}

/// An AppProject that allows everything.
pub fn project(name: &str) -> Value {
    let spec = json!({
        "sourceRepos": ["*"],
        "sourceNamespaces": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    });
    PROJECT.object("argocd", name, json!({"spec": spec}))
}

fn minimal_crds() -> [Value; 3] {
    let [mut application, mut set, project] =
        [APPLICATION, APPLICATION_SET, PROJECT].map(|kind| schemaless_crd(kind, "Namespaced"));
    application["spec"]["names"]["shortNames"] = json!(["app", "apps"]);
    application["spec"]["versions"][0]["additionalPrinterColumns"] = json!([
        {"name": "Sync Status", "type": "string", "jsonPath": ".status.sync.status"},
        {"name": "Health Status", "type": "string", "jsonPath": ".status.health.status"},
    ]);
    // Of the three, only ApplicationSet has a status subresource.
    set["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    [application, set, project]
}
