//! Telling Argo CD of a commit, since the lab's Argo CD never polls Git.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Lab, app};

pub const REFRESH: &str = "argocd.argoproj.io/refresh";
const OVERLOOKED_AFTER: Duration = Duration::from_secs(8);

fn awaits_refresh(application: &Value) -> bool {
    !application["metadata"]["annotations"][REFRESH].is_null()
}

impl Lab {
    /// What a Git webhook does to an Application in Argo CD's namespace. Returns once Argo CD has been asked.
    #[track_caller]
    pub fn notify(&self, application: &str) {
        self.annotate(&app(application), REFRESH, "normal");
        self.notified.lock().insert(app(application), Instant::now());
    }

    /// Notifies an Application, and returns it once Argo CD has compared it.
    #[track_caller]
    pub fn refresh(&self, application: &str) -> Value {
        let answered = || self.wait_object(&app(application), "an answer to the refresh", |it| !awaits_refresh(it));
        // One that is pending may be answered from an earlier read of Git.
        answered();
        self.notify(application);
        answered()
    }

    /// Argo CD can overlook a request that closely follows its own write, until the Application next changes. Elsewhere
    /// its next poll ends that.
    pub(super) fn nudge_overlooked(&self) {
        let is_due = |_: &String, at: &mut Instant| at.elapsed() > OVERLOOKED_AFTER;
        let due: Vec<(String, Instant)> = self.notified.lock().extract_if(.., is_due).collect();
        for (path, _) in due {
            // A test may have stopped the API server.
            if self.api().call("GET", &path, &Value::Null).is_ok_and(|application| awaits_refresh(&application)) {
                let nudge = json!({"metadata": {"annotations": {"lab/nudge": self.unique("nudge")}}});
                let _ = self.api().call("PATCH", &path, &nudge);
                self.notified.lock().insert(path, Instant::now());
            }
        }
    }
}
