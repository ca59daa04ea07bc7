//! What holds for any input.

use std::collections::BTreeMap;
use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::*;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..ProptestConfig::default()
    }
}

/// The text of every file of the fixtures.
fn samples() -> Vec<String> {
    let entries = walkdir::WalkDir::new(fixture("")).sort_by_file_name().into_iter().flatten();
    entries.filter_map(|entry| fs::read_to_string(entry.path()).ok()).collect()
}

fn pointers(prefix: &str, value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.replace('/', "~1"), field)).collect(),
        other => list(other).iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
    };
    children
        .iter()
        .flat_map(|(key, child)| pointers(&format!("{prefix}/{key}"), child))
        .chain([prefix.to_owned()])
        .collect()
}

/// Every command ends in an orderly way, which `run` checks, and every finding has a line of its file.
fn survives(repo: &Repo) {
    for finding in list(&repo.run("lint . -o json").json()) {
        let lines =
            fs::read(repo.path().join(text(&finding["file"]))).unwrap().split(|byte| b"\r\n".contains(byte)).count();
        assert!((1..=lines as u64).contains(&finding["line"].as_u64().unwrap()), "{finding}");
    }
    repo.run("lint .");
    repo.run("plan .");
    let init = repo.run("init . --allow-incomplete");
    match &*init.stdout {
        "" => assert!(init.code != 0 && init.stderr.contains("error: "), "{}", init.transcript()),
        gate => assert_eq!(repo.pipe("lint -", gate).code, 0, "{gate}"),
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn a_tree_is_ordered_by_its_paths_of_numbers(tree in prop::collection::vec((any::<Index>(), -2..12_i64), 1..25)) {
        let mut repo = Repo::of(&[app("a0")]);
        let mut paths = vec![Vec::new()];
        for (parent, wave) in tree {
            let (parent, name) = (parent.index(paths.len()), format!("a{}", paths.len()));
            repo = repo.with(&format!("a{parent}/{name}.yaml"), &[app(&name).wave(wave)]);
            paths.push([&paths[parent][..], &[wave]].concat());
        }
        let mut waves = BTreeMap::<_, Vec<_>>::new();
        paths.iter().enumerate().skip(1).for_each(|(index, path)| waves.entry(path).or_default().push(format!("a{index}")));
        let expected: Vec<String> = waves.into_iter().map(|(path, mut names)| {
            names.sort();
            format!("{}: {}", path.iter().map(i64::to_string).collect::<Vec<_>>().join("/"), names.join(" "))
        }).collect();
        prop_assert_eq!(&repo.waves()[1..], &expected[..]);

        let gate = repo.run("init .").stdout;
        let repo = repo.file("gate.yaml", gate);
        prop_assert_eq!(repo.waves(), expected);
        prop_assert_eq!(repo.run("lint .").code, 0);
    }

    #[test]
    fn damaged_text_never_crashes(edits in prop::collection::vec(
        (any::<Index>(), any::<Index>(), select(vec!["", "\n", "\r", "\t", "é界", "\u{feff}", "\u{301}", "{{", "}}", "[", "\"", ": ", "&a ", "*a", "<<: ", "\n---", "\n...\n", "? ", "!", "|", "\u{1b}"])),
        40,
    )) {
        let mut files = samples();
        for (file, at, insertion) in edits {
            let file = file.get_mut(&mut files);
            let at = file.floor_char_boundary(at.index(file.len()));
            file.replace_range(at..file.ceil_char_boundary(at + 1), insertion);
        }
        survives(&files.iter().enumerate().fold(Repo::new(), |repo, (index, text)| repo.file(&format!("apps/{index}.yaml"), text)));
    }

    #[test]
    fn values_of_the_wrong_shape_never_crash(edits in prop::collection::vec(
        (any::<Index>(), select(vec![json!(null), json!(""), json!(-1), json!(1.5), json!(true), json!([[]]), json!({"a": {}}), json!("../.."), json!("a/b\u{85}")])),
        30,
    )) {
        let mut objects: Value = samples().iter().filter_map(|text| serde_saphyr::from_str::<Value>(text).ok()).collect();
        for (place, value) in edits {
            let pointers: Vec<String> = pointers("", &objects);
            // The last is the whole list.
            *objects.pointer_mut(&pointers[place.index(pointers.len() - 1)]).unwrap() = value;
        }
        survives(&Repo::new().file("apps/all.json", format!("{objects:#}")));
    }
}
