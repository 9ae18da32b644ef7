//! A throw-away certificate authority, with a server and a client certificate as PEM files.

use std::fs;
use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

/// The files are deleted when this value is dropped.
#[derive(Debug)]
pub struct Certificates {
    /// The authority's certificate.
    pub ca: PathBuf,
    /// Valid for `localhost` and 127.0.0.1.
    pub server: Identity,
    /// For mutual TLS.
    pub client: Identity,
    _directory: TempDir,
}

/// A certificate and its private key.
#[derive(Debug)]
pub struct Identity {
    /// The certificate's file.
    pub certificate: PathBuf,
    /// The key's file.
    pub key: PathBuf,
    /// The certificate as a TLS peer receives it.
    pub der: Vec<u8>,
}

impl Identity {
    /// The `tls` option of a Java peer. Add `ca` for it to check the other side.
    pub fn to_json(&self) -> Value {
        json!({"certificate": self.certificate, "key": self.key})
    }
}

impl Default for Certificates {
    fn default() -> Self {
        let directory = tempfile::tempdir().expect("a temporary directory");
        let write = |name: &str, pem: String| {
            let path = directory.path().join(name);
            fs::write(&path, pem).expect("a writable temporary directory");
            path
        };

        let mut authority = parameters("authority", &[]);
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(authority, new_key()).expect("a certificate");
        let issue = |name: &str, hosts: &[&str]| {
            let key = new_key();
            let signed = parameters(name, hosts).signed_by(&key, &issuer).expect("a certificate");
            Identity {
                certificate: write(&format!("{name}.pem"), signed.pem()),
                key: write(&format!("{name}.key"), key.serialize_pem()),
                der: signed.der().to_vec(),
            }
        };
        Self {
            ca: write("ca.pem", issuer.pem()),
            server: issue("server", &["localhost", "127.0.0.1"]),
            client: issue("client", &["client.test"]),
            _directory: directory,
        }
    }
}

fn parameters(common_name: &str, hosts: &[&str]) -> CertificateParams {
    let hosts: Vec<String> = hosts.iter().map(ToString::to_string).collect();
    let mut parameters = CertificateParams::new(hosts).expect("valid host names");
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    parameters
}

fn new_key() -> KeyPair {
    KeyPair::generate().expect("a key")
}
