//! Spreading calls over a list of servers, the addresses of a name, or a set that changes.

use std::time::Duration;

use avro_ipc::{ErrorKind, Limits};

use crate::connecting::Name;
use crate::harness::gate::Gate;
use crate::harness::load::drive;
use crate::harness::proxy::Proxy;
use crate::harness::spot::{Spot, at};
use crate::harness::{SECOND, assert_unsent};
use crate::support::lab::LabClient;
use crate::support::rig::{NETTY, Rig, connector};
use crate::support::{eventually, failure};

crate::on_every_transport!(
    takes_turns_and_prefers_the_least_loaded,
    skips_a_dead_server_and_takes_it_back,
    follows_a_changing_set,
);
crate::on_every_tcp_transport!(follows_the_addresses_of_a_name, skips_a_dead_server_behind_a_proxy);

fn count(rig: &Rig) -> usize {
    rig.journal.started().len()
}

async fn call(lab: &LabClient, times: i64) {
    for id in 0..times {
        assert_eq!(lab.work(id, 0).await.unwrap(), id);
    }
}

async fn call_until_reached(lab: &LabClient, rig: &Rig) {
    let before = count(rig);
    while count(rig) == before {
        call(lab, 1).await;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// How `times` calls are shared, once each of `rigs` has answered its first ping.
async fn shares<const N: usize>(lab: &LabClient, times: i64, rigs: [&Rig; N]) -> [usize; N] {
    for rig in rigs {
        call_until_reached(lab, rig).await;
    }
    let before = rigs.map(count);
    call(lab, times).await;
    std::array::from_fn(|at| count(rigs[at]) - before[at])
}

async fn takes_turns_and_prefers_the_least_loaded(url: &str) {
    let rigs = [Rig::start(url).await, Rig::start(url).await, Rig::start(url).await];
    let lab = LabClient::new(connector(url).balance(rigs.iter().map(|rig| &rig.url)).unwrap());
    assert_eq!(shares(&lab, 30, rigs.each_ref()).await, [10; 3]);
    let before = rigs.each_ref().map(count);
    let since = || [0, 1, 2].map(|at| count(&rigs[at]) - before[at]);

    let _stuck = [100, 101].map(|id| tokio::spawn(lab.linger(id)));
    eventually(|| since().iter().sum::<usize>() == 2).await;
    call(&lab, 30).await;
    let mut counts = since();
    counts.sort_unstable();
    assert_eq!(counts, [1, 1, 30]);
}

async fn skips_a_dead_server_and_takes_it_back(url: &str) {
    let spots = [url; 2].map(Spot::new);
    let lab = LabClient::new(connector(url).balance(spots.iter().map(|spot| &spot.url)).unwrap());
    assert_unsent(&failure(lab.work(0, 0).await), ErrorKind::Connection);

    let mut first = spots[0].serve().await;
    call(&lab, 20).await;
    assert_eq!(count(&first), 20);

    let second = spots[1].serve().await;
    call_until_reached(&lab, &second).await;
    first.kill().await;
    for id in 0..20 {
        assert_eq!(lab.look_up(id, 0).await.unwrap(), id);
    }
    let returned = spots[0].serve().await;
    call_until_reached(&lab, &returned).await;
}

/// The proxy accepts connections and closes them, so connecting alone proves nothing.
async fn skips_a_dead_server_behind_a_proxy(url: &str) {
    let (nobody, alive) = (Spot::new(url), Rig::start(url).await);
    let proxy = Proxy::start(nobody.address(), 0).await;
    let urls = [at(url, proxy.address), alive.url.clone()];
    let lab = LabClient::new(connector(url).balance(urls).unwrap());
    let outcomes = drive(0..200, 4, |id| lab.work(id, 1), async |_| {}).await;
    let failed = outcomes.iter().filter(|(_, outcome)| outcome.is_err()).count();
    assert!(failed <= 20, "{failed} of 200 calls went to the dead server");
}

async fn follows_a_changing_set(url: &str) {
    let gate = Gate::default();
    let old = Rig::with(url, Limits::default(), |journal| gate.guard(journal)).await;
    let new = Rig::start(url).await;
    let (channel, endpoints) = connector(url).balance_changing([&old.url]).unwrap();
    let lab = LabClient::new(channel);
    let under_way = tokio::spawn(lab.work(100, 0));
    eventually(|| gate.arrived() == 1).await;

    endpoints.set([&new.url]).unwrap();
    call(&lab, 10).await;
    gate.open();
    assert_eq!(under_way.await.unwrap().unwrap(), 100);
    assert_eq!((count(&old), count(&new)), (1, 10));

    let address = lab.whoami().await.unwrap().address;
    endpoints.set([&old.url, "not a URL"]).unwrap_err();
    endpoints.set([&new.url]).unwrap();
    assert_eq!(lab.whoami().await.unwrap().address, address, "the connection was not kept");

    endpoints.set([""; 0]).unwrap();
    assert_unsent(&failure(lab.work(0, 0).await), ErrorKind::Connection);
    endpoints.set([&old.url, &new.url]).unwrap();
    assert_eq!(shares(&lab, 10, [&old, &new]).await, [5, 5]);
}

async fn follows_the_addresses_of_a_name(url: &str) {
    let (name, spots) = (Name::default(), [url; 3].map(Spot::new));
    let [mut leaving, staying, coming] =
        [spots[0].serve().await, spots[1].serve().await, spots[2].serve().await];
    name.point_to(&spots[..2]);
    let lab = LabClient::new(name.connector(url).balance_dns(Name::url(url)).await.unwrap());
    assert_eq!((shares(&lab, 20, [&leaving, &staying]).await, count(&coming)), ([10, 10], 0));

    name.point_to(&spots[1..]);
    leaving.stop().await.unwrap();
    // One of these may find the connection closed too late.
    lab.look_up(0, 0).await.unwrap();
    lab.look_up(0, 0).await.unwrap();
    call_until_reached(&lab, &coming).await;
}

/// The lookups of `name` in the next `seconds`, which pass at once.
async fn lookups_in(seconds: u32, name: &Name) -> usize {
    let before = name.lookups();
    tokio::time::pause();
    tokio::time::sleep(seconds * SECOND).await;
    tokio::time::resume();
    name.lookups() - before
}

#[tokio::test]
async fn resolves_a_name_every_ten_seconds_and_every_second_while_an_address_is_down() {
    let (name, [first, second, nobody]) = (Name::default(), [NETTY; 3].map(Spot::new));
    let (old, new) = (first.serve().await, second.serve().await);
    name.point_to([&first]);
    let lab = LabClient::new(name.connector(NETTY).balance_dns(Name::url(NETTY)).await.unwrap());
    call(&lab, 5).await;

    name.point_to([&second]);
    assert!((19..=21).contains(&lookups_in(200, &name).await));
    call(&lab, 5).await;
    assert_eq!([&old, &new].map(count), [5, 5], "the healthy address that left still gets calls");

    let source = lab.whoami().await.unwrap().address;
    name.point_to([]);
    assert!(lookups_in(20, &name).await > 0);
    name.point_to([&second, &nobody]);
    assert_eq!(lab.whoami().await.unwrap().address, source, "an empty answer changed the set");
    assert!(lookups_in(20, &name).await > 0);
    call(&lab, 5).await;
    assert_eq!(lab.whoami().await.unwrap().address, source, "the connection was not kept");
    // The ping of the new address fails in the background.
    for _ in 0..10 {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    assert!((19..=21).contains(&lookups_in(20, &name).await));

    drop(lab);
    assert_eq!(lookups_in(200, &name).await, 0);
}

#[tokio::test]
async fn an_endpoint_is_taken_back_after_a_dial_for_another_protocol_failed() {
    let (rigs, name) = ([Rig::start(NETTY).await, Rig::start(NETTY).await], Name::default());
    let first: std::net::SocketAddr = rigs[0].address().parse().unwrap();
    name.point_to_addresses([first]);
    let urls = [Name::url(NETTY), rigs[1].url.clone()];
    let channel = name.connector(NETTY).balance(urls).unwrap();
    let lab = LabClient::new(channel.clone());
    assert_eq!(shares(&lab, 10, rigs.each_ref()).await, [5, 5]);

    // The open connection stays, and only the one that the other protocol needs cannot be made.
    name.point_to_addresses([]);
    for _ in 0..2 {
        channel.remote_protocol().await.unwrap();
    }
    let before = count(&rigs[0]);
    while count(&rigs[0]) == before {
        crate::support::soon(call(&lab, 1)).await;
        assert!(count(&rigs[1]) < 2000, "the healthy endpoint gets no calls");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
