//! The output formats, on two realistic repositories and on names that look like syntax.

use std::io::Write;

use crate::support::*;

#[test]
fn formats() {
    for (repository, arguments) in [
        ("shop", "plan ."),
        ("shop", "plan . -o json"),
        ("shop", "plan . -o mermaid"),
        ("shop", "lint . --fail-on note"),
        ("platform", "plan ."),
        ("platform", "lint ."),
        ("platform", "lint . -o json"),
        ("platform", "lint . -o github"),
    ] {
        let words: Vec<&str> =
            arguments.split(' ').filter(|word| !word.starts_with(['.', '-']) && *word != "note").collect();
        let output = run_in(&fixture(repository), arguments, b"");
        insta::assert_snapshot!(format!("{repository}_{}", words.join("_")), output.transcript(), arguments);
    }
}

#[test]
fn text_from_files_stays_text() {
    let name = "a\u{1b}[2J\u{9b}\u{202e}\"]-->x<b>`%0A\n::error::b";
    let applications = [app("db"), app(name).wave(1)].map(|object| format!("---\n{object}\n")).concat();
    // YAML allows this control code only as an escape.
    let applications = applications.replace('\u{9b}', r"\u009b");
    let repo = Repo::new().file("a,b:\u{1b}\n.yaml", applications);
    for arguments in ["plan", "plan -o json", "plan -o mermaid", "lint", "lint -o json", "lint -o github", "init"] {
        let shown = repo.run(&format!("{arguments} .")).transcript();
        assert!(!shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{arguments}: {shown:?}");
        assert!(!shown.lines().any(|line| line.trim_start().starts_with("::error::")), "{arguments}: {shown}");
    }
    assert_eq!(repo.run("plan . -o json").json()["gates"][0]["waves"][1]["applications"][0], name);
    let chart = repo.run("plan . -o mermaid").stdout;
    assert_eq!(
        (chart.matches("-->").count(), chart.matches('"').count(), chart.matches("<b>").count()),
        (1, 6, 2),
        "{chart}"
    );
    let github = repo.run("lint . -o github").stdout;
    assert!(github.starts_with(r"::warning file=a%2Cb%3A\u{1b} .yaml,line=4,") && github.contains("%250A"), "{github}");
}

#[test]
fn colour_is_only_for_terminals() {
    let lint = |variable| {
        let output = command(&fixture("platform"), "lint .").env(variable, "1").output().unwrap();
        output.stdout.contains(&0x1b)
    };
    assert!(lint("CLICOLOR_FORCE") && !lint("NO_COLOR") && !lint("UNRELATED"));
}

#[test]
fn a_closed_pipe_keeps_the_exit_code() {
    let mut child = command(&fixture("platform"), "lint . -").spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(yaml(&[deployment("api")]).as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(1), &b""[..]));
}

#[test]
fn an_excerpt_of_a_minified_file_is_short() {
    let object =
        deployment("api").annotated("a", "é".repeat(50_000)).annotated(WAVE, 1).set("spec/z", "界".repeat(50_000));
    let shown = Repo::new().file("all.json", object.to_string()).run("lint .").stdout;
    assert!(shown.len() < 1200 && shown.contains("sync-wave\":1"), "{shown}");
}
