//! What is particular to HTTP: statuses, headers, the pool, HTTP/2, and mounting in axum.

use std::collections::HashSet;
use std::time::Duration;

use avro_ipc::{ErrorKind, Limits};
use avro_ipc_transports::{Connector, HttpService, connect};
use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use futures_util::FutureExt;
use futures_util::future::join_all;
use http::StatusCode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tower::ServiceExt;

use crate::support::lab::{Journal, LabClient, LabServer};
use crate::support::raw::{own_handshake, request};
use crate::support::rig::{HTTP, Rig};
use crate::support::{assert_mentions, failure, soon};

/// The head of the response to a request whose body is declared to have `length` bytes.
async fn exchange(socket: &mut TcpStream, method: &str, length: usize, body: &[u8]) -> String {
    let head = format!("{method} /any HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n\r\n");
    socket.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
    let mut response = [0; 4096];
    let size = soon(socket.read(&mut response)).await.unwrap();
    String::from_utf8_lossy(&response[..size]).into_owned()
}

fn framed(message: &[u8], terminators: usize) -> Vec<u8> {
    [&(message.len() as u32).to_be_bytes(), message, &vec![0; 4 * terminators]].concat()
}

#[tokio::test]
async fn bad_requests_get_their_status_and_cause() {
    let limits = Limits {
        max_message_size: 1000,
        stall_timeout: Duration::from_millis(50),
        ..Limits::default()
    };
    let rig = Rig::with_limits(HTTP, limits).await;
    let cases: [(_, _, &[u8], &[&str]); 6] = [
        ("PUT", 0, b"", &["405", "allow: POST"]),
        ("POST", 0, b"", &["400", "zero length"]),
        ("POST", 7, &framed(b"abc", 0), &["400", "zero length"]),
        ("POST", 4, &[0xff; 4], &["400", "negative length"]),
        ("POST", 1 << 30, &1001_u32.to_be_bytes(), &["413", "1001", "Limits::max_message_size"]),
        ("POST", 100, &framed(b"abc", 0), &["408", "Limits::stall_timeout"]),
    ];
    for (method, length, body, expected) in cases {
        let mut socket = TcpStream::connect(rig.address()).await.unwrap();
        assert_mentions(&exchange(&mut socket, method, length, body).await, expected);
    }
}

#[tokio::test]
async fn the_second_terminator_that_java_sends_is_ignored() {
    let rig = Rig::start(HTTP).await;
    let handshake = own_handshake(&LabServer::protocol());
    let body = framed(&[handshake, request("whoami", |_| {})].concat(), 2);
    let mut socket = TcpStream::connect(rig.address()).await.unwrap();
    for _ in 0..2 {
        let response = exchange(&mut socket, "POST", body.len(), &body).await;
        assert_mentions(
            &response,
            &["200 OK", "content-type: avro/binary", "content-length", "127.0.0.1"],
        );
    }
}

#[tokio::test]
async fn the_service_mounts_in_axum_and_the_client_sends_headers_and_reports_statuses() {
    let require_key = async |request: Request, next: Next| match request.headers().get("x-key") {
        Some(key) if key == "open" => next.run(request).await,
        _ => (StatusCode::FORBIDDEN, "no\u{1b} key").into_response(),
    };
    let service = HttpService::new(Journal::default().server());
    let router = Router::new().route_service("/v1/rpc", service).layer(from_fn(require_key));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let root = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());

    let keyed = Connector::new().header("X-Key", "open").unwrap();
    let lab = |connector: &Connector, path| {
        LabClient::new(connector.connect_lazy(format!("{root}{path}")).unwrap())
    };
    assert_eq!(lab(&keyed, "/v1/rpc?x=1").work(1, 0).await.unwrap(), 1);
    assert_eq!(failure(lab(&keyed, "/other").work(1, 0).await).http_status(), Some(404));
    let forbidden = failure(lab(&Connector::new(), "/v1/rpc").work(1, 0).await);
    assert_eq!(forbidden.http_status(), Some(403));
    assert_mentions(&forbidden, &[r"403 Forbidden: no\u{1b} key"]);
}

