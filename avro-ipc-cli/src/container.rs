//! What commands share about container files: their limits, and their use as a schema or a value.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use avro_ipc::dynamic::Value;
use avro_ipc::schema::Schema;
use avro_ipc_data::container::{Limits, Reader};

use crate::console::{Console, metadata_json};
use crate::failure::{About, CliResult, Failure};

#[derive(clap::Args)]
pub(crate) struct LimitFlags {
    /// The largest block, which bounds the largest record
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().max_block_bytes)]
    max_block_bytes: usize,
    /// The most items of one record that take no bytes, such as nulls and defaults
    #[arg(long, value_name = "COUNT", default_value_t = Limits::default().record.max_empty_items)]
    max_empty_items: usize,
    /// The most bytes of memory that a decoded record may take for each of its own
    #[arg(long, value_name = "FACTOR", default_value_t = Limits::default().record.max_expansion)]
    max_expansion: usize,
}

impl LimitFlags {
    pub(crate) fn to_limits(&self) -> Limits {
        let mut limits = Limits { max_block_bytes: self.max_block_bytes, ..Limits::default() };
        limits.record.max_empty_items = self.max_empty_items;
        limits.record.max_expansion = self.max_expansion;
        limits
    }
}

/// Goes by the first bytes, whatever the name. A pipe would lose them, so it is never one.
pub(crate) fn is_container(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"Obj\x01"
}

fn open(path: &Path) -> CliResult<Reader<File>> {
    Reader::open(path).about(path.display())
}

pub(crate) fn schema(path: &Path) -> CliResult<Schema> {
    Ok(open(path)?.schema().clone())
}

/// Hands each fact about the file to `show`. Those of the header come before any damage is met.
pub(crate) fn describe(path: &Path, show: impl Fn(&str, String) -> CliResult) -> CliResult {
    let reader = open(path)?;
    show("codec", reader.codec().to_string())?;
    let metadata = reader.metadata().iter().map(|(key, value)| (key.as_str(), value.as_slice()));
    show("metadata", metadata_json(metadata).to_string())?;
    show("records", reader.count_records().about(path.display())?.to_string())
}

pub(crate) fn first_record(path: &Path, schema: &Schema, console: &Console) -> CliResult<Value> {
    let mut records = open(path)?.values_as(schema);
    let first =
        records.next().ok_or_else(|| Failure::input("it has no records").about(path.display()))?;
    if records.next().is_some() {
        console.warn(format_args!("{}: only the first record is used", path.display()));
    }
    first.about(path.display())
}
