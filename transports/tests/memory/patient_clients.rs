//! Clients that send more than a server has room for wait their turn, and lose nothing.

use avro_ipc::{Bytes, Limits};
use futures_util::future::join_all;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::gauge::Gauge;
use crate::harness::process::in_own_process;
use crate::harness::{MIB, SECOND, simulate, sorted};
use crate::script::{Script, usual_handshake};
use crate::site::{BUDGET, NARROW, Site, WIDE, assert_answered, budget_of, patient, zeros};
use crate::support::raw::{pack, request};
use crate::support::{assert_mentions, failure};
use crate::urls::{HTTPS, NETTY};

on_transports!(every:
    large_one_ways_from_many_clients_all_run,
    one_ways_that_wait_for_memory_keep_their_order,
    a_bulk_caller_sees_no_errors,
    what_could_never_fit_is_refused_by_name,
);

async fn all_run(url: &'static str, limits: Limits, size: usize) {
    let site = Site::start(url, limits);
    let clients = join_all((0..24).map(|_| site.client(patient(BUDGET), WIDE))).await;
    let gauge = Gauge::start(limits.max_memory);
    let send = async |id: i64| {
        let client = &clients[id as usize];
        client.store(id, &[], 100, zeros(size)).await.unwrap();
        assert_answered_in_the_end(client).await;
    };
    join_all((0..24).map(send)).await;
    gauge.report(&format!("24 one-ways of {size} bytes on {url}"));
    assert_eq!(sorted(site.stored()), Vec::from_iter(0..24));
    drop(clients);
    sleep(5 * SECOND).await;
    assert!(gauge.growth() < MIB, "{} bytes are still held", gauge.growth());
}

/// The answer shows that the calls before it have started.
async fn assert_answered_in_the_end(client: &crate::site::WarehouseClient) {
    assert_eq!(client.weigh(zeros(1), 0).await.unwrap(), 1);
}

async fn large_one_ways_from_many_clients_all_run(url: &'static str) {
    // An HTTP/2 request can wait only if the budget covers its window of 2 MiB.
    let scale = if url == HTTPS { 2 } else { 1 };
    all_run(url, budget_of(scale * BUDGET), scale * 4 * MIB).await;
}

#[test]
fn one_ways_of_60_mib_from_24_clients_all_run() {
    let test = async |url| all_run(url, Limits::default(), 60 * MIB).await;
    in_own_process("true", || simulate(|url| url == NETTY, test));
}

#[test]
fn one_ways_of_60_mib_in_buffers_of_8_kib_all_run() {
    let test = async |url| {
        let call = request("store", |out| {
            out.long(7);
            out.long(0);
            out.int(100);
            out.bytes(&zeros(60 * MIB));
        });
        let mut script = Script::new(url, &usual_handshake(), &[], 0);
        script.0.push(pack(2, &call.chunks(8192).collect::<Vec<_>>()).into());
        let (site, mut peers) = (Site::start(url, Limits::default()), JoinSet::new());
        let gauge = Gauge::start(Limits::default().max_memory);
        for _ in 0..24 {
            peers.spawn(script.clone().play(url, site.open(WIDE)));
        }
        sleep(20 * SECOND).await;
        gauge.report("24 one-ways in small buffers");
        assert_eq!(site.stored(), [7; 24]);
    };
    in_own_process("true", || simulate(|url| url == NETTY, test));
}

async fn one_ways_that_wait_for_memory_keep_their_order(url: &'static str) {
    let budget = BUDGET / 8;
    let site = Site::start(url, budget_of(budget));
    let client = site.client(patient(BUDGET), WIDE).await;
    let rows = vec![None; 20_000];
    let gauge = Gauge::start(budget);
    // Some wait to be received, some to be decoded, and some need not wait at all.
    for id in 0..45 {
        let (count, size) = [(rows.len(), 0), (0, 0), (0, MIB)][id as usize % 3];
        let millis = if id < 15 { 40_000 } else { 500 };
        client.store(id, &rows[..count], millis, zeros(size)).await.unwrap();
    }
    assert_answered_in_the_end(&client).await;
    gauge.report(&format!("one-ways in order on {url}"));
    assert_eq!(site.stored(), Vec::from_iter(0..45));
}

async fn a_bulk_caller_sees_no_errors(url: &'static str) {
    const SIZE: usize = 128 * 1024;
    let site = Site::start(url, budget_of(BUDGET));
    let client = site.client(patient(BUDGET / 4), NARROW).await;
    // Over HTTP/1.1 this opens the connections, whose fixed cost is not what is measured.
    assert!(
        join_all((0..1024).map(|_| client.weigh(zeros(1), 500).into_future()))
            .await
            .iter()
            .all(Result::is_ok)
    );
    let gauge = Gauge::start(BUDGET + BUDGET / 4);
    let upload = async |_| assert_eq!(client.weigh(zeros(SIZE), 500).await.unwrap(), SIZE as i64);
    join_all((0..1024).map(upload)).await;
    gauge.report(&format!("bulk requests on {url}"));
    let download = async |_| assert_eq!(client.fill(SIZE as i32, 10).await.unwrap().len(), SIZE);
    join_all((0..1024).map(download)).await;
    gauge.report(&format!("bulk replies on {url}"));
}

async fn what_could_never_fit_is_refused_by_name(url: &'static str) {
    let budget = BUDGET / 8;
    let site = Site::start(url, budget_of(budget));
    let client = site.client(patient(BUDGET), WIDE).await;
    let rows = vec![None; 200_000];
    let _gauge = Gauge::start(budget);
    let nearly = budget / 2 - 100;
    assert_eq!(client.weigh(zeros(nearly), 0).await.unwrap(), nearly as i64);
    assert_mentions(&failure(client.weigh(zeros(budget / 2), 0).await), &["Limits::max_memory"]);
    assert_eq!(client.count(&rows[..70_000], 0).await.unwrap(), 70_000);
    assert_mentions(&failure(client.count(&rows, 0).await), &["Limits::max_memory"]);
    assert_answered(&client).await;
}

/// How many one-ways of 256 KiB the server takes from one client before it has to wait.
async fn room(site: &Site, data: &Bytes) -> usize {
    let (client, before) = (site.client(patient(BUDGET), WIDE).await, site.stored().len());
    let send = join_all((0..100).map(|id| client.store(id, &[], 2000, data.clone()).into_future()));
    let count = async {
        sleep(SECOND).await;
        site.stored().len() - before
    };
    let (sent, taken) = tokio::join!(send, count);
    assert!(sent.iter().all(Result::is_ok));
    sleep(20 * SECOND).await;
    taken
}

#[test]
fn all_of_the_budget_comes_back_when_greedy_clients_leave() {
    let test = async |url| {
        let (site, data) = (Site::start(url, budget_of(BUDGET / 2)), zeros(MIB / 4));
        let at_first = room(&site, &data).await;
        assert!((10..100).contains(&at_first), "{at_first}");
        let mut peers = JoinSet::new();
        let floods =
            [crate::floods::uploads(url, 10, 1, 8 * MIB), crate::floods::replies(url, 10, 4, 10)];
        for script in floods.concat() {
            peers.spawn(script.play(url, site.open(NARROW)));
        }
        sleep(SECOND).await;
        drop(peers);
        sleep(1000 * SECOND).await;
        assert_eq!(room(&site, &data).await, at_first);
    };
    in_own_process("true", || simulate(|url| url == NETTY, test));
}
