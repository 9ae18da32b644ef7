//! One request and its JSON answer.

use avro_ipc_codec::schema::Json;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, Url};

use super::{Error, ErrorKind};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
pub(super) const MAX_ANSWER_BYTES: usize = 16 << 20;
/// `Url` alone would leave `;`, at which the registry cuts a segment short, and `[`, `]` and `|`,
/// which Java's URIs do not allow.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');

pub(super) enum Credentials {
    None,
    Basic(String, String),
    Bearer(Box<dyn Fn() -> String + Send + Sync>),
}

pub(super) struct Http {
    pub(super) client: reqwest::Client,
    pub(super) base: Url,
    pub(super) credentials: Credentials,
}

impl Http {
    /// The URL of a resource. Each segment is escaped, so a subject may hold any characters.
    pub(super) fn url<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Result<Url, Error> {
        let mut escaped = self.base.path().trim_end_matches('/').to_owned();
        for segment in path {
            // In a URL, these subjects would name another resource. The registry also allows no control characters.
            if matches!(segment, "" | "." | "..") || segment.contains(char::is_control) {
                let cause = format!("{segment:?} cannot be the name of a subject");
                return Err(Error::new(ErrorKind::Invalid, cause));
            }
            escaped.push('/');
            escaped.extend(utf8_percent_encode(segment, ESCAPED));
        }
        let mut url = self.base.clone();
        url.set_path(&escaped);
        Ok(url)
    }

    pub(super) async fn get(&self, url: Url) -> Result<Json, Error> {
        self.send(Method::GET, url, None).await
    }

    pub(super) async fn send(
        &self,
        method: Method,
        url: Url,
        body: Option<Json>,
    ) -> Result<Json, Error> {
        let mut request = self.client.request(method, url).header(ACCEPT, MEDIA_TYPE);
        request = match &self.credentials {
            Credentials::None => request,
            Credentials::Basic(user, password) => request.basic_auth(user, Some(password)),
            Credentials::Bearer(current) => request.bearer_auth(current()),
        };
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, MEDIA_TYPE).body(body.to_string());
        }

        let mut response = request.send().await.map_err(|error| self.failure(error))?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.failure(error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(Error::too_large());
            }
        }
        if !response.status().is_success() {
            return Err(Error::refusal(response.status().as_u16(), &body));
        }
        let text = str::from_utf8(&body).map_err(|_| Error::bad_answer("is not UTF-8"))?;
        Json::parse(text).map_err(|error| {
            Error::bad_answer(format_args!("is not JSON: {error:#}")).caused_by(error)
        })
    }

    fn failure(&self, error: reqwest::Error) -> Error {
        let kind = match &error {
            error if error.is_timeout() => ErrorKind::Timeout,
            error if error.is_builder() => ErrorKind::Invalid,
            _ => ErrorKind::Connection,
        };
        // The full URL may hold a password.
        let error = error.without_url();
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let causes = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        let origin = self.base.origin().ascii_serialization();
        Error::new(kind, format_args!("no answer from the registry at {origin}: {causes}"))
            .caused_by(error)
    }
}
