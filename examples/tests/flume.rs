//! The Flume examples against each other. interop-tests runs their protocol against Flume itself.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

/// More than two batches, and little enough for a pipe to hold.
const LINES: usize = 250;

#[tokio::test]
async fn every_line_that_is_sent_is_printed() {
    let start = |program, url: &str| {
        let mut command = Command::new(program);
        command.arg(url).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.kill_on_drop(true).spawn().unwrap()
    };
    let mut receiver =
        start(env!("CARGO_BIN_EXE_flume-receiver"), "netty://127.0.0.1:0?compression=deflate");
    let mut printed = BufReader::new(receiver.stdout.take().unwrap()).lines();
    let greeting = printed.next_line().await.unwrap().unwrap();
    let url = greeting.strip_prefix("listening on ").unwrap();

    let mut sender = start(env!("CARGO_BIN_EXE_flume-sender"), url);
    let input = Vec::from_iter((0..LINES).map(|n| format!("line\t{n}"))).join("\r\n");
    sender.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = sender.wait_with_output().await.unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), format!("sent {LINES} events\n"));

    for n in 0..LINES {
        assert_eq!(printed.next_line().await.unwrap().unwrap(), format!(r#"{{}} "line\t{n}""#));
    }
}
