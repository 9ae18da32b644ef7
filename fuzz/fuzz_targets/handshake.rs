//! Any bytes as one message: to a server as a handshake and a call, and to a client as the answer.
//!
//! Neither may panic, and a client must give up after one resend.

#![no_main]

use std::sync::Arc;

use avro_ipc::codec::Encoder;
use avro_ipc::proto::handshake::ClientHandshake;
use avro_ipc::proto::memory::MemoryBudget;
use avro_ipc::server::Acceptor;
use avro_ipc::{Bytes, Channel, Limits, Metadata, Peer, ReplyFuture, Request, Transceiver};
use avro_ipc_fuzz::depot::{self, DepotClient};
use futures_util::FutureExt;

thread_local! {
    static RUNTIME: tokio::runtime::Runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
}

struct Replay(Bytes);

impl Transceiver for Replay {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(async move {
            let limits = Limits::default();
            let handshake =
                ClientHandshake::new(limits, Metadata::new(), &MemoryBudget::new(&limits));
            let mut attempt = handshake.attempt(request.protocol());
            for _ in 0..2 {
                attempt.write_call(&request, tokio::time::Instant::now(), &mut Encoder::new())?;
                if let Some(reply) = attempt.read_reply(&request, &self.0)? {
                    return Ok(reply);
                }
            }
            panic!("the client would send its call a third time")
        })
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (message, limits) = (Bytes::copy_from_slice(input), Limits::default());
    let server = Acceptor::new(depot::server().into(), limits).accept_stateless();
    let answering = server.answer(Peer::default(), message.clone());
    let (answer, _) = RUNTIME.with(|runtime| runtime.block_on(answering));
    answer.write(&mut Encoder::new(), &limits);

    let client = DepotClient::new(Channel::new(Arc::new(Replay(message)), limits));
    let _ = client.echo("").now_or_never().unwrap().map_err(|error| error.to_string());
});
