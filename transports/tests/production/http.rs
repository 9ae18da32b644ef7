//! What is particular to HTTP: idle connections, gateways, and HTTP/2's streams and flow control.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use avro_ipc::{Bytes, ErrorKind, Limits};
use avro_ipc_transports::Server;
use futures_util::future::join_all;
use futures_util::stream;
use h2::Reason;
use h2::server::{Connection, SendResponse};
use tokio::io::{DuplexStream, duplex};
use tokio::sync::mpsc::unbounded_channel;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::server::TlsStream;

use crate::harness::pipes::Piped;
use crate::harness::{SECOND, assert_maybe_sent, noise, sorted};
use crate::support::bare::{BarePeer, Framing};
use crate::support::failure;
use crate::support::lab::{Journal, LabClient};
use crate::support::pki::TRUSTED;
use crate::support::raw::{own_handshake, request};
use crate::support::rig::{HTTP, HTTPS, connector};

#[tokio::test(start_paused = true)]
async fn a_connection_is_used_again_only_within_four_seconds_of_its_last_request() {
    let piped = Piped::start(HTTP, Limits::default());
    let lab = piped.client(Limits { max_message_size: 10_000, ..Limits::default() }).await;
    let opened = piped.network.opened();
    for id in 0..3 {
        sleep(39 * SECOND / 10).await;
        assert_eq!((lab.work(id, 0).await.unwrap(), piped.network.opened()), (id, opened));
    }
    // The server sees nothing of this call, so its own idle time runs on.
    sleep(2 * SECOND).await;
    failure(lab.blob(noise(10_000)).await);
    sleep(21 * SECOND / 10).await;
    assert_eq!((lab.work(3, 0).await.unwrap(), piped.network.opened()), (3, opened + 1));
}

