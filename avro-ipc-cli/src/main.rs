//! The `avro-ipc` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    avro_ipc_cli::run(std::env::args_os(), avro_ipc_cli::Console::system()).into()
}
