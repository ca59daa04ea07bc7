//! What a workload needs from other objects.

use crate::manifests::{Node, Object};

/// The pod that an object runs, or null.
pub fn pod(object: &Object) -> &Node {
    let spec = &object.node["spec"];
    if object.is("", "Pod") { spec } else { &spec["template"]["spec"] }
}

pub fn containers(pod: &Node) -> impl Iterator<Item = &Node> {
    pod["initContainers"].items().iter().chain(pod["containers"].items())
}

/// The kinds and names of the objects without which its pods cannot start.
pub fn required(object: &Object) -> Vec<(&'static str, &str)> {
    let pod = pod(object);
    let mut references = vec![("ServiceAccount", pod, "serviceAccountName")];
    for volume in pod["volumes"].items() {
        references.push(("ConfigMap", &volume["configMap"], "name"));
        references.push(("Secret", &volume["secret"], "secretName"));
        references.push(("PersistentVolumeClaim", &volume["persistentVolumeClaim"], "claimName"));
        for source in volume["projected"]["sources"].items() {
            references.extend([("ConfigMap", &source["configMap"], "name"), ("Secret", &source["secret"], "name")]);
        }
    }
    for container in containers(pod) {
        for from in container["envFrom"].items() {
            references.extend([("ConfigMap", &from["configMapRef"], "name"), ("Secret", &from["secretRef"], "name")]);
        }
        for from in container["env"].items().iter().map(|variable| &variable["valueFrom"]) {
            references
                .extend([("ConfigMap", &from["configMapKeyRef"], "name"), ("Secret", &from["secretKeyRef"], "name")]);
        }
    }
    let needed = references.into_iter().filter(|(_, reference, _)| !reference["optional"].is_true());
    needed.filter_map(|(kind, reference, field)| Some((kind, reference[field].as_str()?))).collect()
}

/// The first labels of the hosts that its containers' variables point at: `db` for `postgres://db.shop.svc:5432/x`.
pub fn hosts(object: &Object) -> impl Iterator<Item = &str> {
    let variables = containers(pod(object)).flat_map(|container| container["env"].items());
    variables.filter_map(|variable| {
        let value = variable["value"].as_str()?;
        let is_address =
            value.contains(':') || ["HOST", "ADDR"].iter().any(|word| variable["name"].text().contains(word));
        let host = value.rsplit("://").next()?.rsplit('@').next()?;
        host.split(['.', ':', '/']).next().filter(|_| is_address)
    })
}
