//! avro-js on a socket: what the tests against the real library cannot show.

use avro_ipc::{CallError, Requestor};
use avro_ipc_transports::Connector;

use crate::support::bare::BarePeer;
use crate::support::lab::{EchoError, LabClient, Refused};
use crate::support::raw::{BOTH, encoded, listen, own_handshake, response};
use crate::support::rig::{Rig, SOCKET};
use crate::support::{assert_mentions, failure, soon};

fn id(number: i32) -> Vec<u8> {
    [&b"\x02\x04id\x08"[..], &number.to_be_bytes(), &[0]].concat()
}

fn echo(number: i32) -> Vec<u8> {
    [id(number), encoded(|out| ["echo", "hi"].into_iter().for_each(|it| out.string(it)))].concat()
}

#[tokio::test]
async fn an_id_is_answered_only_after_a_bare_handshake() {
    let rig = Rig::start(SOCKET).await;
    let mut bare = BarePeer::connect(&rig.url).await;
    bare.send(&own_handshake(&LabClient::protocol())).await;
    assert_eq!(bare.receive().await.unwrap(), BOTH);
    bare.send(&echo(-1)).await;
    assert_eq!(bare.receive().await.unwrap(), [&id(1)[..], b"\x00\x04hi"].concat());
    bare.send(&[&id(i32::MIN)[..], b"\x08nope"].concat()).await;
    assert!(bare.receive().await.unwrap().starts_with(&[id(i32::MIN), vec![1, 0]].concat()));

    let mut ordinary = BarePeer::connect(&rig.url).await.greet(&LabClient::protocol()).await;
    ordinary.send(&echo(-1)).await;
    assert_eq!(ordinary.receive().await.unwrap(), response(|out| out.string("hi")));
}

#[tokio::test]
async fn our_two_sides_agree_in_it_and_show_no_id() {
    let rig = Rig::start(SOCKET).await;
    let channel = rig.connector().connect(format!("{}?peer=avro-js", rig.url)).await.unwrap();
    let lab = LabClient::new(channel);
    lab.note(1, 0).await.unwrap();
    let (caller, metadata) = lab.whoami().with_reply_metadata().await;
    assert!(caller.unwrap().metadata.is_empty());
    assert_eq!(Vec::from_iter(metadata.iter().map(|(key, _)| key)), ["seen"]);
    let refused = lab.echo("refuse").await;
    assert!(matches!(refused, Err(CallError::Declared(EchoError::Refused(Refused { code: 7 })))));
    assert_mentions(&failure(lab.echo("deny").await), &["denied"]);
    soon(AsRef::<Requestor>::as_ref(&lab).ping()).await.unwrap();
    soon(lab.close()).await.unwrap();
    assert_eq!(rig.journal.started(), [1]);
}

#[tokio::test]
async fn a_reply_without_an_id_names_the_option() {
    let (listener, url) = listen().await;
    let url = format!("{}?peer=avro-js", url.replace("netty", "socket"));
    let lab = LabClient::new(Connector::new().connect_lazy(url).unwrap());
    let server = async {
        let mut peer = BarePeer::accept(&listener, SOCKET).await.agree().await;
        peer.receive().await.unwrap();
        peer.send(&response(|out| out.long(1))).await;
        peer
    };
    let (result, _peer) = soon(async { tokio::join!(lab.work(1, 0), server) }).await;
    assert_mentions(&failure(result), &["leave out ?peer=avro-js"]);
}
