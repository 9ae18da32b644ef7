//! Builds each thing that a peer needs once, however many tests and processes ask for it.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Returns the directory that `build` filled from the present contents of `inputs`.
pub(crate) fn built_once(name: &str, inputs: &[PathBuf], build: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    for input in inputs {
        fs::read(input).expect("a peer's source is readable").hash(&mut hasher);
    }
    let root = peers_directory();
    let directory = root.join(format!("{name}-{:016x}", hasher.finish()));
    if directory.exists() {
        return directory;
    }

    // One lock for everything, since Maven's local repository is not safe for parallel use.
    fs::create_dir_all(&root).expect("the target directory is writable");
    let lock = File::create(root.join("lock")).expect("the target directory is writable");
    fs4::FileExt::lock(&lock).expect("the target directory supports locks");
    if !directory.exists() {
        // The rename keeps an interrupted build from passing for a finished one.
        let unfinished = tempfile::tempdir_in(&root).expect("the target directory is writable");
        build(unfinished.path());
        fs::rename(unfinished.keep(), &directory).expect("the target directory is writable");
    }
    directory
}

/// `target/PROFILE/peers`: test programs are in `target/PROFILE/deps`.
fn peers_directory() -> PathBuf {
    let program = std::env::current_exe().expect("the test program has a path");
    program.ancestors().nth(2).expect("the test program is in a target directory").join("peers")
}

/// Runs a build tool, and panics with its output if it fails.
pub(crate) fn run(command: &mut Command) {
    let output = command.stdin(Stdio::null()).output();
    let output = output.unwrap_or_else(|error| cannot_start(command, &error));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
}

pub(crate) fn cannot_start(command: &Command, error: &io::Error) -> ! {
    let program = command.get_program().to_string_lossy();
    let needed = match &*program {
        "java" | "javac" => "a JDK, version 17 or later",
        "mvn" => "Maven",
        "python3" => "Python 3.9 or later, with pip",
        "node" | "npm" => "Node.js 20 or later, with npm",
        "nginx" => "nginx with its stream module (Debian: nginx and libnginx-mod-stream)",
        other => other,
    };
    panic!(
        "cannot run `{program}`: {error}. On the PATH, this test needs {needed}. \
         `cargo test` without `--workspace` needs only Rust."
    )
}
