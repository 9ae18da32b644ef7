//! Help, completions and bad usage.

use crate::program::Scratch;

const COMMANDS: [&str; 9] =
    ["describe", "call", "mock", "check", "generate", "load", "cat", "write", "completions"];

#[test]
fn every_command_has_an_example_in_its_help() {
    let scratch = Scratch::new();
    for command in COMMANDS {
        let help = scratch.run(&[command, "--help"]).ok();
        let (_, examples) = help.split_once("\nExample").expect(command);
        assert!(
            examples.contains(&format!("avro-ipc {command} ")) && !help.contains('\u{1b}'),
            "{help}"
        );
    }
}

#[test]
fn completions_know_every_command() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Scratch::new().run(&["completions", shell]).ok();
        assert!(COMMANDS.iter().all(|command| script.contains(command)), "{shell}");
    }
}

#[test]
fn bad_usage_is_status_2() {
    let scratch = Scratch::new();
    scratch.run(&[]).fails(2, "Usage:");
    scratch.run(&["descirbe"]).fails(2, "describe");
    scratch.run(&["describe", "users.avdl", "--timeout", "soon"]).fails(2, "such as 500ms");
    scratch.run(&["describe", "gopher://127.0.0.1:1"]).fails(2, "gopher");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = Scratch::new();
    for arguments in [&["describe", "users.avdl"][..], &["completions", "bash"], &["--help"]] {
        scratch.run_unread(arguments).ok();
    }
}

#[test]
fn no_message_repeats_the_password_or_query_of_a_url() {
    let scratch = Scratch::new();
    for url in [
        "http://me:s3cret@127.0.0.1:x/rpc",
        "htp://127.0.0.1/rpc?token=s3cret",
        "htp://127.0.0.1/rpc?user=a@b&token=s3cret",
        "me:s3cret@127.0.0.1:x",
        "127.0.0.1:x/rpc?token=s3cret",
    ] {
        for arguments in [
            &[url][..],
            &["describe", url],
            &["describe", "users.avdl", url],
            &["describe", "users.avdl", &format!("--timeout={url}")],
            &["cat", url],
            &["write", "--schema", url, "--out", "-"],
        ] {
            let output = scratch.run(arguments);
            assert!(output.status == 2 && !output.err.contains("s3cret"), "{output:#?}");
        }
    }
    scratch.run(&["cat", "http://me:pw@127.0.0.1/a?b"]).fails(2, "http://***@127.0.0.1/a?***: ");
}

#[test]
fn a_report_names_a_server_without_the_query_of_its_url() {
    let scratch = Scratch::new();
    let mock = scratch.mock_of("users.avdl", "http://127.0.0.1:0", &[]);
    scratch.write("empty.avdl", "protocol Empty {}");
    let url = format!("{}?token=s3cret", mock.url);
    for options in [&["--json"][..], &[]] {
        let arguments = [&["check", &url, "users.avdl", "empty.avdl"], options].concat();
        let report = scratch.run(&arguments).fails(1, "breaks");
        assert!(report.contains(&mock.url) && !report.contains("s3cret"), "{report}");
    }
}