#[test]
fn a_header_cannot_smuggle_another() {
    for (name, value) in [("a", "b\r\nc: d"), ("a: b\r\nc", "d"), ("Content-Length", "1")] {
        assert_eq!(Connector::new().header(name, value).unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[tokio::test]
async fn http1_reuses_connections_and_http2_shares_one() {
    async fn sources(lab: &LabClient, at_once: usize) -> HashSet<String> {
        let callers = join_all((0..at_once).map(|_| lab.whoami())).await;
        callers.into_iter().map(|caller| caller.unwrap().address.unwrap()).collect()
    }
    for (url, at_once) in [(HTTP, 1), ("https://127.0.0.1:0", 50)] {
        let rig = Rig::start(url).await;
        let lab = rig.client().await;
        let first = sources(&lab, 1).await;
        for _ in 0..5 {
            assert_eq!(sources(&lab, at_once).await, first, "{url}");
        }
    }
}

#[tokio::test]
async fn a_pooled_connection_that_the_server_closed_fails_no_call() {
    for url in [HTTP, "https://127.0.0.1:0"] {
        let mut rig = Rig::start(url).await;
        let lab = rig.client().await;
        for id in 0..3 {
            assert_eq!(lab.work(id, 0).await.unwrap(), id);
            assert_eq!(rig.journal.started(), [id]);
            rig.stop().await.unwrap();
            rig = Rig::start(&rig.url).await;
        }
    }
}

#[tokio::test]
async fn a_page_that_is_not_avro_is_an_error() {
    let router = Router::new().fallback(async || "<html>Welcome</html>");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    let error = failure(LabClient::new(connect(url).await.unwrap()).work(1, 0).await);
    assert_eq!(error.kind(), ErrorKind::Malformed);
    assert_mentions(&error, &["not Avro", "<html>"]);
}

#[tokio::test]
async fn a_burst_of_abandoned_calls_does_not_end_an_http2_connection() {
    let rig = Rig::start("https://127.0.0.1:0").await;
    let lab = rig.client().await;
    let first = lab.whoami().await.unwrap().address;
    for turns in 0..8 {
        let mut burst = Box::pin(join_all((0..30).map(|_| lab.work(0, 0))));
        for _ in 0..turns {
            if futures_util::FutureExt::now_or_never(&mut burst).is_some() {
                break;
            }
            tokio::task::yield_now().await;
        }
        drop(burst);
        assert_eq!(lab.whoami().await.unwrap().address, first);
    }
}

#[test]
fn the_service_answers_a_ready_call_without_a_runtime() {
    let ping = [own_handshake(&LabClient::protocol()), request("", |_| {})].concat();
    let body = [&(ping.len() as u32).to_be_bytes()[..], &ping, &[0; 4]].concat();
    let post = Request::post("/").body(axum::body::Body::from(body)).unwrap();
    let response = HttpService::new(Journal::default().server()).oneshot(post).now_or_never();
    assert_eq!(response.unwrap().unwrap().status(), StatusCode::OK);
}

#[tokio::test]
async fn a_caller_whose_calls_fail_at_once_lets_other_tasks_run() {
    let rig = Rig::start(HTTP).await;
    let limits = Limits { max_message_size: 10_000, ..Limits::default() };
    let lab = LabClient::new(rig.connector().limits(limits).connect(&rig.url).await.unwrap());
    lab.work(1, 0).await.unwrap();
    let (other, text) = (tokio::spawn(async {}), "x".repeat(10_000));
    for _ in 0..1000 {
        assert_eq!(failure(lab.echo(&text).await).kind(), ErrorKind::TooLarge);
    }
    assert!(other.is_finished());
}
