//! Each limit, just under and just over, and input that is built to exhaust a peer.
//!
//! The tests of sizes run in processes of their own, which abort if the heap outgrows its cap.

mod client;
mod inputs;
mod protocols;
mod server;
mod time;

use std::time::Duration;

use avro_ipc::{Bytes, Context, Limits, Map, SystemError};
use tokio::io::AsyncWriteExt;

use crate::harness::MIB;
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

/// The beginning of a Netty message of one buffer.
fn header(serial: u32, size: usize) -> Vec<u8> {
    [serial, 1, size as u32].map(u32::to_be_bytes).concat()
}

/// Writes `size` zeros without holding them.
async fn write_zeros(out: &mut (impl AsyncWriteExt + Unpin), size: usize) {
    static ZEROS: [u8; MIB] = [0; MIB];
    for start in (0..size).step_by(MIB) {
        out.write_all(&ZEROS[..MIB.min(size - start)]).await.unwrap();
    }
}

/// An HTTP/1.1 request that carries `message`.
pub(crate) fn http_post(message: &[u8]) -> Vec<u8> {
    let length = message.len() + 8;
    let head = format!("POST /rpc HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n\r\n");
    [head.as_bytes(), &(message.len() as u32).to_be_bytes(), message, &[0; 4]].concat()
}
