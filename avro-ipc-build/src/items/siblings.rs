//! Calls of `include_protocol!` in one module whose files define the same type.
//!
//! Each call would declare that type, and the compiler would report every one of its implementations as a conflict. A
//! macro sees only its own input, so it reads its source file to find the other calls. That only improves the error:
//! wherever the file leaves doubt, each call is expanded as it is.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use avro_ipc_schema::Loader;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, LitStr};

const MACRO: &str = "include_protocol";

/// What to expand in place of a call that shares a type with a sibling.
pub(super) enum Clash {
    /// The first call of the module reports the error. It also generates the files of the others, so that no use of
    /// their types is an error too.
    First { error: Error, more_arguments: TokenStream },
    /// The other calls expand to nothing.
    Later,
}

struct Call {
    files: Vec<String>,
    include_dirs: Vec<String>,
    /// Whether an attribute or a mapping may keep it from declaring the types of its files.
    is_conditional: bool,
}

/// `arguments` are those of a call in the file `source`.
pub(super) fn find_clash(source: &Path, arguments: &TokenStream) -> Option<Clash> {
    let text = std::fs::read_to_string(source).ok()?;
    text.matches(MACRO).nth(1)?;
    let (own, mut scopes) = (Call::parse(arguments.clone()), Vec::new());
    collect_scopes(text.parse().ok()?, &mut scopes);
    let is_own = |call: &Call| call.files == own.files;
    if scopes.iter().flatten().filter(|call| is_own(call)).count() != 1 {
        return None;
    }
    scopes.iter_mut().for_each(|calls| calls.retain(|call| !call.is_conditional));
    let calls = scopes.iter().find(|calls| calls.len() > 1 && calls.iter().any(is_own))?;
    let cause = shared_type(calls)?;
    if !is_own(&calls[0]) {
        return Some(Clash::Later);
    }
    let all: Vec<_> =
        calls.iter().flat_map(|call| &call.files).map(|file| format!("{file:?}")).collect();
    let advice = format!(
        "list the files in one call, which generates it once: `{MACRO}!({})`",
        all.join(", ")
    );
    let first_file = arguments.clone().into_iter().find(|token| string(token).is_some())?;
    let files = calls[1..].iter().flat_map(|call| &call.files);
    let include_dirs = calls[1..].iter().flat_map(|call| &call.include_dirs);
    Some(Clash::First {
        error: Error::new(first_file.span(), format!("{cause}; {advice}")),
        more_arguments: quote!(#(#files,)* include_dir(#(#include_dirs),*)),
    })
}

/// Adds the calls that stand directly in `tokens`, and then those of each module or block inside.
fn collect_scopes(tokens: TokenStream, scopes: &mut Vec<Vec<Call>>) {
    let (tokens, mut calls, mut has_attribute) = (Vec::from_iter(tokens), Vec::new(), false);
    for at in 0..tokens.len() {
        match &tokens[..=at] {
            [.., TokenTree::Ident(name), TokenTree::Punct(_), TokenTree::Group(group)]
                if name == MACRO =>
            {
                let call = Call::parse(group.stream());
                calls.push(Call { is_conditional: call.is_conditional || has_attribute, ..call });
                has_attribute = false;
            }
            [.., TokenTree::Punct(hash), TokenTree::Group(_)] if hash.as_char() == '#' => {
                has_attribute = true
            }
            [.., TokenTree::Punct(end)] if end.as_char() == ';' => has_attribute = false,
            [.., TokenTree::Group(group)] => {
                has_attribute &= group.delimiter() != Delimiter::Brace;
                collect_scopes(group.stream(), scopes);
            }
            _ => {}
        }
    }
    scopes.push(calls);
}

/// Names a type that two of `calls` generate.
fn shared_type(calls: &[Call]) -> Option<String> {
    let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR")?);
    let mut owners = HashMap::new();
    for (position, call) in calls.iter().enumerate() {
        let loader =
            call.include_dirs.iter().fold(Loader::new(), |it, dir| it.include(root.join(dir)));
        for file in &call.files {
            let Ok(document) = loader.load(root.join(file)) else { continue };
            for name in document.types().map(|ty| ty.label()) {
                let (owner, other) = *owners.entry(name.to_owned()).or_insert((position, file));
                if owner != position {
                    return Some(format!(
                        "{other:?} and {file:?} would both declare `{name}` in this module"
                    ));
                }
            }
        }
    }
    None
}

impl Call {
    fn parse(arguments: TokenStream) -> Self {
        let tokens = Vec::from_iter(arguments);
        let options = tokens.windows(2).filter_map(|pair| match pair {
            [TokenTree::Ident(key), TokenTree::Group(values)] => {
                Some((key.to_string(), values.stream()))
            }
            _ => None,
        });
        let include_dirs = options.clone().filter(|(key, _)| key == "include_dir");
        Self {
            files: tokens.iter().filter_map(string).collect(),
            include_dirs: include_dirs
                .flat_map(|(_, dirs)| dirs)
                .filter_map(|dir| string(&dir))
                .collect(),
            is_conditional: options
                .clone()
                .any(|(key, _)| key == "map_type" || key == "map_namespace"),
        }
    }
}

fn string(token: &TokenTree) -> Option<String> {
    syn::parse2::<LitStr>(token.clone().into()).ok().map(|literal| literal.value())
}
