//! Each limit, just under and just over, and input that is built to exhaust a peer.
//!
//! The tests of sizes run in processes of their own, which abort if the heap outgrows its cap.

/// Makes a module for each framing, and for TLS and HTTP/2, holding a test with a process to itself
/// for each `async fn(url: &str)` that is named. Those after `bare` run on the framings only.
macro_rules! alone_on_every_framing {
    ($($test:ident),* $(,)? $(; bare: $($bare:ident),* $(,)?)?) => {
        alone_on_every_framing!(
            @each [$($test)* $($($bare)*)?] netty NETTY socket SOCKET sasl SASL http HTTP
        );
        alone_on_every_framing!(@each [$($test)*] tls TLS http2 HTTPS);
    };
    (@each $tests:tt $($name:ident $url:ident)*) => {
        $(alone_on_every_framing!(@module $name $url $tests);)*
    };
    (@module $name:ident $url:ident [$($test:ident)*]) => {
        mod $name {
            $(#[test]
            fn $test() {
                crate::harness::process::alone(super::$test(crate::support::rig::$url));
            })*
        }
    };
}

mod client;
mod grpc;
mod inputs;
mod protocols;
mod server;
mod time;
mod unfinished;

use std::io;
use std::time::Duration;

use avro_ipc::{Bytes, Context, Limits, Map, SystemError};
use tokio::io::AsyncWriteExt;

use crate::harness::MIB;
use crate::support::raw::SYSTEM_ERROR;
use crate::support::rig::Rig;

avro_ipc::include_protocol!("tests/protocols/shapes.avdl");

struct Mirror;

impl Shapes for Mirror {
    async fn chain(&self, _: &Context, value: Link) -> Result<Link, SystemError> {
        Ok(value)
    }

    async fn nulls(&self, _: &Context, value: Vec<()>) -> Result<Vec<()>, SystemError> {
        Ok(value)
    }

    async fn numbers(&self, _: &Context, value: Vec<i64>) -> Result<Vec<i64>, SystemError> {
        Ok(value)
    }

    async fn table(&self, _: &Context, value: Map<i64>) -> Result<Map<i64>, SystemError> {
        Ok(value)
    }

    async fn blob(&self, _: &Context, value: Bytes) -> Result<Bytes, SystemError> {
        Ok(value)
    }
}

async fn mirror(url: &str, limits: Limits) -> Rig {
    Rig::with(url, limits, |_| ShapesServer::new(Mirror).into()).await
}

/// Runs `attack` while another client of `rig` keeps calling, and must never fail.
async fn beside_another_caller(rig: &Rig, attack: impl Future<Output = ()>) {
    let shapes = ShapesClient::new(rig.connector().connect(&rig.url).await.unwrap());
    let call = async || assert_eq!(shapes.numbers(&[1, 2]).await.unwrap(), [1, 2]);
    let keep_calling = async {
        loop {
            call().await;
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    call().await;
    tokio::select! {
        () = keep_calling => unreachable!(),
        () = attack => call().await,
    }
}

/// The text of a reply that is a system error.
#[track_caller]
fn refusal(reply: Option<Vec<u8>>) -> String {
    let reply = reply.expect("the server closed without a word");
    assert!(reply.starts_with(&SYSTEM_ERROR), "it was accepted");
    String::from_utf8_lossy(&reply).into_owned()
}

/// Writes `size` zeros without holding them.
async fn write_zeros(out: &mut (impl AsyncWriteExt + Unpin), size: usize) -> io::Result<()> {
    static ZEROS: [u8; MIB] = [0; MIB];
    for start in (0..size).step_by(MIB) {
        out.write_all(&ZEROS[..MIB.min(size - start)]).await?;
    }
    out.flush().await
}
