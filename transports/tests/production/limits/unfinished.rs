//! The limit on messages that are still arriving, which all of a server's connections share.

use avro_ipc::Limits;
use tokio::io::DuplexStream;

use super::inputs::MESSAGE_LIMIT;
use super::server::blob_call;
use super::{Mirror, ShapesClient, ShapesServer, refusal, write_zeros};
use crate::harness::pipes::Piped;
use crate::harness::process::{cap_heap_growth, in_own_process};
use crate::harness::{MIB, settle, simulate};
use crate::support::assert_mentions;
use crate::support::bare::{BarePeer, is_bare};
use crate::support::rig::NETTY;

/// The beginning of each message, which a server does not count.
const UNCOUNTED: usize = 4096;

/// A client of whose call of `size` bytes the server has read all but one.
async fn all_but_a_byte(piped: &Piped, url: &str, size: usize) -> BarePeer<DuplexStream> {
    let peer = BarePeer::client(piped.network.open_directly(), url).await;
    let mut peer = peer.greet(&ShapesClient::protocol()).await;
    let (beginning, rest) = peer.begin_blob(&blob_call(), size);
    peer.write(&beginning).await;
    write_zeros(&mut peer.stream, rest - 1).await.unwrap();
    settle().await;
    peer
}

async fn finish(peer: &mut BarePeer<DuplexStream>) {
    peer.write(&[&[0], peer.framing.terminator()].concat()).await;
    assert!(peer.receive().await.unwrap().starts_with(&[0, 0]), "it was refused");
}

/// Fills a server's `limit` with messages of `size` bytes.
async fn share_one_limit_and_give_it_back(url: &str, limits: Limits, limit: usize, size: usize) {
    let piped = Piped::with(url, limits, |_| ShapesServer::new(Mirror).into());
    let other = ShapesClient::new(piped.channel(Limits::default()).await);
    cap_heap_growth(2 * limit);
    let mut within = Vec::new();
    for _ in 0..limit / size {
        within.push(all_but_a_byte(&piped, url, size).await);
    }
    let left = within.len() * UNCOUNTED;
    let words = [&format!("limit of {limit} bytes"), "Limits::max_unfinished_bytes"];
    for _ in 0..20 {
        let mut over = all_but_a_byte(&piped, url, left + 2 * UNCOUNTED).await;
        assert_mentions(&refusal(over.receive().await), &words);
        assert_eq!(other.numbers(&[1, 2]).await.unwrap(), [1, 2]);
    }
    finish(&mut all_but_a_byte(&piped, url, left + UNCOUNTED).await).await;

    // Two more fit only once the one that was finished and the one that left count no more.
    cap_heap_growth(6 * size);
    finish(&mut within[0]).await;
    within.pop();
    settle().await;
    for peer in
        &mut [all_but_a_byte(&piped, url, size).await, all_but_a_byte(&piped, url, size).await]
    {
        finish(peer).await;
    }
}

#[test]
fn a_server_holds_1_gib_of_unfinished_messages_and_no_more() {
    let test = async |url| {
        share_one_limit_and_give_it_back(url, Limits::default(), 1024 * MIB, MESSAGE_LIMIT).await;
    };
    in_own_process("true", || simulate(|url| url == NETTY, test));
}

#[test]
fn the_limit_on_unfinished_messages_holds_in_every_framing() {
    let limits = Limits { max_unfinished_bytes: 8 * MIB, ..Limits::default() };
    let test = async |url| share_one_limit_and_give_it_back(url, limits, 8 * MIB, MIB).await;
    in_own_process("true", || simulate(is_bare, test));
}
