//! API paths, manifests to start from, and reading JSON without unwrapping.

use serde_json::{Value, json};

/// An apiVersion and a kind.
#[derive(Clone, Copy)]
pub struct Kind<'a>(pub &'a str, pub &'a str);

pub const APPLICATION: Kind = Kind("argoproj.io/v1alpha1", "Application");
pub const APPLICATION_SET: Kind = Kind("argoproj.io/v1alpha1", "ApplicationSet");
pub const PROJECT: Kind = Kind("argoproj.io/v1alpha1", "AppProject");
pub const GATE: Kind = Kind("wavegate.io/v1alpha1", "WaveGate");
pub const WAVE_ROLLOUT: Kind = Kind("wavegate.io/v1alpha1", "WaveRollout");
pub const CONFIG_MAP: Kind = Kind("v1", "ConfigMap");
pub const CRD: Kind = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition");
pub const DEPLOYMENT: Kind = Kind("apps/v1", "Deployment");
pub const JOB: Kind = Kind("batch/v1", "Job");
pub const LEASE: Kind = Kind("coordination.k8s.io/v1", "Lease");
pub const NAMESPACE: Kind = Kind("v1", "Namespace");
pub const POD: Kind = Kind("v1", "Pod");
pub const POLICY: Kind = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy");
pub const POLICY_BINDING: Kind = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding");

impl Kind<'_> {
    /// The path of the collection in every namespace.
    pub fn all(self) -> String {
        self.within("")
    }

    /// The path of the collection in one namespace.
    pub fn within(self, namespace: &str) -> String {
        let root = if self.0.contains('/') { "apis" } else { "api" };
        let scope = if namespace.is_empty() { String::new() } else { format!("namespaces/{namespace}/") };
        let kind = self.1.to_lowercase();
        let plural = match kind.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e']) => format!("{stem}ies"),
            _ if kind.ends_with('s') => format!("{kind}es"),
            _ => format!("{kind}s"),
        };
        format!("/{root}/{}/{scope}{plural}", self.0)
    }

    /// The path of one object. `namespace` is empty for a cluster-scoped kind.
    pub fn at(self, namespace: &str, name: &str) -> String {
        format!("{}/{name}", self.within(namespace))
    }

    /// A manifest of this kind, with `fields` beside its metadata.
    pub fn object(self, namespace: &str, name: &str, mut fields: Value) -> Value {
        fields["apiVersion"] = self.0.into();
        fields["kind"] = self.1.into();
        fields["metadata"]["name"] = name.into();
        if !namespace.is_empty() {
            fields["metadata"]["namespace"] = namespace.into();
        }
        fields
    }
}

pub fn path_of(object: &Value) -> String {
    Kind(object.text("/apiVersion"), object.text("/kind")).at(object.namespace(), object.name())
}

/// The path of an Application in Argo CD's namespace.
pub fn app(name: &str) -> String {
    APPLICATION.at("argocd", name)
}

/// A gate in Argo CD's namespace.
pub fn gate(name: &str, spec: Value) -> Value {
    GATE.object("argocd", name, json!({"spec": spec}))
}

/// An Application with auto-sync, prune and self-heal on, and no gate.
pub fn application(name: &str, source: Value, destination: &str) -> Value {
    let spec = json!({
        "project": "default",
        "source": source,
        "destination": {"server": "https://kubernetes.default.svc", "namespace": destination},
        "syncPolicy": {"automated": {"prune": true, "selfHeal": true}},
    });
    APPLICATION.object("argocd", name, json!({"spec": spec}))
}

/// Labels an Application as a member of a gate.
pub fn member_of(gate: &str, mut application: Value) -> Value {
    application["metadata"]["labels"]["wavegate.io/gate"] = gate.into();
    application
}

fn pod(name: &str, image: &str, seconds: f64) -> Value {
    json!({
        "metadata": {"labels": {"app": name}, "annotations": {"lab/ready-after": seconds.to_string()}},
        "spec": {"containers": [{"name": "main", "image": image}]},
    })
}

/// A Deployment of one pod, which turns ready after `seconds`. The judge reads the version from an image like `app:v3`.
pub fn deployment(name: &str, image: &str, seconds: f64) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": pod(name, image, seconds)});
    DEPLOYMENT.object("", name, json!({"spec": spec}))
}

/// A Job that succeeds after `seconds`, or fails then if its image says `broken`.
pub fn job(name: &str, image: &str, seconds: f64) -> Value {
    let mut template = pod(name, image, seconds);
    template["spec"]["restartPolicy"] = "Never".into();
    JOB.object("", name, json!({"spec": {"backoffLimit": 0, "template": template}}))
}

/// A CRD that takes any fields. `scope` is `Namespaced` or `Cluster`.
pub fn schemaless_crd(kind: Kind, scope: &str) -> Value {
    let (group, version) = kind.0.split_once('/').expect("a custom kind has a group");
    let collection = kind.all();
    let plural = collection.rsplit('/').next().unwrap_or_default();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": group,
        "scope": scope,
        "names": {"kind": kind.1, "plural": plural},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
    });
    CRD.object("", &format!("{plural}.{group}"), json!({"spec": spec}))
}

/// Whatever is absent reads as empty.
pub trait Json {
    /// The string at a JSON pointer.
    fn text(&self, pointer: &str) -> &str;
    /// The array at a JSON pointer.
    fn items(&self, pointer: &str) -> &[Value];

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    /// One etcd is behind the lab, so these order all writes.
    fn resource_version(&self) -> u64 {
        self.text("/metadata/resourceVersion").parse().unwrap_or_default()
    }

    fn condition(&self, kind: &str) -> &Value {
        self.items("/status/conditions").iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
    }

    /// A gate's entry in `status.waves`.
    fn wave(&self, name: &str) -> &Value {
        self.items("/status/waves").iter().find(|wave| wave["name"] == name).unwrap_or(&Value::Null)
    }
}

impl Json for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }
}
