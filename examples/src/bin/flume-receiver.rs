//! Stands in for a Flume Avro source: prints each event that a sink or an RPC client sends.
//!
//! ```text
//! cargo run --bin flume-receiver -- 'netty://127.0.0.1:4141?compression=deflate'
//! ```
//!
//! For `netty+tls://`, two more arguments name the PEM files of the certificate and its key.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use avro_ipc::{Context, SystemError};
use avro_ipc_transports::{Server, ServerTls};

avro_ipc::include_protocol!("protocols/flume.avpr");

struct Printer;

impl AvroSourceProtocol for Printer {
    async fn append(&self, cx: &Context, event: AvroFlumeEvent) -> Result<Status, SystemError> {
        self.append_batch(cx, vec![event]).await
    }

    async fn append_batch(
        &self,
        _: &Context,
        events: Vec<AvroFlumeEvent>,
    ) -> Result<Status, SystemError> {
        // OK lets the sender forget the events, so it must wait until they are written.
        let printed = tokio::task::spawn_blocking(move || print(&events)).await?;
        Ok(if printed.is_ok() { Status::Ok } else { Status::Failed })
    }
}

/// One line an event. Debug formatting escapes control characters.
fn print(events: &[AvroFlumeEvent]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for AvroFlumeEvent { headers, body } in events {
        writeln!(out, "{headers:?} {:?}", String::from_utf8_lossy(body))?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}

async fn run() -> Result<(), Box<dyn Error>> {
    let server = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [url] => Server::bind(url).await?,
        [url, certificate, key] => {
            Server::builder().tls(ServerTls::from_files(certificate, key)?).bind(url).await?
        }
        _ => return Err("usage: flume-receiver URL [CERTIFICATE.pem KEY.pem]".into()),
    };
    println!("listening on {}", server.url());
    Ok(server.serve(AvroSourceProtocolServer::new(Printer)).await?)
}
