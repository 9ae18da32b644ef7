//! Loads schemas and protocols from files of any of the three forms, following imports.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::{fmt, fs};

use crate::error::{Fault, Span, quote};
use crate::model::Arena;
use crate::parse::JsonText;
use crate::{
    Builder, DEFAULT_MAX_DEPTH, ParseError, Protocol, ProtocolDef, Schema, Type, TypeId, Warning,
};

const MAX_IMPORT_DEPTH: usize = 64;

/// Reads `.avpr`, `.avsc` and `.avdl` files.
///
/// The extension, in any case, tells the form. A file with another one is read as JSON, and is a
/// protocol if it has the key `"protocol"`.
#[derive(Clone, Debug, Default)]
pub struct Loader {
    include_dirs: Vec<PathBuf>,
}

impl Loader {
    /// A loader that looks for imports only beside the file that names them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a directory in which to look for the imports that are not beside their importer.
    #[must_use]
    pub fn include(mut self, directory: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(directory.into());
        self
    }

    /// Reads one file and all that it imports.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Document, ParseError> {
        self.load_all([path])
    }

    /// Reads files that may use each other's types, in any order. At most one may be a protocol.
    pub fn load_all(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Document, ParseError> {
        let mut session = Session::new(self, Builder::new());
        let mut declared = Vec::new();
        for path in paths {
            let path = path.as_ref();
            let unreadable = |error| ParseError::new(format!("{error}")).in_file(Some(path));
            if let Some(source) = session.open(path).map_err(unreadable)? {
                let outcome = session.parse(source, Form::of(path));
                declared.push(outcome.map_err(|fault| session.locate(fault))?);
            }
        }
        session.finish(declared)
    }

    /// Parses Avro IDL. Its imports are looked for in the include directories.
    pub fn parse_idl(&self, text: &str) -> Result<Document, ParseError> {
        self.parse([text], Form::Idl, Builder::new())
    }

    /// Parses the JSON of a schema or a protocol.
    pub fn parse_json(&self, text: &str) -> Result<Document, ParseError> {
        self.parse([text], Form::Json, Builder::new())
    }

    /// Parses the schemas of data that is already stored, as a registry gives them. They may use
    /// each other's types, in any order.
    ///
    /// Any name is accepted, as in [`Schema::parse_stored`].
    pub fn parse_all_stored<'a>(
        &self,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Result<Document, ParseError> {
        self.parse(texts, Form::Json, Builder::with_any_names())
    }

    fn parse<'a>(
        &self,
        texts: impl IntoIterator<Item = &'a str>,
        form: Form,
        builder: Builder,
    ) -> Result<Document, ParseError> {
        let mut session = Session::new(self, builder);
        let mut declared = Vec::new();
        for (source, text) in (0..).zip(texts) {
            session.sources.push(Source { path: None, text: text.into() });
            declared.push(session.parse(source, form).map_err(|fault| session.locate(fault))?);
        }
        session.finish(declared)
    }
}

/// What a [`Loader`] read.
#[derive(Clone)]
pub struct Document {
    arena: Arc<Arena>,
    types: Vec<TypeId>,
    protocol: Option<Protocol>,
    schemas: Vec<Schema>,
    files: Vec<PathBuf>,
    warnings: Vec<Warning>,
}

impl Document {
    /// The protocol, if a file declared one.
    pub fn protocol(&self) -> Option<&Protocol> {
        self.protocol.as_ref()
    }

    /// The schema of each `.avsc` file and of each IDL `schema` statement, imported ones aside.
    pub fn schemas(&self) -> &[Schema] {
        &self.schemas
    }

    /// Every named type, imported ones too, in the order in which their definitions end.
    pub fn types(&self) -> impl ExactSizeIterator<Item = Type<'_>> + Clone {
        self.types.iter().map(|&id| Type { arena: &self.arena, id })
    }

    /// Every file that was read, imported ones too.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// What was accepted but is dropped or looks unintended; the first hundred at most.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The protocol, or an error that says that there is none.
    pub fn into_protocol(mut self) -> Result<Protocol, ParseError> {
        self.protocol.take().ok_or_else(|| self.lacks("expected a protocol, found a schema"))
    }

    /// The last of the [`schemas`](Self::schemas), or an error that says that there is none.
    pub fn into_schema(mut self) -> Result<Schema, ParseError> {
        self.schemas.pop().ok_or_else(|| match self.protocol {
            Some(_) => self.lacks("expected a schema, found a protocol"),
            None => self.lacks("no `schema` statement says which type is the schema"),
        })
    }

    fn lacks(&self, cause: &str) -> ParseError {
        ParseError::new(cause).in_file(self.files.first().map(PathBuf::as_path))
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document").field("files", &self.files).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Idl,
    Protocol,
    Schema,
    /// A protocol or a schema.
    Json,
}

