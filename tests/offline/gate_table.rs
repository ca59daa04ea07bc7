//! Good and bad gates, for these tests and for the one that asks a real API server.

use serde_json::{Value, json};

/// Each gate, and whether it is accepted.
pub fn gates() -> Vec<(Value, bool)> {
    let table: Value = serde_saphyr::from_str(include_str!("gate_table.yaml")).unwrap();
    let waves = |count| {
        let waves: Vec<Value> = (0..count).map(|wave| json!({"name": format!("w{wave}"), "syncWave": wave})).collect();
        json!({"spec": {"waves": waves}})
    };
    let rows =
        |name: &str, is_accepted| table[name].as_array().unwrap().iter().map(move |row| (row.clone(), is_accepted));
    let changes = rows("accepted", true).chain(rows("refused", false)).chain([(waves(200), true), (waves(201), false)]);
    let gate = |(change, is_accepted): (Value, bool)| {
        let mut gate =
            json!({"apiVersion": "wavegate.io/v1alpha1", "kind": "WaveGate", "metadata": {"name": "shop"}, "spec": {}});
        gate.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        (gate, is_accepted)
    };
    changes.map(gate).collect()
}
