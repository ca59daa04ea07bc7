//! `wavegate run` as a process: its probes, its end, and a cluster that lacks what it needs.

use crate::lab::{self, CRD, Component, Lab};

#[test]
fn the_controller_serves_its_probes_and_stops_cleanly_on_sigterm() {
    let lab = lab::exclusive();
    let controller = lab.controller();
    assert!(!controller.address.ends_with(":0"), "it reports the port that it was given");
    assert_eq!(["/healthz", "/readyz", "/elsewhere"].map(|path| controller.get(path).0), [200, 200, 404]);

    let status = controller.terminate();
    assert_eq!(status.code(), Some(0), "{status}\n{}", controller.log());
    assert!(controller.log_lines().iter().all(|line| line["level"] != "ERROR"), "{}", controller.log());
}

#[test]
fn the_controller_says_what_to_install_when_a_crd_is_missing() {
    let lab = lab::exclusive();
    lab.stop_controllers();
    // They would back off for long once their CRD was gone.
    lab.stop(Component::ApplicationController);
    lab.stop(Component::ApplicationSetController);
    // With them stopped, nothing else would take the finalizer from an Application that they had just made.
    lab.clear();

    let complaint = complaint_without(&lab, "applications.argoproj.io");
    assert!(complaint.contains("Argo CD") && complaint.to_lowercase().contains("install"), "{complaint}");
    lab.install_argocd_crds();
    let complaint = complaint_without(&lab, "wavegates.wavegate.io");
    assert!(complaint.contains("helm") && complaint.contains("charts/wavegate"), "{complaint}");
}

/// Deletes a CRD, starts a controller, and returns its log once that names the CRD.
fn complaint_without(lab: &Lab, crd: &str) -> String {
    lab.delete(&CRD.at("", crd));
    lab.wait("the CRD to go", || lab.find(&CRD.at("", crd)).is_none());
    let controller = lab.controller_command("main").spawn(lab.log(&lab.unique("wavegate")));
    let named =
        lab::poll(lab::PATIENCE, || (controller.ended().is_some() || controller.log().contains(crd)).then_some(()));
    assert!(named.is_some() && controller.log().contains(crd), "{crd} is not named in:\n{}", controller.log());
    controller.log()
}
