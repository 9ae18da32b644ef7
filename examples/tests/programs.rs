//! Each example, run as a reader would run it.

use std::process::Stdio;

use avro_ipc_transports::{ClientTls, Connector};
use examples::users::UserServiceClient;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

#[test]
fn each_example_prints_what_it_shows() {
    let examples: [(&str, &[&str]); 4] = [
        (
            env!("CARGO_BIN_EXE_users"),
            &["created user 1001", r#"name: "guest""#, "there is no user 7"],
        ),
        (
            env!("CARGO_BIN_EXE_trait-first"),
            &[r#"{"protocol":"Hello""#, "waved at 2", "good day to you too", "silence"],
        ),
        (
            env!("CARGO_BIN_EXE_dynamic-client"),
            &["has getUser", r#"{"id":1,"name":"guest","email":null}"#],
        ),
        (
            env!("CARGO_BIN_EXE_evolution"),
            &["both ways: true", "item 7 in main", r#"count: 1, name: "item 7""#],
        ),
    ];
    for (program, expected) in examples {
        let output = std::process::Command::new(program).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success() && expected.iter().all(|part| printed.contains(part)),
            "{program}: {output:?}"
        );
    }
}

#[cfg(unix)]
#[tokio::test]
async fn the_microservice_checks_clients_exports_metrics_and_stops_on_sigterm() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let (chain, key) = (directory.path().join("chain.pem"), directory.path().join("key.pem"));
    std::fs::write(&chain, identity.cert.pem()).unwrap();
    std::fs::write(&key, identity.signing_key.serialize_pem()).unwrap();
    let metrics =
        std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut service = Command::new(env!("CARGO_BIN_EXE_microservice"))
        .args(["netty+tls://127.0.0.1:0", &metrics])
        .args([&chain, &key, &chain])
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut printed = BufReader::new(service.stdout.take().unwrap()).lines();
    let url = printed.next_line().await.unwrap().unwrap().replace("listening on ", "");

    let client =
        |tls| UserServiceClient::new(Connector::new().tls(tls).connect_lazy(&url).unwrap());
    let anonymous = ClientTls::new().ca_file(&chain).unwrap();
    let known = client(anonymous.clone().identity_files(&chain, &key).unwrap());
    assert!(client(anonymous).get_user(1).await.unwrap_err().failure().is_some());
    assert!(known.get_user(1).await.unwrap_err().declared().is_some());

    let mut scraper = tokio::net::TcpStream::connect(&metrics).await.unwrap();
    scraper.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.unwrap();
    let mut page = String::new();
    scraper.read_to_string(&mut page).await.unwrap();
    let labels = r#"rpc_system_name="avro",rpc_method="com.example.avro.rpc.UserService/getUser""#;
    for line in [
        format!(
            r#"rpc_server_call_duration_count{{{labels},rpc_status_code="UNKNOWN",error_type="declared_error"}} 1"#
        ),
        format!("rpc_server_request_size_sum{{{labels}}} 1"),
        format!("rpc_server_active_calls{{{labels}}} 0"),
    ] {
        assert!(page.contains(&line), "{line} is not in {page}");
    }

    let kill = format!("kill -TERM {}", service.id().unwrap());
    assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    assert_eq!(printed.next_line().await.unwrap().unwrap(), "stopped");
    assert!(service.wait().await.unwrap().success());
}

/// Sends one HTTP request, and gives the status and the body of the response.
async fn http(address: &str, line: &str, token: &str, body: &str) -> (u16, String) {
    let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
    let head = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    let request = format!("{line} HTTP/1.0\r\nauthorization: {token}\r\n{head}\r\n\r\n{body}");
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
}

#[cfg(unix)]
#[tokio::test]
async fn the_shop_takes_orders_through_three_services_in_one_trace() {
    let mut shop = Command::new(env!("CARGO_BIN_EXE_shop"))
        .args(["netty://127.0.0.1:0", "127.0.0.1:0"])
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let (mut printed, mut line) = (BufReader::new(shop.stdout.take().unwrap()), String::new());
    printed.read_line(&mut line).await.unwrap();
    let front = line.trim().rsplit("http://").next().unwrap();

    assert_eq!(http(front, "GET /ready", "", "").await.0, 200);
    for (token, sku, count, status, text) in [
        ("first-token", "tea", 2, 200, r#"{"cents":900}"#),
        ("first-token", "cup", 4, 409, "only 3 left"),
        ("first-token", "jam", 1, 404, "we do not sell jam"),
        ("first-token", "tea", 0, 400, "at least 1"),
        ("second-token", "tea", 1, 403, "another customer"),
        ("none", "tea", 1, 401, "a token is needed"),
    ] {
        let order = format!(r#"{{"customer": "first", "sku": "{sku}", "count": {count}}}"#);
        let answer = http(front, "POST /orders", token, &order).await;
        assert!(answer.0 == status && answer.1.contains(text), "{answer:?}");
    }

    let interrupt = format!("kill -INT {}", shop.id().unwrap());
    assert!(Command::new("sh").args(["-c", &interrupt]).status().await.unwrap().success());
    let mut spans = String::new();
    printed.read_to_string(&mut spans).await.unwrap();
    assert!(shop.wait().await.unwrap().success());
    // The first order has a client's and a server's span for each of the three services.
    let traces: Vec<_> = spans.lines().filter(|line| line.contains("TraceId")).collect();
    assert_eq!(traces.iter().filter(|trace| **trace == traces[0]).count(), 6, "{spans}");
}
