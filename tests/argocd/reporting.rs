//! What a gate tells its readers, and that it falls silent afterwards.

use serde_json::Value;

use crate::lab::{self, CRD, Json, Request};

#[test]
fn events_mark_each_wave_and_at_rest_nothing_is_written() {
    let lab = lab::shared();
    let scene = lab.scene(3, 2).installed();
    let gate = lab.get(&scene.gate_path());
    let conditions = ["Ready", "Reconciling", "Stalled", "Enforced"].map(|kind| gate.condition(kind).text("/status"));
    assert_eq!(conditions, ["True", "False", "False", "True"], "{gate}");
    for wave in ["w0", "w1", "w2"] {
        assert_eq!(gate.wave(wave)["phase"], "Healthy");
        for reason in ["WaveReleased", "WaveHealthy"] {
            lab.wait_event(&scene.gate_path(), reason, wave);
        }
    }

    let writes = || {
        let ours = |request: &Request| request.is_write() && request.name.starts_with(&lab.name(""));
        lab.controller_requests().into_iter().filter(ours).collect::<Vec<_>>()
    };
    // The last Event and the last status may still be on their way.
    let at_rest = lab.wait_some("a second without a write", || {
        let before = writes();
        lab::poll(1, || (writes() != before).then_some(())).is_none().then_some(before)
    });
    for resource in ["applications", "wavegates"] {
        assert!(at_rest.iter().any(|write| write.resource == resource), "the audit log shows no write to {resource}");
    }
    // Argo CD's polls rewrite every Application's status, which must wake no write of ours.
    scene.names().into_iter().for_each(|name| drop(lab.refresh(name)));
    lab.stays(12, "the controller writes nothing", || writes() == at_rest);
}

#[test]
fn kubectl_explains_every_field() {
    fn undescribed(path: &str, schema: &Value) -> Vec<String> {
        let fields = schema.get("items").unwrap_or(schema)["properties"].as_object().into_iter().flatten();
        let check = |(name, field): (&String, &Value)| {
            let path = format!("{path}.{name}");
            undescribed(&path, field).into_iter().chain(field.text("/description").is_empty().then_some(path))
        };
        fields.flat_map(check).collect()
    }

    let lab = lab::shared();
    let crd = lab.get(&CRD.at("", "wavegates.wavegate.io"));
    let fields = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    for part in ["spec", "status"] {
        assert_eq!(undescribed(part, &fields[part]), [""; 0]);
    }
    let page = lab.kubectl(&["explain", "wavegate.spec.waves"]).ok();
    for field in ["name", "applications", "namespaces", "clusters", "selector", "syncWave", "optional"] {
        assert!(page.contains(&format!("\n  {field}\t")), "{field} is not in:\n{page}");
    }
    assert!(!page.contains("<no description>"), "{page}");
}
