//! Sends each line of standard input as an event to a Flume Avro source.
//!
//! ```text
//! cargo run --bin flume-sender -- 'netty://127.0.0.1:4141?compression=deflate' < app.log
//! ```
//!
//! For `netty+tls://`, a second argument names the PEM file of a private certificate authority.

use std::error::Error;
use std::io::{self, BufRead};
use std::process::ExitCode;

use avro_ipc::Map;
use avro_ipc_transports::{ClientTls, Connector};

avro_ipc::include_protocol!("protocols/flume.avpr");

/// A batch must fit the `transactionCapacity` of the source's channel, which is 100 by default.
const BATCH_SIZE: usize = 100;

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}

async fn run() -> Result<(), Box<dyn Error>> {
    let (url, connector) = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [url] => (url.clone(), Connector::new()),
        [url, ca] => (url.clone(), Connector::new().tls(ClientTls::new().ca_file(ca)?)),
        _ => return Err("usage: flume-sender URL [CA.pem]".into()),
    };
    let source = AvroSourceProtocolClient::new(connector.connect(&url).await?);

    let mut lines = io::stdin().lock().split(b'\n');
    let mut sent = 0;
    loop {
        let batch = lines.by_ref().take(BATCH_SIZE).map(|line| line.map(event));
        let batch = batch.collect::<io::Result<Vec<_>>>()?;
        if batch.is_empty() {
            println!("sent {sent} events");
            return Ok(());
        }
        // A source with a full channel answers FAILED instead of an error.
        match source.append_batch(&batch).await? {
            Status::Ok => sent += batch.len(),
            status => return Err(format!("after {sent} events the source said {status:?}").into()),
        }
    }
}

fn event(mut line: Vec<u8>) -> AvroFlumeEvent {
    line.pop_if(|last| *last == b'\r');
    AvroFlumeEvent { headers: Map::new(), body: line.into() }
}
