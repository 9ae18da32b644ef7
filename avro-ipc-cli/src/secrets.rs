//! Keeps the passwords and queries of URLs out of messages, which often end up in logs.

use std::ffi::OsString;

/// The parts of the arguments that must not be repeated, each with what to print for it.
///
/// Any argument can be a URL by mistake, and then a library's message may quote it.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub(crate) fn in_arguments(arguments: &[OsString]) -> Self {
        let mut found = Vec::from_iter(arguments.iter().filter_map(|argument| {
            let argument = argument.to_string_lossy();
            let address = address_in(&argument)?;
            Some((address.to_owned(), masked(address)))
        }));
        // One address can be a prefix of another, so the longest is masked first.
        found.sort_by_key(|(address, _)| std::cmp::Reverse(address.len()));
        Self(found)
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (address, shown)| text.replace(address, shown))
    }
}

/// What follows the scheme of a URL, or the whole of one whose scheme was forgotten.
fn address_in(argument: &str) -> Option<&str> {
    if argument.starts_with(['{', '[']) {
        return None;
    }
    if let Some((_, address)) = argument.split_once("://") {
        return Some(address);
    }
    let value = argument.strip_prefix("--").and_then(|flag| flag.split_once('='));
    let value = value.map_or(argument, |(_, value)| value);
    let follows =
        |first, second| value.split_once(first).is_some_and(|(_, rest)| rest.contains(second));
    (follows(':', '@') || follows('?', '=')).then_some(value)
}

fn masked(address: &str) -> String {
    match (address.rfind('@'), address.find('?')) {
        // Either the password has a `?` or the query has an `@`, so no part is surely public.
        (Some(at), Some(query)) if query < at => "***".to_owned(),
        (at, query) => {
            let public = &address[at.unwrap_or(0)..query.unwrap_or(address.len())];
            [at.map_or("", |_| "***"), public, query.map_or("", |_| "?***")].concat()
        }
    }
}
