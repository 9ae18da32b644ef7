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
