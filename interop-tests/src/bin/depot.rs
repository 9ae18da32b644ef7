//! Serves `protocols/depot.avpr` with default settings, for other implementations to call.
//!
//! `echo` returns its text, but throws `Refused` with code 7 for "refuse", and fails with a system
//! error for "crash". `note` is one-way.

use std::error::Error;
use std::process::ExitCode;

use avro_ipc::{Context, SystemError};
use avro_ipc_transports::{Server, ServerTls};

avro_ipc::include_protocol!("protocols/depot.avpr");

const USAGE: &str = "usage: depot URL [CERTIFICATE.pem KEY.pem]

Without the two files, a TLS scheme gets a self-signed certificate for localhost, which is
printed to standard error.";

struct Handlers;

impl Depot for Handlers {
    async fn echo(&self, _: &Context, text: String) -> Result<String, EchoError> {
        match text.as_str() {
            "refuse" => Err(Refused { code: 7 }.into()),
            "crash" => Err(SystemError::new("asked to crash").into()),
            _ => Ok(text),
        }
    }

    async fn note(&self, _: &Context, _: i32) {}
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(&Vec::from_iter(std::env::args().skip(1))).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: &[String]) -> Result<(), Box<dyn Error>> {
    let builder = Server::builder();
    let (url, builder) = match arguments {
        [url, certificate, key] => (url, builder.tls(ServerTls::from_files(certificate, key)?)),
        [url] if has_tls_scheme(url) => (url, builder.tls(self_signed()?)),
        [url] if !url.starts_with('-') => (url, builder),
        _ => return Err(USAGE.into()),
    };
    let server = builder.bind(url).await?;
    println!("listening on {}", server.url());
    Ok(server.serve(DepotServer::new(Handlers)).await?)
}

fn has_tls_scheme(url: &str) -> bool {
    url.starts_with("https:") || url.contains("+tls:")
}

fn self_signed() -> Result<ServerTls, Box<dyn Error>> {
    let made =
        rcgen::generate_simple_self_signed(["localhost", "127.0.0.1", "::1"].map(String::from))?;
    eprint!("{}", made.cert.pem());
    Ok(ServerTls::from_pem(made.cert.pem(), made.signing_key.serialize_pem())?)
}
