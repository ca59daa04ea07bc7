//! The dashboard's script and style sheet pass their linter, and the script its type checker.

use std::path::Path;

use wavegate_lab::{Run, checkout, tool};

const ASSETS: &str = "src/cli/cluster/dashboard/assets";

#[test]
fn biome_finds_no_fault_in_the_script_and_the_style_sheet() {
    let biome = Run::new(tool("biome", "2.4.10").join("biome")).dir(&checkout(""));
    biome.args(&["ci", "--error-on-warnings", "--colors=off", ASSETS]).ok();
}

#[test]
fn the_script_has_no_type_error() {
    let bin = tool("typescript", "5.9.3");
    // The package's own `tsc` is a wrapper that needs an activated environment.
    let tsc = Run::new(bin.join("node")).arg(bin.join("../lib/node_modules/typescript/bin/tsc")).dir(&checkout(""));
    let tsc = tsc.args(&["--allowJs", "--checkJs", "--noEmit", "--strict", "--skipLibCheck", "--target", "es2022"]);
    tsc.args(&["--moduleDetection", "force"]).arg(Path::new(ASSETS).join("dashboard.js")).ok();
}
