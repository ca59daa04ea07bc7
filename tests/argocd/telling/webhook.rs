//! A receiver on loopback, which answers as a test tells it to.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;

pub const OK: &str = "200 OK";
/// In place of an answer: it keeps the connection open and says nothing.
pub const HANG: &str = "";

#[derive(Clone, Debug)]
pub struct Request {
    pub at: Instant,
    /// The request line and the headers, with their names as they were sent.
    pub head: String,
    pub body: Value,
    pub answer: String,
}

#[derive(Default)]
struct State {
    /// The last one is repeated.
    answers: VecDeque<String>,
    requests: Vec<Request>,
}

pub struct Webhook {
    pub origin: String,
    state: Arc<Mutex<State>>,
}

impl Webhook {
    pub fn start(answers: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let webhook = Self { origin: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        webhook.answer(answers);
        let state = webhook.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || serve(stream, &state));
            }
        });
        webhook
    }

    /// Each is a status, perhaps with header lines after it.
    pub fn answer(&self, answers: &[&str]) {
        self.state.lock().answers = answers.iter().map(ToString::to_string).collect();
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().requests.clone()
    }

    /// The bodies that it has answered with 200.
    pub fn accepted(&self) -> Vec<Value> {
        self.requests().into_iter().filter(|request| request.answer == OK).map(|request| request.body).collect()
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    let lines: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = lines.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let (target, body) = (lines.first()?, serde_json::from_slice(&body).unwrap_or_default());

    let mut state = state.lock();
    let answer = if state.answers.len() > 1 { state.answers.pop_front()? } else { state.answers.front()?.clone() };
    state.requests.push(Request { at: Instant::now(), head: lines.join("\n"), body, answer: answer.clone() });
    drop(state);
    if answer == HANG {
        return reader.read_to_end(&mut Vec::new()).ok().map(drop);
    }
    // Like many an error page, it quotes what was asked for.
    write!(stream, "HTTP/1.1 {answer}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{target}", target.len()).ok()
}
