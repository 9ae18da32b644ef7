//! What a user pays to build the minimal services in `benchmarks/minimal`.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use crate::process::output_of;
use crate::{scratch, table};

pub(crate) fn run(count_only: bool) -> Result<()> {
    let mut rows = Vec::new();
    for system in ["avro-ipc", "tonic"] {
        // This also downloads the crates, which must not be timed.
        let tree = output_of(cargo(system, "tree").args(["--edges=no-dev", "--prefix=none"]))?;
        let mut row = vec![system.to_owned(), count_dependencies(&tree).to_string()];
        for profile in ["dev", "release"] {
            row.push(if count_only { String::new() } else { time_clean_build(system, profile)? });
        }
        rows.push(row);
    }
    let headings = ["Minimal service", "Dependencies", "Clean debug build", "Clean release build"];
    print!("{}", table::markdown(&headings, 1, &rows));
    Ok(())
}

fn cargo(system: &str, subcommand: &str) -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(scratch::source("minimal").join(system)).arg(subcommand);
    command
}

fn time_clean_build(system: &str, profile: &str) -> Result<String> {
    eprintln!("building the {system} service with the {profile} profile");
    let target = tempfile::tempdir()?;
    let mut build = cargo(system, "build");
    build.args(["--profile", profile, "--target-dir"]).arg(target.path());
    // A compiler cache would make the build anything but clean.
    build.env("RUSTC_WRAPPER", "");
    let start = Instant::now();
    output_of(&mut build)?;
    Ok(table::time(start.elapsed().as_secs_f64()))
}

/// Counts each name and version in the output of `cargo tree` once, and the root not at all.
fn count_dependencies(tree: &str) -> usize {
    let packages = tree.lines().skip(1).filter_map(|line| line.split(" (").next());
    packages.collect::<BTreeSet<_>>().len()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_package_counts_once_for_each_version() {
        let tree =
            "app v0.1.0 (/app)\nsyn v2.0.1\nm v1.0.0 (proc-macro)\nsyn v2.0.1 (*)\nsyn v3.0.0\n";
        assert_eq!(super::count_dependencies(tree), 3);
    }
}
