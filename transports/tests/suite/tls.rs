//! Certificates: who is trusted, what handlers see, and what fails at start-up.

use std::sync::{Arc, Mutex};

use avro_ipc::ErrorKind;
use avro_ipc_transports::rustls::pki_types::PrivateKeyDer;
use avro_ipc_transports::rustls::pki_types::pem::PemObject;
use avro_ipc_transports::rustls::server::{ClientHello, ResolvesServerCert};
use avro_ipc_transports::rustls::sign::CertifiedKey;
use avro_ipc_transports::rustls::{ClientConfig, RootCertStore, ServerConfig};
use avro_ipc_transports::{ClientTls, Connector, Server, ServerTls};
use rcgen::{BasicConstraints, IsCa};

use crate::support::lab::{Caller, LabClient};
use crate::support::pki::{Authority, Identity, TRUSTED, provider};
use crate::support::rig::{NETTY, Rig};
use crate::support::{assert_mentions, failure, soon};

const URLS: [&str; 2] = ["netty+tls://127.0.0.1:0", "https://127.0.0.1:0"];

async fn serve(url: &str, tls: ServerTls) -> Rig {
    Rig::serving(Server::builder().tls(tls).bind(url).await.unwrap(), |journal| {
        journal.server().into()
    })
}

async fn whoami(rig: &Rig, tls: ClientTls) -> Result<Caller, avro_ipc::CallError> {
    soon(LabClient::new(Connector::new().tls(tls).connect_lazy(&rig.url).unwrap()).whoami()).await
}

#[tokio::test]
async fn an_untrusted_expired_or_misnamed_certificate_is_refused_with_its_cause() {
    for url in URLS {
        for (identity, cause) in [
            (Authority::new("stranger").issue("127.0.0.1"), "UnknownIssuer"),
            (TRUSTED.issue_until("127.0.0.1", 2001), "expired"),
            (TRUSTED.issue("other.test"), "not valid for name"),
        ] {
            let rig = serve(url, identity.server()).await;
            let error = failure(whoami(&rig, TRUSTED.client()).await);
            assert_mentions(&error, &["TLS handshake", cause]);
            assert!(!error.to_string().contains("openssl"), "{error}");
            assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::Connection, false));
        }
        let rig = serve(url, TRUSTED.issue("other.test").server()).await;
        whoami(&rig, TRUSTED.client().server_name("other.test")).await.unwrap();
    }
}

/// Loads a server's certificate, and gives what that logs.
fn load(identity: &Identity) -> (ServerTls, String) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish();
    let tls = tracing::subscriber::with_default(subscriber, || identity.server());
    (tls, std::fs::read_to_string(log.path()).unwrap())
}

#[tokio::test]
async fn a_badly_made_certificate_gets_the_command_for_a_good_one_on_both_sides() {
    let trusting = |identity: &Identity| ClientTls::new().ca_pem(&identity.certificate).unwrap();
    let authority = IsCa::Ca(BasicConstraints::Unconstrained);
    for url in URLS {
        for (identity, cause) in [
            (Identity::self_signed(&[], IsCa::ExplicitNoCa), "has no subjectAltName"),
            (Identity::self_signed(&["127.0.0.1"], authority), "is a CA certificate"),
        ] {
            let (tls, log) = load(&identity);
            assert_mentions(&log, &["WARN", cause, "subjectAltName=DNS:HOST"]);
            let rig = serve(url, tls).await;
            let error = failure(whoami(&rig, trusting(&identity)).await);
            assert_mentions(&error, &[cause, "openssl req", "subjectAltName=IP:127.0.0.1"]);
            let error = failure(whoami(&rig, trusting(&identity).server_name("a.test")).await);
            assert_mentions(&error, &[cause, "subjectAltName=DNS:a.test", "-ext san=DNS:a.test"]);
        }
        let good = Identity::self_signed(&["127.0.0.1"], IsCa::ExplicitNoCa);
        let (tls, log) = load(&good);
        assert_eq!(log, "");
        whoami(&serve(url, tls).await, trusting(&good)).await.unwrap();
    }
}

#[test]
fn a_version_1_certificate_gets_the_command_for_a_good_one() {
    let identity = TRUSTED.issue("a.test");
    // The bytes A0 03 02 01 02 say "version 3". Changing their last to 00 says "version 1".
    assert_eq!(identity.der[8..13], [0xa0, 3, 2, 1, 2]);
    let certificate = identity.certificate.replacen("AwIBAg", "AwIBAA", 1);
    let error = ServerTls::from_pem(certificate, &identity.key).unwrap_err();
    assert_mentions(&error, &["version 1", "openssl req"]);
}

#[tokio::test]
async fn by_default_only_the_roots_of_the_system_are_trusted() {
    for url in URLS {
        let rig = Rig::start(url).await;
        assert_mentions(
            &avro_ipc_transports::connect(&rig.url).await.unwrap_err(),
            &["UnknownIssuer"],
        );
    }
}

