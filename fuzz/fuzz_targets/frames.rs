//! Any bytes from a client, to a whole server: framing, SASL, deflate, handshake and dispatch.
//!
//! The first byte chooses the transport and the second the size of the reads. The server must end
//! once the client has, without a panic.

#![no_main]

use avro_ipc::Limits;
use avro_ipc_transports::Server;
use tokio::io::AsyncWriteExt;

const URLS: [&str; 4] =
    ["netty://fuzz:1", "socket://fuzz:1", "avro://fuzz:1", "netty://fuzz:1?compression=deflate"];

thread_local! {
    static RUNTIME: tokio::runtime::Runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
}

async fn converse(url: &str, read_size: usize, bytes: &[u8]) {
    let (client, socket) = tokio::io::duplex(read_size);
    let (mut answers, mut calls) = tokio::io::split(client);
    let limits = Limits {
        max_message_size: 1 << 16,
        max_unfinished_bytes: 1 << 12,
        max_in_flight: 4,
        ..Limits::default()
    };
    let sockets = futures_util::stream::iter([Ok((socket, None))]);
    let server = Server::builder().limits(limits).incoming(url, sockets).unwrap();
    let send = async {
        calls.write_all(bytes).await?;
        calls.shutdown().await
    };
    let mut sink = tokio::io::sink();
    let (served, ..) = tokio::join!(
        server.serve(avro_ipc_fuzz::depot::server()),
        send,
        tokio::io::copy(&mut answers, &mut sink)
    );
    served.unwrap();
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [transport, reads, bytes @ ..] = input else { return };
    let conversation =
        converse(URLS[usize::from(*transport) % URLS.len()], 1 << (reads % 16), bytes);
    // The clock is paused, so a hang reaches this limit at once.
    let bounded =
        async { tokio::time::timeout(std::time::Duration::from_secs(3600), conversation).await };
    RUNTIME.with(|runtime| runtime.block_on(bounded)).expect("the server hung");
});
