//! What is known about kinds and operators without a cluster.

use crate::manifests::Object;

/// Whether only a CRD brings kinds of this group.
pub fn is_custom(group: &str) -> bool {
    const ADDED: [&str; 4] =
        ["gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io", "policy.networking.k8s.io"];
    let is_built_in = !group.contains('.') || group.ends_with(".k8s.io") || group.ends_with(".openshift.io");
    !is_built_in || ADDED.contains(&group)
}

pub fn is_long_lived(object: &Object) -> bool {
    matches!(
        (&*object.group, &*object.kind),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("", "ReplicationController")
            | ("argoproj.io", "Rollout")
            | ("apps.openshift.io", "DeploymentConfig")
    )
}

pub fn is_edge(object: &Object) -> bool {
    match &*object.group {
        "networking.k8s.io" | "extensions" => object.kind == "Ingress",
        "gateway.networking.k8s.io" | "route.openshift.io" => object.kind.ends_with("Route"),
        "traefik.io" | "traefik.containo.us" => object.kind.starts_with("IngressRoute"),
        "networking.istio.io" => object.kind == "VirtualService",
        "projectcontour.io" => object.kind == "HTTPProxy",
        _ => false,
    }
}

/// Helm charts, and the API groups whose CRDs they install.
const OPERATORS: &[(&str, &[&str])] = &[
    ("argo-rollouts", &[]),
    ("aws-load-balancer-controller", &["elbv2.k8s.aws"]),
    ("cert-manager", &["cert-manager.io"]),
    ("cloudnative-pg", &["postgresql.cnpg.io"]),
    ("crossplane", &["pkg.crossplane.io", "apiextensions.crossplane.io"]),
    ("eck-operator", &["elasticsearch.k8s.elastic.co", "kibana.k8s.elastic.co"]),
    ("external-secrets", &["external-secrets.io", "generators.external-secrets.io"]),
    ("flagger", &["flagger.app"]),
    ("gatekeeper", &["templates.gatekeeper.sh", "mutations.gatekeeper.sh", "config.gatekeeper.sh"]),
    ("grafana-operator", &["grafana.integreatly.org"]),
    ("istio-base", &["networking.istio.io", "security.istio.io", "telemetry.istio.io"]),
    ("karpenter", &["karpenter.sh", "karpenter.k8s.aws"]),
    ("keda", &["keda.sh"]),
    ("kube-prometheus-stack", &["monitoring.coreos.com"]),
    ("kyverno", &["kyverno.io"]),
    ("longhorn", &["longhorn.io"]),
    ("mariadb-operator", &["k8s.mariadb.com"]),
    ("metallb", &["metallb.io"]),
    ("opentelemetry-operator", &["opentelemetry.io"]),
    ("postgres-operator", &["acid.zalan.do"]),
    ("prometheus-operator", &["monitoring.coreos.com"]),
    ("rabbitmq-cluster-operator", &["rabbitmq.com"]),
    ("rook-ceph", &["ceph.rook.io"]),
    ("sealed-secrets", &["bitnami.com"]),
    ("strimzi-kafka-operator", &["kafka.strimzi.io"]),
    ("traefik", &["traefik.io", "traefik.containo.us"]),
    ("velero", &["velero.io"]),
    ("wavegate", &["wavegate.io"]),
];

/// The groups that a chart of this name installs, if it is a known operator's.
pub fn operator_groups(name: &str) -> Option<&'static [&'static str]> {
    let bare = ["-crds", "-crd", "-operator", "-controller"].iter().find_map(|end| name.strip_suffix(end));
    OPERATORS.iter().find(|(chart, _)| *chart == name || Some(*chart) == bare).map(|(_, groups)| *groups)
}

/// Kinds that are only read by their operator, and so have no health to wait for. `*` stands for any beginning.
const PASSIVE: &str = "\
* *Catalog *Class *Classes *Config *Configuration *Template *Profile *Policy *Rule *Rules *Filter *Grant *Monitor *Scrape
argoproj.io AppProject AnalysisTemplate ClusterAnalysisTemplate WorkflowTemplate ClusterWorkflowTemplate
autoscaling.k8s.io *
barmancloud.cnpg.io ObjectStore
cilium.io *
gateway.networking.k8s.io ReferenceGrant
generators.external-secrets.io *
k8s.cni.cncf.io *
keda.sh TriggerAuthentication ClusterTriggerAuthentication
kyverno.io PolicyException
metallb.io *
monitoring.coreos.com ServiceMonitor PodMonitor PrometheusRule Probe ScrapeConfig AlertmanagerConfig
networking.istio.io *
opentelemetry.io Instrumentation
operators.coreos.com OperatorGroup
postgresql.cnpg.io ScheduledBackup
secrets-store.csi.x-k8s.io *
security.istio.io *
snapshot.storage.k8s.io VolumeSnapshotClass
telemetry.istio.io *
traefik.containo.us *
traefik.io *
velero.io Schedule
wavegate.io *
";

/// The custom kinds whose health Argo CD 3.5.1 can assess: a group, then its kinds.
const CHECKED: &str = include_str!("health-checks.txt");

pub fn needs_health_check(group: &str, kind: &str) -> bool {
    let mut lines = PASSIVE.lines().chain(CHECKED.lines()).filter_map(|line| line.split_once(' '));
    !lines.any(|(groups, kinds)| matches(groups, group) && kinds.split(' ').any(|kinds| matches(kinds, kind)))
}

/// A name, or `*` and the end of one.
pub fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == name, |end| name.ends_with(end))
}
