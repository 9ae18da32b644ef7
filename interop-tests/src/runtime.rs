//! The implementations that tests run against, and how each is installed and started.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::install::{built_once, maven, python, run};
use crate::{files, fixture};

/// Another implementation of Avro. The files in `peers/` pin the exact versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// Apache Avro for Java 1.12: every transport, files, and the compilers.
    Java,
    /// Apache Avro for Java 1.8: `netty` and `http`.
    Java1_8,
    /// Camel's avro-rpc component, with the classes `demo.Depot` and `peer.Bank`.
    Camel,
    /// Java's avro-grpc, with the class `demo.Depot`.
    Grpc,
    /// Flume 1.9, which compresses and then encrypts.
    Flume1_9,
    /// Flume 1.11, which encrypts and then compresses.
    Flume1_11,
    /// Apache Avro for Python: `http`.
    Python,
    /// avsc on Node.js: `netty` and `http`.
    Avsc,
    /// Apache Avro for JavaScript, on Node.js: `socket` and `http`.
    AvroJs,
    /// yaq's fake daemons and its client, with commands of their own.
    Yaq,
}

impl Runtime {
    /// Whether it holds a `long` in a JavaScript number, which has 53 bits.
    pub fn has_short_longs(self) -> bool {
        matches!(self, Self::Avsc | Self::AvroJs)
    }

    pub(crate) fn command(self) -> Command {
        match self {
            Self::Java => java("avro-1.12", &["common", "bank", "rpc", "avro-1.12"], None),
            Self::Java1_8 => java("avro-1.8", &["common", "bank", "rpc", "avro-1.8"], None),
            Self::Camel => {
                java("camel", &["common", "bank", "camel"], Some("protocols/depot.avpr"))
            }
            Self::Grpc => java("grpc", &["common", "grpc"], Some("protocols/depot.avpr")),
            Self::Flume1_9 => java("flume-1.9", &["common", "flume"], None),
            Self::Flume1_11 => java("flume-1.11", &["common", "flume"], None),
            Self::Python => python("python", "peer.py"),
            Self::Avsc => node("avsc"),
            Self::AvroJs => node("avro-js"),
            Self::Yaq => python("yaq", "yaq_peer.py"),
        }
    }
}

/// With a `protocol`, the peer also has the classes that Avro generates from it.
fn java(profile: &str, source_directories: &[&str], protocol: Option<&str>) -> Command {
    let pom = fixture("peers/java/pom.xml");
    let jars = built_once(&format!("{profile}-jars"), std::slice::from_ref(&pom), |directory| {
        run(maven("dependency:copy-dependencies", directory).args(["-P", profile]));
    })
    .join("*");

    let directories: Vec<PathBuf> =
        source_directories.iter().map(|name| fixture("peers/java").join(name)).collect();
    let mut sources: Vec<PathBuf> = directories.iter().flat_map(|at| files(at, "java")).collect();
    let protocol = protocol.map(fixture);
    let inputs = [&sources[..], &[pom], protocol.as_slice()].concat();
    let classes = built_once(&format!("{profile}-classes"), &inputs, |directory| {
        if let Some(protocol) = &protocol {
            run(Command::new("java")
                .arg("-cp")
                .arg(&jars)
                .arg("org.apache.avro.compiler.specific.SpecificCompiler")
                .args([protocol, directory]));
            sources.extend(files(directory, "java"));
        }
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
    // Avro's reflection reads the private fields of Throwable.
    command.arg("--add-opens=java.base/java.lang=ALL-UNNAMED");
    // The source directories hold the peer's resources.
    let class_path = std::env::join_paths([classes, jars].iter().chain(&directories));
    command.arg("-cp").arg(class_path.expect("a valid class path"));
    command.arg("peer.Main");
    command
}

fn node(library: &str) -> Command {
    let manifest = [fixture("peers/node/package.json")];
    let packages = built_once("node", &manifest, |directory| {
        fs::copy(&manifest[0], directory.join("package.json")).expect("a writable directory");
        run(Command::new("npm")
            .args(["install", "--ignore-scripts", "--no-audit", "--no-fund"])
            .current_dir(directory));
    });
    let mut command = Command::new("node");
    command.env("NODE_PATH", packages.join("node_modules")).arg(fixture("peers/node/peer.js"));
    command.arg(library);
    command
}
