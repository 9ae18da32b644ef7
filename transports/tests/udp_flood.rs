//! A flood of datagrams. This test has a process to itself, since it watches the heap and the log.

mod support;

use std::alloc::System;

use avro_ipc::Limits;
use cap::Cap;
use support::MIB;
use support::bare::Framing;
use support::lab::LabServer;
use support::raw::{own_handshake, request};
use support::rig::Rig;
use tokio::net::UdpSocket;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

#[tokio::test]
async fn a_flood_stays_within_the_limits_and_out_of_the_log() {
    let log = tempfile::NamedTempFile::new().unwrap();
    tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).init();
    let limits = Limits { max_memory: 4 * MIB, max_in_flight: 10, ..Limits::default() };
    let greeting = own_handshake(&LabServer::protocol());
    let linger = |padding: usize| {
        let call = request("linger", |out| out.long(1));
        Framing::Plain.frame(0, &[&greeting[..], &call, &vec![0; padding]].concat())
    };
    // With a timeout a call is read ahead much further, so that only the budget stops it.
    let timeout = b"\x02\x20avro-ipc-timeout\x0c600000";
    let timed = [&greeting[..], timeout, &request("linger", |out| out.long(1)), &[0; 16_000]];
    for (datagram, started) in [
        (linger(0), 10),
        (linger(16_000), 10),
        (Framing::Plain.frame(0, &timed.concat()), 10),
        (b"no framing".to_vec(), 0),
        (Framing::Plain.frame(0, b"no handshake"), 0),
    ] {
        let mut rig = Rig::with_limits("udp://127.0.0.1:0", limits).await;
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let before = HEAP.allocated();
        for _ in 0..10_000 {
            socket.send_to(&datagram, rig.address()).await.unwrap();
            tokio::task::yield_now().await;
            let growth = HEAP.allocated().saturating_sub(before);
            assert!(growth <= limits.max_memory, "{growth} bytes, for {} each", datagram.len());
        }
        assert_eq!(rig.journal.started().len(), started);
        // The next case must not count this one's memory as its own room.
        rig.kill().await;
        support::eventually(|| HEAP.allocated() < before + MIB / 4).await;
    }
    let lines = std::fs::read_to_string(log.path()).unwrap().lines().count();
    assert!((2..100).contains(&lines), "{lines} lines");
}
