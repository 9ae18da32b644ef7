//! The settings of a client: address, credentials, TLS and timeout.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use super::http::{Credentials, Http};
use super::{Client, Error, ErrorKind};

/// Makes a [`Client`]. Files are read, and every setting is checked, by [`build`](Self::build).
#[must_use]
pub struct ClientBuilder {
    url: String,
    credentials: Credentials,
    timeout: Duration,
    ca_file: Option<PathBuf>,
    identity_files: Option<(PathBuf, PathBuf)>,
    ignores_rules: bool,
}

impl ClientBuilder {
    pub(super) fn new(url: &str) -> Self {
        Self {
            url: url.to_owned(),
            credentials: Credentials::None,
            timeout: Duration::from_secs(30),
            ca_file: None,
            identity_files: None,
            ignores_rules: false,
        }
    }

    /// Authenticates with a user name and password, or an API key and its secret.
    pub fn basic_auth(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        self.credentials = Credentials::Basic(user.into(), password.into());
        self
    }

    /// Authenticates with a bearer token.
    pub fn bearer_token(self, token: impl Into<String>) -> Self {
        let token = token.into();
        self.bearer_token_from(move || token.clone())
    }

    /// Authenticates with the bearer token that `current` returns for each request.
    pub fn bearer_token_from(
        mut self,
        current: impl Fn() -> String + Send + Sync + 'static,
    ) -> Self {
        self.credentials = Credentials::Bearer(Box::new(current));
        self
    }

    /// Sets the time that one request may take, connecting included. The default is 30 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Trusts the certificates in this PEM file, instead of the platform's.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.ca_file = Some(path.into());
        self
    }

    /// Presents this certificate chain and key, both PEM files, to the registry.
    pub fn identity_files(mut self, chain: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.identity_files = Some((chain.into(), key.into()));
        self
    }

    /// Accepts schemas with transform or encoding rules, without running the rules. A field that
    /// such a rule encrypts is then written in the clear, and read as its ciphertext.
    pub fn ignore_rules(mut self) -> Self {
        self.ignores_rules = true;
        self
    }

    /// Makes the client. It connects when it is first used.
    pub fn build(self) -> Result<Client, Error> {
        let mut base =
            Url::parse(&self.url).map_err(|error| invalid("the registry's URL", error))?;
        let uses_tls = base.scheme() == "https";
        if !uses_tls && base.scheme() != "http" {
            return Err(invalid("the registry's URL", "it must start with http:// or https://"));
        }
        if !uses_tls && (self.ca_file.is_some() || self.identity_files.is_some()) {
            return Err(invalid("the registry's URL", "TLS settings need https://"));
        }
        if !matches!(self.credentials, Credentials::None) {
            // Credentials left in the URL would be sent too, in a second `Authorization` header.
            let cleared = base.set_username("").and(base.set_password(None));
            cleared.expect("an HTTP URL has a host");
        }
        // Credentials go to the address that was given, and nowhere else.
        let client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .timeout(self.timeout)
            .tls_backend_preconfigured(self.tls(uses_tls)?)
            .build()
            .map_err(|error| invalid("the HTTP client", error))?;
        Ok(Client::over(Http { client, base, credentials: self.credentials }, self.ignores_rules))
    }

    fn tls(&self, is_used: bool) -> Result<ClientConfig, Error> {
        let failed = |error| invalid("the TLS settings", error);
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ClientConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions().map_err(failed)?;

        let config = if is_used && self.ca_file.is_none() {
            config.with_platform_verifier().map_err(failed)?
        } else {
            let mut roots = RootCertStore::empty();
            for root in self.ca_file.as_deref().map_or(Ok(Vec::new()), certificates)? {
                roots.add(root).map_err(failed)?;
            }
            config.with_root_certificates(roots)
        };
        let Some((chain, key)) = &self.identity_files else {
            return Ok(config.with_no_client_auth());
        };
        let key =
            PrivateKeyDer::from_pem_file(key).map_err(|error| invalid(key.display(), error))?;
        config.with_client_auth_cert(certificates(chain)?, key).map_err(failed)
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => {
            Err(invalid(path.display(), "it holds no PEM certificate"))
        }
        outcome => outcome.map_err(|error| invalid(path.display(), error)),
    }
}

fn invalid(what: impl fmt::Display, cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, format_args!("cannot use {what}: {cause}"))
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
