//! The operations of the REST API, and the caches in front of them.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use avro_ipc::schema::compatibility::Mode;
use avro_ipc::schema::{Document, Json, Loader, Schema};
use reqwest::Method;

use super::http::{Http, MAX_ANSWER_BYTES};
use super::types::{LEVELS, field, list, number, object, text};
use super::{ClientBuilder, Definition, Error, Registered, Verdict, Version};
use crate::cache::Cache;

/// How many schemas one may refer to, directly or not.
const MAX_REFERENCES: usize = 1000;
/// Roughly how much more memory a parsed schema takes than its text.
const PARSED_BYTES_PER_BYTE: usize = 8;

/// A client of one registry. Clones share their connections and caches.
///
/// What cannot change is cached, within bounds: the schema of an id, a numbered version, and the id
/// that a registration gave. Failures and the latest version are not.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    http: Http,
    schemas: Cache<u32, Parsed>,
    versions: Cache<(String, u32), Arc<Stored>>,
    registrations: Cache<(String, Definition), u32>,
}

#[derive(Clone)]
pub(super) struct Parsed {
    pub(super) schema: Schema,
    pub(super) bytes: usize,
}

/// A version as the registry sends it.
struct Stored {
    id: u32,
    version: u32,
    definition: Definition,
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
        let (id, bytes) = (field(&answer, "id", number)?, key.1.size());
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
        self.registered(&*self.remember(subject, &answer)?).await
    }

    /// The schema with this id.
    pub async fn schema(&self, id: u32) -> Result<Schema, Error> {
        Ok(self.parsed(id).await?.schema)
    }

    /// One version of `subject`.
    pub async fn version(&self, subject: &str, version: Version) -> Result<Registered, Error> {
        self.registered(&*self.stored(subject, version, false).await?).await
    }

    /// The names of all subjects.
    pub async fn subjects(&self) -> Result<Vec<String>, Error> {
        list(&self.0.http.get(self.0.http.url(["subjects"])?).await?, text)
    }

    /// The numbers of the versions of `subject`.
    pub async fn versions(&self, subject: &str) -> Result<Vec<u32>, Error> {
        list(&self.0.http.get(self.0.http.url(["subjects", subject, "versions"])?).await?, number)
    }

    /// Asks whether a schema is compatible with a version of `subject`, by the subject's setting.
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
        let body = object([("compatibility", (*name).into())]);
        self.0.http.send(Method::PUT, url, Some(body)).await.map(drop)
    }

    pub(super) async fn parsed(&self, id: u32) -> Result<Parsed, Error> {
        if let Some(parsed) = self.0.schemas.get(&id) {
            return Ok(parsed);
        }
        let answer = self.0.http.get(self.0.http.url(["schemas", "ids", &id.to_string()])?).await?;
        self.parse(id, &Definition::from_json(&answer)?).await
    }

    async fn registered(&self, stored: &Stored) -> Result<Registered, Error> {
        let parsed = match self.0.schemas.get(&stored.id) {
            Some(parsed) => parsed,
            None => self.parse(stored.id, &stored.definition).await?,
        };
        Ok(Registered { id: stored.id, version: stored.version, schema: parsed.schema })
    }

    async fn stored(
        &self,
        subject: &str,
        version: Version,
        or_deleted: bool,
    ) -> Result<Arc<Stored>, Error> {
        if let Version::Number(number) = version
            && let Some(stored) = self.0.versions.get(&(subject.to_owned(), number))
        {
            return Ok(stored);
        }
        let mut url = self.0.http.url(["subjects", subject, "versions", &version.to_string()])?;
        if or_deleted {
            // Old messages still need a referenced schema after it has been soft-deleted.
            url.query_pairs_mut().append_pair("deleted", "true");
        }
        self.remember(subject, &self.0.http.get(url).await?)
    }

    fn remember(&self, subject: &str, answer: &Json) -> Result<Arc<Stored>, Error> {
        let (id, version) = (field(answer, "id", number)?, field(answer, "version", number)?);
        let stored = Arc::new(Stored { id, version, definition: Definition::from_json(answer)? });
        let bytes = subject.len() + stored.definition.size();
        self.0.versions.insert((subject.to_owned(), version), stored.clone(), bytes);
        Ok(stored)
    }

    /// Fetches all that `definition` refers to, each once, and parses them together.
    async fn parse(&self, id: u32, definition: &Definition) -> Result<Parsed, Error> {
        let (mut pending, mut seen) = (definition.references.clone(), HashSet::new());
        let (mut used, mut bytes) = (Vec::new(), definition.size());
        while let Some(reference) = pending.pop() {
            if seen.insert((reference.subject.clone(), reference.version)) {
                let stored = self
                    .stored(&reference.subject, Version::Number(reference.version), true)
                    .await?;
                pending.extend_from_slice(&stored.definition.references);
                bytes += stored.definition.size();
                used.push(stored);
            }
            if used.len() > MAX_REFERENCES || bytes > MAX_ANSWER_BYTES {
                let limits = format!("{MAX_REFERENCES} schemas or {MAX_ANSWER_BYTES} bytes");
                return Err(Error::bad_answer(format_args!("refers to more than {limits}")));
            }
        }

        let texts = used.iter().map(|stored| &stored.definition).chain([definition]);
        let document = Loader::new().parse_all_json(texts.map(|definition| &*definition.text));
        let schema = document.and_then(Document::into_schema).map_err(|error| {
            Error::bad_answer(format_args!("for the id {id} is no valid schema: {error:#}"))
        })?;
        let parsed = Parsed { schema, bytes: bytes * PARSED_BYTES_PER_BYTE };
        self.0.schemas.insert(id, parsed.clone(), parsed.bytes);
        Ok(parsed)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.0.http.base.origin().ascii_serialization()).finish()
    }
}
