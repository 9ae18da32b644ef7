//! Builds each thing that a peer needs once, however many tests and processes ask for it.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::fixture;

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
    lock.lock().expect("the target directory supports locks");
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

/// Maven, for a goal in the Java peers' project that fills `directory`.
pub(crate) fn maven(goal: &str, directory: &Path) -> Command {
    // Maven's own complaint about a missing JDK is harder to understand.
    run(Command::new("javac").arg("-version"));
    let mut command = Command::new("mvn");
    command.args(["--batch-mode", "--quiet", goal, "--file"]).arg(fixture("peers/java/pom.xml"));
    command.arg(format!("-DoutputDirectory={}", directory.display()));
    command
}

/// Python on a script in `peers/PEER`, with the packages that that directory requires.
pub(crate) fn python(peer: &str, script: &str) -> Command {
    let sources = fixture("peers").join(peer);
    let requirements = [sources.join("requirements.txt")];
    let packages = built_once(peer, &requirements, |directory| {
        run(Command::new("python3")
            .args(["-m", "pip", "install", "--quiet", "--target"])
            .arg(directory)
            .arg("--requirement")
            .args(&requirements));
    });
    let mut command = Command::new("python3");
    command.env("PYTHONPATH", packages).arg("-B").arg(sources.join(script));
    command
}

/// Runs a tool and returns its standard output. It panics with all the output if the tool fails.
pub fn run(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output();
    let output = output.unwrap_or_else(|error| cannot_start(command, &error));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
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

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;
    use crate::Process;

    fn panic_of<T>(work: impl FnOnce() -> T) -> String {
        let panic = catch_unwind(AssertUnwindSafe(work)).err().expect("it must fail");
        *panic.downcast().unwrap()
    }

    #[test]
    fn a_missing_tool_fails_the_test_and_says_what_to_install() {
        let empty = tempfile::tempdir().unwrap();
        for (program, needed) in [
            ("java", "a JDK"),
            ("javac", "a JDK"),
            ("mvn", "Maven"),
            ("python3", "Python 3"),
            ("node", "Node.js"),
            ("npm", "Node.js"),
            ("nginx", "nginx with its stream module"),
        ] {
            let missing = || {
                let mut command = Command::new(program);
                command.env("PATH", empty.path());
                command
            };
            for text in [panic_of(|| run(&mut missing())), panic_of(|| Process::start(missing()))] {
                assert!(text.starts_with(&format!("cannot run `{program}`: ")), "{text}");
                assert!(text.contains(&format!("this test needs {needed}")), "{text}");
            }
        }
    }

    #[test]
    fn a_tool_that_fails_shows_its_output() {
        let script = "echo out; echo err >&2; exit 1";
        let text = panic_of(|| run(Command::new("sh").args(["-c", script])));
        assert!(text.ends_with("failed:\nout\nerr\n"), "{text}");
    }
}
