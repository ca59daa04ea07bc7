//! Builds the unit tests of a copy of the checkout that has every mutant in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use wavegate_lab::Run;

use crate::list::Mutant;
use crate::weave::{SWITCH, mutant_at, weave};

/// Generic code is compiled where it is used, so little is gained by optimising the other crates.
const OPTIMISED: [&str; 2] = ["wavegate", "libmimalloc-sys"];

/// Returns the test binary, and the mutants that compile.
pub fn build<'a>(checkout: &Path, copy: &Path, mutants: &'a [Mutant]) -> (PathBuf, Vec<&'a Mutant>) {
    let files = Run::new("git").args(&["ls-files", "--cached", "--others", "--exclude-standard"]).dir(checkout).ok();
    for file in files.lines().filter(|file| checkout.join(file).is_file()) {
        fs::create_dir_all(copy.join(file).parent().unwrap()).unwrap();
        fs::copy(checkout.join(file), copy.join(file)).unwrap();
    }
    let read = |file: &str| fs::read_to_string(checkout.join(file)).unwrap();
    fs::write(copy.join("src/lib.rs"), format!("#![allow(warnings)]\n{}{SWITCH}", read("src/lib.rs"))).unwrap();

    let mut by_file: BTreeMap<&str, Vec<&Mutant>> = BTreeMap::new();
    mutants.iter().for_each(|mutant| by_file.entry(&mutant.file).or_default().push(mutant));
    // The compiler reports only some errors at a time.
    loop {
        for (file, mutants) in &mut by_file {
            fs::write(copy.join(file), weave(&read(file), mutants)).unwrap();
        }
        match compile(copy) {
            Ok(binary) => return (binary, by_file.into_values().flatten().collect()),
            Err(unviable) => by_file.values_mut().for_each(|all| all.retain(|it| !unviable.contains(&it.number))),
        }
    }
}

/// Gives the binary, or the numbers of the mutants that the compiler blames.
fn compile(copy: &Path) -> Result<PathBuf, BTreeSet<usize>> {
    let cargo = Run::new("cargo").args(&["test", "--locked", "--lib", "--no-run", "--message-format=json"]);
    let optimise = |cargo: Run, name: &&str| cargo.arg(format!("--config=profile.dev.package.{name}.opt-level=2"));
    let cargo = OPTIMISED.iter().fold(cargo, optimise).env("CARGO_TARGET_DIR", copy.join("target"));
    let output = cargo.dir(copy).within(3600).output();
    let lines: Vec<Value> = output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    if let Some(binary) = lines.iter().find_map(|line| line["executable"].as_str()) {
        return Ok(binary.into());
    }
    let errors = lines.iter().map(|line| &line["message"]).filter(|message| message["level"] == "error");
    let spans = errors.clone().flat_map(|error| error["spans"].as_array().unwrap());
    let blamed = spans.flat_map(|span| [span, &span["expansion"]["span"]]).filter_map(|span| {
        let woven = fs::read_to_string(copy.join(span["file_name"].as_str()?)).ok()?;
        mutant_at(&woven, span["byte_start"].as_u64()? as usize)
    });
    let blamed: BTreeSet<usize> = blamed.collect();
    let rendered: String = errors.filter_map(|error| error["rendered"].as_str()).collect();
    assert!(
        !blamed.is_empty(),
        "{} does not build, and no mutant is to blame:\n{rendered}{}",
        copy.display(),
        output.stderr
    );
    Err(blamed)
}
