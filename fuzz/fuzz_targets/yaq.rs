//! Any bytes from a yaq peer, to the translator.
//!
//! The first byte chooses a new server, an established one or a client, and the second the size of
//! the reads. What the connection is given must not depend on that size, and has no empty message.

#![no_main]

use std::sync::{Arc, LazyLock};

use avro_ipc::Limits;
use avro_ipc::proto::framing::{Deframer, Framing};
use avro_ipc::proto::memory::MemoryBudget;
use avro_ipc::proto::yaq::{Service, Translator};
use avro_ipc_fuzz::depot::DepotServer;

static SERVICE: LazyLock<Arc<Service>> =
    LazyLock::new(|| Arc::new(Service::new(&DepotServer::protocol(), Limits::default()).unwrap()));

/// Gives the bytes for the connection, and whether the stream can be followed further.
fn translate(side: u8, read_size: usize, bytes: &[u8]) -> (Vec<u8>, bool) {
    let (limits, mut out) = (Limits::default(), Vec::new());
    let account = MemoryBudget::new(&limits).account();
    let mut translator = match side {
        0 | 1 => Translator::server(SERVICE.clone(), &account),
        _ => Translator::client(&limits, &account),
    };
    if side == 1 {
        // Our hash twice, around an empty text.
        let hash = DepotServer::protocol().md5();
        let handshake = [&[0, 0, 0, 35][..], &hash, &[2, 0], &hash, &[0]].concat();
        translator.receive(&handshake, &mut out).unwrap();
    }
    let goes_on = bytes.chunks(read_size).all(|read| translator.receive(read, &mut out).is_ok());
    (out, goes_on)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [side, reads, bytes @ ..] = input else { return };
    let translated = translate(side % 3, 1 << (reads % 16), bytes);
    assert_eq!(translated, translate(side % 3, usize::MAX, bytes));
    let limits = Limits::default();
    let mut deframer = Deframer::new(Framing::Plain, &limits, MemoryBudget::new(&limits).account());
    let _ =
        deframer.feed(&translated.0, |it| assert!(!it.bytes.is_empty() || it.refusal.is_some()));
});
