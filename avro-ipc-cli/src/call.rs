//! `avro-ipc call`, and the arguments that `load` shares with it.

use std::path::PathBuf;

use avro_ipc::dynamic::{DynamicClient, Value, find_message};
use avro_ipc::schema::Message;

use crate::connection::Connection;
use crate::console::{Console, metadata_json};
use crate::failure::{CliResult, Failure, Status};
use crate::flags::key_value;
use crate::input::{Datum, Encoding};
use crate::source::Files;

/// Call one message and print its response as JSON
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  avro-ipc call netty://localhost:65111 getUser '{\"userId\": 1001}'
  avro-ipc call https://example.com/rpc getUser @request.json --protocol users.avdl")]
pub(crate) struct Call {
    /// Indent the response
    #[arg(long)]
    pretty: bool,
    /// Print the reply's metadata on standard error
    #[arg(long)]
    show_metadata: bool,
    #[command(flatten)]
    target: Target,
}

/// A server, one of its messages, and the parameters to call it with.
#[derive(clap::Args)]
pub(crate) struct Target {
    /// The server, such as netty://localhost:65111
    url: String,
    /// The message to call
    message: String,
    /// The parameters: a JSON object, - for standard input, or @ and a JSON or container file
    #[arg(value_name = "JSON", default_value = "{}")]
    parameters: String,
    /// Speak this protocol instead of learning the server's
    #[arg(short, long, value_name = "FILE", conflicts_with = "service")]
    protocol: Option<PathBuf>,
    /// Add an entry to the call's metadata
    #[arg(short, long, visible_alias = "meta", value_name = "KEY=VALUE", value_parser = key_value)]
    metadata: Vec<(String, String)>,
    #[command(flatten)]
    encoding: Encoding,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    connection: Connection,
}

/// A call that is known to be valid.
pub(crate) struct Prepared {
    pub(crate) client: DynamicClient,
    pub(crate) message: Message,
    pub(crate) parameters: Value,
}

impl Target {
    pub(crate) async fn prepare(&self, console: &Console) -> CliResult<Prepared> {
        let parameters = Datum::parse(&self.parameters)?;
        let channel = self.connection.open(&self.url)?;
        let channel = self
            .metadata
            .iter()
            .fold(channel, |channel, (key, value)| channel.metadata(key, value));
        let client = match &self.protocol {
            Some(path) => {
                DynamicClient::new(self.files.document(path, console)?.into_protocol()?, channel)
            }
            None => DynamicClient::new(self.connection.protocol(&channel).await?, channel),
        };
        let message = find_message(client.protocol(), &self.message)?.clone();
        let parameters = parameters.read(message.request(), self.encoding, console);
        let parameters = parameters
            .map_err(|failure| failure.about(format_args!("the parameters of {}", self.message)))?;
        Ok(Prepared { client, message, parameters })
    }
}

impl Call {
    pub(crate) async fn run(self, console: &Console) -> CliResult {
        let Prepared { client, message, parameters } = self.target.prepare(console).await?;
        let (response, metadata) =
            client.call(message.name(), &parameters).with_reply_metadata().await;
        if self.show_metadata {
            console.note(format_args!("metadata: {}", metadata_json(metadata.iter())));
        }
        let json = self.target.encoding.show(&response?, message.response());
        if message.is_one_way() {
            return Ok(client.close().await?);
        }
        console.json(&json.map_err(|error| Failure::new(Status::Unreachable, error))?, self.pretty)
    }
}
