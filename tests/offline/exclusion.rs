//! `--exclude` and `.wavegateignore`.

use crate::support::*;

fn repo() -> Repo {
    Repo::of(&[app("db")])
        .with("docs/example.yaml", &[app("example")])
        .with("apps/old/api.yaml", &[app("api")])
        .with("apps/web.draft.yaml", &[app("web")])
}

#[test]
fn a_pattern_is_read_as_in_gitignore() {
    let without = |flags: &str| repo().run(&format!("plan . -o json {flags}")).waves();
    assert_eq!(without("--exclude docs"), ["0: api db web"]);
    assert_eq!(without("--exclude ./docs/ --exclude old/ --exclude *.draft.yaml"), ["0: db"]);
    assert_eq!(without("--exclude /old"), ["0: api db example web"]);
    assert_has(repo().run("plan . --exclude a{b").stderr, "--exclude");
}

#[test]
fn the_ignore_file_counts_from_any_folder_and_however_it_is_saved() {
    let repo = repo().cloned_from(URL).file(".wavegateignore", "\u{feff}/docs\r\n# drafts\r\n*.draft.yaml\r\napps/old");
    assert_eq!(repo.waves(), ["0: db"]);
    let repo = repo.file("apps/.wavegateignore", "!web.draft.yaml");
    assert_eq!(run_in(&repo.path().join("apps"), "plan . -o json", b"").waves(), ["0: web"]);
    assert_eq!(repo.run("plan docs/example.yaml -o json").waves(), ["0: example"], "a file that is named is read");
}

#[test]
fn what_is_left_out_is_not_reached_through_a_source_either() {
    let repo = Repo::of(&[app("api")]).file("api/bad.yaml", "apiVersion: [").with("api/a.yaml", &[deployment("a")]);
    assert_eq!(repo.run("lint .").code, 1);
    for flags in ["", " --render"] {
        assert_eq!(repo.run(&format!("lint . -o json --exclude bad.yaml{flags}")).findings(), [""; 0]);
    }
}
