//! A gate's manifest.

use kube::Resource;

use super::draft::{Draft, Member, SET_LABEL, Wave, written_name};
use crate::api::WaveGate;
use crate::cli::offline::escape::yaml;
use crate::lint;
use crate::manifests::Manifests;

/// None if the API server would refuse it even without waves.
pub fn gate(draft: &Draft, from_annotations: bool) -> Option<String> {
    let derived = head(draft);
    let forms = if from_annotations {
        vec![derived]
    } else {
        let waves: String = draft.waves.iter().map(|it| wave(draft, it)).collect();
        let excuse = "# These waves pass the limits of a gate's list, so it follows the annotations.";
        vec![format!("{derived}  waves:\n{waves}"), format!("{excuse}\n{derived}")]
    };
    forms.into_iter().find(|text| Manifests::document(text).is_some_and(|gate| lint::is_valid_gate(&gate)))
}

/// It lists the other namespaces even if there are none, which shuts strangers out.
fn head(Draft { key, namespaces, .. }: &Draft) -> String {
    let (version, name, namespace) = (WaveGate::api_version(&()), yaml(&key.name), yaml(&key.namespace));
    let mut text =
        format!("apiVersion: {version}\nkind: WaveGate\nmetadata:\n  name: {name}\n  namespace: {namespace}\nspec:\n");
    text += if namespaces.is_empty() { "  applicationNamespaces: []\n" } else { "  applicationNamespaces:\n" };
    text.extend(namespaces.iter().map(|namespace| format!("    - {}\n", yaml(namespace))));
    text + "  defaults:\n    timeout: 30m\n"
}

fn wave(draft: &Draft, wave: &Wave) -> String {
    let (sets, named): (Vec<&Member>, Vec<&Member>) = wave.members.iter().partition(|member| member.is_set());
    let mut text = format!("    - name: {}\n", yaml(&wave.name));
    // A selector matches nothing until its label is in Git, or while the set generates nothing.
    text += if named.is_empty() { "      optional: true\n" } else { "      applications:\n" };
    for application in named.iter().filter_map(|member| member.application) {
        text += &format!("        - {}\n", yaml(&written_name(&draft.key.namespace, &application.key)));
    }
    let names: Vec<String> = sets.iter().map(|set| yaml(set.object.name())).collect();
    text += &match &names[..] {
        [] => String::new(),
        [name] => format!("      selector:\n        matchLabels:\n          {SET_LABEL}: {name}\n"),
        names => format!(
            "      selector:\n        matchExpressions:\n          - {{key: {SET_LABEL}, operator: In, values: [{}]}}\n",
            names.join(", ")
        ),
    };
    text.extend(wave.sync_wave.map(|number| format!("      syncWave: {number}\n")));
    text
}
