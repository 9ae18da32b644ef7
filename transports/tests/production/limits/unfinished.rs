//! The limit on messages that are still arriving, which all of a server's connections share.

use avro_ipc::Limits;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::DuplexStream;
use tokio::time::timeout;

use super::server::blob_call;
use super::{Mirror, ShapesClient, ShapesServer, write_zeros};
use crate::harness::pipes::Piped;
use crate::harness::process::{cap_heap_growth, in_own_process};
use crate::harness::{MIB, SECOND, settle, simulate};
use crate::support::bare::{BarePeer, is_bare};

const SIZE: usize = MIB;

/// A client of whose call the server has read all but one byte.
async fn all_but_a_byte(piped: &Piped, url: &str) -> BarePeer<DuplexStream> {
    let peer = BarePeer::client(piped.network.open_directly(), url).await;
    let mut peer = peer.greet(&ShapesClient::protocol()).await;
    let (beginning, rest) = peer.begin_blob(&blob_call(), SIZE);
    peer.write(&beginning).await;
    write_zeros(&mut peer.stream, rest - 1).await.unwrap();
    settle().await;
    peer
}

async fn finish(mut peer: BarePeer<DuplexStream>) {
    peer.write(&[&[0], peer.framing.terminator()].concat()).await;
    assert!(peer.receive().await.unwrap().starts_with(&[0, 0]), "it was refused");
}

#[test]
fn messages_over_the_limit_wait_until_others_end_or_leave() {
    let test = async |url| {
        let limits = Limits { max_unfinished_bytes: 8 * SIZE, ..Limits::default() };
        let piped = Piped::with(url, limits, |_| ShapesServer::new(Mirror).into());
        let other = ShapesClient::new(piped.channel(Limits::default()).await);
        cap_heap_growth(20 * SIZE);
        let mut peers: FuturesUnordered<_> = (0..20).map(|_| all_but_a_byte(&piped, url)).collect();
        let mut read = Vec::new();
        while let Ok(Some(peer)) = timeout(SECOND, peers.next()).await {
            read.push(peer);
        }
        // One message at a time may go beyond the limit, so that some message always ends.
        assert!((1..=9).contains(&read.len()), "{} were read", read.len());
        assert_eq!(other.numbers(&[1, 2]).await.unwrap(), [1, 2]);
        drop(read);
        peers.for_each_concurrent(None, finish).await;
    };
    in_own_process("true", || simulate(is_bare, test));
}
