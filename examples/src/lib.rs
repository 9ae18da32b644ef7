//! What the examples in `src/bin` share. The manual's snippets are this crate's doctests.

pub mod users;

#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/balancing.md")]
    struct Balancing;
    #[doc = include_str!("../../docs/blocking.md")]
    struct Blocking;
    #[doc = include_str!("../../docs/code-generation.md")]
    struct CodeGeneration;
    #[doc = include_str!("../../docs/coming-from-java.md")]
    struct ComingFromJava;
    #[doc = include_str!("../../docs/dynamic.md")]
    struct Dynamic;
    #[doc = include_str!("../../docs/evolution.md")]
    struct Evolution;
    #[doc = include_str!("../../docs/extending.md")]
    struct Extending;
    #[doc = include_str!("../../docs/files-and-registry.md")]
    struct FilesAndRegistry;
    #[doc = include_str!("../../docs/getting-started.md")]
    struct GettingStarted;
    #[doc = include_str!("../../docs/grpc.md")]
    struct Grpc;
    #[doc = include_str!("../../docs/idl.md")]
    struct Idl;
    #[doc = include_str!("../../docs/observability.md")]
    struct Observability;
    #[doc = include_str!("../../docs/overload.md")]
    struct Overload;
    #[doc = include_str!("../../docs/production.md")]
    struct Production;
    #[doc = include_str!("../../docs/serving.md")]
    struct Serving;
    #[doc = include_str!("../../docs/testing.md")]
    struct Testing;
    #[doc = include_str!("../../docs/traits.md")]
    struct Traits;
    #[doc = include_str!("../../docs/transports.md")]
    struct Transports;
    #[doc = include_str!("../../docs/type-mapping.md")]
    struct TypeMapping;
    #[doc = include_str!("../../docs/yaq.md")]
    struct Yaq;
}