#[tokio::test(start_paused = true)]
async fn only_a_gateways_statuses_count_as_a_lost_connection() {
    for (status, attempts) in [(500, 1), (501, 1), (502, 3), (503, 3), (504, 3), (505, 1)] {
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        let open = move || {
            let ((near, far), counter) = (duplex(4096), counter.clone());
            tokio::spawn(async move {
                let mut gateway = BarePeer::server(far, HTTP).await;
                let head = format!("HTTP/1.1 {status} No\r\nContent-Length: 0\r\n\r\n");
                while gateway.receive().await.is_some() {
                    counter.fetch_add(1, SeqCst);
                    gateway.write(head.as_bytes()).await;
                }
            });
            std::future::ready(Ok(near))
        };
        let lab = LabClient::new(connector(HTTP).connect_with(HTTP, open).await.unwrap());
        for (call, attempts) in [(lab.work(1, 0), 1), (lab.look_up(2, 0), attempts)] {
            let error = failure(call.await);
            assert_maybe_sent(&error, ErrorKind::Connection);
            assert_eq!((error.http_status(), requests.swap(0, SeqCst)), (Some(status), attempts));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_on_a_new_http2_connection_keeps_to_a_low_limit_of_the_server() {
    let piped = Piped::start(HTTPS, Limits { max_in_flight: 2, ..Limits::default() });
    let lab = LabClient::new(piped.channel(Limits::default()).await);
    let calls = join_all((0..200).map(|id| tokio::spawn(lab.work(id, 10)))).await;
    assert!((0..).zip(calls).all(|(id, call)| call.unwrap().unwrap() == id));
    assert_eq!(sorted(piped.journal.started()), Vec::from_iter(0..200));
    assert!(piped.network.opened() < 10, "{} connections", piped.network.opened());
}

#[tokio::test(start_paused = true)]
async fn a_server_that_wants_a_certificate_is_not_dialled_over_and_over() {
    let tls = TRUSTED.issue("127.0.0.1").server().client_ca_pem(TRUSTED.pem()).unwrap();
    let (accepted, mut streams) = unbounded_channel();
    let streams =
        stream::poll_fn(move |cx| streams.poll_recv(cx).map(|next| Some(Ok((next?, None)))));
    let server = Server::builder().tls(tls).incoming(HTTPS, streams).unwrap();
    tokio::spawn(server.serve(Journal::default().server()));
    let dials = Arc::new(AtomicUsize::new(0));
    let counter = dials.clone();
    let open = move || {
        let (near, far) = duplex(1 << 16);
        counter.fetch_add(1, SeqCst);
        accepted.send(far).unwrap();
        std::future::ready(Ok(near))
    };
    let lab = LabClient::new(connector(HTTPS).connect_with(HTTPS, open).await.unwrap());
    assert_eq!(failure(lab.work(1, 0).await).kind(), ErrorKind::Connection);
    assert!(dials.load(SeqCst) <= 4, "{dials:?} connections");
}

/// The client reads its socket all along, so no write of the server's is blocked.
#[tokio::test(start_paused = true)]
async fn a_server_waits_for_an_http2_window_that_keeps_opening_and_drops_one_that_stays_shut() {
    let piped = Piped::start(HTTP, Limits::default());
    let mut builder = h2::client::Builder::new();
    builder.initial_window_size(70_000).initial_connection_window_size(1 << 20);
    let (mut sender, connection) = builder.handshake(piped.network.open()).await.unwrap();
    let connection = tokio::spawn(connection);
    let fill = [own_handshake(&LabClient::protocol()), request("fill", |out| out.int(300_000))];
    let mut call = async || {
        let (response, mut body) =
            sender.send_request(::http::Request::post(HTTP).body(()).unwrap(), false).unwrap();
        body.send_data(Bytes::from(Framing::Plain.frame(0, &fill.concat())), true).unwrap();
        response.await.unwrap().into_body()
    };

    let (mut reply, mut size) = (call().await, 0);
    while let Some(data) = reply.data().await {
        size += data.unwrap().len();
        if reply.flow_control().used_capacity() == 70_000 {
            sleep(29 * SECOND).await;
            reply.flow_control().release_capacity(70_000).unwrap();
        }
    }
    assert!(size > 300_000);
    sleep(600 * SECOND).await;

    let (_unread, start) = (call().await, Instant::now());
    let _ = timeout(60 * SECOND, connection).await.expect("the connection stays open");
    assert_eq!(start.elapsed().as_secs(), 30);
}

type Http2 = Connection<TlsStream<DuplexStream>, Bytes>;
type Pending = JoinHandle<Result<i64, avro_ipc::CallError>>;

/// A client whose first call an HTTP/2 server has taken, leaving no stream for another.
struct Crowded {
    lab: LabClient,
    first: Pending,
    connection: Http2,
    stream: SendResponse<Bytes>,
    /// The server that the client's later connections reach.
    next: Piped,
}

impl Crowded {
    async fn start() -> Self {
        let (next, moved) =
            (Piped::start(HTTPS, Limits::default()), Arc::new(AtomicBool::new(false)));
        let (network, has_moved) = (next.network.clone(), moved.clone());
        let (accepted, mut connections) = unbounded_channel();
        let open = move || {
            if has_moved.load(SeqCst) {
                return std::future::ready(Ok(network.open()));
            }
            let ((near, far), accepted) = (duplex(1 << 16), accepted.clone());
            tokio::spawn(async move { accepted.send(accept_http2(far).await?).ok() });
            std::future::ready(Ok(near))
        };
        let lab = LabClient::new(connector(HTTPS).connect_with(HTTPS, open).await.unwrap());
        let first = tokio::spawn(lab.work(1, 0));
        let mut connection = connections.recv().await.unwrap();
        let (_, stream) = connection.accept().await.unwrap().unwrap();
        moved.store(true, SeqCst);
        let mut crowded = Self { lab, first, connection, stream, next };
        crowded.settle().await;
        crowded
    }

    /// Lets the connection work, on which no other request may come.
    async fn settle(&mut self) {
        let next = timeout(SECOND / 10, self.connection.accept()).await;
        assert!(!matches!(next, Ok(Some(Ok(_)))), "a second stream was opened");
    }

    /// hyper parks the first of these with h2, and keeps the second in its queue.
    async fn queue_two(&mut self) -> [Pending; 2] {
        let calls = [2, 3].map(|id| tokio::spawn(self.lab.work(id, 0)));
        self.settle().await;
        assert_eq!(self.next.network.opened(), 0);
        calls
    }
}

async fn accept_http2(socket: DuplexStream) -> Option<Http2> {
    let socket = TRUSTED.issue("127.0.0.1").http2_acceptor().accept(socket).await.ok()?;
    h2::server::Builder::new().max_concurrent_streams(1).handshake(socket).await.ok()
}

#[tokio::test(start_paused = true)]
async fn requests_that_wait_for_an_http2_stream_move_on_when_the_connection_ends() {
    for with_go_away in [false, true] {
        let mut crowded = Crowded::start().await;
        let queued = crowded.queue_two().await;
        if with_go_away {
            crowded.connection.graceful_shutdown();
            crowded.settle().await;
        }
        drop(crowded.connection);
        for (id, call) in (2..).zip(queued) {
            assert_eq!(call.await.unwrap().unwrap(), id);
        }
        assert_maybe_sent(&failure(crowded.first.await.unwrap()), ErrorKind::Connection);
        assert_eq!(sorted(crowded.next.journal.started()), [2, 3]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_http2_stream_is_sent_again_only_if_it_was_refused() {
    for reason in [Reason::REFUSED_STREAM, Reason::CANCEL, Reason::INTERNAL_ERROR] {
        let mut crowded = Crowded::start().await;
        crowded.stream.send_reset(reason);
        crowded.settle().await;
        let outcome = crowded.first.await.unwrap();
        if reason == Reason::REFUSED_STREAM {
            assert_eq!((outcome.unwrap(), crowded.next.journal.started()), (1, vec![1]));
        } else {
            assert_maybe_sent(&failure(outcome), ErrorKind::Connection);
            assert_eq!(crowded.next.journal.started(), [0; 0]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_a_go_away_counts_as_taken_is_not_sent_again() {
    for reason in [Reason::NO_ERROR, Reason::INTERNAL_ERROR, Reason::REFUSED_STREAM] {
        let mut crowded = Crowded::start().await;
        crowded.connection.abrupt_shutdown(reason);
        crowded.settle().await;
        drop(crowded.connection);
        assert_maybe_sent(&failure(crowded.first.await.unwrap()), ErrorKind::Connection);
        assert_eq!(crowded.next.journal.started(), [0; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_authority_of_http2_is_what_the_host_header_of_http1_would_be() {
    for (url, host, expected) in [
        ("https://127.0.0.1/rpc", None, "127.0.0.1"),
        ("https://127.0.0.1:443/rpc", None, "127.0.0.1"),
        ("https://127.0.0.1:8443/rpc", None, "127.0.0.1:8443"),
        ("https://127.0.0.1/rpc", Some("users.test"), "users.test"),
    ] {
        let (accepted, mut connections) = unbounded_channel();
        let open = move || {
            let ((near, far), accepted) = (duplex(1 << 16), accepted.clone());
            tokio::spawn(async move { accepted.send(accept_http2(far).await?).ok() });
            std::future::ready(Ok(near))
        };
        let connector =
            host.into_iter().fold(connector(url), |it, host| it.header("Host", host).unwrap());
        let _call = tokio::spawn(
            LabClient::new(connector.connect_with(url, open).await.unwrap()).work(1, 0),
        );
        let (request, _) = connections.recv().await.unwrap().accept().await.unwrap().unwrap();
        assert_eq!(request.uri().to_string(), format!("https://{expected}/rpc"));
        assert!(!request.headers().contains_key("host"));
    }
}
