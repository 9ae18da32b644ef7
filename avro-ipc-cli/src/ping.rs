//! `avro-ipc ping`.

use crate::connection::Connection;
use crate::console::Console;
use crate::failure::{CliResult, Failure, Status};

/// Ask a server whether it is ready for calls; the exit status is 0 if it is
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  avro-ipc ping netty://localhost:65111 --timeout 1s")]
pub(crate) struct Ping {
    /// The server, such as netty://localhost:65111
    url: String,
    #[command(flatten)]
    connection: Connection,
}

impl Ping {
    pub(crate) async fn run(self, console: &Console) -> CliResult {
        let channel = self.connection.open(&self.url)?;
        if self.connection.service.is_some() {
            self.connection.protocol(&channel).await?;
        }
        if !channel.is_server_ready().await? {
            return Err(Failure::new(Status::Refused, "the server is not ready"));
        }
        console.write(b"ready\n")
    }
}
