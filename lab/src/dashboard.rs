//! A running `wavegate dashboard`, and plain requests to a server on loopback.

use std::time::Duration;

use ureq::http::{HeaderMap, Request};

use super::{Lab, PATIENCE, Process, Run};

pub struct Dashboard {
    pub process: Process,
    /// As it was printed.
    pub url: String,
    /// Such as `http://127.0.0.1:40000`.
    pub origin: String,
    pub token: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

#[track_caller]
pub(super) fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Answer {
    let settings = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
    let agent = settings.timeout_global(Some(Duration::from_secs(PATIENCE))).build().new_agent();
    let head = Request::builder().method(method).uri(url);
    let head = headers.iter().fold(head, |head, (name, value)| head.header(*name, *value));
    let answer = match method {
        "POST" => agent.run(head.body(body).expect("a request")),
        _ => agent.run(head.body(()).expect("a request")),
    };
    let (head, mut body) = answer.unwrap_or_else(|error| panic!("{method} {url}: {error}")).into_parts();
    Answer { status: head.status.as_u16(), headers: head.headers, body: body.read_to_string().expect("read an answer") }
}

impl Lab {
    /// Starts a `wavegate dashboard` command, and waits for its URL.
    #[track_caller]
    pub fn dashboard(&self, command: Run) -> Dashboard {
        let process = command.spawn(self.log(&self.unique("dashboard")));
        let url = self.wait_some("the dashboard's URL", || {
            let log = process.log();
            assert!(process.ended().is_none(), "the dashboard has ended: {log}");
            log.split_inclusive('\n')
                .find_map(|line| line.strip_suffix('\n').filter(|it| it.starts_with("http://")).map(str::to_owned))
        });
        let origin = url.split('/').take(3).collect::<Vec<_>>().join("/");
        let token = url.split_once("#token=").expect("a token in the URL").1.to_owned();
        Dashboard { process, url, origin, token }
    }
}

impl Dashboard {
    /// The URL of a page, with the token.
    pub fn at(&self, path: &str) -> String {
        format!("{}{path}#token={}", self.origin, self.token)
    }

    /// A request with no headers but these.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        request(method, &format!("{}{path}", self.origin), headers, body)
    }
}
