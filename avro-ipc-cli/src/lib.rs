//! The `avro-ipc` command: describe, call, mock and check Avro services, and read and write
//! container files. This package is a program, and promises no interface as a library.

mod call;
mod cat;
mod check;
mod connection;
mod console;
mod container;
mod describe;
mod failure;
mod flags;
mod generate;
mod input;
mod load;
mod mock;
mod ping;
mod secrets;
mod signal;
mod source;
mod write;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};

#[doc(hidden)]
pub use crate::console::Console;
use crate::failure::{CliResult, Failure};
use crate::secrets::Secrets;

/// Describe, call, mock and check Avro services, and read and write container files.
#[derive(Parser)]
#[command(
    name = "avro-ipc",
    version,
    after_help = "\
Example:
  avro-ipc describe netty://localhost:65111

URLs:
  netty://HOST:PORT  netty+tls://  netty+unix:///PATH  http://  https://  avro://  socket://
  grpc://  grpc+tls://  udp://  yaq://
  Add ?peer=ruby or ?peer=avro-js for a server of Apache's Ruby or JavaScript library

Exit status:
  0  success
  1  the server answered with an error or is not ready, or the check found a break
  2  bad usage or input
  3  the peer could not be reached or understood"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Describe(describe::Describe),
    Call(call::Call),
    Ping(ping::Ping),
    Mock(mock::Mock),
    Check(check::Check),
    Generate(generate::Generate),
    Load(load::Load),
    Cat(cat::Cat),
    Write(write::Write),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(avro-ipc completions bash)")]
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
}

/// Runs the program and returns its exit status. The first argument is the program's name.
///
/// It starts a tokio runtime of its own, so call it from a thread that has none.
#[doc(hidden)]
pub fn run(arguments: impl IntoIterator<Item: Into<OsString> + Clone>, mut console: Console) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    console.secrets = Secrets::in_arguments(&arguments);
    let outcome = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command.run(&console),
        Err(usage) => console.usage(&usage),
    };
    match outcome.and(console.flush()) {
        Ok(()) => 0,
        Err(failure) => {
            console.report(&failure);
            failure.status as u8
        }
    }
}

impl Command {
    fn run(self, console: &Console) -> CliResult {
        // One thread is fastest for a client with one connection.
        let client = tokio::runtime::Builder::new_current_thread;
        match self {
            Self::Describe(describe) => block_on(client(), describe.run(console)),
            Self::Call(call) => block_on(client(), call.run(console)),
            Self::Ping(ping) => block_on(client(), ping.run(console)),
            Self::Mock(mock) => {
                block_on(tokio::runtime::Builder::new_multi_thread(), mock.run(console))
            }
            Self::Check(check) => block_on(client(), check.run(console)),
            Self::Generate(generate) => block_on(client(), generate.run(console)),
            Self::Load(load) => block_on(client(), load.run(console)),
            Self::Cat(cat) => cat.run(console),
            Self::Write(write) => write.run(console),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "avro-ipc", &mut script);
                console.write(&script)
            }
        }
    }
}

fn block_on(
    mut builder: tokio::runtime::Builder,
    command: impl Future<Output = CliResult>,
) -> CliResult {
    let runtime = builder
        .enable_all()
        .build()
        .map_err(|error| Failure::input(error).about("cannot start"))?;
    let outcome = runtime.block_on(command);
    // A name lookup that has timed out may still be running, and must not delay the exit.
    runtime.shutdown_background();
    outcome
}
