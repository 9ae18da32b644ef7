//! No reply answers another call than its own, whatever a server does with serials.

use std::collections::HashSet;

use avro_ipc::codec::{DecodeLimits, Decoder};
use avro_ipc::{ErrorKind, Limits};
use avro_ipc_transports::Connector;
use futures_util::FutureExt;
use tokio::io::{AsyncWriteExt, BufStream};
use tokio::net::{TcpListener, TcpStream};

use crate::harness::load::drive;
use crate::harness::{SECOND, assert_maybe_sent};
use crate::support::bare::BarePeer;
use crate::support::lab::LabClient;
use crate::support::raw::{BOTH, RawPeer, SYSTEM_ERROR, encoded, listen, response};
use crate::support::rig::SOCKET;
use crate::support::{failure, soon};

/// Reads a call of `work` or `note`, and returns its serial and its id.
async fn next_call(peer: &mut RawPeer<BufStream<TcpStream>>) -> Option<(u32, i64)> {
    peer.0.flush().await.ok()?;
    let (serial, call) = peer.receive().await?;
    let mut input = Decoder::from_slice(&call, DecodeLimits::default());
    while input.block_len().unwrap() > 0 {
        input.str().and_then(|_| input.byte_slice()).unwrap();
    }
    // A client that has made one-way calls ends with a ping.
    input.str().ok().filter(|message| !message.is_empty())?;
    Some((serial, input.long().unwrap()))
}

async fn accept(listener: &TcpListener) -> RawPeer<BufStream<TcpStream>> {
    RawPeer(BufStream::new(RawPeer::accept(listener).await.0))
}

fn reply(id: i64) -> Vec<u8> {
    response(|out| out.long(id))
}

fn system_error() -> Vec<u8> {
    encoded(|out| {
        out.raw(&SYSTEM_ERROR);
        out.string("cannot decode");
    })
}

#[tokio::test]
async fn serials_wrap_within_16_bits_and_pass_over_calls_that_timed_out() {
    const CALLS: i64 = 66_000;
    let (listener, url) = listen().await;
    let lab = LabClient::new(Connector::new().connect_lazy(url).unwrap());
    let server = tokio::spawn(async move {
        let mut peer = accept(&listener).await;
        let (mut held, mut highest, mut late) = (Vec::new(), 0, 0);
        while let Some((serial, id)) = next_call(&mut peer).await {
            assert!((1..=0xffff).contains(&serial), "the serial {serial}");
            highest = highest.max(serial);
            if id < 0 {
                held.push(serial);
                continue;
            }
            assert!(!held.contains(&serial), "{serial} is used while its reply is owed");
            // On the second lap, each late reply comes when its neighbours are in use.
            for old in held.extract_if(.., |old| highest == 0xffff && serial == *old + 1) {
                peer.send(old, &reply(-1)).await;
                late += 1;
            }
            peer.send(serial, &reply(id)).await;
        }
        late
    });
    for id in 0..5 {
        assert_eq!(lab.work(id, 0).await.unwrap(), id);
        assert_eq!(failure(lab.work(-1, 0).timeout(SECOND / 5).await).kind(), ErrorKind::Timeout);
    }
    let outcomes = drive(0..CALLS, 256, |id| lab.work(id, 0), async |_| {}).await;
    assert!(outcomes.into_iter().all(|(id, outcome)| outcome.unwrap() == id));
    drop(lab);
    assert_eq!(server.await.unwrap(), 5);
}

