//! What the option `serde` adds to a type, so that its JSON is the plain JSON of dynamic values.

use std::collections::HashSet;

use proc_macro2::{Ident, Literal, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::{Attribute, Path};

use super::Options;
use crate::description::{Body, Branch, Field, Passing, Payload, Ty, TypeDef};

/// The words in the user's own `#[serde(...)]` attributes. They take precedence over ours.
pub(super) struct Keys(HashSet<String>);

impl Keys {
    pub(super) fn of(attributes: &TokenStream) -> Self {
        let mut keys = Self(HashSet::new());
        keys.collect(attributes.clone(), false);
        keys
    }

    /// Looks at every depth, because of `cfg_attr`.
    fn collect(&mut self, tokens: TokenStream, is_inside: bool) {
        let mut follows_serde = false;
        for token in tokens {
            match &token {
                TokenTree::Group(group) => self.collect(group.stream(), is_inside || follows_serde),
                TokenTree::Ident(word) if is_inside => drop(self.0.insert(word.to_string())),
                _ => {}
            }
            follows_serde =
                matches!(&token, TokenTree::Ident(word) if word == "serde" || word == "serde_as");
        }
    }

    fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.0.contains(*key))
    }
}

/// The serde support of one type.
pub(super) struct Serde<'a> {
    def: &'a TypeDef,
    runtime: Path,
    /// The user's attributes for every type.
    common: TokenStream,
    /// The user's attributes for this type.
    own: TokenStream,
}

impl<'a> Serde<'a> {
    pub(super) fn new(def: &'a TypeDef, options: &mut Options) -> Option<Self> {
        let is_wanted = options.serde && !matches!(def.body, Body::Errors { .. });
        is_wanted.then(|| Self {
            def,
            runtime: options.runtime.clone(),
            common: options.attributes("*"),
            own: options.attributes(&def.naming.name),
        })
    }

    /// A name for the support module. Serde takes paths as text, in which a macro's `$crate` cannot be written.
    fn alias(&self) -> Ident {
        format_ident!("__avro_{}", self.def.ident)
    }

    pub(super) fn import(&self) -> TokenStream {
        let (runtime, alias) = (&self.runtime, self.alias());
        quote!(use #runtime::private as #alias;)
    }

    /// The branches of a union that is written as plain JSON. One with serde attributes of its own is left to them.
    fn plain_union(&self) -> Option<&'a [Branch]> {
        match &self.def.body {
            Body::Union(branches) if Keys::of(&self.own).0.is_empty() => Some(branches),
            _ => None,
        }
    }

    fn derive(&self) -> TokenStream {
        let (runtime, path) = (&self.runtime, format!("{}::serde", self.alias()));
        quote! {
            #[derive(#runtime::private::serde::Serialize, #runtime::private::serde::Deserialize)]
            #[serde(crate = #path)]
        }
    }

