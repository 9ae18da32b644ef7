//! `avro-ipc check`: whether a new version works with the old ones.

use std::path::PathBuf;

use avro_ipc::schema::Json;
use avro_ipc::schema::compatibility::{self, Break, Direction, Report};

use crate::connection::Connection;
use crate::console::{Console, harmless};
use crate::failure::{CliResult, Failure, Status};
use crate::source::{Definition, Files};

/// List what would break between versions of a protocol or schema
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  avro-ipc check released/users.avpr users.avdl
  avro-ipc check netty://staging:65111 users.avdl --mode backward")]
pub(crate) struct Check {
    /// The old version, as a file or a server's URL; give several to check against each
    #[arg(required = true)]
    old: Vec<PathBuf>,
    /// The new version
    new: PathBuf,
    /// Which side may be upgraded first
    #[arg(long, value_enum, ignore_case = true, default_value_t = Mode::Full)]
    mode: Mode,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    /// Old clients can call the new server; the new schema can read old data
    Backward,
    /// New clients can call the old server; the old schema can read new data
    Forward,
    /// Both
    Full,
}

impl Check {
    pub(crate) async fn run(self, console: &Console) -> CliResult {
        let report = self.compare(console).await?;
        let printed = self.print(&report, console);
        // The verdict matters even to a reader who has closed the pipe.
        match report.breaks().len() {
            0 => printed,
            1 => Err(Failure::new(Status::Refused, "found 1 break")),
            count => Err(Failure::new(Status::Refused, format_args!("found {count} breaks"))),
        }
    }

    async fn compare(&self, console: &Console) -> CliResult<Report> {
        let mut old = Vec::new();
        for source in &self.old {
            old.push((self.files.definition(source, &self.connection, console).await?, source));
        }
        let mode = match self.mode {
            Mode::Backward => compatibility::Mode::BackwardTransitive,
            Mode::Forward => compatibility::Mode::ForwardTransitive,
            Mode::Full => compatibility::Mode::FullTransitive,
        };
        Ok(match self.files.definition(&self.new, &self.connection, console).await? {
            Definition::Protocol(new) => {
                let old = old.into_iter().map(|(old, source)| old.into_protocol(source));
                compatibility::check_protocols(&new, &old.collect::<CliResult<Vec<_>>>()?, mode)
            }
            Definition::Schema(new) => {
                let old = old.into_iter().map(|(old, source)| old.into_schema(source));
                compatibility::check_schemas(&new, &old.collect::<CliResult<Vec<_>>>()?, mode)
            }
        })
    }

    fn print(&self, report: &Report, console: &Console) -> CliResult {
        let old =
            |found: &Break| console.secrets.hide(&self.old[found.version()].to_string_lossy());
        if self.json {
            let breaks = report.breaks().iter().map(|found| {
                let direction =
                    if found.direction() == Direction::Backward { "backward" } else { "forward" };
                Json::object([
                    ("old", old(found).into()),
                    ("direction", direction.into()),
                    ("path", found.path().into()),
                    ("cause", found.cause().into()),
                ])
            });
            let verdict = [
                ("compatible", report.is_compatible().into()),
                ("breaks", Json::Array(breaks.collect())),
            ];
            return console.json(&Json::object(verdict), false);
        }
        if self.old.len() == 1 || report.is_compatible() {
            return console.line(harmless(&report.to_string()));
        }
        report
            .breaks()
            .iter()
            .try_for_each(|found| console.line(harmless(&format!("{}: {found}", old(found)))))
    }
}
