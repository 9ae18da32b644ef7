//! The generator's options, as given and as parsed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use avro_ipc_schema::Name;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, Parser};
use syn::{Attribute, Path};

use super::libraries::Libraries;
use crate::{Error, names};

/// The options as text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) derives: Vec<String>,
    pub(crate) serde: bool,
    pub(crate) types_only: bool,
    pub(crate) attributes: Vec<(String, String)>,
    pub(crate) types: Vec<(String, String)>,
    pub(crate) namespaces: Vec<(String, String)>,
    pub(crate) libraries: Vec<String>,
    pub(crate) idempotent: Vec<String>,
    pub(crate) crate_path: Option<String>,
}

impl Settings {
    pub(crate) fn runtime(&self) -> Result<Path, Error> {
        let default = if self.types_only { "::avro_ipc_codec" } else { "::avro_ipc" };
        parse(Path::parse, self.crate_path.as_deref().unwrap_or(default), "path")
    }
}

pub(super) struct Options {
    pub(super) runtime: Path,
    pub(super) derives: Vec<Path>,
    pub(super) serde: bool,
    pub(super) types: BTreeMap<String, syn::Type>,
    pub(super) namespaces: BTreeMap<String, Path>,
    pub(super) libraries: Libraries,
    attributes: HashMap<String, TokenStream>,
    unused_targets: BTreeSet<String>,
}

impl Options {
    pub(super) fn parse(settings: &Settings, runtime: &Path) -> Result<Self, Error> {
        let mut attributes = HashMap::<_, TokenStream>::new();
        for (target, text) in &settings.attributes {
            let parsed = parse(Attribute::parse_outer, text, "attribute")?;
            attributes.entry(target.clone()).or_default().extend(quote!(#(#parsed)*));
        }
        Ok(Self {
            runtime: runtime.clone(),
            derives: settings
                .derives
                .iter()
                .map(|text| parse(Path::parse, text, "path"))
                .collect::<Result<_, _>>()?,
            serde: settings.serde,
            types: parse_values(&settings.types, "type")?,
            namespaces: parse_values(&settings.namespaces, "path")?,
            libraries: Libraries::parse(&settings.libraries)?,
            unused_targets: attributes.keys().filter(|target| *target != "*").cloned().collect(),
            attributes,
        })
    }

    /// The user's type for `name`, if there is one.
    pub(super) fn stand_in(&self, name: &Name) -> Option<TokenStream> {
        self.types.get(name.full()).map(ToTokens::to_token_stream).or_else(|| {
            let module = self.namespaces.get(name.namespace().unwrap_or(""))?;
            let ident = names::ident(&names::camel(name.short()));
            Some(quote!(#module::#ident))
        })
    }

    pub(super) fn attributes(&mut self, target: &str) -> TokenStream {
        self.unused_targets.remove(target);
        self.attributes.get(target).cloned().unwrap_or_default()
    }

    pub(super) fn check_all_used(&self) -> Result<(), Error> {
        self.unused_targets.first().map_or(Ok(()), |target| {
            Err(Error::new(format!(
                "an attribute is for {target:?}, but no generated type or field has that full name"
            )))
        })
    }
}

fn parse_values<T: Parse>(
    pairs: &[(String, String)],
    what: &str,
) -> Result<BTreeMap<String, T>, Error> {
    pairs.iter().map(|(key, text)| Ok((key.clone(), parse(T::parse, text, what)?))).collect()
}

fn parse<P: Parser>(parser: P, text: &str, what: &str) -> Result<P::Output, Error> {
    parser
        .parse_str(text)
        .map_err(|error| Error::new(format!("{text:?} is not a Rust {what}: {error}")))
}
