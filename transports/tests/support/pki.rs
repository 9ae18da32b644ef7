//! A throw-away certificate authority.

use std::sync::{Arc, LazyLock};

use avro_ipc_transports::{ClientTls, ServerTls};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

/// The authority that the tests trust.
pub static TRUSTED: LazyLock<Authority> = LazyLock::new(|| Authority::new("trusted"));

/// For a rustls configuration that a test makes itself.
#[allow(deprecated, reason = "ring is the provider that every build has")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

pub struct Identity {
    pub certificate: String,
    pub key: String,
    pub der: Vec<u8>,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self, name: &str) -> Identity {
        self.issue_until(name, 4000)
    }

    pub fn issue_until(&self, name: &str, year: i32) -> Identity {
        let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
        parameters.not_after = rcgen::date_time_ymd(year, 1, 1);
        let key = KeyPair::generate().unwrap();
        Identity::new(&parameters.signed_by(&key, &self.0).unwrap(), &key)
    }

    /// For a client that a test plays itself. It offers only HTTP/2.
    pub fn http2_client(&self) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![b"h2".to_vec()];
        Arc::new(config)
    }

    /// Settings that trust only this authority.
    pub fn client(&self) -> ClientTls {
        ClientTls::new().ca_pem(self.pem()).unwrap()
    }
}

impl Identity {
    /// A certificate with these alternative names, and the common name 127.0.0.1.
    pub fn self_signed(names: &[&str], is_ca: IsCa) -> Self {
        let names: Vec<String> = names.iter().map(|&name| name.to_owned()).collect();
        let mut parameters = CertificateParams::new(names).unwrap();
        parameters.distinguished_name.push(DnType::CommonName, "127.0.0.1");
        parameters.is_ca = is_ca;
        let key = KeyPair::generate().unwrap();
        Self::new(&parameters.self_signed(&key).unwrap(), &key)
    }

    fn new(signed: &rcgen::Certificate, key: &KeyPair) -> Self {
        Self { certificate: signed.pem(), key: key.serialize_pem(), der: signed.der().to_vec() }
    }

    /// For a server that a test plays itself. It offers only HTTP/2.
    pub fn http2_acceptor(&self) -> TlsAcceptor {
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap();
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![self.der.clone().into()], key)
            .unwrap();
        config.alpn_protocols = vec![b"h2".to_vec()];
        Arc::new(config).into()
    }
    pub fn server(&self) -> ServerTls {
        ServerTls::from_pem(&self.certificate, &self.key).unwrap()
    }
}
