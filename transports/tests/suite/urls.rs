//! Which host a URL names, and what its errors give away.

use std::sync::{Arc, Mutex};

use avro_ipc_transports::{Connector, Server};

/// What the resolver is asked for. It finds nothing, so nothing is dialled.
async fn place_of(url: &str) -> Result<(String, u16), String> {
    let asked = Arc::new(Mutex::new(None));
    let seen = asked.clone();
    let connector = Connector::new().resolver(move |host, port| {
        *seen.lock().unwrap() = Some((host, port));
        std::future::ready(Ok(Vec::new()))
    });
    let error = connector.connect(url).await.unwrap_err();
    let place = asked.lock().unwrap().take();
    place.ok_or(error.to_string())
}

#[tokio::test]
async fn unusual_urls_name_the_right_host() {
    let mut faults = Vec::new();
    for (url, host, port) in [
        ("netty://[::1]:1", "::1", 1),
        ("netty://[::1%1]:1", "::1%1", 1),
        ("netty://[fe80::1%eth0]:1", "fe80::1%eth0", 1),
        ("netty://[::ffff:127.0.0.1]:1", "::ffff:127.0.0.1", 1),
        ("netty://[0:0:0:0:0:0:0:1]:1", "0:0:0:0:0:0:0:1", 1),
        ("http://[::1]", "::1", 80),
        ("HTTP://A.test?x=1", "A.test", 80),
        ("NETTY://a_b.test.:0080/", "a_b.test.", 80),
        ("netty://a.test:+80", "a.test", 80),
        ("netty://a.test:1?", "a.test", 1),
        ("http://a.test/a@b?c=d", "a.test", 80),
    ] {
        let place = place_of(url).await;
        if place != Ok((host.to_owned(), port)) {
            faults.push(format!("{url}: {place:?}"));
        }
    }
    for url in ["http://127.0.0.1:0/my rpc", "http://127.0.0.1:0/größe", "http://127.0.0.1:0/<a>"]
    {
        faults.extend(Server::bind(url).await.err().map(|error| format!("bind {url}: {error}")));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test]
async fn urls_that_must_be_refused() {
    let mut faults = Vec::new();
    for url in [
        "netty://[::1]x:1",
        "netty://[::1]8080:1",
        "netty://x[::1]:1",
        "netty://[::1]:1:2",
        "netty://a.test:1:2",
        "netty://[]:1",
        "netty://a.test:",
        "http://a.test:",
        "http://a.test:65536",
        "http://[::1]8080",
        "netty://a.test:-1",
        "netty://my service:1",
        "netty://a.test:1#x",
        "http://ann:12?secret@a.test/",
        "http://ann?secret@a.test/",
        "http://ann:12#secret@a.test/",
    ] {
        faults.extend(place_of(url).await.ok().map(|place| format!("{url}: {place:?}")));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test]
async fn errors_keep_secrets_and_give_the_right_hint() {
    let mut faults = Vec::new();
    for url in [
        "http://ann:secret@a.test/",
        "http://ann:se?cret@a.test/",
        "http://a.test/secret path",
        "http://a.test/?key=secret key",
        "a.test/secret/https://b.test",
        "netty://a.test:1;password=secret",
        "netty://a.test:1&token=secret",
        "netty+unix:///x?token=secret",
        "netty://a.test:1 ",
        "netty://",
    ] {
        let error = Connector::new().connect_lazy(url).unwrap_err().to_string();
        if error.contains("secret") || error.contains("IPv6") {
            faults.push(format!("{url}: {error}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
