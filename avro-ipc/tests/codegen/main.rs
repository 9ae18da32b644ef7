//! Generated and derived code, from encoding single values to whole calls.

mod awkward;
mod conditions;
mod conformance;
mod corpus;
mod derive;
mod dyn_services;
mod limits;
mod memory;
mod options;
#[cfg(all(
    feature = "bigdecimal",
    feature = "chrono",
    feature = "jiff",
    feature = "rust_decimal",
    feature = "uuid"
))]
mod other_crates;
#[cfg(feature = "serde")]
mod plain_json;
mod project;
mod projects;
mod resolution;
mod rethrowing;
mod services;
mod stack;
mod support;

#[test]
fn misuse_is_a_compile_error_that_says_what_to_do() {
    trybuild::TestCases::new().compile_fail("tests/codegen/misuse/*.rs");
}
