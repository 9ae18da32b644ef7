//! What most tests here need: a transport with its certificates, and our end of it.

use std::fmt::Debug;
use std::path::Path;
use std::time::{Duration, Instant};

use avro_ipc::{CallError, Channel, Error, Responder};
use avro_ipc_transports::{ClientTls, Connector, Server, ServerTls};
use interop_tests::{Certificates, Peer};
use serde_json::{Value, json};

/// A URL scheme, and how its two ends set up TLS.
pub(crate) struct Transport {
    pub(crate) scheme: &'static str,
    pub(crate) is_mutual: bool,
    pub(crate) certificates: Certificates,
}

impl Transport {
    pub(crate) fn new(scheme: &'static str) -> Self {
        Self { scheme, is_mutual: false, certificates: Certificates::default() }
    }

    pub(crate) fn mutual(scheme: &'static str) -> Self {
        Self { is_mutual: true, ..Self::new(scheme) }
    }

    pub(crate) fn is_netty(&self) -> bool {
        self.scheme.starts_with("netty")
    }

    pub(crate) fn is_tls(&self) -> bool {
        matches!(self.scheme, "netty+tls" | "https" | "grpc+tls")
    }

    /// Starts our server, which lives as long as the test's runtime, and returns its URL.
    pub(crate) async fn serve(&self, service: impl Into<Responder>) -> String {
        self.serve_with_query("", service).await
    }

    pub(crate) async fn serve_with_query(
        &self,
        query: &str,
        service: impl Into<Responder>,
    ) -> String {
        let Certificates { ca, server, .. } = &self.certificates;
        let mut builder = Server::builder();
        if self.is_tls() {
            let tls = ServerTls::from_files(&server.certificate, &server.key).unwrap();
            builder =
                builder.tls(if self.is_mutual { tls.client_ca_file(ca).unwrap() } else { tls });
        }
        let server = builder.bind(&format!("{}://127.0.0.1:0{query}", self.scheme)).await.unwrap();
        let url = server.url().to_owned();
        tokio::spawn(server.serve(service.into()));
        url
    }

    pub(crate) fn connector(&self) -> Connector {
        let Certificates { ca, client, .. } = &self.certificates;
        if !self.is_tls() {
            return Connector::new();
        }
        let mut tls = ClientTls::new().ca_file(ca).unwrap();
        if self.is_mutual {
            tls = tls.identity_files(&client.certificate, &client.key).unwrap();
        }
        Connector::new().tls(tls)
    }

    pub(crate) async fn connect(&self, url: &str) -> Channel {
        self.connector().connect(url).await.unwrap()
    }

    /// Starts the peer's server, and returns its URL.
    pub(crate) fn peer_serves(&self, peer: &mut Peer, protocol: &Path) -> String {
        let mut options = json!({});
        if self.is_tls() {
            options["tls"] = self.certificates.server.to_json();
        }
        if self.is_mutual {
            options["tls"]["ca"] = json!(self.certificates.ca);
        }
        peer.serve_with(self.scheme, 0, protocol, options)
    }

    /// The options with which a peer connects.
    pub(crate) fn peer_options(&self) -> Value {
        let mut options = json!({});
        if self.is_mutual {
            options["tls"] = self.certificates.client.to_json();
        }
        if self.is_tls() {
            options["tls"]["ca"] = json!(self.certificates.ca);
        }
        options
    }
}

/// The port of a URL.
pub(crate) fn port_of(url: &str) -> u16 {
    let (_, rest) = url.rsplit_once(':').unwrap();
    rest.split(['/', '?']).next().unwrap().parse().unwrap()
}

/// Waits for the effect of a one-way call, for which no reply can be awaited.
#[track_caller]
pub(crate) fn eventually<T: PartialEq + Debug>(expected: T, actual: impl Fn() -> T) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while actual() != expected && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(actual(), expected);
}

/// The error of a call that must have failed, and not with a declared error.
#[track_caller]
pub(crate) fn failure<T: Debug, E: Debug>(result: Result<T, CallError<E>>) -> Error {
    match result {
        Err(CallError::Failed(error)) => error,
        other => panic!("expected a failure, got {other:?}"),
    }
}

/// The error of a call that must have failed with a declared one.
#[track_caller]
pub(crate) fn declared<T: Debug, E: Debug>(result: Result<T, CallError<E>>) -> E {
    match result {
        Err(CallError::Declared(error)) => error,
        other => panic!("expected a declared error, got {other:?}"),
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

/// Checks that a peer's call failed, and that the reason mentions `part`.
#[track_caller]
pub(crate) fn assert_peer_failed(outcome: &Value, part: &str) {
    let reason = outcome["failure"].as_str();
    assert_mentions(reason.unwrap_or_else(|| panic!("expected a failure, got {outcome}")), part);
}

/// Bytes without a period, so that a lost, repeated or moved piece shows.
pub(crate) fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}
