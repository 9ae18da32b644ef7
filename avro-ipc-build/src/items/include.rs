//! `include_protocol!`.

use std::path::PathBuf;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Ident, LitStr, Path, Result, Token, parenthesized};

use crate::Generator;

const OPTIONS: &str = "`attribute`, `derive`, `idempotent`, `include_dir`, `logical_types`, \
                       `map_namespace`, `map_type` or `serde`";

pub(super) fn expand(input: ParseStream<'_>, warn: impl FnMut(&str)) -> Result<TokenStream> {
    let runtime: Path = input.parse()?;
    let types_only = input.parse::<Option<Ident>>()?.is_some_and(|word| word == "types_only");
    input.parse::<Token![,]>()?;
    let first: LitStr = input.fork().parse().map_err(|error| {
        Error::new(
            error.span(),
            "start with the path of a protocol file, as in `include_protocol!(\"users.avpr\")`",
        )
    })?;
    let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let mut generator = Generator::new().types_only(types_only);
    while !input.is_empty() {
        generator = argument(input, generator, &root)?;
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    let generated =
        generator.generate_for(&runtime).map_err(|error| Error::new(first.span(), error))?;
    generated.warnings().iter().map(String::as_str).for_each(warn);
    let files = generated.files().iter().map(|file| {
        let file =
            std::path::absolute(file).map_err(|error| Error::new(Span::call_site(), error))?;
        Ok(file.display().to_string())
    });
    let (files, code) = (files.collect::<Result<Vec<_>>>()?, &generated.tokens);
    // Including a file is how a macro tells the compiler to run it again when the file changes.
    Ok(quote!(#code #(const _: &[u8] = ::std::include_bytes!(#files);)*))
}

fn argument(
    input: ParseStream<'_>,
    generator: Generator,
    root: &std::path::Path,
) -> Result<Generator> {
    if input.peek(LitStr) {
        return Ok(generator.file(root.join(input.parse::<LitStr>()?.value())));
    }
    let key: Ident = input
        .parse()
        .map_err(|error| Error::new(error.span(), format!("expected a file, {OPTIONS}")))?;
    Ok(match key.to_string().as_str() {
        "serde" => generator.serde(true),
        "include_dir" => list(input, <LitStr as Parse>::parse)?
            .fold(generator, |it, dir| it.include_dir(root.join(dir.value()))),
        "derive" => list(input, Path::parse)?.fold(generator, |it, path| it.derive(text(&path))),
        "idempotent" => list(input, <LitStr as Parse>::parse)?
            .fold(generator, |it, message| it.idempotent(message.value())),
        "logical_types" => list(input, <Ident as Parse>::parse)?
            .fold(generator, |it, name| it.logical_types(name.to_string())),
        "map_type" => {
            list(input, pair::<syn::Type>)?.fold(generator, |it, (name, ty)| it.map_type(name, ty))
        }
        "map_namespace" => list(input, pair::<Path>)?
            .fold(generator, |it, (name, path)| it.map_namespace(name, path)),
        "attribute" => list(input, pair::<Outer>)?
            .fold(generator, |it, (target, text)| it.attribute(target, text)),
        _ => {
            return Err(Error::new(
                key.span(),
                format!("there is no option `{key}`; use {OPTIONS}"),
            ));
        }
    })
}

/// Items in parentheses, with commas between them.
fn list<T>(
    input: ParseStream<'_>,
    item: fn(ParseStream<'_>) -> Result<T>,
) -> Result<impl Iterator<Item = T> + use<T>> {
    let content;
    parenthesized!(content in input);
    Ok(Punctuated::<T, Token![,]>::parse_terminated_with(&content, item)?.into_iter())
}

/// `"name" = T`, with the `T` as text.
fn pair<T: Parse + ToTokens>(input: ParseStream<'_>) -> Result<(String, String)> {
    let name: LitStr = input.parse()?;
    input.parse::<Token![=]>()?;
    Ok((name.value(), text(&input.parse::<T>()?)))
}

fn text(syntax: &impl ToTokens) -> String {
    syntax.to_token_stream().to_string()
}

/// Outer attributes.
struct Outer(Vec<Attribute>);

impl Parse for Outer {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        input.call(Attribute::parse_outer).map(Self)
    }
}

impl ToTokens for Outer {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.iter().for_each(|attribute| attribute.to_tokens(tokens));
    }
}
