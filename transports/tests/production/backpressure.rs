//! Past the limits on calls and connections, callers wait and nothing piles up.

use avro_ipc::{ErrorKind, Limits};
use futures_util::future::join_all;
use futures_util::stream;
use tokio::io::{AsyncWriteExt, BufWriter, duplex};
use tokio::net::TcpSocket;
use tokio::time::{Instant, sleep, timeout};

use crate::harness::gate::Gate;
use crate::harness::pipes::Piped;
use crate::harness::process::tasks;
use crate::harness::{
    MIB, SECOND, assert_unsent, every, multiplexed, noise, settle, simulate, stateful,
};
use crate::support::bare::Framing;
use crate::support::lab::{Journal, LabClient};
use crate::support::rig::{NETTY, Rig, builder, connector};
use crate::support::{assert_mentions, eventually, failure, raw};

fn in_flight(max_in_flight: usize) -> Limits {
    Limits { max_in_flight, ..Limits::default() }
}

/// Offers more calls than the default limit, of which one side must let exactly 1,024 through.
async fn holds_calls_back(url: &str, client: Limits, server: Limits) {
    let gate = Gate::default();
    let piped = Piped::with(url, server, |journal| gate.guard(journal));
    let lab = piped.client(client).await;
    let calls: Vec<_> = (0..1030).map(|id| tokio::spawn(lab.work(id, 0))).collect();
    settle().await;
    assert_eq!(gate.arrived(), 1024);
    let other = piped.client(Limits::default()).await;
    let beside = tokio::spawn(other.work(1030, 0));
    settle().await;
    assert_eq!(gate.arrived(), 1025);

    gate.open();
    for (id, call) in (0..).zip(calls.into_iter().chain([beside])) {
        assert_eq!(call.await.unwrap().unwrap(), id);
    }
}

#[test]
fn a_client_has_1024_calls_in_flight_and_the_rest_wait() {
    simulate(every, async |url| holds_calls_back(url, Limits::default(), in_flight(2000)).await);
}

#[test]
fn a_server_runs_1024_calls_of_a_connection_and_the_rest_wait() {
    simulate(multiplexed, async |url| {
        holds_calls_back(url, in_flight(2000), Limits::default()).await;
    });
}

#[test]
fn a_server_pauses_a_connection_whose_running_calls_hold_a_messages_worth() {
    simulate(stateful, async |url| {
        let (gate, limits) =
            (Gate::default(), Limits { max_message_size: 100_000, ..Limits::default() });
        let piped = Piped::with(url, limits, |journal| gate.guard(journal));
        let lab = piped.client(Limits::default()).await;
        let calls = tokio::spawn(join_all([(); 20].map(|()| lab.blob(noise(30_000)))));
        settle().await;
        assert_eq!(gate.arrived(), 4);
        gate.open();
        assert!(calls.await.unwrap().into_iter().all(|echoed| echoed.unwrap() == noise(30_000)));
    });
}

#[test]
fn a_call_that_times_out_waiting_for_room_is_never_sent() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits::default());
        let lab = piped.client(in_flight(1)).await;
        let first = tokio::spawn(lab.work(1, 5000));
        settle().await;
        let error = failure(lab.work(2, 0).timeout(SECOND).await);
        assert_unsent(&error, ErrorKind::Timeout);
        assert_mentions(&error, &["Limits::max_in_flight"]);
        first.await.unwrap().unwrap();
        lab.work(3, 0).await.unwrap();
        assert_eq!(piped.journal.started(), [1, 3]);
    });
}

#[test]
fn abandoned_calls_still_count_against_the_servers_limits() {
    simulate(every, async |url| {
        let gate = Gate::default();
        let limits = Limits { max_connections: 2, ..in_flight(4) };
        let piped = Piped::with(url, limits, |journal| gate.guard(journal));
        let lab = piped.client(Limits::default()).await;
        for id in 0..40 {
            failure(lab.work(id, 0).timeout(SECOND / 10).await);
        }
        assert!((2..=8).contains(&gate.arrived()), "{} handlers run", gate.arrived());
        gate.open();
        assert_eq!(lab.work(40, 0).await.unwrap(), 40);
    });
}

#[test]
fn handlers_are_cancelled_when_their_caller_leaves_at_the_limit() {
    simulate(every, async |url| {
        let piped = Piped::start(url, in_flight(4));
        let baseline = tasks();
        let lab = piped.client(Limits::default()).await;
        join_all((0..4).map(|id| lab.linger(id).timeout(SECOND))).await;
        drop(lab);
        sleep(5 * SECOND).await;
        assert_eq!((piped.journal.finished().len(), tasks()), (4, baseline));
    });
}

#[test]
fn a_connection_past_the_limit_waits_until_another_closes() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits { max_connections: 2, ..Limits::default() });
        let first = piped.client(Limits::default()).await;
        let second = piped.client(Limits::default()).await;
        let start = Instant::now();
        let third = async {
            assert_eq!(piped.client(Limits::default()).await.work(3, 0).await.unwrap(), 3);
            assert!(start.elapsed() >= SECOND);
        };
        let leave = async {
            sleep(SECOND).await;
            assert_eq!(second.work(2, 0).await.unwrap(), 2);
            drop(first);
        };
        tokio::join!(third, leave);
        assert_eq!(piped.journal.started(), [2, 3]);
    });
}

