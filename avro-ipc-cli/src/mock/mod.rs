//! `avro-ipc mock`: a server for any protocol, which logs its calls.

mod replies;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use avro_ipc::dynamic::{DynamicServer, Invocation};
use avro_ipc::schema::Json;
use avro_ipc_transports::{Server, ServerTls};
use tokio::sync::Notify;

use self::replies::ReplyOptions;
use crate::connection::Connection;
use crate::console::{Console, metadata_json};
use crate::failure::{CliResult, Failure};
use crate::input::Encoding;
use crate::signal;
use crate::source::Files;

/// Serve a protocol with sample or given replies, and log each call as a line of JSON
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  avro-ipc mock users.avdl --listen netty://127.0.0.1:0
  avro-ipc mock users.avdl --listen http://127.0.0.1:8080 --reply 'getUser={\"id\": 1, \"name\": \"Ada\"}'")]
pub(crate) struct Mock {
    /// An .avpr or .avdl file, or the URL of a server whose protocol to take
    source: PathBuf,
    /// Where to listen; port 0 takes a free one
    #[arg(short, long, value_name = "URL")]
    listen: String,
    /// Exit after this many calls
    #[arg(short = 'n', long, value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Do not log calls
    #[arg(short, long)]
    quiet: bool,
    /// The PEM certificate chain to serve TLS with
    #[arg(long, value_name = "FILE", requires = "listen_key")]
    listen_cert: Option<PathBuf>,
    /// The PEM private key of --listen-cert
    #[arg(long, value_name = "FILE", requires = "listen_cert")]
    listen_key: Option<PathBuf>,
    /// Demand client certificates that those in this PEM file have signed
    #[arg(long, value_name = "FILE", requires = "listen_cert")]
    client_ca: Option<PathBuf>,
    #[command(flatten)]
    replies: ReplyOptions,
    #[command(flatten)]
    encoding: Encoding,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    connection: Connection,
}

impl Mock {
    pub(crate) async fn run(self, console: &Console) -> CliResult {
        let protocol = self
            .files
            .definition(&self.source, &self.connection, console)
            .await?
            .into_protocol(&self.source)?;
        let replies = self.replies.prepare(&protocol, self.encoding, console)?;
        let server = self.bind().await?;
        // The library's warnings say why a client was turned away.
        let warnings = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::WARN)
            .with_writer(std::io::stderr);
        let _ = warnings.without_time().with_target(false).try_init();

        let (calls, enough) = (AtomicU64::new(0), Arc::new(Notify::new()));
        let (log_to, stop) = (console.clone(), enough.clone());
        let Self { count, quiet, encoding, .. } = self;
        let handler = DynamicServer::new(protocol, move |call| {
            if !quiet {
                // Clients still need the server when nobody reads its log any more.
                let _ = log(&call, encoding, &log_to);
            }
            if count.is_some_and(|count| calls.fetch_add(1, Ordering::Relaxed) + 1 >= count) {
                stop.notify_one();
            }
            std::future::ready(replies.answer(call.message()))
        });

        let interrupted = signal::interruption()?;
        console.line(format_args!("listening on {}", server.url()))?;
        console.flush()?;
        let shutdown = async move {
            tokio::select! {
                () = enough.notified() => {}
                () = interrupted => {}
            }
        };
        Ok(server.serve_until(handler, shutdown).await?)
    }

    async fn bind(&self) -> CliResult<Server> {
        let mut builder = Server::builder();
        if let (Some(cert), Some(key)) = (&self.listen_cert, &self.listen_key) {
            let mut tls = ServerTls::from_files(cert, key)?;
            if let Some(ca) = &self.client_ca {
                tls = tls.client_ca_file(ca)?;
            }
            builder = builder.tls(tls);
        } else if self.listen.starts_with("https:") || self.listen.contains("+tls:") {
            return Err(Failure::input("serving TLS needs --listen-cert and --listen-key"));
        }
        builder.bind(&self.listen).await.map_err(Failure::input)
    }
}

fn log(call: &Invocation, encoding: Encoding, console: &Console) -> CliResult {
    let (message, context) = (call.message(), call.context());
    let mut entries = vec![
        ("message", message.name().into()),
        ("parameters", encoding.show(call.parameters(), message.request())?),
    ];
    if !context.metadata().is_empty() {
        entries.push(("metadata", metadata_json(context.metadata().iter())));
    }
    entries.extend(context.peer().address().map(|address| ("peer", address.to_string().into())));
    console.json(&Json::object(entries), false)?;
    console.flush()
}