    /// The user's attributes for every type: those for serde's derives, or the others.
    fn common(&self, for_serde: bool) -> TokenStream {
        let attributes = Attribute::parse_outer.parse2(self.common.clone()).unwrap_or_default();
        let attributes = attributes.iter().map(|attribute| quote!(#attribute));
        attributes.filter(|attribute| Keys::of(attribute).0.is_empty() != for_serde).collect()
    }

    /// The attributes of the type, the user's among them.
    pub(super) fn type_attributes(&self) -> TokenStream {
        let (derive, common) = match self.plain_union() {
            Some(_) => (quote!(), self.common(false)),
            None => (self.derive(), self.common.clone()),
        };
        let own = &self.own;
        quote!(#derive #common #own)
    }

    /// The attribute of a newtype's contents, or of a variant's.
    pub(super) fn contents_attribute(&self, position: usize, ty: &Ty) -> Option<TokenStream> {
        self.with(position, ty).filter(|_| self.plain_union().is_none())
    }

    fn with(&self, position: usize, ty: &Ty) -> Option<TokenStream> {
        ty.serde_form.as_ref()?;
        let (ident, position, form) = (&self.def.ident, number(position), form(ty));
        let support = format!("{} :: serde_forms", self.alias());
        let form = form.to_string().replace("__avro", &self.alias().to_string());
        let path = format!("{support} :: With :: <{ident}, {position}, {form}>").replace(' ', "");
        // schemars and ts-rs would take the path in a `with` for the type of the field.
        let [write, read] = ["serialize", "deserialize"].map(|method| format!("{path}::{method}"));
        Some(quote!(#[serde(serialize_with = #write, deserialize_with = #read)]))
    }

    /// The attributes of a field that has the user's attributes `own`.
    pub(super) fn field_attributes(
        &self,
        position: usize,
        field: &Field,
        own: &Keys,
    ) -> TokenStream {
        let name = &field.naming.name;
        let is_custom =
            own.has_any(&["with", "serialize_with", "deserialize_with", "as", "flatten"]);
        let with = self.with(position, &field.ty).filter(|_| !is_custom);
        let (common, container) = (&self.common, &self.own);
        let has_default = own.has_any(&["default", "flatten", "skip", "skip_deserializing"])
            || Keys::of(&quote!(#common #container)).has_any(&["default", "transparent"]);
        let is_option = matches!(field.ty.passing, Passing::Optional { .. });
        // A `None` that is left out must come back as `None`, whatever the schema's default is.
        let omits_none = is_option && own.has_any(&["skip_serializing_if"]);
        let default = match field.default {
            _ if has_default => None,
            Some(_) if !omits_none => {
                let path = format!("{}::{}", self.def.ident, default_function(position));
                Some(quote!(#[serde(default = #path)]))
            }
            // serde reads a missing `Option` as `None`, but not if the field has a `deserialize_with`.
            _ => (is_option && with.is_some()).then(|| quote!(#[serde(default)])),
        };
        quote!(#[serde(rename = #name)] #with #default)
    }

    /// What the attributes refer to, and the traits of a plain union.
    pub(super) fn impls(&self) -> TokenStream {
        let ident = &self.def.ident;
        let more = match (&self.def.body, self.plain_union()) {
            (Body::Enum { .. }, _) => return quote!(),
            (Body::Record(record), _) => {
                let functions = record.fields.iter().enumerate().filter_map(|(position, field)| {
                    let (name, rust) = (default_function(position), &field.ty.rust);
                    field.default.as_ref().map(|default| quote!(fn #name() -> #rust { #default }))
                });
                quote!(impl #ident { #(#functions)* })
            }
            (_, Some(branches)) => self.union_impls(branches),
            _ => quote!(),
        };
        quote! {
            impl __avro::serde_forms::Generated for #ident {
                fn cached_schema() -> &'static __avro::Schema {
                    static SCHEMA: __avro::LazyLock<__avro::Schema> =
                        __avro::LazyLock::new(<#ident as __avro::Avro>::schema);
                    &SCHEMA
                }
            }
            #more
        }
    }

    /// Formats that need every tag get serde's derives, by way of a copy of the enum.
    fn union_impls(&self, branches: &[Branch]) -> TokenStream {
        let (ident, derive, common) = (&self.def.ident, self.derive(), self.common(true));
        let (name, tagged) = (ident.to_string(), format_ident!("__Tagged{ident}"));
        let (mut variants, mut writes, mut reads) = (Vec::new(), Vec::new(), Vec::new());
        for (position, Branch { ident: variant, payload, .. }) in branches.iter().enumerate() {
            let index = number(position);
            if let Payload::Value(ty) = payload {
                let (attribute, rust, form) = (self.with(position, ty), &ty.rust, form(ty));
                let with = quote!(__avro::serde_forms::With::<Self, #index, #form>);
                variants.push(quote!(#variant(#attribute #rust)));
                writes
                    .push(quote!(Self::#variant(ref value) => #with::serialize_branch(value, out)));
                reads.push(quote!(#index => #with::deserialize(contents).map(Self::#variant)));
            } else {
                let read = quote!(<() as __avro::serde::Deserialize>::deserialize(contents));
                variants.push(quote!(#variant));
                writes
                    .push(quote!(Self::#variant => __avro::serde::Serializer::serialize_unit(out)));
                reads.push(quote!(#index => #read.map(|()| Self::#variant)));
            }
        }
        let names = branches.iter().map(|branch| branch.ident.to_string());
        quote! {
            #derive
            #[serde(remote = #name, rename = #name)]
            #common
            enum #tagged { #(#variants,)* }

            impl __avro::serde::Serialize for #ident {
                fn serialize<__S: __avro::serde::Serializer>(&self, out: __S) -> __avro::Result<__S::Ok, __S::Error> {
                    if __avro::serde_forms::writes_derived_form(&out) {
                        return #tagged::serialize(self, out);
                    }
                    match *self { #(#writes,)* }
                }
            }

            impl<'de> __avro::serde::Deserialize<'de> for #ident {
                fn deserialize<__D: __avro::serde::Deserializer<'de>>(input: __D) -> __avro::Result<Self, __D::Error> {
                    if __avro::serde_forms::reads_derived_form(&input) {
                        return #tagged::deserialize(input);
                    }
                    __avro::serde_forms::read_union(input, &[#(#names),*], |index, contents| match index {
                        #(#reads,)*
                        _ => __avro::Err(__avro::serde::de::Error::custom(__avro::wrong_plan())),
                    })
                }
            }
        }
    }
}

/// The `Form` that writes and reads `ty`.
pub(super) fn form(ty: &Ty) -> TokenStream {
    ty.serde_form.clone().unwrap_or_else(|| quote!(__avro::serde_forms::Derived))
}

fn number(position: usize) -> Literal {
    Literal::usize_unsuffixed(position)
}

fn default_function(position: usize) -> Ident {
    format_ident!("__default_{position}")
}
