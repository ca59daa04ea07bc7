//! What WaveGate asked of the API server, and when, from the server's audit log.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};

use jiff::Timestamp;
use serde::Deserialize;

use crate::clock;
use crate::lab::Lab;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub verb: String,
    #[serde(default)]
    pub object_ref: Object,
    response_status: Answer,
    request_received_timestamp: Timestamp,
    stage_timestamp: Timestamp,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Object {
    pub resource: String,
    pub name: String,
}

#[derive(Deserialize)]
struct Answer {
    code: u16,
}

impl Request {
    /// Any write but the Lease's.
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str()) && self.object_ref.resource != "leases"
    }

    pub fn succeeded(&self) -> bool {
        self.response_status.code < 300
    }

    pub fn received(&self) -> f64 {
        clock::of_timestamp(self.request_received_timestamp)
    }
}

/// The log from one moment on.
pub struct Audit {
    file: File,
    start: u64,
}

impl Audit {
    pub fn from_now(lab: &Lab) -> Self {
        let file = File::open(lab.log("audit")).expect("open the audit log");
        Self { start: file.metadata().expect("measure the audit log").len(), file }
    }

    pub fn requests(&self) -> Vec<Request> {
        let mut file = &self.file;
        let text = file.seek(SeekFrom::Start(self.start)).and_then(|_| io::read_to_string(file));
        let text = text.expect("read the audit log");
        // The server may be in the middle of a line.
        let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).expect("an entry of the audit log")).collect()
    }
}

/// The most writes that the server held at one time.
pub fn most_in_flight(requests: &[Request]) -> i32 {
    let writes = requests.iter().filter(|request| request.is_write());
    let mut edges: Vec<_> =
        writes.flat_map(|it| [(it.request_received_timestamp, 1), (it.stage_timestamp, -1)]).collect();
    edges.sort_unstable();
    let levels = edges.iter().scan(0, |level, (_, step)| {
        *level += step;
        Some(*level)
    });
    levels.max().unwrap_or_default()
}
