//! C#'s server: Netty framing, answers in order, and serials of its own.

use std::sync::Arc;

use avro_ipc::{Bytes, ErrorKind};
use avro_ipc_transports::Connector;
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::io::{AsyncWriteExt, BufStream};
use tokio::sync::Notify;

use super::{message_name, reader};
use crate::support::lab::LabClient;
use crate::support::raw::{BOTH, RawPeer, SYSTEM_ERROR, encoded, listen, pack, response};
use crate::support::{MIB, assert_mentions, failure, soon};

/// Serves a single connection. It disagrees with the lab on two messages: `lookUp` is one-way, and
/// `noteBlob` is not. `linger` stops it until it is notified.
async fn serve() -> (LabClient, Arc<Notify>) {
    let ((listener, url), resume) = (listen().await, Arc::new(Notify::new()));
    let resumed = resume.clone();
    tokio::spawn(async move {
        let socket = listener.accept().await.unwrap().0;
        drop(listener);
        socket.set_nodelay(true).unwrap();
        let (mut peer, mut count) = (RawPeer(BufStream::new(socket)), 0);
        while let Some((_, call)) = peer.receive().await {
            let input = &mut reader(&call);
            let answer = match if count == 0 { "handshake" } else { message_name(input) } {
                "handshake" => BOTH.to_vec(),
                "" => Vec::new(),
                "work" => response(|out| out.long(input.long().unwrap())),
                "blob" => response(|out| out.bytes(&input.byte_slice().unwrap()[..1])),
                "noteBlob" => response(|_| {}),
                "linger" => {
                    resumed.notified().await;
                    response(|out| out.long(-1))
                }
                "note" if input.long().unwrap() < 0 => {
                    [&SYSTEM_ERROR[..], &encoded(|out| out.string("cannot decode"))].concat()
                }
                _ => continue,
            };
            count += 1;
            peer.0.write_all(&pack(count, &[&[], &answer])).await.unwrap();
            peer.0.flush().await.unwrap();
        }
    });
    (LabClient::new(Connector::new().connect_lazy(url).unwrap()), resume)
}

#[tokio::test]
async fn one_connection_takes_more_calls_than_there_are_serials() {
    let (lab, _) = serve().await;
    let call = async |id: i64| {
        match id % 50 {
            0 => lab.note(id, 0).await.unwrap(),
            1 => lab.note(-1, 0).await.unwrap(),
            2 => drop(lab.work(-1, 0).now_or_never()),
            3 => {
                let mut dropped = lab.work(-1, 0);
                if (&mut dropped).now_or_never().is_none() {
                    tokio::task::yield_now().await;
                }
            }
            _ => {}
        }
        assert_eq!(lab.work(id, 0).await.unwrap(), id);
    };
    stream::iter(0..70_000).for_each_concurrent(200, call).await;
    soon(lab.close()).await.unwrap();
}

#[tokio::test]
async fn calls_that_time_out_or_are_taken_back_shift_no_reply() {
    let (lab, resume) = serve().await;
    assert_eq!(lab.work(0, 0).await.unwrap(), 0);
    let brief = std::time::Duration::from_millis(200);
    assert_eq!(failure(lab.linger(0).timeout(brief).await).kind(), ErrorKind::Timeout);

    // Together they are more than the sockets hold, so most go back into the queue.
    let blob = |n: u8| lab.blob(Bytes::from(vec![n; MIB]));
    let hasty = async {
        let errors = join_all((100..140).map(|n| blob(n).timeout(brief))).await;
        let unsent = errors.into_iter().map(failure).filter(|it| !it.may_have_been_sent()).count();
        assert!((1..40).contains(&unsent), "{unsent} were never written");
        resume.notify_one();
    };
    let patient = join_all((0..20).map(async |n| {
        lab.note(-1, 0).await.unwrap();
        assert_eq!(blob(n).await.unwrap(), [n][..]);
    }));
    soon(async { tokio::join!(hasty, patient) }).await;
    assert_eq!(lab.work(1, 0).await.unwrap(), 1);
}

#[tokio::test]
async fn a_message_that_is_one_way_on_one_side_only_shifts_no_reply() {
    let (lab, _) = serve().await;
    for id in 0..10 {
        lab.note_blob(Bytes::new()).await.unwrap();
        assert_eq!(soon(lab.work(id, 0)).await.unwrap(), id);
        let (skipped, next) =
            soon(async { tokio::join!(lab.look_up(-1, 0), lab.work(id, 0)) }).await;
        assert_mentions(&failure(skipped), &["no response"]);
        assert_eq!(next.unwrap(), id);
    }
}

#[tokio::test]
async fn it_answers_pings_and_does_not_tell_its_protocol() {
    let (lab, _) = serve().await;
    let channel = AsRef::<avro_ipc::Requestor>::as_ref(&lab).channel();
    assert!(soon(channel.is_server_ready()).await.unwrap());
    assert_mentions(&soon(channel.remote_protocol()).await.unwrap_err(), &["does not tell"]);
}

#[tokio::test]
async fn a_server_that_stops_counting_is_not_believed() {
    let (listener, url) = listen().await;
    let lab = LabClient::new(Connector::new().connect_lazy(url).unwrap());
    let server = async {
        let mut peer = RawPeer(listener.accept().await.unwrap().0);
        for (serial, answer) in [(1, BOTH.to_vec()), (3, response(|out| out.long(-1)))] {
            peer.receive().await.unwrap();
            peer.send(serial, &answer).await;
        }
        peer
    };
    let (result, _peer) = soon(async { tokio::join!(lab.work(1, 0), server) }).await;
    assert_mentions(&failure(result), &["answer 2 has the serial 3"]);
}
