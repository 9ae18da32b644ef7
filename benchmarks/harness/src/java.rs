//! The Java rival in `benchmarks/java`, which Maven fetches, generates and compiles.

use std::ffi::OsString;
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};

use crate::process::output_of;
use crate::scratch;
use crate::workload::{Message, Rpc, Transport};

/// The command line of Java's `serve` or `work`; the latter still needs the URL.
pub(crate) fn words(subcommand: &str, rpc: Rpc) -> Result<Vec<OsString>> {
    static CLASS_PATH: OnceLock<Result<OsString>> = OnceLock::new();
    let class_path =
        CLASS_PATH.get_or_init(build).as_ref().map_err(|error| anyhow!("{error:#}"))?;
    let scheme = if rpc.transport == Transport::Http { "http" } else { "netty" };
    let (message, size) = match rpc.message {
        Message::Get => ("get", 0),
        Message::Cart => ("cart", 0),
        Message::Order => ("order", 0),
        Message::Blob(size) => ("blob", size),
        Message::Note => ("note", 0),
    };
    let numbers = [size, rpc.callers, rpc.connections, rpc.rate.unwrap_or(0) as usize];
    let mut words = vec!["java".into(), "-cp".into(), class_path.clone()];
    words.extend(JVM_OPTIONS.iter().map(OsString::from));
    words.extend(["bench.Peer", subcommand, scheme, message].map(OsString::from));
    words.extend(numbers.map(|number| number.to_string().into()));
    Ok(words)
}

const JVM_OPTIONS: &[&str] = &[
    // HttpURLConnection otherwise keeps only five connections alive.
    "-Dhttp.maxConnections=1024",
    // Each NettyTransceiver has an event loop group of its own, for its one connection.
    "-Dio.netty.eventLoopThreads=1",
    "-Dio.netty.leakDetection.level=disabled",
];

fn build() -> Result<OsString> {
    let folder = scratch::path("java")?;
    let mut maven = Command::new("mvn");
    maven.args(["--batch-mode", "--quiet", "compile", "dependency:build-classpath"]);
    maven.arg(format!("-Doutput={}", folder.display())).current_dir(scratch::source("java"));
    output_of(&mut maven).context("the Java rival needs Maven and a JDK, version 17 or later")?;
    let jars = fs::read_to_string(folder.join("class-path"))?;
    Ok(env::join_paths(env::split_paths(&jars).chain([folder.join("classes")]))?)
}
