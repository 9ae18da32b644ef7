//! The front end for protocols and schemas: chooses Rust names and types, and declares them.

mod catalog;
mod conveniences;
mod cycles;
mod declare;
mod defaults;
mod idempotent;
mod libraries;
mod lower;
mod options;
mod serde;
mod service;

use std::collections::HashSet;
use std::path::PathBuf;

use avro_ipc_schema::{Document, Protocol, Schema, Type};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use self::catalog::Catalog;
use self::lower::Lowering;
use self::options::Options;
pub(crate) use self::options::Settings;
use crate::{Error, emit};

#[derive(Clone, Debug)]
pub(crate) enum Input {
    Protocol(Protocol),
    /// `name` is for a root that has none.
    Schema {
        name: String,
        schema: Schema,
    },
}

impl Input {
    /// The protocol in `document`, or else schemas that between them have all its types.
    pub(crate) fn all_in(document: &Document) -> Vec<Self> {
        if let Some(protocol) = document.protocol() {
            return vec![Self::Protocol(protocol.clone())];
        }
        let roots = document
            .schemas()
            .iter()
            .zip(document.files())
            .filter(|(schema, _)| schema.root().name().is_none());
        let stem =
            |path: &PathBuf| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let mut inputs: Vec<_> = roots
            .map(|(schema, path)| Self::Schema { name: stem(path), schema: schema.clone() })
            .collect();
        let mut covered: HashSet<_> =
            inputs.iter().flat_map(Self::named_types).map(Type::id).collect();
        // A type comes after the types that it uses. Going backwards lets one embedded schema cover them all.
        for ty in document.types().collect::<Vec<_>>().into_iter().rev() {
            if !covered.contains(&ty.id()) {
                covered.extend(ty.named_types().into_iter().map(Type::id));
                inputs.push(Self::Schema { name: ty.label().to_owned(), schema: ty.to_schema() });
            }
        }
        inputs
    }

    fn named_types(&self) -> Vec<Type<'_>> {
        match self {
            Self::Protocol(protocol) => protocol.types().collect(),
            Self::Schema { schema, .. } => schema.root().named_types(),
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::Protocol(protocol) => protocol.full_name(),
            Self::Schema { name, .. } => name,
        }
    }
}

pub(crate) fn generate(
    inputs: &[Input],
    settings: &Settings,
    runtime: &syn::Path,
) -> Result<TokenStream, Error> {
    let mut options = Options::parse(settings, runtime)?;
    idempotent::check(inputs, &settings.idempotent)?;
    let (catalog, scope) = Catalog::new(inputs, &options)?;
    let mut lowering = Lowering::new(&catalog, scope, runtime, options.libraries.clone());
    let mut services = lowering.lower(inputs, settings.types_only);
    lowering.finish_services(&mut services);

    let (mut declarations, mut impls) = (TokenStream::new(), TokenStream::new());
    impls.extend(
        inputs
            .iter()
            .enumerate()
            .map(|(position, input)| embed(position, input, &catalog, settings)),
    );
    for def in &lowering.types {
        declarations.extend(declare::definition(def, &mut options));
        impls.extend([emit::type_impls(def), conveniences::impls(def, &catalog)]);
        impls.extend(serde::Serde::new(def, &mut options).map(|serde| serde.impls()));
    }
    impls.extend(emit::recognize_call(&lowering.types));
    for service in &services {
        declarations.extend([
            service::handlers_trait(service, runtime),
            emit::service_structs(service, runtime),
        ]);
        impls.extend(emit::service_impls(service));
    }
    options.check_all_used()?;
    declarations.extend(emit::scoped(runtime, &impls));
    Ok(declarations)
}

/// The `static` that holds the text of the input at `position`.
fn source_ident(position: usize) -> Ident {
    format_ident!("__SOURCE_{position}")
}

fn embed(
    position: usize,
    input: &Input,
    catalog: &Catalog<'_>,
    settings: &Settings,
) -> TokenStream {
    let (constructor, text) = match input {
        Input::Protocol(protocol) => (quote!(of_protocol), protocol.text().to_owned()),
        Input::Schema { schema, .. } => (quote!(of_schema), schema.to_string()),
    };
    let stand_ins = input.named_types().into_iter().filter_map(|ty| {
        let (name, rust) = (ty.label(), catalog.entry(ty).stand_in()?);
        Some(quote!((#name, <#rust as __avro::Avro>::schema)))
    });
    let marked = match input {
        Input::Protocol(protocol) => idempotent::marked(protocol, &settings.idempotent),
        Input::Schema { .. } => Vec::new(),
    };
    let marks = (!marked.is_empty()).then(|| quote!(.idempotent(&[#(#marked),*])));
    let ident = source_ident(position);
    quote!(static #ident: __avro::Source = __avro::Source::#constructor(#text, &[#(#stand_ins),*]) #marks;)
}
