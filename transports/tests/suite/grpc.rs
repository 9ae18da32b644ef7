//! What another library sees of our gRPC server, and what our client makes of another's.

use std::convert::Infallible;
use std::time::Duration;

use avro_ipc::dynamic::{DynamicServer, Value};
use avro_ipc::layer::from_fn;
use avro_ipc::schema::Protocol;
use avro_ipc::{Bytes, ErrorKind, Limits, Responder, Router, Status, SystemError};
use avro_ipc_transports::{Server, connect};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, Response};
use http_body_util::StreamBody;
use hyper::body::Frame;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpListener;

use crate::support::grpc::{GZIP, PlainClient, compressed, framed, gzip};
use crate::support::lab::{LabClient, LabServer};
use crate::support::raw::encoded;
use crate::support::rig::{GRPC, HTTP, NETTY, Rig, SOCKET};
use crate::support::{assert_mentions, eventually, failure, soon};

const ECHO: &str = "/test.Lab/echo";
const WORK: &str = "/test.Lab/work";
const HEALTH: &str = "/grpc.health.v1.Health/Check";

fn text(text: &str) -> Vec<u8> {
    framed(&encoded(|out| out.string(text)))
}

/// A service whose one message answers with the service's name.
fn named(name: &'static str) -> Responder {
    let text = r#"{"protocol":"NAME","messages":{"echo":{"request":[],"response":"string"}}}"#;
    let protocol = Protocol::parse(&text.replace("NAME", name)).unwrap();
    DynamicServer::new(protocol, move |_| async move { Ok(Value::from(name)) }).into()
}

#[tokio::test]
async fn answers_with_the_bytes_of_javas_server() {
    let rig = Rig::start(GRPC).await;
    let client = PlainClient::connect(&rig).await;
    for (path, request, response) in [
        (ECHO, text("hi"), &b"\x00\x04hi"[..]),
        (ECHO, framed(b"\x04hi and more"), b"\x00\x04hi"),
        (ECHO, text("refuse"), b"\x01\x02\x0e"),
        (ECHO, text("deny"), b"\x01\x00\x16denied\n\x1b[2J"),
        ("/test.Lab/note", framed(&[2, 0]), b""),
    ] {
        let answer = client.call(path, &[], request).await;
        assert_eq!((answer.verdict(), &answer.body[..]), ((0, false), &framed(response)[..]));
        assert_eq!(answer.header("content-type"), Some("application/grpc"));
        assert!(!answer.headers.keys().any(|name| name.as_str().starts_with("avro-ipc")));
    }
    assert_eq!(rig.journal.finished(), [1]);
}

#[tokio::test]
async fn takes_a_message_in_pieces_of_any_size_and_in_gzip() {
    let rig = Rig::start(GRPC).await;
    let client = PlainClient::connect(&rig).await;
    for request in [text("hi"), compressed(&gzip(b"\x04hi"))] {
        let pieces = request.into_iter().flat_map(|byte| [vec![byte], vec![]]);
        let body = StreamBody::new(stream::iter(pieces.map(|it| Ok(Frame::data(it.into())))));
        assert_eq!(client.stream(ECHO, &[GZIP], body).await.body, framed(b"\x00\x04hi"));
    }
    let empty = client.call("/test.Lab/whoami", &[GZIP], compressed(&gzip(b""))).await;
    assert_eq!(empty.verdict(), (0, false));
}

#[tokio::test]
async fn refuses_a_faulty_request_by_name_and_runs_nothing() {
    let rig = Rig::start(GRPC).await;
    let client = PlainClient::connect(&rig).await;
    let work = || framed(&[2, 0]);
    for (path, headers, body, status, cause) in [
        ("/other.Lab/work", &[][..], work(), 12, "this server has test.Lab"),
        ("/test.Lab/rest", &[], work(), 12, "no message \"rest\""),
        ("/test.Lab/", &[], work(), 12, "/<protocol>/<message>"),
        (WORK, &[], vec![], 13, "no message"),
        (WORK, &[], work().repeat(2), 13, "more than one message"),
        (WORK, &[], work()[..3].to_vec(), 13, "ends inside"),
        (WORK, &[], work()[..6].to_vec(), 13, "ends inside"),
        (WORK, &[], framed(&[2]), 3, "work"),
        (WORK, &[], compressed(&gzip(&[2, 0])), 13, "no grpc-encoding"),
        (WORK, &[GZIP], compressed(&[2, 0]), 13, "gzip"),
        (WORK, &[("grpc-encoding", "deflate")], work(), 12, "deflate"),
        (WORK, &[("grpc-timeout", "soon")], work(), 3, "grpc-timeout"),
        (WORK, &[("grpc-timeout", "0n")], work(), 4, ""),
        (WORK, &[("key-bin", "?")], work(), 13, "key-bin"),
        (WORK, &[("avro-ipc-handshake-bin", "AAAA")], work(), 13, "handshake"),
        (WORK, &[("avro-ipc-handshake-length", "3")], work(), 13, "garbled"),
    ] {
        let answer = client.call(path, headers, body).await;
        assert_eq!((answer.verdict(), answer.body.len()), ((status, true), 0), "{answer:?}");
        assert_mentions(&answer.text(), &[cause]);
    }
    assert_eq!(rig.journal.started(), [0; 0]);
}

