//! What to generate. Protocol files and Rust items both lower to this, and `emit` turns it into code.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Generics, Member, Visibility};

/// The type of a field, parameter, branch or response.
#[derive(Clone)]
pub(crate) struct Ty {
    pub(crate) rust: TokenStream,
    /// The marker that encodes it, where the Rust type's own encoding is not the right one.
    pub(crate) marker: Option<TokenStream>,
    pub(crate) passing: Passing,
    /// The `Form` that gives it plain JSON under serde, where the Rust type's own form is not that.
    pub(crate) serde_form: Option<TokenStream>,
}

/// How a client method takes a parameter.
#[derive(Clone)]
pub(crate) enum Passing {
    ByValue,
    Str,
    /// `&[u8]`, for a `Vec<u8>`.
    ByteSlice,
    Slice(Box<Ty>),
    Optional {
        inner: Box<Ty>,
        null_last: bool,
    },
    Borrowed,
}

impl Ty {
    pub(crate) fn new(rust: TokenStream, passing: Passing) -> Self {
        Self { rust, marker: None, passing, serde_form: None }
    }

    pub(crate) fn borrowed(rust: TokenStream) -> Self {
        Self::new(rust, Passing::Borrowed)
    }

    pub(crate) fn unit() -> Self {
        Self::new(quote!(()), Passing::ByValue)
    }

    /// Makes an `Option` stand for `[T, "null"]`. Any other type stays as it is.
    pub(crate) fn put_null_last(&mut self) {
        if let Passing::Optional { inner, null_last } = &mut self.passing {
            let codec = inner.codec();
            self.marker = Some(quote!(__avro::NullLast<#codec>));
            *null_last = true;
        }
    }

    /// Writes another crate's type, or those in a container, as the type `logical` of the support module.
    pub(crate) fn set_logical(&mut self, logical: &TokenStream) {
        let rust = &self.rust;
        self.marker =
            Some(quote!(<#rust as __avro::WithLogical<__avro::logical::#logical>>::Codec));
        if let Passing::Slice(inner) | Passing::Optional { inner, .. } = &mut self.passing {
            inner.set_logical(logical);
        }
    }

    /// The type that implements `Codec` for it.
    pub(crate) fn codec(&self) -> &TokenStream {
        self.marker.as_ref().unwrap_or(&self.rust)
    }
}

/// What a schema says about a named type, field or message besides its type.
#[derive(Clone, Default)]
pub(crate) struct Naming {
    /// The Avro name; for a type, with its namespace.
    pub(crate) name: String,
    pub(crate) doc: Option<String>,
    pub(crate) aliases: Vec<String>,
}

/// Where the schema of a type or the protocol of a service comes from.
#[derive(Clone)]
pub(crate) enum Origin {
    /// From the text in this `static`, which loses nothing of the file.
    Embedded(Ident),
    /// From the description.
    Described,
}

/// A field of a record, or a parameter.
pub(crate) struct Field {
    pub(crate) naming: Naming,
    pub(crate) member: Member,
    pub(crate) ty: Ty,
    /// An expression for the default.
    pub(crate) default: Option<TokenStream>,
}

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) fields: Vec<Field>,
    /// Rust fields that Avro does not see.
    pub(crate) skipped: Vec<Member>,
    pub(crate) is_error: bool,
}

pub(crate) struct Symbol {
    pub(crate) name: String,
    pub(crate) ident: Ident,
}

/// A variant of an enum that stands for a union.
pub(crate) struct Branch {
    pub(crate) naming: Naming,
    pub(crate) ident: Ident,
    pub(crate) payload: Payload,
}

pub(crate) enum Payload {
    Null,
    Value(Ty),
    /// The variant's own fields make up a record.
    Record(Record),
}

pub(crate) enum Body {
    Record(Record),
    Enum {
        symbols: Vec<Symbol>,
        default: Option<usize>,
    },
    /// A newtype with a name of its own in Avro.
    Fixed {
        inner: Ty,
        size: TokenStream,
    },
    /// A newtype that Avro does not see.
    Transparent(Ty),
    Union(Vec<Branch>),
    /// The errors of a message, and the variant for undeclared ones.
    Errors {
        declared: Vec<Branch>,
        system: Option<Ident>,
    },
}

/// A Rust type that needs an encoding.
pub(crate) struct TypeDef {
    pub(crate) naming: Naming,
    pub(crate) ident: Ident,
    pub(crate) generics: Generics,
    pub(crate) origin: Origin,
    pub(crate) body: Body,
}

/// What a handler returns.
pub(crate) enum Returns {
    /// Nothing: the message is one-way.
    Nothing,
    Value(Ty),
    /// A `Result`. `declared` is the error type that the client gets.
    Result {
        response: Ty,
        error: TokenStream,
        declared: TokenStream,
    },
}

pub(crate) struct Message {
    pub(crate) naming: Naming,
    pub(crate) method: Ident,
    pub(crate) client_method: Ident,
    /// The `#[doc]` attributes of its methods.
    pub(crate) docs: TokenStream,
    pub(crate) takes_context: bool,
    pub(crate) parameters: Record,
    pub(crate) returns: Returns,
    pub(crate) idempotent: bool,
}

pub(crate) struct Service {
    pub(crate) naming: Naming,
    pub(crate) origin: Origin,
    pub(crate) visibility: Visibility,
    pub(crate) handlers: Ident,
    pub(crate) client: Ident,
    pub(crate) server: Ident,
    /// The `dyn`-compatible trait.
    pub(crate) dynamic: Ident,
    pub(crate) messages: Vec<Message>,
}
