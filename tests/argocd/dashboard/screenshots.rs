//! Pictures of the pages that the tests pass through, for a person to look at.

use std::fs;
use std::path::Path;

use crate::lab::Browser;

/// Writes `target/tmp/dashboard/NAME.png`.
pub fn keep(browser: &Browser, name: &str) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dashboard");
    fs::create_dir_all(&folder).unwrap();
    browser.screenshot(&folder.join(format!("{name}.png")));
}
