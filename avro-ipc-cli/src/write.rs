//! `avro-ipc write`: JSON lines as a container file.

use std::fs::{self, File};
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use avro_ipc::dynamic::Value;
use avro_ipc::schema::Schema;
use avro_ipc_data::ErrorKind;
use avro_ipc_data::container::{Codec, LockedFile, WriteOptions, Writer};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::console::Console;
use crate::container::LimitFlags;
use crate::failure::{About, CliResult, Failure, Status};
use crate::flags::key_value;
use crate::input::{self, Encoding};
use crate::source::{Files, is_dash};

/// These resolve to the file that the output is redirected to, which must not be replaced.
const STANDARD_OUTPUT: [&str; 3] = ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];

/// Write JSON lines to a container file
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  avro-ipc write --schema sale.avsc --codec zstandard --out sales.avro < sales.jsonl")]
pub(crate) struct Write {
    /// A file with one JSON value on each line, or - for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// An .avsc, .avdl or container file with the records' schema
    #[arg(short, long, value_name = "FILE")]
    schema: PathBuf,
    /// The file to write, or - for standard output; it is replaced only if every line is good
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// How to compress the records
    #[arg(long, value_name = "NAME", default_value = "null")]
    #[arg(value_parser = PossibleValuesParser::new(Codec::ALL.map(Codec::name)).try_map(|name| name.parse::<Codec>()))]
    codec: Codec,
    /// Add an entry to the file's metadata
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = key_value)]
    metadata: Vec<(String, String)>,
    /// Add the records to an existing file, in its codec; a bad line leaves it as it was
    #[arg(long, conflicts_with_all = ["codec", "metadata"])]
    #[arg(conflicts_with_all = ["max_block_bytes", "max_empty_items", "max_expansion"])]
    append: bool,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    encoding: Encoding,
    #[command(flatten)]
    files: Files,
}

impl Write {
    pub(crate) fn run(self, console: &Console) -> CliResult {
        let schema = self.files.schema(&self.schema, console)?;
        let name = self.out.display();
        if self.append {
            let mut file = LockedFile::open(&self.out).about(&name)?;
            let length = file.as_file().metadata().about(&name)?.len();
            let written = self.copy(Writer::append_dynamic(&mut file, &schema).about(&name)?);
            written.or_else(|failure| file.as_file().set_len(length).about(&name).and(Err(failure)))
        } else if is_dash(&self.out)
            || STANDARD_OUTPUT.iter().any(|path| self.out == Path::new(path))
        {
            if console.out.is_terminal {
                return Err(Failure::input(
                    "a container file is binary: redirect the output or name a file",
                ));
            }
            self.create(&mut *console.out.lock(), &schema)
        } else if self.out.exists() && !self.out.is_file() {
            // A device or a pipe is written to, not replaced.
            self.create(File::create(&self.out).about(&name)?, &schema)
        } else {
            self.replace(&schema)
        }
    }

    /// Writes a draft and renames it, holding the old file's lock so that nobody appends to that.
    fn replace(&self, schema: &Schema) -> CliResult {
        let name = self.out.display();
        let target = fs::canonicalize(&self.out).unwrap_or_else(|_| self.out.clone());
        let lock = || match LockedFile::open(&target) {
            Err(error) if error.kind() == ErrorKind::Locked => Err(error).about(&name),
            // A file that is missing, read-only or cannot be locked cannot be appended to either.
            outcome => Ok(outcome.ok()),
        };
        let mut old = lock()?;
        let mut draft = draft_of(&target).about(&name)?;
        self.create(draft.as_file(), schema)?;
        // Otherwise a crash could keep the rename and lose the records, old and new.
        draft.as_file().sync_all().about(&name)?;
        if old.is_none() {
            // Another writer may have made the file meanwhile.
            let Err(refusal) = draft.persist_noclobber(&target) else { return Ok(()) };
            (draft, old) = (refusal.file, lock()?);
        }
        let renamed = draft.persist(&target).map(drop).about(&name);
        drop(old);
        renamed
    }

    fn create(&self, output: impl io::Write, schema: &Schema) -> CliResult {
        let options = WriteOptions::new().codec(self.codec).limits(self.limits.to_limits());
        let options = self
            .metadata
            .iter()
            .fold(options, |options, (key, value)| options.metadata(key, &**value));
        self.copy(options.dynamic(output, schema).map_err(|error| self.write_failure(&error))?)
    }

    fn copy(&self, mut writer: Writer<impl io::Write, Value>) -> CliResult {
        let copied = self.copy_lines(&mut writer);
        copied.and(writer.finish().map(drop).map_err(|error| self.write_failure(&error)))
    }

    fn copy_lines(&self, writer: &mut Writer<impl io::Write, Value>) -> CliResult {
        let name = input::name(&self.input);
        for (number, line) in (1u64..).zip(input::open(&self.input)?.lines()) {
            let line = line.about(format_args!("{name}:{number}"))?;
            let content = line.trim_start_matches('\u{feff}').trim_start();
            if content.is_empty() || content.starts_with("//") {
                continue;
            }
            let json = input::parse_json(&line).map_err(|error| {
                let column = error.column().unwrap_or(1);
                Failure::input(error.cause()).about(format_args!("{name}:{number}:{column}"))
            })?;
            let record = self
                .encoding
                .read(&json, writer.schema())
                .about(format_args!("{name}:{number}"))?;
            writer.write(&record).map_err(|error| match error.kind() {
                ErrorKind::Io => self.write_failure(&error),
                _ => Failure::input(error).about(format_args!("{name}:{number}")),
            })?;
        }
        Ok(())
    }

    fn write_failure(&self, error: &avro_ipc_data::Error) -> Failure {
        match error.io().map(io::Error::kind) {
            Some(io::ErrorKind::BrokenPipe) => Failure::new(Status::OutputClosed, ""),
            _ => Failure::input(error).about(self.out.display()),
        }
    }
}

/// A temporary file beside `target`, with its permissions or else those of any new file.
fn draft_of(target: &Path) -> io::Result<tempfile::NamedTempFile> {
    let directory = target.parent().unwrap_or(target);
    let draft = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    if let Ok(existing) = target.metadata() {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    Ok(draft)
}
