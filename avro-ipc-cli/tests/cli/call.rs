//! `call`, against `mock`.

use std::io::Write;
use std::net::TcpListener;

use crate::program::{Scratch, USER_7, ZOE};

#[test]
fn every_kind_of_url_works() {
    let scratch = Scratch::new();
    let unix = format!("netty+unix://{}", scratch.path("socket").display());
    let tcp = [
        "netty://127.0.0.1:0",
        "netty://127.0.0.1:0?compression=deflate",
        "http://127.0.0.1:0",
        "grpc://127.0.0.1:0",
        "avro://127.0.0.1:0",
        "socket://127.0.0.1:0",
    ];
    for listen in tcp.into_iter().chain(cfg!(unix).then_some(&*unix)) {
        let mock = scratch.mock_of("users.avdl", listen, &["--replies", "replies.json"]);
        assert_eq!(scratch.run(&["call", &mock.url, "getUser", USER_7]).ok(), ZOE, "{listen}");
    }
}

#[test]
fn parameters_come_inline_from_a_file_or_from_standard_input() {
    let scratch = Scratch::new();
    let mut mock = scratch.mock(&[]);
    let text = r#"{"userId": -9223372036854775808}"#;
    scratch.write("my request.json", format!("\u{feff}// the lowest\r\n{text}\r\n"));
    for (argument, input) in [(text, ""), ("@my request.json", ""), ("-", text)] {
        scratch.run_with(&["call", &mock.url, "getUser", argument], input.as_bytes()).ok();
        assert_eq!(
            mock.next_logged("parameters"),
            r#"{"userId":-9223372036854775808,"verbose":false}"#
        );
    }
}

#[test]
fn flags_choose_the_encoding_the_protocol_and_the_metadata() {
    let scratch = Scratch::new();
    let mut mock = scratch.mock(&["--replies", "replies.json"]);
    let url = mock.url.clone();
    let call = |options: &[&str]| {
        scratch.run(&[&["call", &url, "getUser", USER_7], options].concat()).ok()
    };
    assert_eq!(call(&["-m", "token=a=b", "--metadata", "trace=é"]), ZOE);
    assert_eq!(mock.next_logged("metadata"), r#"{"token":"a=b","trace":"é"}"#);
    assert!(call(&["--avro-json"]).contains(r#""email":{"string":"zoe@example.com"}"#));
    assert!(call(&["--pretty"]).starts_with("{\n  \"id\": 9007199254740993,\n"));
    scratch.edit("users.avdl", "newer.avdl", "string? email = null", "int age = 30");
    assert!(call(&["--protocol", "newer.avdl"]).contains(r#""name":"Zoë","age":30,"#));
}

#[test]
fn a_one_way_message_arrives_and_prints_nothing() {
    let scratch = Scratch::new();
    let mut mock = scratch.mock(&[]);
    assert_eq!(scratch.run(&["call", &mock.url, "visit", USER_7]).ok(), "");
    assert_eq!(mock.next_logged("message"), r#""visit""#);
}

#[test]
fn an_error_from_the_server_is_status_1() {
    let scratch = Scratch::new();
    for (reply, diagnostic) in [
        (r#"getUser:error={"NotFound": {"id": 7}}"#, r#"the server raised acme.NotFound {"id":7}"#),
        (r#"getUser:error="closed today""#, "the server reported: closed today"),
    ] {
        let mock = scratch.mock(&["--reply", reply]);
        assert_eq!(scratch.run(&["call", &mock.url, "getUser", USER_7]).fails(1, diagnostic), "");
    }
}

#[test]
fn bad_input_is_status_2_with_a_suggestion() {
    let scratch = Scratch::new();
    let mock = scratch.mock(&[]);
    let call = |message, parameters| scratch.run(&["call", &mock.url, message, parameters]);
    call("getUsr", USER_7).fails(2, "did you mean \"getUser\"?");
    call("getUser", r#"{"user_id": 7}"#).fails(2, "did you mean \"userId\"?");
    call("getUser", r#"{"userId": "7"}"#).fails(2, "userId: expected long");
    call("getUser", "{userId: 7}").fails(2, "line 1, column 2");
    call("getUser", "7").fails(2, "expected an object");
    call("getUser", "@absent.json").fails(2, "absent.json: ");
}

#[test]
fn a_peer_that_is_gone_silent_or_foreign_is_status_3() {
    let scratch = Scratch::new();
    let gone = format!("netty+unix://{}", scratch.path("nobody").display());
    scratch.run(&["call", &gone, "getUser", USER_7]).fails(3, "nobody");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("netty://{}", listener.local_addr().unwrap());
    let foreign = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        (listener, stream)
    });
    scratch.run(&["call", &url, "getUser", USER_7]).fails(3, "HTTP");
    let _now_silent = foreign.join().unwrap();
    scratch.run(&["call", &url, "getUser", USER_7, "--deadline", "200ms"]).fails(3, "deadline");
}

#[test]
fn a_peers_text_cannot_drive_the_terminal() {
    let scratch = Scratch::new();
    let loud = r#""\u001b]0;x\u0007\u009b2J\u007f""#;
    for reply in
        [format!(r#"getUser={{"id": 1, "name": {loud}}}"#), format!("getUser:error={loud}")]
    {
        let mock = scratch.mock(&["--reply", &reply]);
        let output = scratch.run(&["call", &mock.url, "getUser", USER_7]);
        let all = output.out + &output.err;
        assert!(all.contains("]0;x") && !all.trim_end().contains(char::is_control), "{all:?}");
    }
}

#[test]
fn tls_checks_both_sides() {
    let scratch = Scratch::new();
    for name in ["server", "client"] {
        let made = rcgen::generate_simple_self_signed([format!("{name}.test")]).unwrap();
        scratch.write(&format!("{name}.pem"), made.cert.pem());
        scratch.write(&format!("{name}.key"), made.signing_key.serialize_pem());
    }
    for listen in ["netty+tls://127.0.0.1:0", "https://127.0.0.1:0"] {
        scratch.run(&["mock", "users.avdl", "--listen", listen]).fails(2, "--listen-cert");
        let options = [
            "--replies",
            "replies.json",
            "--listen-cert",
            "server.pem",
            "--listen-key",
            "server.key",
            "--client-ca",
            "client.pem",
        ];
        let mock = scratch.mock_of("users.avdl", listen, &options);
        let call = |options: &[&[&str]]| {
            scratch.run(
                &[
                    &["call", &mock.url, "getUser", USER_7, "--ca", "server.pem"],
                    &*options.concat(),
                ]
                .concat(),
            )
        };
        let (name, identity) =
            (["--server-name", "server.test"], ["--cert", "client.pem", "--key", "client.key"]);
        assert_eq!(call(&[&name, &identity]).ok(), ZOE);
        call(&[&identity]).fails(3, "certificate");
        call(&[&name]).fails(3, "error: ");
    }
}
