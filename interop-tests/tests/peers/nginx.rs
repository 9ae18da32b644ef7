//! Our servers behind a real nginx, called by Java and by our own client.

use interop_tests::{Nginx, Runtime};

use crate::probe::{ProbeClient, Recorder};
use crate::support::{Transport, failure, port_of};
use crate::{called_by_peers, calling_peers};

/// nginx ends TLS if `front` has it, and reaches our server without.
fn proxy(front: &Transport, server_url: &str, directives: &str) -> (Nginx, String) {
    let identity = &front.certificates.server;
    let tls = format!(
        "ssl_certificate {:?}; ssl_certificate_key {:?};",
        identity.certificate, identity.key
    );
    let port = port_of(server_url);
    let nginx = if front.is_netty() {
        let options = if front.is_tls() { "ssl" } else { "" };
        Nginx::stream(options, &format!("{tls} {directives} proxy_pass 127.0.0.1:{port};"))
    } else {
        let options = if front.is_tls() { "ssl http2" } else { "" };
        let location = format!("location /rpc {{ proxy_pass http://127.0.0.1:{port}/; }}");
        Nginx::http(options, &format!("{tls} {directives} {location}"))
    };
    let path = if front.is_netty() { "" } else { "/rpc" };
    let url = format!("{}://127.0.0.1:{}{path}", front.scheme, nginx.port());
    (nginx, url)
}

async fn check(front: &'static str, back: &'static str, directives: &str) {
    let (recorder, server) = Recorder::with_server();
    let front = Transport::new(front);
    let (_nginx, url) = proxy(&front, &Transport::new(back).serve(server).await, directives);

    called_by_peers::check_at(&url, Runtime::Java, &front, &recorder);
    let client = ProbeClient::new(front.connect(&url).await);
    calling_peers::large_payloads(&client).await;
    calling_peers::concurrent_calls(&client).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn passes_tcp() {
    check("netty", "netty", "").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn ends_tls_before_tcp() {
    check("netty+tls", "netty", "").await;
}

/// By default nginx speaks HTTP/1.0 to the server, on a new connection each time.
#[tokio::test(flavor = "multi_thread")]
async fn passes_http() {
    check("http", "http", "client_max_body_size 64m;").await;
}

/// Our client takes HTTP/2 here, and nginx retires its connection after 1,000 requests.
#[tokio::test(flavor = "multi_thread")]
async fn ends_tls_and_http2_before_http() {
    check("https", "http", "client_max_body_size 64m; proxy_http_version 1.1;").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn refusal_reaches_the_caller_with_its_status() {
    let http = Transport::new("http");
    let server_url = http.serve(Recorder::with_server().1).await;
    let (_nginx, url) = proxy(&http, &server_url, "client_max_body_size 8k;");
    let client = ProbeClient::new(http.connect(&url).await);

    let error = failure(client.blob(vec![0; 16 << 10].into()).await);
    assert_eq!(error.http_status(), Some(413), "{error}");
    assert_eq!(client.number(1).await.unwrap(), 1);
}
