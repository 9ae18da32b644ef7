//! `avro-ipc cat`: container files as JSON lines.

use std::path::PathBuf;

use avro_ipc_data::container::Reader;

use crate::console::Console;
use crate::container::LimitFlags;
use crate::failure::{About, CliResult};
use crate::input::{self, Encoding};
use crate::source::Files;

/// Print the records of container files as JSON lines
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  avro-ipc cat sales.avro --reader-schema sale-v2.avsc")]
pub(crate) struct Cat {
    /// Container files, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,
    /// Resolve the records to the schema in this .avsc, .avdl or container file
    #[arg(long, value_name = "FILE")]
    reader_schema: Option<PathBuf>,
    /// Indent each record
    #[arg(long)]
    pretty: bool,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    encoding: Encoding,
    #[command(flatten)]
    files: Files,
}

impl Cat {
    pub(crate) fn run(self, console: &Console) -> CliResult {
        let wanted =
            self.reader_schema.map(|path| self.files.schema(&path, console)).transpose()?;
        let limits = self.limits.to_limits();
        for path in &self.paths {
            let name = input::name(path);
            let reader = Reader::with_limits(input::open(path)?, limits).about(&name)?;
            let schema = wanted.as_ref().unwrap_or(reader.schema()).clone();
            let records =
                if wanted.is_some() { reader.values_as(&schema) } else { reader.values() };
            for record in records {
                let json = self.encoding.show(&record.about(&name)?, &schema).about(&name)?;
                console.json(&json, self.pretty)?;
            }
        }
        Ok(())
    }
}
