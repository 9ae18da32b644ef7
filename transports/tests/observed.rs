//! The spans and logs of a call. This test has a process to itself, since a subscriber is global.

mod support;

use std::sync::{Arc, Mutex};

use support::lab::SECRET;
use support::rig::{NETTY, Rig};
use tracing_subscriber::fmt::format::FmtSpan;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn calls_are_traced_without_their_contents() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let rig = runtime.block_on(Rig::start(NETTY));
    let lab = runtime.block_on(rig.client());

    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_span_events(FmtSpan::CLOSE);
    subscriber.with_writer(move || writer.clone()).init();
    runtime.block_on(async {
        lab.echo("private payload").metadata("token", "private value").await.unwrap();
        lab.echo("crash").await.unwrap_err();
        lab.echo("panic").await.unwrap_err();
    });
    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let fields = r#"rpc.system.name="avro" rpc.method="test.Lab/echo""#;
    for kind in ["client", "server"] {
        let span = format!(r#"rpc{{otel.name="test.Lab/echo" otel.kind="{kind}" {fields}"#);
        assert_eq!(
            log.lines().filter(|line| line.contains(&span) && line.contains("close")).count(),
            3,
            "{log}"
        );
    }
    support::assert_mentions(
        &log,
        &["network.peer.address=127.0.0.1", r#"otel.status_code="ERROR""#, "INTERNAL"],
    );
    assert_eq!(
        log.lines().filter(|line| line.contains("ERROR") && line.contains(SECRET)).count(),
        2,
        "{log}"
    );
    assert!(!log.contains("private"), "{log}");
}
