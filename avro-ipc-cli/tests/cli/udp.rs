//! The commands over `udp://`.

use crate::program::{Scratch, USER_7, ZOE};

#[test]
fn mock_describe_call_and_ping_take_the_url() {
    let scratch = Scratch::new();
    let mock = scratch.mock_of("users.avdl", "udp://127.0.0.1:0", &["--replies", "replies.json"]);
    let url = mock.url.clone();
    assert!(scratch.run(&["describe", &url]).ok().contains("getUser"));
    assert_eq!(scratch.run(&["call", &url, "getUser", USER_7]).ok(), ZOE);
    assert_eq!(scratch.run(&["ping", &url]).ok().trim(), "ready");
    drop(mock);
    scratch.run(&["ping", &url]).fails(3, "cannot connect");
}

#[test]
fn mock_stays_on_loopback() {
    let listen = ["mock", "users.avdl", "--listen", "udp://0.0.0.0:0"];
    Scratch::new().run(&listen).fails(2, "?network=trusted");
}
