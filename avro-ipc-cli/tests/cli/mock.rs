//! `mock`.

use avro_ipc::schema::Json;

use crate::program::{Scratch, USER_7, ZOE};

#[test]
fn sample_replies_depend_on_the_seed_alone() {
    let scratch = Scratch::new();
    let reply = |seed| {
        let mock = scratch.mock(&["--seed", seed]);
        assert!(!mock.url.ends_with(":0"));
        scratch.run(&["call", &mock.url, "getUser", USER_7]).ok()
    };
    assert!(Json::parse(&reply("1")).unwrap().get("name").unwrap().as_str().is_some());
    assert_eq!(reply("1"), reply("1"));
    assert_ne!(reply("1"), reply("2"));
}

#[test]
fn it_can_stand_in_for_a_running_server() {
    let scratch = Scratch::new();
    let original = scratch.mock(&[]);
    let copy = scratch.mock_of(&original.url, "http://127.0.0.1:0", &["--replies", "replies.json"]);
    assert_eq!(scratch.run(&["call", &copy.url, "getUser", USER_7]).ok(), ZOE);
}

#[test]
fn bad_replies_are_refused_before_listening() {
    let scratch = Scratch::new();
    let mock = |source, options: &[&str]| {
        scratch.run(&[&["mock", source, "--listen", "netty://127.0.0.1:0"], options].concat())
    };
    scratch.edit("replies.json", "message.json", "getUser", "getUsers");
    assert_eq!(
        mock("users.avdl", &["--replies", "message.json"]).fails(2, "did you mean \"getUser\"?"),
        ""
    );
    scratch.edit("replies.json", "field.json", "email", "emial");
    mock("users.avdl", &["--replies", "field.json"])
        .fails(2, "field.json: the reply to getUser: acme.User has no field");
    mock("sale.avsc", &[]).fails(2, "expected a protocol");
}

#[test]
fn it_answers_its_last_call_and_exits() {
    let scratch = Scratch::new();
    let mut mock = scratch.mock(&["--count", "2", "--replies", "replies.json"]);
    // Nobody reads the log, which must not stop the server.
    mock.log = None;
    for _ in 0..2 {
        assert_eq!(scratch.run(&["call", &mock.url, "getUser", USER_7]).ok(), ZOE);
    }
    assert!(mock.child.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn it_exits_cleanly_when_told_to() {
    let scratch = Scratch::new();
    let mut mock = scratch.mock(&[]);
    let terminate = format!("kill -TERM {}", mock.child.id());
    assert!(std::process::Command::new("sh").args(["-c", &terminate]).status().unwrap().success());
    assert!(mock.child.wait().unwrap().success());
}