#[tokio::test]
async fn stray_and_repeated_replies_answer_nobody() {
    let (listener, url) = listen().await;
    let lab = LabClient::new(Connector::new().connect_lazy(url).unwrap());
    let server = tokio::spawn(async move {
        let mut peer = accept(&listener).await;
        let (mut one_ways, mut two_ways) = (HashSet::new(), HashSet::new());
        while let Some((serial, id)) = next_call(&mut peer).await {
            if id < 0 {
                one_ways.insert(serial);
                peer.send(serial, &system_error()).await;
                continue;
            }
            let strays = [serial + 0x1_0000, serial + 1000, u32::MAX];
            for stray in strays.iter().chain(&two_ways).chain(&one_ways) {
                peer.send(*stray, &reply(-1)).await;
            }
            peer.send(serial, &reply(id)).await;
            peer.send(serial, &reply(-1)).await;
            two_ways.insert(serial);
        }
        assert!(!one_ways.is_empty() && one_ways.is_disjoint(&two_ways));
    });
    for id in 0..30 {
        soon(lab.note(-1, 0)).await.unwrap();
        assert_eq!(soon(lab.work(id, 0)).await.unwrap(), id);
    }
    drop(lab);
    server.await.unwrap();
}

/// Java answers a one-way call that it cannot decode, and socket framing has no serial to say so.
#[tokio::test]
async fn without_serials_an_answer_to_a_one_way_is_not_taken_for_the_next_calls() {
    let (listener, url) = listen().await;
    let lab =
        LabClient::new(Connector::new().connect_lazy(url.replace("netty", "socket")).unwrap());
    tokio::spawn(async move {
        let (mut peer, mut answers) =
            (BarePeer::accept(&listener, SOCKET).await.agree().await, 0..);
        while let Some(call) = peer.receive().await {
            let is = |name: &[u8]| call.windows(4).any(|window| window == name);
            if is(b"note") {
                peer.send(&system_error()).await;
            } else if is(b"work") {
                peer.send(&reply(answers.next().unwrap())).await;
            } else {
                peer.write(peer.framing.terminator()).await;
            }
        }
    });
    for id in 0..20 {
        for _ in 0..id % 4 {
            soon(lab.note(0, 0)).await.unwrap();
        }
        assert_eq!(soon(lab.work(id, 0)).await.unwrap(), id);
    }
}

#[tokio::test]
async fn a_connection_that_runs_out_of_serials_is_replaced_and_its_last_call_finishes() {
    let (listener, url) = listen().await;
    let limits = Limits { call_timeout: 600 * SECOND, ..Limits::default() };
    let connector = Connector::new().limits(Limits { stall_timeout: 600 * SECOND, ..limits });
    let lab = LabClient::new(connector.connect_lazy(url).unwrap());
    let patient = tokio::spawn(lab.work(1, 0));
    let mut first = accept(&listener).await;
    let (patients_serial, _) = next_call(&mut first).await.unwrap();

    let mut owed = HashSet::from([patients_serial]);
    let exhaust = async {
        loop {
            let mut calls: Vec<_> = (0..100).map(|_| lab.work(-1, 0)).collect();
            for call in &mut calls {
                assert!(call.now_or_never().is_none());
                // Without a pause, tokio would refuse this task its place on the connection.
                tokio::task::consume_budget().await;
            }
            for _ in 0..100 {
                let Some((serial, _)) = next_call(&mut first).await else { break };
                assert!(serial <= 0xffff && owed.insert(serial), "the serial {serial}");
            }
        }
    };
    let second =
        tokio::select! { () = exhaust => unreachable!(), next = listener.accept() => next };
    assert!(owed.len() > 32_768, "it was replaced after only {} calls", owed.len());

    let mut second = RawPeer(BufStream::new(second.unwrap().0));
    second.receive().await.unwrap();
    second.send(0, &BOTH).await;
    let fresh = tokio::spawn(lab.work(2, 0));
    assert_eq!(next_call(&mut second).await.unwrap().1, 2);
    first.send(patients_serial, &reply(1)).await;
    while next_call(&mut first).await.is_some() {}
    assert_eq!(patient.await.unwrap().unwrap(), 1);
    drop(second);
    assert_maybe_sent(&failure(fresh.await.unwrap()), ErrorKind::Connection);
}