#[tokio::test]
async fn a_status_a_pause_and_a_refusal_are_trailers() {
    let guard = from_fn(|request, _| async move {
        assert!(request.context().peer().protocol().is_none());
        let error = SystemError::refusal(Status::ResourceExhausted, "100% ü");
        Err(error.with_retry_after(Duration::from_secs(2)).into())
    });
    let rig = Rig::with(GRPC, Limits::default(), |lab| lab.server().layer(guard)).await;
    let answer = PlainClient::connect(&rig).await.call(ECHO, &[], text("")).await;
    assert_eq!((answer.verdict(), answer.body.len()), ((8, true), 0));
    assert_eq!(answer.header("grpc-message"), Some("100%25%20%C3%BC"));
    assert_eq!(answer.header("grpc-retry-pushback-ms"), Some("2000"));
}

#[tokio::test]
async fn our_client_gets_the_whole_of_a_long_error_and_every_metadata_entry() {
    let guard = from_fn(|request, next| async move {
        let Some(size) = request.metadata().get_str("size") else { return next.run(request).await };
        let text = "ü".repeat(size.parse().unwrap());
        Err(SystemError::new(text).with_status(Status::Aborted).into())
    });
    let rig = Rig::with(GRPC, Limits::default(), |lab| lab.server().layer(guard)).await;
    let lab = rig.client().await;
    for size in [400, 401, 100_000] {
        let error = failure(lab.echo("").metadata("size", size.to_string()).await);
        assert_eq!(error.status(), Status::Aborted);
        assert!(error.remote_text() == Some(&"ü".repeat(size)));
    }
    let seen = lab.whoami().metadata("Odd key", " ").metadata("te", "x").await.unwrap().metadata;
    assert_eq!((seen.len(), &seen["Odd key"][..], &seen["te"][..]), (2, &b" "[..], &b"x"[..]));
    let error = failure(lab.work(1, 0).metadata("large", "x".repeat(20_000)).await);
    assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::TooLarge, false));
}

#[tokio::test]
async fn headers_are_metadata_and_the_timeout_counts_from_the_head() {
    let mirror = from_fn(|request, next| async move {
        let (sent, left) = (request.metadata().clone(), request.context().remaining());
        let mut reply = next.run(request).await?;
        *reply.metadata_mut() = sent;
        reply.metadata_mut().insert("left", left.unwrap().as_millis().to_string());
        Ok(reply)
    });
    let rig = Rig::with(GRPC, Limits::default(), |lab| lab.server().layer(mirror)).await;
    let client = PlainClient::connect(&rig).await;
    let late = stream::once(async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        Ok(Frame::data(text("").into()))
    });
    let headers =
        [("grpc-timeout", "10M"), ("tenant", "a"), ("id-bin", "/wA="), ("user-agent", "x")];
    let answer = client.stream(ECHO, &headers, StreamBody::new(late)).await;
    let mirrored = ["tenant", "id-bin", "user-agent"].map(|name| answer.header(name));
    assert_eq!(mirrored, [Some("a"), Some("/wA"), None]);
    let left: u32 = answer.header("left").unwrap().parse().unwrap();
    assert!((570_000..599_900).contains(&left), "{left}");
}

#[tokio::test]
async fn a_reset_cancels_the_handler_and_spares_the_connection() {
    let rig = Rig::start(GRPC).await;
    let client = PlainClient::connect(&rig).await;
    tokio::select! {
        answer = client.call("/test.Lab/linger", &[], framed(&[2])) => panic!("{answer:?}"),
        () = eventually(|| rig.journal.started() == [1]) => {}
    }
    eventually(|| rig.journal.finished() == [1]).await;
    assert_eq!(client.call(ECHO, &[], text("")).await.verdict(), (0, false));
}

#[tokio::test]
async fn the_health_check_follows_the_server() {
    let server = Server::bind(GRPC).await.unwrap();
    let health = server.health();
    let rig = Rig::serving(server, |lab| lab.server().into());
    let client = PlainClient::connect(&rig).await;
    for (is_ready, status) in [(true, 1), (false, 2)] {
        health.set_ready(is_ready);
        for request in [&b""[..], b"\x0a\x08test.Lab"] {
            assert_eq!(client.call(HEALTH, &[], framed(request)).await.body, framed(&[8, status]));
        }
    }
    assert_eq!(client.call(HEALTH, &[], framed(b"\x0a\x01x")).await.verdict().0, 5);
    // The body of a streaming call need not end.
    let endless = StreamBody::new(stream::pending());
    let watch = soon(client.stream("/grpc.health.v1.Health/Watch", &[], endless)).await;
    assert_eq!(watch.verdict().0, 12);
}

