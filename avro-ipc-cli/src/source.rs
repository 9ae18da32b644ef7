//! SOURCE arguments: a protocol or schema file, a container file, or a running server.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use avro_ipc::schema::{Document, Loader, Protocol, Schema};

use crate::connection::Connection;
use crate::console::Console;
use crate::container;
use crate::failure::{CliResult, Failure};

/// What a source defines.
pub(crate) enum Definition {
    Protocol(Protocol),
    Schema(Schema),
}

#[derive(clap::Args)]
pub(crate) struct Files {
    /// Also look for IDL imports in this directory
    #[arg(short = 'I', long = "include", value_name = "DIR")]
    pub(crate) include_dirs: Vec<PathBuf>,
}

impl Files {
    /// Reads an `.avpr`, `.avdl` or `.avsc` file, and prints its warnings.
    pub(crate) fn document(&self, path: &Path, console: &Console) -> CliResult<Document> {
        let document = self.include_dirs.iter().fold(Loader::new(), Loader::include).load(path)?;
        document.warnings().iter().for_each(|warning| console.warn(warning));
        Ok(document)
    }

    /// The schema that a file defines, or that a container file was written with.
    pub(crate) fn schema(&self, path: &Path, console: &Console) -> CliResult<Schema> {
        if container::is_container(path) {
            return container::schema(path);
        }
        Ok(self.document(path, console)?.into_schema()?)
    }

    pub(crate) async fn definition(
        &self,
        source: &Path,
        connection: &Connection,
        console: &Console,
    ) -> CliResult<Definition> {
        if let Some(url) = as_url(source) {
            return Ok(Definition::Protocol(connection.protocol(&connection.open(url)?).await?));
        }
        if container::is_container(source) {
            return container::schema(source).map(Definition::Schema);
        }
        Definition::of(self.document(source, console)?)
    }
}

impl Definition {
    pub(crate) fn of(document: Document) -> CliResult<Self> {
        match document.protocol() {
            Some(protocol) => Ok(Self::Protocol(protocol.clone())),
            None => Ok(Self::Schema(document.into_schema()?)),
        }
    }

    pub(crate) fn into_protocol(self, source: &Path) -> CliResult<Protocol> {
        match self {
            Self::Protocol(protocol) => Ok(protocol),
            Self::Schema(_) => {
                Err(Failure::input("expected a protocol, found a schema").about(source.display()))
            }
        }
    }

    pub(crate) fn into_schema(self, source: &Path) -> CliResult<Schema> {
        match self {
            Self::Schema(schema) => Ok(schema),
            Self::Protocol(_) => {
                Err(Failure::input("expected a schema, found a protocol").about(source.display()))
            }
        }
    }
}

pub(crate) fn as_url(source: &Path) -> Option<&str> {
    source.to_str().filter(|text| text.contains("://"))
}

/// Whether the argument is `-`, which stands for standard input or output.
pub(crate) fn is_dash(path: &Path) -> bool {
    path.as_os_str() == OsStr::new("-")
}
