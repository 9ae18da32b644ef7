//! `avro-ipc generate`: Rust code to check in.

use std::fs;
use std::path::{Path, PathBuf};

use avro_ipc_build::Generator;
use heck::ToSnakeCase;

use crate::connection::Connection;
use crate::console::{Console, harmless};
use crate::container;
use crate::failure::{About, CliResult, Failure};
use crate::flags::key_value;
use crate::source::{Definition, Files, as_url};

/// Write the Rust types, clients and servers of protocols and schemas, as one module
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  avro-ipc generate users.avdl orders.avdl --out src --name api
  avro-ipc generate netty://localhost:65111 --out src")]
pub(crate) struct Generate {
    /// .avpr, .avdl, .avsc or container files, or servers' URLs
    #[arg(value_name = "SOURCE", required = true)]
    sources: Vec<PathBuf>,
    /// The directory to write to, which is made if need be
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// The module's name [default: that of the first file, or of the first server's protocol]
    #[arg(long)]
    name: Option<String>,
    /// Derive serde's traits for the data types
    #[arg(long)]
    serde: bool,
    /// Derive another trait for the data types
    #[arg(long, value_name = "TRAIT")]
    derive: Vec<String>,
    /// Use a Rust type of your own for the Avro type with this full name
    #[arg(long, value_name = "NAME=PATH", value_parser = key_value)]
    map_type: Vec<(String, String)>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    connection: Connection,
}

impl Generate {
    pub(crate) async fn run(self, console: &Console) -> CliResult {
        let mut generator = Generator::new().serde(self.serde);
        generator = self.files.include_dirs.iter().fold(generator, Generator::include_dir);
        generator = self.derive.iter().fold(generator, Generator::derive);
        generator = self
            .map_type
            .iter()
            .fold(generator, |generator, (name, path)| generator.map_type(name, path));

        let mut first_name = None;
        for source in &self.sources {
            let mut name = stem(source);
            generator = if as_url(source).is_none() && !container::is_container(source) {
                generator.file(source)
            } else {
                match self.files.definition(source, &self.connection, console).await? {
                    Definition::Schema(schema) => generator.schema(&name, schema),
                    Definition::Protocol(protocol) => {
                        name = protocol.name().to_owned();
                        generator.protocol(protocol)
                    }
                }
            };
            first_name.get_or_insert(name);
        }
        let generated = generator.generate().map_err(Failure::input)?;
        generated.warnings().iter().for_each(|warning| console.warn(warning));

        // Snake case leaves only letters, digits and underscores, so a server cannot choose a path.
        let name = self.name.or(first_name).unwrap_or_default().to_snake_case();
        if name.is_empty() {
            return Err(Failure::input("the module has no usable name: give one with --name"));
        }
        let path = self.out.join(name + ".rs");
        fs::create_dir_all(&self.out).about(self.out.display())?;
        fs::write(&path, generated.code()).about(path.display())?;
        console.line(harmless(&path.to_string_lossy()))
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