#[tokio::test]
async fn the_path_chooses_the_service_and_a_handshake_cannot_overrule_it() {
    let rig = Rig::with(GRPC, Limits::default(), |lab| {
        let router = Router::new().route(lab.server()).route(named("a.B")).route(named("Bare"));
        router.alias("old.B", "a.B").into()
    })
    .await;
    let client = PlainClient::connect(&rig).await;
    for (service, name) in [("a.B", "a.B"), ("old.B", "a.B"), ("null.Bare", "Bare")] {
        let answer = client.call(&format!("/{service}/echo"), &[], framed(b"")).await;
        assert_eq!(answer.body[6..], encoded(|out| out.string(name)));
    }
    let of_lab = [&LabServer::protocol().md5()[..], &[0]].concat().repeat(2);
    let call = async |path, handshake: &[u8]| {
        let header = ("avro-ipc-handshake-bin", &*BASE64_STANDARD.encode(handshake));
        client.call(path, &[header], framed(&[2, 0])).await.verdict()
    };
    assert_eq!(call("/a.B/work", &of_lab).await, (3, true));
    assert_eq!(call("/test.Lab/rest", &[&of_lab[..], b"\x00\x08work"].concat()).await, (12, true));
    assert_eq!(rig.journal.started(), [0; 0]);
    assert_eq!(call(WORK, &of_lab).await, (0, false));
}

#[tokio::test]
async fn a_wrong_port_is_named() {
    for (url, named) in [(NETTY, "netty://"), (SOCKET, "socket://"), (HTTP, "http://")] {
        let rig = Rig::start(url).await;
        let lab = LabClient::new(connect(format!("grpc://{}", rig.address())).await.unwrap());
        assert_mentions(&failure(soon(lab.work(1, 0)).await), &[named]);
    }
    let rig = Rig::start(GRPC).await;
    let lab = LabClient::new(connect(format!("http://{}", rig.address())).await.unwrap());
    assert_mentions(&failure(soon(lab.work(1, 0)).await), &["this port speaks gRPC"]);
}

/// A client of a server that gives every call this body and these trailers.
async fn client_of(body: Vec<u8>, trailers: &[(&str, &str)], limits: Limits) -> LabClient {
    let trailers =
        trailers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    let (body, trailers) = (Bytes::from(body), HeaderMap::from_iter(trailers));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("grpc://{}", listener.local_addr().unwrap());
    let answer = service_fn(move |_| {
        let frames = [Frame::data(body.clone()), Frame::trailers(trailers.clone())];
        let body = StreamBody::new(stream::iter(frames).map(Ok::<_, Infallible>));
        let response = Response::builder().header("content-type", "application/grpc+avro");
        std::future::ready(response.header(GZIP.0, GZIP.1).body(body))
    });
    tokio::spawn(async move {
        let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
        server.serve_connection(TokioIo::new(listener.accept().await.unwrap().0), answer).await
    });
    let connector = avro_ipc_transports::Connector::new().limits(limits);
    LabClient::new(connector.connect_lazy(url).unwrap())
}

#[tokio::test]
async fn another_servers_failure_is_never_taken_for_a_result_or_a_refusal() {
    let (hi, ok) = (framed(b"\x00\x04hi"), &[("grpc-status", "0")][..]);
    let limits = Limits { max_message_size: 1000, ..Limits::default() };
    for (body, trailers, status, cause) in [
        (hi.clone(), &[("grpc-status", "14"), ("grpc-message", "a%20b")][..], 14, "a b"),
        (vec![], &[("grpc-status", "99")], 2, "UNKNOWN"),
        (hi.clone(), &[("x", "y")], 14, "without a gRPC status"),
        (vec![], ok, 13, "no response"),
        (hi.repeat(2), ok, 13, "more than one message"),
        (framed(&[0; 1001]), ok, 11, "Limits::max_message_size"),
        (compressed(&gzip(&[0; 1001])), ok, 11, "Limits::max_message_size"),
    ] {
        let error = failure(client_of(body, trailers, limits).await.echo("").await);
        assert_eq!((error.status().code(), error.may_have_been_sent()), (status, true), "{error}");
        assert_mentions(&error, &[cause]);
    }
    let lab = client_of(compressed(&gzip(&[0; 1000])), ok, limits).await;
    assert_eq!(lab.echo("").await.unwrap(), "");
}