impl Form {
    fn of(path: &Path) -> Form {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("avdl") => Form::Idl,
            Some("avpr") => Form::Protocol,
            Some("avsc") => Form::Schema,
            _ => Form::Json,
        }
    }
}

/// What one text declares, besides named types.
pub(crate) enum Declared {
    Protocol(Box<ProtocolDef>),
    Schema(TypeId),
    Nothing,
}

struct Source {
    path: Option<PathBuf>,
    text: Rc<str>,
}

/// One run of a loader: all its texts add to one builder.
pub(crate) struct Session<'a> {
    pub(crate) builder: Builder,
    loader: &'a Loader,
    sources: Vec<Source>,
    opened: HashSet<PathBuf>,
    import_depth: usize,
}

impl<'a> Session<'a> {
    fn new(loader: &'a Loader, builder: Builder) -> Self {
        Self { builder, loader, sources: Vec::new(), opened: HashSet::new(), import_depth: 0 }
    }

    /// Reads a file into a new source, unless it has been read already.
    fn open(&mut self, path: &Path) -> std::io::Result<Option<u32>> {
        // A pipe has no canonical path, and can be read only once anyway.
        if !self.opened.insert(fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())) {
            return Ok(None);
        }
        let text = fs::read_to_string(path)?.into();
        self.sources.push(Source { path: Some(path.to_owned()), text });
        Ok(Some(self.sources.len() as u32 - 1))
    }

    fn parse(&mut self, source: u32, form: Form) -> Result<Declared, Fault> {
        let text = self.sources[source as usize].text.clone();
        if form == Form::Idl {
            return crate::idl::parse(self, &text, source);
        }
        let json = JsonText::read(&text, source, DEFAULT_MAX_DEPTH)?;
        if form == Form::Protocol || (form == Form::Json && json.is_protocol()) {
            Ok(Declared::Protocol(Box::new(json.protocol(&mut self.builder)?)))
        } else {
            json.schema(&mut self.builder).map(Declared::Schema)
        }
    }

    /// Reads the file that the import statement at `at` names.
    pub(crate) fn import(&mut self, name: &str, form: Form, at: Span) -> Result<Declared, Fault> {
        if self.import_depth >= MAX_IMPORT_DEPTH {
            return Err(
                at.fault(format!("imports nest deeper than the limit of {MAX_IMPORT_DEPTH}"))
            );
        }
        let beside = self.sources[at.source as usize].path.as_deref().and_then(Path::parent);
        let directories =
            beside.into_iter().chain(self.loader.include_dirs.iter().map(|dir| &**dir));
        let failed = |cause: &str| at.fault(format!("cannot import {}: {cause}", quote(name)));
        let path = directories.map(|directory| directory.join(name)).find(|path| path.is_file());
        let path =
            path.ok_or_else(|| failed("no such file beside this one or in an include directory"))?;
        let Some(source) = self.open(&path).map_err(|error| failed(&error.to_string()))? else {
            return Ok(Declared::Nothing);
        };
        self.import_depth += 1;
        let declared = self.parse(source, form);
        self.import_depth -= 1;
        declared
    }

    fn locate(&self, fault: Fault) -> ParseError {
        match self.sources.get(fault.at.source as usize) {
            Some(source) => fault.locate(&source.text).in_file(source.path.as_deref()),
            None => ParseError::new(fault.cause),
        }
    }

    fn finish(mut self, declared: Vec<Declared>) -> Result<Document, ParseError> {
        let (mut protocol, mut roots) = (None, Vec::new());
        for declaration in declared {
            match declaration {
                Declared::Protocol(second) if protocol.is_some() => {
                    let cause = "only one of the files that are loaded together can be a protocol";
                    return Err(self.locate(second.at.fault(cause)));
                }
                Declared::Protocol(first) => protocol = Some(*first),
                Declared::Schema(root) => roots.push(root),
                Declared::Nothing => {}
            }
        }
        let finished = std::mem::take(&mut self.builder).complete(protocol, &roots);
        let finished =
            finished.and_then(|done| done.checked()).map_err(|fault| self.locate(fault))?;
        Ok(Document {
            arena: finished.arena,
            types: finished.types,
            protocol: finished.protocol,
            schemas: finished.roots,
            warnings: finished.warnings.into_iter().map(|warning| self.locate(warning)).collect(),
            files: self.sources.into_iter().filter_map(|source| source.path).collect(),
        })
    }
}