#[test]
fn one_way_senders_wait_for_a_server_that_is_behind() {
    simulate(stateful, async |url| {
        let gate = Gate::default();
        let piped = Piped::with(url, in_flight(4), |journal| gate.guard(journal));
        let (lab, data) = (piped.client(in_flight(4)).await, noise(40_000));
        let mut sent = 0;
        while sent < 1000 && lab.note_blob(data.clone()).timeout(SECOND).await.is_ok() {
            sent += 1;
        }
        assert!((4..30).contains(&sent), "{sent} calls were sent");
        gate.open();
        settle().await;
        // The call that timed out was under way, and is not cut in half.
        assert_eq!(piped.journal.finished(), vec![40_000; sent + 1]);
    });
}

#[test]
fn a_client_that_never_reads_gets_no_more_work_and_is_dropped() {
    simulate(multiplexed, async |url| {
        let gate = Gate::default();
        gate.open();
        let limits = Limits { max_connections: 2, ..in_flight(16) };
        let piped = Piped::with(url, limits, |journal| gate.guard(journal));
        let (deaf, data) = (piped.client(Limits::default()).await, noise(40_000));
        piped.network.deafen();
        let _calls: Vec<_> = (0..500).map(|_| tokio::spawn(deaf.blob(data.clone()))).collect();
        settle().await;
        assert!((1..40).contains(&gate.arrived()), "{} replies were made", gate.arrived());

        let other = piped.client(Limits::default()).await;
        let busy = tokio::spawn(other.linger(0).timeout(600 * SECOND));
        sleep(31 * SECOND).await;
        // There is room for this connection only if the deaf one has gone.
        assert_eq!(piped.client(Limits::default()).await.work(1, 0).await.unwrap(), 1);
        assert!(!busy.is_finished());
    });
}

#[test]
fn an_http_client_that_pipelines_and_never_reads_gets_no_more_work_and_is_dropped() {
    simulate(
        |url| !multiplexed(url),
        async |url| {
            let gate = Gate::default();
            gate.open();
            let limits = Limits { max_connections: 1, ..Limits::default() };
            let piped = Piped::with(url, limits, |journal| gate.guard(journal));
            let fill = raw::request("fill", |out| out.int(40_000));
            let call = [raw::own_handshake(&LabClient::protocol()), fill].concat();
            let mut deaf = piped.network.open();
            deaf.write_all(&Framing::HttpRequest.frame(0, &call).repeat(200)).await.unwrap();
            sleep(31 * SECOND).await;
            assert!((1..40).contains(&gate.arrived()), "{} replies were made", gate.arrived());
            assert_eq!(piped.client(Limits::default()).await.work(1, 0).await.unwrap(), 1);
        },
    );
}

/// Such a stream takes the writes, and it is the flush that waits.
#[tokio::test(start_paused = true)]
async fn a_client_that_never_reads_is_dropped_from_a_stream_that_buffers() {
    let (mut deaf, socket) = duplex(1024);
    let streams = stream::iter([Ok((BufWriter::new(socket), None))]);
    let server = builder(NETTY).incoming(NETTY, streams).unwrap();
    let fill = raw::request("fill", |out| out.int(4000));
    let call = [raw::own_handshake(&LabClient::protocol()), fill].concat();
    deaf.write_all(&raw::pack(1, &[&call])).await.unwrap();
    let start = Instant::now();
    let serving = server.serve(Journal::default().server());
    timeout(60 * SECOND, serving).await.expect("the connection stays open").unwrap();
    assert_eq!(start.elapsed().as_secs(), 30);
}

crate::on_every_tcp_transport!(large_messages_pass_through_tiny_socket_buffers);

async fn large_messages_pass_through_tiny_socket_buffers(url: &str) {
    fn tiny() -> TcpSocket {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_send_buffer_size(2048).unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        socket.set_nodelay(true).unwrap();
        socket
    }
    let socket = tiny();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let server = builder(url).listener(url, socket.listen(64).unwrap()).unwrap();
    let rig = Rig::serving(server, |journal| journal.server().into());
    let channel = connector(url).connect_with(&rig.url, move || tiny().connect(address)).await;
    let lab = LabClient::new(channel.unwrap());

    let sizes = [100_000, 3, 20_000, 16_384, 1, 70_000];
    let (echoed, filled, noted) = tokio::join!(
        join_all(sizes.map(|size| lab.blob(noise(size)))),
        lab.fill(MIB as i32 / 8),
        lab.note_blob(noise(50_000)),
    );
    for (size, echoed) in sizes.into_iter().zip(echoed) {
        assert!(echoed.unwrap() == noise(size), "{size} bytes came back changed");
    }
    assert!(filled.unwrap() == vec![7; MIB / 8]);
    noted.unwrap();
    eventually(|| rig.journal.finished() == [50_000]).await;
}
