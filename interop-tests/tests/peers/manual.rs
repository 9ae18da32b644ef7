//! Reads the project's README and docs, for tests that run their examples.

use std::fs;

use interop_tests::{files, fixture};

/// The text of every page.
pub(crate) fn pages() -> Vec<String> {
    let paths = files(&fixture("../docs"), "md").into_iter().chain([fixture("../README.md")]);
    paths.map(|path| fs::read_to_string(path).unwrap()).collect()
}

/// The language and the text of each fenced block.
pub(crate) fn code_blocks(markdown: &str) -> impl Iterator<Item = (&str, &str)> {
    markdown.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}
