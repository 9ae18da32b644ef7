//! A client stays within its budget, whatever a server sends.

use avro_ipc::Limits;
use avro_ipc::schema::md5;
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::io::{AsyncWriteExt, duplex};
use tokio::time::sleep;

use crate::floods::{NULL_ROWS, with_aliases};
use crate::gauge::Gauge;
use crate::harness::process::in_own_process;
use crate::harness::{MIB, SECOND, simulate};
use crate::site::{BUDGET, NARROW, Site, WIDE, WarehouseClient, budget_of, patient};
use crate::support::bare::BarePeer;
use crate::support::raw::{encoded, response};
use crate::support::rig::connector;
use crate::support::{assert_mentions, failure};
use crate::urls::{HTTP, NETTY};

on_transports!(every: replies_wait_for_a_slow_caller, a_reply_that_could_never_fit_is_refused);

async fn replies_wait_for_a_slow_caller(url: &'static str) {
    let (site, budget) = (Site::start(url, budget_of(64 * BUDGET)), BUDGET / 2);
    let client = site.client(patient(budget), 4 * NARROW).await;
    client.zeros(1).await.unwrap();
    let gauge = Gauge::start(budget);
    let call = async |_| {
        let mut call = std::pin::pin!(client.zeros(2 * MIB as i32).into_future());
        assert!(call.as_mut().now_or_never().is_none());
        sleep(5 * SECOND).await;
        let reply = call.await;
        assert_eq!(reply.unwrap().len(), 2 * MIB);
    };
    join_all((0..64).map(call)).await;
    gauge.report(&format!("replies to a slow caller on {url}"));
}

async fn a_reply_that_could_never_fit_is_refused(url: &'static str) {
    let (site, budget) = (Site::start(url, Limits::default()), BUDGET / 8);
    let client = site.client(patient(budget), WIDE).await;
    let _gauge = Gauge::start(budget);
    assert_eq!(client.zeros(budget as i32 / 2 - 100).await.unwrap().len(), budget / 2 - 100);
    assert_mentions(&failure(client.zeros(budget as i32 / 2).await), &["Limits::max_memory"]);
    assert_eq!(client.zeros(1).await.unwrap().len(), 1);
}

/// The handshake response CLIENT, which brings the server's protocol.
fn introduction(text: &str, hash: [u8; 16]) -> Vec<u8> {
    encoded(|out| {
        out.int(1);
        out.long(1);
        out.string(text);
        out.long(1);
        out.raw(&hash);
        out.long(0);
    })
}

/// A client of a server that gives `answer` for each message, by its number on the connection.
async fn client_of(
    url: &'static str,
    budget: usize,
    answer: impl Fn(usize) -> Vec<u8> + Clone + Send + Sync + 'static,
) -> WarehouseClient {
    let open = move || {
        let ((near, far), answer) = (duplex(NARROW), answer.clone());
        tokio::spawn(async move {
            let mut peer = BarePeer::server(far, url).await;
            for number in 0.. {
                let Some(_) = peer.receive().await else { break };
                let frame = peer.frame(&answer(number));
                let Ok(()) = peer.stream.write_all(&frame).await else { break };
            }
        });
        std::future::ready(Ok(near))
    };
    let channel = connector(url).limits(budget_of(budget)).connect_with(url, open).await;
    WarehouseClient::new(channel.unwrap())
}

#[test]
fn a_reply_that_expands_beyond_the_budget_is_refused() {
    let test = async |url| {
        let answer = move |number| {
            let hello = introduction(NULL_ROWS, md5(NULL_ROWS.as_bytes()));
            let nulls = response(|out| {
                out.long(100_000);
                out.long(0);
            });
            match number {
                _ if url == HTTP => [hello, nulls].concat(),
                0 => hello,
                _ => nulls,
            }
        };
        let roomy = client_of(url, 8 * MIB, answer).await;
        assert_eq!(roomy.list().await.unwrap().len(), 100_000);
        let client = client_of(url, 4 * MIB, answer).await;
        let _gauge = Gauge::start(4 * MIB);
        assert_mentions(&failure(client.list().await), &["memory"]);
    };
    in_own_process("true", || simulate(|url| [NETTY, HTTP].contains(&url), test));
}

#[test]
fn a_new_protocol_in_each_http_reply_is_not_kept() {
    let test = async |url| {
        let (text, budget) = (with_aliases(0, 6000), BUDGET / 4);
        let answer = move |_| {
            let hash = fastrand::u128(..).to_le_bytes();
            [introduction(&text, hash), response(|out| out.bytes(&[0]))].concat()
        };
        let client = client_of(url, budget, answer).await;
        let gauge = Gauge::start(budget);
        let calls = async |_| {
            for _ in 0..8 {
                assert_eq!(client.zeros(1).await.unwrap().len(), 1);
            }
        };
        join_all((0..8).map(calls)).await;
        gauge.report("a protocol in each reply");
    };
    in_own_process("true", || simulate(|url| url == HTTP, test));
}
