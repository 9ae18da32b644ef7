//! Generated and derived code, from encoding single values to whole calls.

mod awkward;
mod conformance;
mod derive;
mod limits;
mod resolution;
mod services;
mod support;
