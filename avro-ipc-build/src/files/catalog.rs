//! The named types of all inputs, each once, with its Rust name.

use std::collections::{HashMap, HashSet};

use avro_ipc_schema::{Name, Type};
use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;

use super::{Input, Options};
use crate::Error;
use crate::names::{self, Scope};

pub(super) struct Catalog<'a> {
    pub(super) entries: Vec<Entry<'a>>,
    positions: HashMap<&'a str, usize>,
    /// The Rust types that the user supplies, as text.
    stand_ins: HashSet<String>,
}

pub(super) struct Entry<'a> {
    pub(super) ty: Type<'a>,
    /// The first input that defines it.
    pub(super) input: usize,
    pub(super) rust: RustType,
}

pub(super) enum RustType {
    Generated(Ident),
    StandIn(TokenStream),
}

impl Entry<'_> {
    pub(super) fn stand_in(&self) -> Option<&TokenStream> {
        if let RustType::StandIn(path) = &self.rust { Some(path) } else { None }
    }

    pub(super) fn path(&self) -> TokenStream {
        match &self.rust {
            RustType::Generated(ident) => ident.to_token_stream(),
            RustType::StandIn(path) => path.clone(),
        }
    }
}

impl<'a> Catalog<'a> {
    /// Also returns the module's scope, in which the named types have had first choice.
    pub(super) fn new(inputs: &'a [Input], options: &Options) -> Result<(Self, Scope), Error> {
        let (mut types, mut positions) = (Vec::<(Type<'a>, usize)>::new(), HashMap::new());
        for (input, ty) in inputs
            .iter()
            .enumerate()
            .flat_map(|(at, input)| std::iter::repeat(at).zip(input.named_types()))
        {
            let position = *positions.entry(ty.label()).or_insert(types.len());
            match types.get(position) {
                None => types.push((ty, input)),
                Some(&(known, _)) if known.has_same_values(ty) => {}
                Some(&(_, first)) => {
                    let (name, first, second) =
                        (ty.label(), inputs[first].name(), inputs[input].name());
                    let advice = "generate them into separate modules";
                    return Err(Error::new(format!(
                        "{first} and {second} define {name} differently: {advice}"
                    )));
                }
            }
        }
        let names: Vec<_> = types.iter().filter_map(|(ty, _)| ty.name()).collect();
        check_mappings(&names, options)?;
        let mut scope = Scope::default();
        let entries = types.into_iter().zip(rust_types(&names, inputs, options, &mut scope));
        let entries: Vec<_> =
            entries.map(|((ty, input), rust)| Entry { ty, input, rust }).collect();
        let stand_ins =
            entries.iter().filter_map(Entry::stand_in).map(ToString::to_string).collect();
        Ok((Self { entries, positions, stand_ins }, scope))
    }

    pub(super) fn position(&self, named: Type<'_>) -> usize {
        self.positions[named.label()]
    }

    pub(super) fn entry(&self, named: Type<'_>) -> &Entry<'a> {
        &self.entries[self.position(named)]
    }

    pub(super) fn is_stand_in(&self, rust: &TokenStream) -> bool {
        self.stand_ins.contains(&rust.to_string())
    }
}

fn check_mappings(names: &[&Name], options: &Options) -> Result<(), Error> {
    let full_names: HashSet<_> = names.iter().map(|name| name.full()).collect();
    let namespaces: HashSet<_> = names.iter().map(|name| name.namespace().unwrap_or("")).collect();
    if let Some(name) = options.types.keys().find(|name| !full_names.contains(name.as_str())) {
        return Err(Error::new(format!("{name:?} is mapped, but no type has that full name")));
    }
    match options.namespaces.keys().find(|namespace| !namespaces.contains(namespace.as_str())) {
        Some(namespace) => {
            Err(Error::new(format!("{namespace:?} is mapped, but no type is in that namespace")))
        }
        None => Ok(()),
    }
}

/// A type keeps its short name unless another wants it too. Then the one in the first protocol's namespace keeps it,
/// and the others put as much of their namespace before it as tells them apart.
fn rust_types(
    names: &[&Name],
    inputs: &[Input],
    options: &Options,
    scope: &mut Scope,
) -> Vec<RustType> {
    let home = inputs.iter().find_map(|input| match input {
        Input::Protocol(protocol) => Some(protocol.namespace()),
        Input::Schema { schema, .. } => schema.root().name().map(Name::namespace),
    });
    let mut chosen: Vec<_> =
        names.iter().map(|name| options.stand_in(name).map(RustType::StandIn)).collect();
    let candidates: Vec<_> = names.iter().map(|name| candidates(name)).collect();
    let mut wanted_by = HashMap::<&str, HashSet<Option<&str>>>::new();
    for at in (0..names.len()).filter(|&at| chosen[at].is_none()) {
        for candidate in &candidates[at] {
            wanted_by.entry(candidate).or_default().insert(names[at].namespace());
        }
    }
    let choice = |at: usize| {
        let alone =
            candidates[at].iter().position(|candidate| wanted_by[candidate.as_str()].len() == 1);
        let is_home = Some(names[at].namespace()) == home;
        if is_home { 0 } else { alone.unwrap_or(candidates[at].len() - 1) }
    };
    let mut order: Vec<_> =
        (0..names.len()).filter(|&at| chosen[at].is_none()).map(|at| (choice(at), at)).collect();
    order.sort_by_key(|&(choice, at)| {
        (choice, Some(names[at].namespace()) != home, names[at].short() != candidates[at][0])
    });
    for (choice, at) in order {
        chosen[at] = Some(RustType::Generated(scope.claim(&candidates[at][choice])));
    }
    chosen.into_iter().flatten().collect()
}

/// For `com.acme.User`: `User`, `AcmeUser`, `ComAcmeUser`.
fn candidates(name: &Name) -> Vec<String> {
    let full = name.full();
    let starts = full.rmatch_indices('.').map(|(dot, _)| dot + 1).chain([0]);
    starts.map(|start| names::camel(&full[start..])).collect()
}
