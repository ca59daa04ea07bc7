//! The command line with no usable cluster behind it. These need no lab.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::json;

use crate::lab::{Output, Run};

const ON_A_CLUSTER: [&[&str]; 9] = [
    &["status"],
    &["why", "db"],
    &["wait", "shop"],
    &["approve", "shop", "edge"],
    &["suspend", "shop"],
    &["resume", "shop"],
    &["retry", "shop"],
    &["skip", "shop", "-1"],
    &["force", "db", "--reason=incident"],
];

fn wavegate(kubeconfig: &str, arguments: &[&str]) -> Output {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(kubeconfig.as_bytes()).unwrap();
    let bare = Run::new("env").arg("-i").arg(format!("KUBECONFIG={}", file.path().display()));
    bare.arg(env!("CARGO_BIN_EXE_wavegate")).args(arguments).output()
}

/// A kubeconfig for a server that knows its caller, and gives every other request this answer, or hangs up.
fn server(answer: Option<(u16, &'static str)>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            let review = (201, r#"{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview","metadata":{}}"#);
            if let Some((code, body)) = answer.map(|it| if head.contains("selfsubjectreviews") { review } else { it }) {
                let _ = write!(
                    stream,
                    "HTTP/1.1 {code} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
                let _ = std::io::copy(&mut stream, &mut std::io::sink());
            }
        }
    });
    kubeconfig(&format!("http://{address}"))
}

fn kubeconfig(server: &str) -> String {
    let clusters = json!([{"name": "it", "cluster": {"server": server}}]);
    json!({"current-context": "it", "clusters": clusters, "contexts": [{"name": "it", "context": {"cluster": "it"}}]})
        .to_string()
}

#[track_caller]
fn assert_one_line(output: &Output, words: &str) {
    assert_eq!((output.status.code(), &*output.stdout, output.stderr.lines().count()), (Some(1), "", 1), "{output:?}");
    assert!(output.stderr.contains(words) && !output.stderr.contains('\u{1b}'), "{words:?} is not in {output:?}");
}

#[test]
fn each_way_of_having_no_cluster_gets_one_line_from_every_command() {
    let cases = [
        (String::new(), "choose one with --kubeconfig or --context"),
        (server(None), "cannot reach the cluster at http://127.0.0.1"),
        (server(Some((404, "404 page not found"))), "is not installed in the cluster"),
        (server(Some((401, "Unauthorized"))), "log in again"),
        (server(Some((403, "forbidden\n\u{1b}[2J"))), "ask "),
    ];
    for (kubeconfig, words) in cases {
        ON_A_CLUSTER.iter().for_each(|command| assert_one_line(&wavegate(&kubeconfig, command), words));
    }
}

#[test]
fn a_silent_server_a_wrong_context_and_a_broken_kubeconfig_are_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = kubeconfig(&format!("http://{}", silent.local_addr().unwrap()));
    assert_one_line(&wavegate(&config, &["status", "--request-timeout=100ms"]), "did not answer in 100ms");
    assert_one_line(&wavegate(&config, &["--context", "eu", "status"]), "context: eu");
    assert_eq!(wavegate(&config, &["wait", "shop", "--timeout=100ms"]).status.code(), Some(4));

    let broken = wavegate("users:\n- user: {token: keep-this-hidden\n  name: [", &["status"]);
    assert_one_line(&broken, "failed to parse kubeconfig");
    assert!(!broken.stderr.contains("keep-this-hidden"), "{broken:?}");
}

#[test]
fn a_mistake_in_the_arguments_has_its_own_exit_code() {
    let mistakes: [&[&str]; 5] = [
        &["force", "db"],
        &["force", "db", "--reason= "],
        &["wait", "shop", "--revision="],
        &["wait", "shop", "--no-refresh"],
        &["why", "../secrets/a"],
    ];
    for arguments in mistakes {
        assert_eq!(wavegate("", arguments).status.code(), Some(2), "{arguments:?}");
    }
}

#[test]
fn bash_completes_with_the_script() {
    let script = wavegate("", &["completion", "bash"]).stdout;
    let ask = "COMP_WORDS=(wavegate force --ter); COMP_CWORD=2; _wavegate wavegate --ter force; echo ${COMPREPLY[@]}";
    assert_eq!(Run::new("bash").stdin(format!("{script}\n{ask}")).ok(), "--terminate\n");
    for shell in ["zsh", "fish", "powershell"] {
        assert!(wavegate("", &["completion", shell]).stdout.contains("terminate"), "{shell}");
    }
}
