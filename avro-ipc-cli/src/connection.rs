//! The flags of every command that connects to a server.

use std::path::PathBuf;
use std::time::Duration;

use avro_ipc::Channel;
use avro_ipc::schema::Protocol;
use avro_ipc_transports::{ClientTls, Connector};

use crate::failure::{CliResult, Failure};
use crate::flags::{duration, key_value};

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// Give up on a call after this long, connecting included (500ms, 10s, 2m)
    #[arg(long, visible_alias = "deadline", value_name = "TIME", default_value = "30s", value_parser = duration)]
    timeout: Duration,
    /// Choose the service with this protocol name, of a server that has several
    #[arg(long, value_name = "NAME")]
    pub(crate) service: Option<String>,
    /// Add an entry to the metadata of the handshake
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    handshake_metadata: Vec<(String, String)>,
    /// Add an HTTP header
    #[arg(short = 'H', long, value_name = "NAME: VALUE", value_parser = header)]
    header: Vec<(String, String)>,
    /// Trust the certificates in this PEM file instead of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Present this PEM certificate chain to the server
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The PEM private key of --cert
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// Expect this name in the server's certificate instead of the URL's host
    #[arg(long, value_name = "NAME")]
    server_name: Option<String>,
}

impl Connection {
    /// A channel that connects with its first call, so that one deadline covers both.
    pub(crate) fn open(&self, url: &str) -> CliResult<Channel> {
        let mut connector = Connector::new().timeout(self.timeout);
        for (key, value) in &self.handshake_metadata {
            connector = connector.handshake_metadata(key, value);
        }
        for (name, value) in &self.header {
            connector = connector.header(name, value)?;
        }
        if let Some(tls) = self.tls()? {
            connector = connector.tls(tls);
        }
        connector.connect_lazy(url).map_err(Failure::from)
    }

    /// The protocol of the chosen service, or else the one that the server offers first.
    pub(crate) async fn protocol(&self, channel: &Channel) -> CliResult<Protocol> {
        Ok(match &self.service {
            Some(name) => channel.remote_protocol_named(name).await?,
            None => channel.remote_protocol().await?,
        })
    }

    fn tls(&self) -> CliResult<Option<ClientTls>> {
        let mut tls = ClientTls::new();
        if let Some(ca) = &self.ca {
            tls = tls.ca_file(ca)?;
        }
        if let (Some(cert), Some(key)) = (&self.cert, &self.key) {
            tls = tls.identity_files(cert, key)?;
        }
        if let Some(name) = &self.server_name {
            tls = tls.server_name(name);
        }
        Ok((self.ca.is_some() || self.cert.is_some() || self.server_name.is_some()).then_some(tls))
    }
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once([':', '=']).ok_or("expected a name, `:` and a value")?;
    Ok((name.trim().into(), value.trim().into()))
}
