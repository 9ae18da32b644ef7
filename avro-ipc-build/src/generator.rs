//! The public entry point: inputs, options, and the forms of output.

use std::path::{Path, PathBuf};
use std::{env, fs};

use avro_ipc_schema::{Loader, Protocol, Schema};
use proc_macro2::TokenStream;

use crate::Error;
use crate::files::{self, Input, Settings};

/// Generates one Rust module from any number of protocols and schemas.
///
/// A type that several inputs define is generated once. Options hold Rust syntax as text; mistakes in it are
/// reported when the code is generated.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Generator {
    files: Vec<PathBuf>,
    parsed: Vec<Input>,
    loader: Loader,
    settings: Settings,
}

/// Generated code, and what it was made from.
#[derive(Debug)]
pub struct Generated {
    pub(crate) tokens: TokenStream,
    files: Vec<PathBuf>,
    warnings: Vec<String>,
}

impl Generator {
    /// A generator with no inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an `.avpr`, `.avdl` or `.avsc` file. The `.avsc` files may use each other's types.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Adds a protocol that is already parsed.
    pub fn protocol(mut self, protocol: Protocol) -> Self {
        self.parsed.push(Input::Protocol(protocol));
        self
    }

    /// Adds a schema that is already parsed. Its root is called `name` if it has no name of its own.
    pub fn schema(mut self, name: impl Into<String>, schema: Schema) -> Self {
        self.parsed.push(Input::Schema { name: name.into(), schema });
        self
    }

    /// Adds a directory in which to look for IDL imports that are not beside the importing file.
    pub fn include_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.loader = self.loader.include(dir);
        self
    }

    /// Derives a trait, such as `Hash`, for every data type that does not have it already.
    pub fn derive(mut self, path: impl Into<String>) -> Self {
        self.settings.derives.push(path.into());
        self
    }

    /// Implements serde's traits for every data type, with the schema's defaults and the plain JSON of dynamic values.
    /// Needs `avro-ipc`'s feature `serde`.
    pub fn serde(mut self, enabled: bool) -> Self {
        self.settings.serde = enabled;
        self
    }

    /// Puts an attribute, such as `#[non_exhaustive]`, on generated code.
    ///
    /// `target` is `*` for every data type, the full Avro name of a type, the Rust name of a union's enum, or a
    /// record's full name followed by `.` and the Avro name of a field.
    pub fn attribute(mut self, target: impl Into<String>, attribute: impl Into<String>) -> Self {
        self.settings.attributes.push((target.into(), attribute.into()));
        self
    }

    /// Uses the Rust type at `path` for the Avro type `full_name`, instead of generating one.
    ///
    /// The type must implement `Avro` with a schema of the same encoding, which is checked when the protocol or a
    /// schema is first used. It must also be `Clone`, `Debug` and `PartialEq`, and an error must be a
    /// `std::error::Error`.
    pub fn map_type(mut self, full_name: impl Into<String>, path: impl Into<String>) -> Self {
        self.settings.types.push((full_name.into(), path.into()));
        self
    }

    /// Uses the types in the module at `path`, generated elsewhere, for all those in `namespace`.
    pub fn map_namespace(mut self, namespace: impl Into<String>, path: impl Into<String>) -> Self {
        self.settings.namespaces.push((namespace.into(), path.into()));
        self
    }

    /// Uses the types of the crate `name` for the logical types that it has: `uuid`, `chrono` or `jiff`, and
    /// `rust_decimal` or `bigdecimal`. Needs `avro-ipc`'s feature of that name.
    ///
    /// Nothing is rounded: a value that does not fit, in either direction, is an error.
    pub fn logical_types(mut self, name: impl Into<String>) -> Self {
        self.settings.libraries.push(name.into());
        self
    }

    /// Lets calls of a message be retried, as the property `"idempotent": true` does. The protocol's text and hash
    /// stay as they are.
    ///
    /// `message` is the Avro name. If several protocols have it, put the protocol's full name and `.` before it.
    pub fn idempotent(mut self, message: impl Into<String>) -> Self {
        self.settings.idempotent.push(message.into());
        self
    }

    /// Generates the data types without their services, for a crate that depends on `avro-ipc-codec` alone.
    pub fn types_only(mut self, enabled: bool) -> Self {
        self.settings.types_only = enabled;
        self
    }

    /// Sets the path of `avro-ipc` or `avro-ipc-codec`, for a project that has renamed it.
    pub fn crate_path(mut self, path: impl Into<String>) -> Self {
        self.settings.crate_path = Some(path.into());
        self
    }

    /// Reads the inputs and generates the code.
    ///
    /// # Errors
    /// If a file cannot be read or parsed, two inputs define one name differently, or an option is not valid Rust
    /// or names something that no input has.
    pub fn generate(&self) -> Result<Generated, Error> {
        self.generate_for(&self.settings.runtime()?)
    }

    pub(crate) fn generate_for(&self, runtime: &syn::Path) -> Result<Generated, Error> {
        let (mut inputs, mut files, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        // Schema files may use each other's types; a protocol file stands alone.
        let is_schema =
            |path: &&PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("avsc"));
        let (schemas, others): (Vec<_>, Vec<_>) = self.files.iter().partition(is_schema);
        for paths in others.chunks(1).chain((!schemas.is_empty()).then_some(&schemas[..])) {
            let document = self.loader.load_all(paths)?;
            inputs.extend(Input::all_in(&document));
            files.extend_from_slice(document.files());
            warnings.extend(document.warnings().iter().map(ToString::to_string));
        }
        inputs.extend_from_slice(&self.parsed);
        Ok(Generated {
            tokens: files::generate(&inputs, &self.settings, runtime)?,
            files,
            warnings,
        })
    }

    /// For build scripts: writes the code to `file_name` in `OUT_DIR`, and tells Cargo to run the script again when
    /// a file or one of its imports changes.
    ///
    /// # Errors
    /// As [`generate`](Self::generate), and if the output cannot be written.
    pub fn write(&self, file_name: impl AsRef<Path>) -> Result<(), Error> {
        let out_dir = env::var_os("OUT_DIR").ok_or_else(|| {
            Error::new("OUT_DIR is not set: outside a build script, use `generate`")
        })?;
        let generated = self.generate()?;
        for file in generated.files() {
            println!("cargo::rerun-if-changed={}", file.display());
        }
        for line in generated.warnings().iter().flat_map(|warning| warning.lines()) {
            println!("cargo::warning={line}");
        }
        let path = Path::new(&out_dir).join(file_name);
        fs::write(&path, generated.code())
            .map_err(|error| Error::new(format!("{}: {error}", path.display())).caused_by(error))
    }
}

impl Generated {
    /// The code, formatted.
    pub fn code(&self) -> String {
        let mut file: syn::File =
            syn::parse2(self.tokens.clone()).expect("the generator emits items");
        // Items are formatted one by one, so that a blank line can separate them.
        let items = std::mem::take(&mut file.items).into_iter().map(|item| {
            file.items = vec![item];
            prettyplease::unparse(&file)
        });
        format!(
            "// @generated by avro-ipc. Do not edit.\n\n{}",
            items.collect::<Vec<_>>().join("\n")
        )
    }

    /// Every file that was read, imports included.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// What the parser accepted but thought worth telling.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
