//! Chromium and its driver: those on `PATH`, or else Debian's packages, unpacked without root on first use.

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::tools::{cache, on_path};
use super::{Run, say};

const HINT: &str = "the dashboard's tests need `chromedriver` and its browser on PATH, or Debian's apt to fetch them";

/// Fetches the two packages, a font, and whatever of their dependencies this machine lacks.
const FETCH: &str = r#"
mkdir -p lists/partial cache/archives/partial root
apt() {
    apt-get --quiet --yes -o Debug::NoLocking=true -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" "$@"
}
apt update || true
apt install --download-only --reinstall --no-install-recommends chromium chromium-common chromium-driver fonts-dejavu-core
for package in cache/archives/*.deb; do dpkg-deb --extract "$package" root; done
"#;

const FONTS: &str = r#"<fontconfig>
  <dir prefix="relative">usr/share/fonts</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
  <alias><family>system-ui</family><prefer><family>DejaVu Sans</family></prefer></alias>
  <alias><family>sans-serif</family><prefer><family>DejaVu Sans</family></prefer></alias>
  <alias><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer></alias>
</fontconfig>"#;

pub struct Chromium {
    pub driver: PathBuf,
    /// With none, the driver looks for a browser itself.
    pub browser: Option<PathBuf>,
    pub environment: Vec<(&'static str, String)>,
}

impl Chromium {
    pub fn find() -> Self {
        if let Some(driver) = on_path("chromedriver") {
            let browser = ["google-chrome", "chromium"].into_iter().find_map(on_path);
            return Self { driver, browser, environment: Vec::new() };
        }
        let root = unpacked();
        let libraries = ["usr/lib", "lib"].map(|folder| format!("{}/{folder}/{ARCH}-linux-gnu", root.display()));
        let libraries = libraries.map(|folder| format!("{folder}:{folder}/pulseaudio")).join(":");
        Self {
            driver: root.join("usr/bin/chromedriver"),
            browser: Some(root.join("usr/lib/chromium/chromium")),
            environment: vec![
                ("LD_LIBRARY_PATH", libraries),
                ("FONTCONFIG_FILE", root.join("fonts.conf").display().to_string()),
            ],
        }
    }
}

fn unpacked() -> PathBuf {
    let (cache, root) = (cache(), cache().join("chromium"));
    fs::create_dir_all(&cache).expect("create the lab's cache directory");
    let lock = File::create(cache.join("chromium.lock")).expect("create a lock");
    lock.lock().expect("take the lock");
    if !root.exists() {
        fetch(&cache, &root);
    }
    root
}

fn fetch(cache: &Path, root: &Path) {
    assert!(on_path("apt-get").is_some(), "{HINT}");
    say(&format!("unpacking Chromium from apt into {}", root.display()));
    let (began, folder) = (Instant::now(), tempfile::tempdir_in(cache).expect("create a temporary folder"));
    let fetched = Run::new("sh").args(&["-ec", FETCH]).dir(folder.path()).within(900).output();
    let unpacked = folder.path().join("root");
    assert!(fetched.status.success() && unpacked.join("usr/bin/chromedriver").exists(), "{HINT}\n{}", fetched.stderr);
    fs::write(unpacked.join("fonts.conf"), FONTS).expect("write the fonts' settings");
    fs::rename(unpacked, root).expect("move Chromium into the cache");
    say(&format!("unpacked Chromium in {:.0?}", began.elapsed()));
}
