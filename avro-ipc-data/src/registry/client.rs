//! The operations of the REST API, and the caches in front of them.

use std::fmt;
use std::sync::Arc;

use avro_ipc_codec::schema::compatibility::Mode;
use avro_ipc_codec::schema::{Json, Schema};
use reqwest::Method;

use super::http::Http;
use super::references::{Parsed, context_of, parse_with_references};
use super::rules::refuse_transforms;
use super::types::{LEVELS, field, list, number, text};
use super::{ClientBuilder, Definition, Error, ErrorKind, Registered, Verdict, Version};
use crate::cache::Cache;
use crate::error::excerpt;

/// A client of one registry. Clones share their connections and caches.
///
/// What only a deletion can change is cached, within bounds: the schema of an id, a numbered
/// version, and the id that a registration gave. Failures and the latest version are not.
///
/// A schema with transform or encoding rules is refused, since the client cannot run them.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    http: Http,
    ignores_rules: bool,
    /// By subject and id, since the subject decides the context, and each context has its own ids.
    schemas: Cache<(Option<String>, u32), Parsed>,
    /// The ids that the registry took from a context which was not asked for, with their subjects.
    foreign_ids: Cache<u32, Arc<str>>,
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

    pub(super) fn over(http: Http, ignores_rules: bool) -> Self {
        Self(Arc::new(Shared {
            http,
            ignores_rules,
            schemas: Cache::new(),
            foreign_ids: Cache::new(),
            versions: Cache::new(),
            registrations: Cache::new(),
        }))
    }

    /// Adds a schema to `subject`, unless it is there already, and returns its id.
    ///
    /// A new version inherits the subject's rules. If they are refused, the version stays registered.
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
        self.check_rules(id, &answer)?;
        // An answer that is only an id does not show the rules that the version has inherited.
        if !self.0.ignores_rules && answer.get("schema").is_none() {
            self.check_rules(id, &self.fetch(Some(subject), id).await?)?;
        }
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

    /// The schema with this id in the default context, or in the one that the client's URL names.
    pub async fn schema(&self, id: u32) -> Result<Schema, Error> {
        Ok(self.parsed(None, id).await?.schema)
    }

    /// The schema that this id means in the messages of `subject`, whichever context that is in.
    pub async fn schema_in(&self, subject: &str, id: u32) -> Result<Schema, Error> {
        Ok(self.parsed(Some(subject), id).await?.schema)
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

    pub(super) async fn parsed(&self, subject: Option<&str>, id: u32) -> Result<Parsed, Error> {
        let key = (subject.map(str::to_owned), id);
        if let Some(parsed) = self.0.schemas.get(&key) {
            return Ok(parsed);
        }
        let answer = self.fetch(subject, id).await?;
        let subject = subject.unwrap_or_default();
        let parsed = self.parse(id, subject, &answer).await?;
        self.0.schemas.insert(key, parsed.clone(), subject.len() + parsed.bytes);
        Ok(parsed)
    }

    /// Fails if this client has learnt that `id`, without a subject, may mean two schemas.
    pub(super) fn check_unambiguous(&self, id: u32) -> Result<(), Error> {
        let Some(subject) = self.0.foreign_ids.get(&id) else { return Ok(()) };
        let cause = format!(
            "the registry gave the id {id} for \"{subject}\", which is in another context: name the \
             subject of the messages (Deserializer::subject)"
        );
        Err(Error::new(ErrorKind::Invalid, cause))
    }

    async fn fetch(&self, subject: Option<&str>, id: u32) -> Result<Json, Error> {
        let mut url = self.0.http.url(["schemas", "ids", &id.to_string()])?;
        if let Some(subject) = subject {
            url.query_pairs_mut().append_pair("subject", subject);
        }
        self.0.http.get(url).await
    }

    async fn parse(&self, id: u32, subject: &str, answer: &Json) -> Result<Parsed, Error> {
        self.check_rules(id, answer)?;
        parse_with_references(&self.0.http, id, subject, answer).await
    }

    fn check_rules(&self, id: u32, answer: &Json) -> Result<(), Error> {
        if self.0.ignores_rules { Ok(()) } else { refuse_transforms(id, answer) }
    }

    /// For a subject that the default context lacks, the registry answers from any other.
    fn note_if_foreign(&self, id: u32, asked_for: &str, answer: &Json) {
        let found = answer.get("subject").and_then(Json::as_str).unwrap_or_default();
        let named_a_context =
            context_of(asked_for).is_some() || self.0.http.base.path().contains("/contexts/");
        if !named_a_context && context_of(found).is_some_and(|context| !context.is_empty()) {
            let found = excerpt(found.as_bytes(), 200);
            self.0.foreign_ids.insert(id, found.as_str().into(), found.len());
        }
    }

    async fn registered(&self, subject: &str, answer: &Json) -> Result<Registered, Error> {
        let (id, version) = (field(answer, "id", number)?, field(answer, "version", number)?);
        let parsed = self.parse(id, subject, answer).await?;
        self.note_if_foreign(id, subject, answer);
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
