//! The procedural macros of `avro-ipc` and `avro-ipc-codec`. Use them through those crates.

use avro_ipc_build::items;
use proc_macro::TokenStream;

/// Gives a type an Avro schema and encoding.
///
/// | Rust | Avro |
/// |---|---|
/// | struct with named fields, unit struct | `record`, or `error` with `#[avro(error)]` |
/// | enum of unit variants | `enum` |
/// | any other enum | union: `A(T)` is the branch `T`; `A { .. }` and `A` are records called `A` |
/// | enum with `#[avro(error)]` | the errors of a message; a variant that holds a `SystemError` takes the undeclared ones |
/// | `struct A([u8; N])` | `fixed` called `A` |
/// | any other newtype | what it holds |
///
/// Doc comments become Avro documentation. These keys go in `#[avro(...)]`:
///
/// | On | Keys |
/// |---|---|
/// | type | `rename = "..."`, `namespace = "..."`, `alias = "..."`, `rename_all = "camelCase"`, `rename_all_fields`, `error`, `crate = path` |
/// | field | `rename`, `alias`, `default` (the type's `Default`), `default = expression`, `skip`, `logical = TimestampMillis` (for the types of chrono and the like; also in a newtype) |
/// | symbol | `rename`, `default` (read in place of unknown symbols) |
/// | record variant | `rename`, `namespace`, `alias`, `rename_all`; `null` makes a unit variant the null branch |
#[proc_macro_derive(Avro, attributes(avro))]
pub fn derive_avro(item: TokenStream) -> TokenStream {
    items::derive(item.into(), "avro_ipc").into()
}

/// Gives a type an Avro schema and encoding, in a crate that depends on `avro-ipc-codec` alone.
///
/// It takes the same types and attributes as `avro_ipc::Avro`, except for an enum with `#[avro(error)]`, which belongs
/// to a service.
#[proc_macro_derive(CodecAvro, attributes(avro))]
pub fn derive_codec_avro(item: TokenStream) -> TokenStream {
    items::derive(item.into(), "avro_ipc_codec").into()
}

/// Makes a trait `Foo` an Avro protocol, and adds `FooClient`, `FooServer` and the `dyn`-compatible `DynFoo`.
///
/// Each `async fn` is a message. It takes `&self`, then `cx: &Context` if it wants one, then owned parameters. It
/// returns `T`, or `Result<T, E>` where `E` is `SystemError` or derives `Avro` with `#[avro(error)]`. A method or
/// parameter under `#[cfg]` is in the protocol of the builds that have it.
///
/// | On | Keys |
/// |---|---|
/// | `#[service(...)]` | `namespace = "..."`, `rename = "..."`, `rename_all = "camelCase"` (messages and parameters), `numbered_parameters` (`arg0`, `arg1`, as in Java's reflection), `crate = path` |
/// | method, in `#[avro(...)]` | `rename`, `one_way`, `idempotent` |
/// | parameter, in `#[avro(...)]` | `rename`, `alias`, `default`, `default = expression`, `logical` |
///
/// `FooServer::protocol()` is the protocol, and its `text()` is an `.avpr` file for other languages.
#[proc_macro_attribute]
pub fn service(arguments: TokenStream, item: TokenStream) -> TokenStream {
    items::service(arguments.into(), item.into()).into()
}

/// The body of `avro_ipc::include_protocol!`, which passes the path of its own crate first.
#[doc(hidden)]
#[proc_macro]
pub fn include_protocol(input: TokenStream) -> TokenStream {
    // The last token is the user's. The first ones come from the wrapping macro.
    let source = input.clone().into_iter().last().and_then(|token| token.span().local_file());
    // Cargo shows what a macro prints. A lint would fail `deny(warnings)` over someone else's file.
    items::include(input.into(), source.as_deref(), |warning| eprintln!("warning: {warning}"))
        .into()
}
