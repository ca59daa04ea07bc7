//! Headless Chromium, through WebDriver. Elements are named by CSS selectors.

use std::fs;
use std::net::TcpStream;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::chromium::Chromium;
use super::dashboard::request;
use super::{Json, Lab, PATIENCE, Process, free_port, poll};

/// WebDriver's codes for keys, to go among the text that [`Browser::press`] types.
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";

/// The last two keep its traffic on loopback, whatever the others miss.
const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// Dropping it closes it.
pub struct Browser<'a> {
    lab: &'a Lab,
    /// The URL under which the driver takes this browser's commands.
    session: String,
    driver: Process,
}

fn command(method: &str, url: &str, body: &Value) -> Result<Value, String> {
    let answer = request(method, url, &[("Content-Type", "application/json")], &body.to_string());
    let value = serde_json::from_str::<Value>(&answer.body).map_err(|_| answer.body)?["value"].take();
    if answer.status == 200 { Ok(value) } else { Err(value.text("/message").to_owned()) }
}

impl Lab {
    /// A browser with a new profile, and a page 1280 pixels wide.
    #[track_caller]
    pub fn browser(&self) -> Browser<'_> {
        let (chromium, port) = (Chromium::find(), free_port());
        let run = self.command(&chromium.driver).arg(format!("--port={port}"));
        let run = chromium.environment.iter().fold(run, |run, (name, value)| run.env(name, value));
        let driver = run.spawn(self.log(&self.unique("chromedriver")));
        self.wait("chromedriver to listen", || {
            assert!(driver.ended().is_none(), "chromedriver has ended: {}", driver.log());
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });

        // Chromium refuses to run as root with its sandbox on.
        let flags = FLAGS.into_iter().chain(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut options = json!({"args": flags.collect::<Vec<_>>()});
        if let Some(browser) = chromium.browser {
            options["binary"] = json!(browser);
        }
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let url = format!("http://127.0.0.1:{port}/session");
        let started = command("POST", &url, &json!({"capabilities": {"alwaysMatch": wanted}}));
        let started = started.unwrap_or_else(|error| panic!("Chromium did not start: {error}\n{}", driver.log()));
        let browser = Browser { lab: self, session: format!("{url}/{}", started.text("/sessionId")), driver };
        browser.resize(1280, 900);
        browser
    }
}

impl Browser<'_> {
    fn attempt(&self, path: &str, body: &Value) -> Result<Value, String> {
        command(if body.is_null() { "GET" } else { "POST" }, &format!("{}{path}", self.session), body)
    }

    #[track_caller]
    fn call(&self, path: &str, body: &Value) -> Value {
        self.attempt(path, body).unwrap_or_else(|error| panic!("{path} {body}: {error}\n{}", self.driver.log()))
    }

    #[track_caller]
    fn devtools(&self, name: &str, parameters: &Value) {
        self.call("/goog/cdp/execute", &json!({"cmd": name, "params": parameters}));
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        self.call("/url", &json!({"url": url}));
    }

    #[track_caller]
    pub fn reload(&self) {
        self.call("/refresh", &json!({}));
    }

    #[track_caller]
    pub fn url(&self) -> String {
        self.call("/url", &Value::Null).text("").to_owned()
    }

    /// Runs the body of a function in the page, and returns its result. A promise is awaited.
    #[track_caller]
    pub fn script(&self, body: &str) -> Value {
        self.call("/execute/sync", &json!({"script": body, "args": []}))
    }

    /// The text of each element that matches, with a space between its parts.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script = "const words = (node) => node.data ?? [...node.childNodes].map(words).join(' ');
            return [...document.querySelectorAll(arguments[0])].map((it) => words(it).replace(/\\s+/g, ' ').trim())";
        // It fails while one page gives way to the next.
        let texts = self.attempt("/execute/sync", &json!({"script": script, "args": [selector]})).unwrap_or_default();
        texts.items("").iter().map(|text| text.text("").to_owned()).collect()
    }

    /// Waits until an element that matches has this in its text, and returns all of that.
    #[track_caller]
    pub fn wait_text(&self, selector: &str, text: &str) -> String {
        self.wait(&format!("{selector} to say {text:?}"), || {
            self.texts(selector).into_iter().find(|it| it.contains(text))
        })
    }

    #[track_caller]
    pub fn wait_gone(&self, selector: &str) {
        self.wait(&format!("{selector} to go"), || self.texts(selector).is_empty().then_some(()));
    }

    #[track_caller]
    fn wait<T>(&self, what: &str, mut check: impl FnMut() -> Option<T>) -> T {
        let nudging = || {
            self.lab.nudge_overlooked();
            check()
        };
        let Some(answer) = poll(PATIENCE, nudging) else {
            let picture = self.lab.log(&self.lab.unique("page")).with_extension("png");
            self.screenshot(&picture);
            let page = self.texts("body").concat();
            self.lab.fail(&format!("waited in vain for {what}; {} shows {}: {page}", picture.display(), self.url()));
        };
        answer
    }

    /// Waits for an element that matches and has this in its text, and clicks it.
    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) {
        let script =
            "return [...document.querySelectorAll(arguments[0])].find((it) => it.textContent.includes(arguments[1]))";
        self.wait(&format!("a click on {selector} with {text:?}"), || {
            let element = self.attempt("/execute/sync", &json!({"script": script, "args": [selector, text]})).ok()?;
            let id = element.as_object()?.values().next()?.as_str()?;
            self.attempt(&format!("/element/{id}/click"), &json!({})).ok()
        });
    }

    /// Types, wherever the focus is.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.call("/actions", &json!({"actions": [keyboard]}));
    }

    /// `light` or `dark`, as the system's setting would have it.
    pub fn prefer(&self, scheme: &str) {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.devtools("Emulation.setEmulatedMedia", &json!({"features": features}));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", &metrics);
    }

    /// What has gone wrong since the last call: scripts that threw, requests that failed, and what the page's policy
    /// refused.
    pub fn errors(&self) -> Vec<String> {
        let entries = self.call("/se/log", &json!({"type": "browser"}));
        entries.items("").iter().map(|entry| entry.text("/message").to_owned()).collect()
    }

    #[track_caller]
    pub fn screenshot(&self, file: &Path) {
        let picture = BASE64_STANDARD.decode(self.call("/screenshot", &Value::Null).text("")).expect("base64");
        fs::write(file, picture).unwrap_or_else(|error| panic!("cannot write {}: {error}", file.display()));
    }
}

impl Drop for Browser<'_> {
    fn drop(&mut self) {
        // Killing the driver alone would leave its browser running until the lab ends.
        if self.driver.ended().is_none() {
            let _ = command("DELETE", &self.session, &Value::Null);
        }
    }
}
