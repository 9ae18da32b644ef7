//! What the client sends, what it caches, and how it takes answers that no sound registry gives.
//! `interop-tests` runs it against a real one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc_data::registry::{Client, ErrorKind, Version};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::{assert_says, schema};

type Requests = Arc<Mutex<Vec<String>>>;

/// Answers each request with the status and body, in single quotes, that `answer` gives its path.
async fn canned(answer: impl Fn(&str) -> (u16, String) + Send + 'static) -> (String, Requests) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, requests) =
        (format!("http://{}", listener.local_addr().unwrap()), Requests::default());
    let log = requests.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = String::new();
            while !request.ends_with(if request.starts_with("GET") { "\r\n\r\n" } else { "]}" }) {
                request.push(stream.read_u8().await.unwrap().into());
            }
            let (status, body) = answer(request.split(' ').nth(1).unwrap());
            log.lock().unwrap().push(request);
            let body = body.replace('\'', "\"");
            let reply =
                format!("HTTP/1.1 {status} -\r\nconnection: close\r\nlocation: /\r\n\r\n{body}");
            // A client that refuses a long answer closes before its end.
            let _ = stream.write_all(reply.as_bytes()).await;
        }
    });
    (url, requests)
}

const AN_INT: &str = r"{'id':7,'version':1,'schema':'\'int\''}";

#[tokio::test]
async fn what_cannot_change_is_fetched_once() {
    let (url, requests) = canned(|_| (200, AN_INT.into())).await;
    let client = Client::new(&url).unwrap();
    let deserializer = client.deserializer::<f64>();
    for _ in 0..3 {
        let message = client.serializer::<i32>("s").await.unwrap().serialize(&5).unwrap();
        assert_eq!(deserializer.deserialize(&message).await.unwrap(), 5.0);
        assert_eq!(client.schema(7).await.unwrap(), schema("'int'"));
        assert_eq!(client.version("s", Version::Number(1)).await.unwrap().id, 7);
    }
    assert_eq!(requests.lock().unwrap().len(), 3);
    client.version("s", Version::Latest).await.unwrap();
    client.version("s", Version::Latest).await.unwrap();
    assert_eq!(requests.lock().unwrap().len(), 5);
}

#[tokio::test]
async fn credentials_are_sent_and_a_subject_stays_one_segment() {
    let (url, requests) = canned(|_| (200, "[1]".into())).await;
    let builder = || Client::builder(&format!("{url}/api/"));
    for builder in [builder().basic_auth("me", "pw"), builder().bearer_token("t0ken")] {
        assert_eq!(builder.build().unwrap().versions("a/b ?#%").await.unwrap(), [1]);
    }
    assert_eq!(
        builder().build().unwrap().versions("..").await.unwrap_err().kind(),
        ErrorKind::Invalid
    );
    let requests = requests.lock().unwrap();
    assert_says(&requests[0], "GET /api/subjects/a%2Fb%20%3F%23%25/versions ");
    assert_says(&requests[0], "authorization: Basic bWU6cHc=\r\n");
    assert_says(&requests[1], "authorization: Bearer t0ken\r\n");
}

#[tokio::test]
async fn refusals_and_bad_answers_have_their_kinds() {
    for (status, body, kind, cause) in [
        (
            404,
            r"{'error_code':40403,'message':'no\u001b'}",
            ErrorKind::SchemaNotFound,
            r"40403: no\u{1b}",
        ),
        (422, "{'error_code':42202}", ErrorKind::InvalidVersion, "42202"),
        (403, "{'error_code':40301}", ErrorKind::Forbidden, "40301"),
        (502, "<html>Bad Gateway", ErrorKind::Unavailable, "502: <html>Bad Gateway"),
        (307, "", ErrorKind::Refused, "307"),
        (200, "<html>", ErrorKind::BadAnswer, "is not JSON"),
        (200, "{}", ErrorKind::BadAnswer, "has no valid \"schema\""),
        (200, "{'schema':'{}'}", ErrorKind::BadAnswer, "is no valid schema"),
        (200, "{'schemaType':'PROTOBUF'}", ErrorKind::BadAnswer, "a PROTOBUF schema"),
        (200, &" ".repeat(17 << 20), ErrorKind::BadAnswer, "passes 16777216 bytes"),
    ] {
        let body = body.to_owned();
        let (url, _) = canned(move |_| (status, body.clone())).await;
        let error = Client::new(&url).unwrap().schema(1).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_says(error, cause);
    }
}

#[tokio::test]
async fn references_may_form_a_cycle_but_must_end() {
    for step in [0, 1] {
        let (url, requests) = canned(move |path| {
            // References are asked for even if they have been soft-deleted.
            let path = if path.contains("/versions/") {
                path.strip_suffix("?deleted=true").unwrap()
            } else {
                path
            };
            let version: u32 = path.rsplit('/').next().unwrap().parse().unwrap();
            let references = format!("[{{'name':'n','subject':'s','version':{}}}]", version + step);
            (
                200,
                AN_INT
                    .replace('}', &format!(",'references':{references}}}"))
                    .replace(":1,", &format!(":{version},")),
            )
        })
        .await;
        let outcome = Client::new(&url).unwrap().schema(1).await;
        if step == 0 {
            assert_eq!((outcome.unwrap(), requests.lock().unwrap().len()), (schema("'int'"), 2));
        } else {
            assert_says(outcome.unwrap_err(), "more than 1000 schemas");
        }
    }
}

#[tokio::test]
async fn a_silent_registry_times_out_and_the_error_holds_no_password() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://me:secret@{}", silent.local_addr().unwrap());
    let client = Client::builder(&url).timeout(Duration::from_millis(50)).build().unwrap();
    let error = client.subjects().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert!(!format!("{error:?} {client:?}").contains("secret"));
}

#[test]
fn wrong_settings_fail_when_the_client_is_built() {
    let not_pem = tempfile::NamedTempFile::new().unwrap();
    for (builder, cause) in [
        (Client::builder("localhost:8081"), "must start with http://"),
        (Client::builder("http://127.0.0.1").ca_file(not_pem.path()), "need https://"),
        (Client::builder("https://127.0.0.1").ca_file(not_pem.path()), "no PEM certificate"),
    ] {
        assert_says(builder.build().unwrap_err(), cause);
    }
}
