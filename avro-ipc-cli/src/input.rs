//! Values on the command line and in files, in either kind of JSON.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use avro_ipc::DataError;
use avro_ipc::dynamic::Value;
use avro_ipc::schema::{DEFAULT_MAX_DEPTH, Json, ParseError, Schema};

use crate::console::Console;
use crate::container;
use crate::failure::{About, CliResult};
use crate::source::is_dash;

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Encoding {
    /// Use Avro's JSON encoding (tagged unions, raw logical types) instead of plain JSON
    #[arg(long)]
    avro_json: bool,
}

impl Encoding {
    pub(crate) fn read(self, json: &Json, schema: &Schema) -> Result<Value, DataError> {
        if self.avro_json {
            Value::from_avro_json(json, schema)
        } else {
            Value::from_json(json, schema)
        }
    }

    pub(crate) fn show(self, value: &Value, schema: &Schema) -> Result<Json, DataError> {
        if self.avro_json { value.to_avro_json(schema) } else { value.to_json(schema) }
    }
}

/// A value whose schema is not known yet. Reading it first reports bad JSON before any connecting.
pub(crate) enum Datum<'a> {
    Json(Json),
    Container(&'a Path),
}

impl<'a> Datum<'a> {
    /// Takes JSON, `-` for standard input, or `@` and the name of a JSON or container file.
    pub(crate) fn parse(argument: &'a str) -> CliResult<Self> {
        match argument.strip_prefix('@').or((argument == "-").then_some(argument)).map(Path::new) {
            Some(path) if container::is_container(path) => Ok(Self::Container(path)),
            Some(path) => json_file(path).map(Self::Json),
            None => parse_json(argument).about("the JSON argument").map(Self::Json),
        }
    }

    pub(crate) fn read(
        &self,
        schema: &Schema,
        encoding: Encoding,
        console: &Console,
    ) -> CliResult<Value> {
        match self {
            Self::Json(json) => Ok(encoding.read(json, schema)?),
            Self::Container(path) => container::first_record(path, schema, console),
        }
    }
}

pub(crate) fn parse_json(text: &str) -> Result<Json, ParseError> {
    // A union's tag adds a level of JSON to each level of the value.
    Json::parse_with_depth(text, 2 * DEFAULT_MAX_DEPTH + 2)
}

pub(crate) fn json_file(path: &Path) -> CliResult<Json> {
    let text = io::read_to_string(open(path)?).about(name(path))?;
    parse_json(&text).about(name(path))
}

/// Opens a file, or standard input for `-`.
pub(crate) fn open(path: &Path) -> CliResult<Box<dyn BufRead>> {
    if is_dash(path) {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(BufReader::new(File::open(path).about(name(path))?)))
}

/// What messages call an input.
pub(crate) fn name(path: &Path) -> std::path::Display<'_> {
    if is_dash(path) { Path::new("standard input") } else { path }.display()
}
