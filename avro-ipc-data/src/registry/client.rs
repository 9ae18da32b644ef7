//! The operations of the REST API, and the caches in front of them.

use std::fmt;
use std::sync::Arc;

use avro_ipc::schema::compatibility::Mode;
use avro_ipc::schema::{Json, Schema};
use reqwest::Method;

use super::http::Http;
use super::references::{Parsed, parse_with_references};
use super::types::{LEVELS, field, list, number, text};
use super::{ClientBuilder, Definition, Error, Registered, Verdict, Version};
use crate::cache::Cache;

/// A client of one registry. Clones share their connections and caches.
///
/// What only a deletion can change is cached, within bounds: the schema of an id, a numbered
/// version, and the id that a registration gave. Failures and the latest version are not.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    http: Http,
    /// Only `/schemas/ids` fills this: a subject may be in a context whose ids mean other schemas.
    schemas: Cache<u32, Parsed>,
    versions: Cache<(String, u32), Registered>,
    registrations: Cache<(String, Definition), u32>,
}

impl Client {
    /// A client with the default settings. The URL may have a path, such as `/apis/ccompat/v6`.
    pub fn new(url: &str) -> Result<Self, Error> {
        Self::builder(url).build()
    }

    /// Starts a client with credentials, TLS settings or another timeout.
    pub fn builder(url: &str) -> ClientBuilder {
        ClientBuilder::new(url)
    }

    pub(super) fn over(http: Http) -> Self {
        let (schemas, versions, registrations) = (Cache::new(), Cache::new(), Cache::new());
        Self(Arc::new(Shared { http, schemas, versions, registrations }))
    }

    /// Adds a schema to `subject`, unless it is there already, and returns its id.
    pub async fn register(
        &self,
        subject: &str,
        schema: impl Into<Definition>,
    ) -> Result<u32, Error> {
        let key = (subject.to_owned(), schema.into());
        if let Some(id) = self.0.registrations.get(&key) {
            return Ok(id);
        }
        let url = self.0.http.url(["subjects", subject, "versions"])?;
        let answer = self.0.http.send(Method::POST, url, Some(key.1.to_json())).await?;
        let (id, bytes) = (field(&answer, "id", number)?, subject.len() + key.1.size());
        self.0.registrations.insert(key, id, bytes);
        Ok(id)
    }

    /// Finds a schema among the versions of `subject`, without registering it.
    pub async fn look_up(
        &self,
        subject: &str,
        schema: impl Into<Definition>,
    ) -> Result<Registered, Error> {
        let url = self.0.http.url(["subjects", subject])?;
        let answer = self.0.http.send(Method::POST, url, Some(schema.into().to_json())).await?;
        self.registered(subject, &answer).await
    }

    /// The schema with this id.
    pub async fn schema(&self, id: u32) -> Result<Schema, Error> {
        Ok(self.parsed(id).await?.schema)
    }

    /// One version of `subject`.
    pub async fn version(&self, subject: &str, version: Version) -> Result<Registered, Error> {
        if let Version::Number(number) = version
            && let Some(registered) = self.0.versions.get(&(subject.to_owned(), number))
        {
            return Ok(registered);
        }
        let url = self.0.http.url(["subjects", subject, "versions", &version.to_string()])?;
        self.registered(subject, &self.0.http.get(url).await?).await
    }

    /// The names of all subjects.
    pub async fn subjects(&self) -> Result<Vec<String>, Error> {
        list(&self.0.http.get(self.0.http.url(["subjects"])?).await?, text)
    }

    /// The numbers of the versions of `subject`.
    pub async fn versions(&self, subject: &str) -> Result<Vec<u32>, Error> {
        list(&self.0.http.get(self.0.http.url(["subjects", subject, "versions"])?).await?, number)
    }

    /// Asks whether a schema is compatible with one version of `subject`, by the subject's setting.
    /// Earlier versions are not tested, even if the setting is transitive.
    pub async fn test_compatibility(
        &self,
        subject: &str,
        version: Version,
        schema: impl Into<Definition>,
    ) -> Result<Verdict, Error> {
        let version = version.to_string();
        let mut url =
            self.0.http.url(["compatibility", "subjects", subject, "versions", &version])?;
        url.query_pairs_mut().append_pair("verbose", "true");
        let answer = self.0.http.send(Method::POST, url, Some(schema.into().to_json())).await?;
        let messages = answer.get("messages").and_then(|messages| list(messages, text).ok());
        let is_compatible = field(&answer, "is_compatible", Json::as_bool)?;
        Ok(Verdict { is_compatible, messages: messages.unwrap_or_default() })
    }

    /// The compatibility setting of `subject`, or with `None` the registry's own. It is `None` if
    /// nothing is checked.
    pub async fn compatibility(&self, subject: Option<&str>) -> Result<Option<Mode>, Error> {
        let mut url = self.0.http.url(["config"].into_iter().chain(subject))?;
        url.query_pairs_mut().append_pair("defaultToGlobal", "true");
        field(&self.0.http.get(url).await?, "compatibilityLevel", |level| {
            LEVELS.iter().find(|(name, _)| level.as_str() == Some(name)).map(|(_, mode)| *mode)
        })
    }

    /// Changes what [`compatibility`](Self::compatibility) returns.
    pub async fn set_compatibility(
        &self,
        subject: Option<&str>,
        mode: Option<Mode>,
    ) -> Result<(), Error> {
        let (name, _) = LEVELS.iter().find(|level| level.1 == mode).expect("every mode has a name");
        let url = self.0.http.url(["config"].into_iter().chain(subject))?;
        let body = Json::object([("compatibility", (*name).into())]);
        self.0.http.send(Method::PUT, url, Some(body)).await.map(drop)
    }

    pub(super) async fn parsed(&self, id: u32) -> Result<Parsed, Error> {
        if let Some(parsed) = self.0.schemas.get(&id) {
            return Ok(parsed);
        }
        let answer = self.0.http.get(self.0.http.url(["schemas", "ids", &id.to_string()])?).await?;
        let parsed = parse_with_references(&self.0.http, id, "", &answer).await?;
        self.0.schemas.insert(id, parsed.clone(), parsed.bytes);
        Ok(parsed)
    }

    async fn registered(&self, subject: &str, answer: &Json) -> Result<Registered, Error> {
        let (id, version) = (field(answer, "id", number)?, field(answer, "version", number)?);
        let parsed = parse_with_references(&self.0.http, id, subject, answer).await?;
        let (key, bytes) = ((subject.to_owned(), version), subject.len() + parsed.bytes);
        let registered = Registered { id, version, schema: parsed.schema };
        self.0.versions.insert(key, registered.clone(), bytes);
        Ok(registered)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.0.http.base.origin().ascii_serialization()).finish()
    }
}
