//! The implementations that tests run against, and how each is installed and started.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::fixture;
use crate::install::{built_once, maven, python, run};

/// Another implementation of Avro. The files in `peers/` pin the exact versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// Apache Avro for Java 1.12: every transport, files, and the code generator.
    Java,
    /// Apache Avro for Java 1.8: `netty` and `http`.
    Java1_8,
    /// Flume 1.9, which compresses and then encrypts.
    Flume1_9,
    /// Flume 1.11, which encrypts and then compresses.
    Flume1_11,
    /// Apache Avro for Python: `http`.
    Python,
    /// avsc on Node.js: `netty` and `http`.
    Avsc,
}

impl Runtime {
    pub(crate) fn command(self) -> Command {
        match self {
            Self::Java => java("avro-1.12", &["common", "rpc", "avro-1.12"]),
            Self::Java1_8 => java("avro-1.8", &["common", "rpc", "avro-1.8"]),
            Self::Flume1_9 => java("flume-1.9", &["common", "flume"]),
            Self::Flume1_11 => java("flume-1.11", &["common", "flume"]),
            Self::Python => python("python", "peer.py"),
            Self::Avsc => node(),
        }
    }
}

fn java(profile: &str, source_directories: &[&str]) -> Command {
    let pom = fixture("peers/java/pom.xml");
    let jars = built_once(&format!("{profile}-jars"), std::slice::from_ref(&pom), |directory| {
        run(maven("dependency:copy-dependencies", directory).args(["-P", profile]));
    })
    .join("*");

    let sources = java_sources(source_directories);
    let inputs = [&sources[..], &[pom]].concat();
    let classes = built_once(&format!("{profile}-classes"), &inputs, |directory| {
        run(Command::new("javac")
            .args(["-proc:none", "-cp"])
            .arg(&jars)
            .arg("-d")
            .arg(directory)
            .args(&sources));
    });

    let mut command = Command::new("java");
    // Peers live for a second or two, so start-up time matters more than peak speed.
    command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx1g"]);
    command.args(["-Djava.net.preferIPv4Stack=true", "-Dorg.apache.avro.SERIALIZABLE_PACKAGES=*"]);
    command.arg("-cp").arg(std::env::join_paths([classes, jars]).expect("a valid class path"));
    command.arg("peer.Main");
    command
}

fn java_sources(directories: &[&str]) -> Vec<PathBuf> {
    let mut sources: Vec<PathBuf> = directories
        .iter()
        .flat_map(|name| fs::read_dir(fixture("peers/java").join(name)).expect("a directory"))
        .map(|entry| entry.expect("a readable directory").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "java"))
        .collect();
    sources.sort();
    sources
}

fn node() -> Command {
    let manifest = [fixture("peers/node/package.json")];
    let packages = built_once("node", &manifest, |directory| {
        fs::copy(&manifest[0], directory.join("package.json")).expect("a writable directory");
        run(Command::new("npm")
            .args(["install", "--ignore-scripts", "--no-audit", "--no-fund"])
            .current_dir(directory));
    });
    let mut command = Command::new("node");
    command.env("NODE_PATH", packages.join("node_modules")).arg(fixture("peers/node/peer.js"));
    command
}