#[tokio::test]
async fn mutual_tls_shows_the_certificate_to_the_handler_and_refuses_others() {
    let presenting = |identity: &Identity| {
        TRUSTED.client().identity_pem(&identity.certificate, &identity.key).unwrap()
    };
    for url in URLS {
        let rig =
            serve(url, TRUSTED.issue("127.0.0.1").server().client_ca_pem(TRUSTED.pem()).unwrap())
                .await;
        let known = TRUSTED.issue("client.test");
        assert_eq!(whoami(&rig, presenting(&known)).await.unwrap().certificates, [known.der]);
        assert_mentions(&failure(whoami(&rig, TRUSTED.client()).await), &["CertificateRequired"]);
        let stranger = Authority::new("stranger").issue("client.test");
        assert_mentions(&failure(whoami(&rig, presenting(&stranger)).await), &["UnknownCA"]);
    }
}

#[tokio::test]
async fn a_silent_client_does_not_hold_up_the_handshakes_of_others() {
    let rig = Rig::start(URLS[0]).await;
    let _silent = tokio::net::TcpStream::connect(rig.address()).await.unwrap();
    assert_eq!(rig.client().await.work(1, 0).await.unwrap(), 1);
}

#[tokio::test]
async fn mistakes_fail_at_start_up() {
    let (ours, other) = (TRUSTED.issue("a.test"), TRUSTED.issue("b.test"));
    assert_mentions(
        &ServerTls::from_pem(&ours.certificate, &other.key).unwrap_err(),
        &["cannot use the key"],
    );
    assert_mentions(
        &ServerTls::from_pem(&ours.key, &ours.key).unwrap_err(),
        &["no PEM certificate"],
    );
    assert_mentions(&ServerTls::from_pem(&ours.certificate, "").unwrap_err(), &["private key"]);
    assert_mentions(&ClientTls::new().ca_file("missing.pem").unwrap_err(), &["missing.pem"]);
    assert_mentions(&Server::bind(URLS[0]).await.unwrap_err(), &["needs a certificate"]);

    let in_the_clear = Connector::new().tls(TRUSTED.client()).connect_lazy("netty://127.0.0.1:1");
    assert_mentions(&in_the_clear.unwrap_err(), &["TLS is set up"]);
    let server = Server::builder().tls(ours.server()).bind(NETTY).await.unwrap();
    let served = soon(server.serve(crate::support::lab::Journal::default().server())).await;
    assert_mentions(&served.unwrap_err(), &["TLS is set up"]);
}

#[tokio::test]
async fn pem_files_are_read_as_windows_saves_them() {
    let directory = tempfile::tempdir().unwrap();
    let save = |name: &str, pem: &str| {
        let path = directory.path().join(name);
        std::fs::write(
            &path,
            format!("\u{feff}{}a comment\r\n", pem.replace("\r\n", "\n").replace('\n', "\r\n")),
        )
        .unwrap();
        path
    };
    let identity = TRUSTED.issue("127.0.0.1");
    let (chain, key, ca) = (
        save("a.pem", &identity.certificate),
        save("a.key", &identity.key),
        save("ca.pem", &TRUSTED.pem()),
    );
    let rig =
        serve(URLS[0], ServerTls::from_files(&chain, &key).unwrap().client_ca_file(&ca).unwrap())
            .await;
    let tls = ClientTls::new().ca_file(&ca).unwrap().identity_files(&chain, &key).unwrap();
    assert_eq!(whoami(&rig, tls).await.unwrap().certificates, [identity.der]);
}

#[derive(Debug)]
struct Reloading(Mutex<Arc<CertifiedKey>>);

impl ResolvesServerCert for Reloading {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.lock().unwrap().clone())
    }
}

#[tokio::test]
async fn a_rustls_configuration_can_reload_its_certificate() {
    let provider = provider();
    let certified = |identity: Identity| {
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        Arc::new(CertifiedKey::from_der(vec![identity.der.into()], key, &provider).unwrap())
    };
    let mut roots = RootCertStore::empty();
    roots.add(PemObject::from_pem_slice(TRUSTED.pem().as_bytes()).unwrap()).unwrap();
    let client = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap();
    let client = ClientTls::from_config(client.with_root_certificates(roots).with_no_client_auth());

    let current =
        Arc::new(Reloading(Mutex::new(certified(TRUSTED.issue_until("127.0.0.1", 2001)))));
    let server = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap();
    let rig = serve(
        URLS[0],
        ServerTls::from_config(server.with_no_client_auth().with_cert_resolver(current.clone())),
    )
    .await;
    assert_mentions(&failure(whoami(&rig, client.clone()).await), &["expired"]);
    *current.0.lock().unwrap() = certified(TRUSTED.issue("127.0.0.1"));
    whoami(&rig, client).await.unwrap();
}
