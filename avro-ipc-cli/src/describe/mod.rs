//! `avro-ipc describe`: a protocol, schema or container file as a summary, as JSON or as its hash.

mod summary;

use std::path::PathBuf;

use avro_ipc::schema::{Json, Schema, Type};

use self::summary::Summary;
use crate::connection::Connection;
use crate::console::{Console, harmless};
use crate::container;
use crate::failure::{CliResult, Failure};
use crate::source::{Definition, Files, as_url};

/// Far deeper than the JSON of any protocol that the parser accepts.
const MAX_TEXT_DEPTH: usize = 2048;

/// Show the messages, types and docs of a protocol, schema, container file or server
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  avro-ipc describe netty://localhost:65111
  avro-ipc describe users.avdl --json > users.avpr")]
pub(crate) struct Describe {
    /// An .avpr, .avdl, .avsc or container file, or a server's URL
    source: PathBuf,
    /// Print the protocol or schema as JSON, as Java does
    #[arg(long)]
    json: bool,
    /// Print the JSON indented
    #[arg(long)]
    pretty: bool,
    /// Print only the MD5: of a protocol's text, or of a schema's Parsing Canonical Form
    #[arg(long, conflicts_with_all = ["json", "pretty"])]
    hash: bool,
    /// Describe only the type with this full or short name, as a schema of its own
    #[arg(long = "type", value_name = "NAME")]
    type_name: Option<String>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    connection: Connection,
}

impl Describe {
    pub(crate) async fn run(self, console: &Console) -> CliResult {
        let is_summary = !(self.json || self.pretty || self.hash);
        let is_container = container::is_container(&self.source);
        let definition = if as_url(&self.source).is_some() || is_container {
            match (
                self.files.definition(&self.source, &self.connection, console).await?,
                &self.type_name,
            ) {
                (Definition::Protocol(protocol), Some(name)) => find_type(protocol.types(), name)?,
                (Definition::Schema(schema), Some(name)) => {
                    find_type(schema.root().named_types(), name)?
                }
                (whole, None) => whole,
            }
        } else {
            let document = self.files.document(&self.source, console)?;
            match &self.type_name {
                Some(name) => find_type(document.types(), name)?,
                // An IDL file may hold types and nothing else.
                None if is_summary
                    && document.protocol().is_none()
                    && document.schemas().is_empty() =>
                {
                    return Summary::new(console, None).types(document.types());
                }
                None => Definition::of(document)?,
            }
        };
        match definition {
            Definition::Protocol(protocol) if self.hash => console.line(hex(protocol.md5())),
            Definition::Schema(schema) if self.hash => console.line(hex(schema.fingerprint_md5())),
            Definition::Protocol(protocol) if is_summary => {
                Summary::new(console, protocol.namespace()).protocol(&protocol)
            }
            Definition::Schema(schema) if is_summary => {
                self.summarise(&schema, is_container, console)
            }
            Definition::Protocol(protocol) => self.print_json(protocol.text(), console),
            Definition::Schema(schema) => self.print_json(&schema.to_string(), console),
        }
    }

    fn summarise(&self, schema: &Schema, is_container: bool, console: &Console) -> CliResult {
        let summary = Summary::new(console, None);
        summary.schema(schema)?;
        if is_container && self.type_name.is_none() {
            summary.heading("Container file")?;
            container::describe(&self.source, |label, value| {
                summary.indented(1, &format!("{label}: {value}"))
            })?;
        }
        Ok(())
    }

    fn print_json(&self, text: &str, console: &Console) -> CliResult {
        if self.pretty {
            console.json(&Json::parse_with_depth(text, MAX_TEXT_DEPTH)?, true)
        } else if console.out.is_terminal || as_url(&self.source).is_some() {
            console.line(harmless(text))
        } else {
            // Converting the user's own file must give the same bytes as Java's tools.
            console.line(text)
        }
    }
}

fn find_type<'s>(types: impl IntoIterator<Item = Type<'s>>, name: &str) -> CliResult<Definition> {
    let (exact, others): (Vec<_>, Vec<_>) = types.into_iter().partition(|ty| ty.label() == name);
    let by_short_name =
        others.into_iter().filter(|ty| ty.name().is_some_and(|own| own.short() == name));
    match &*if exact.is_empty() { by_short_name.collect() } else { exact } {
        [ty] => Ok(Definition::Schema(ty.to_schema())),
        [] => Err(Failure::input(format_args!("there is no type {name:?}"))),
        [one, other, ..] => Err(Failure::input(format_args!(
            "{name:?} could be {} or {}",
            one.label(),
            other.label()
        ))),
    }
}

fn hex(hash: [u8; 16]) -> String {
    format!("{:032x}", u128::from_be_bytes(hash))
}
