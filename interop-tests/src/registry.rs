//! Apicurio Registry with its Confluent-compatible API, and Confluent's Python client of it.

use std::process::Command;
use std::sync::Mutex;

use crate::install::{built_once, maven, python, run};
use crate::{Process, ReservedPort};

const APICURIO_VERSION: &str = "2.3.1.Final";

/// A running schema registry, which starts empty.
#[derive(Debug)]
pub struct Registry {
    /// The mutex lets tests share one registry in a `static`.
    _process: Mutex<Process>,
    port: ReservedPort,
}

impl Registry {
    /// Starts the registry, after installing it if need be.
    pub fn start() -> Self {
        let home = built_once(&format!("apicurio-{APICURIO_VERSION}"), &[], |directory| {
            let artifact =
                format!("io.apicurio:apicurio-registry-app:{APICURIO_VERSION}:tar.gz:all");
            // `dependency:unpack` leaves a marker beside the project, and then never unpacks again.
            run(maven("dependency:copy", directory).arg(format!("-Dartifact={artifact}")));
            let archive = format!("apicurio-registry-app-{APICURIO_VERSION}-all.tar.gz");
            run(Command::new("tar").args(["-xzf", &archive]).current_dir(directory));
        });
        // Behind the server's shell, a missing JDK would show only as a long silence.
        run(Command::new("java").arg("-version"));

        let port = ReservedPort::default();
        let jar = home.join(format!("apicurio-registry-app-{APICURIO_VERSION}-runner.jar"));
        let process = Process::start_server([
            "java",
            "-XX:TieredStopAtLevel=1",
            "-Xmx512m",
            "-Djava.net.preferIPv4Stack=true",
            "-Dquarkus.http.host=127.0.0.1",
            &format!("-Dquarkus.http.port={}", port.number()),
            "-jar",
            jar.to_str().expect("a UTF-8 path"),
        ]);
        process.wait_until_listening(&port);
        Self { _process: Mutex::new(process), port }
    }

    /// The base of the Confluent-compatible API.
    pub fn url(&self) -> String {
        format!("http://{}/apis/ccompat/v6", self.port.address())
    }

    /// Has `confluent-kafka` read a message and write it again. Returns two lines: the value as
    /// Python prints it, and the new message in hex.
    pub fn relay(&self, topic: &str, hex: &str) -> String {
        run(python("confluent", "relay.py").env("NO_PROXY", "*").args([&self.url(), topic, hex]))
    }
}
