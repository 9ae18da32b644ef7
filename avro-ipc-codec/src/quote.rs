//! Quoting and correcting names that a peer or a user chose, for error messages.

use std::fmt::{self, Write};

/// Enough for a SHA-256 in hexadecimal.
pub(crate) const QUOTED_CHARS: usize = 64;

/// `text` in quotes, escaped and cut short.
pub fn quote(text: &str) -> String {
    let shown: String = text.chars().take(QUOTED_CHARS).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}

/// The name that `given` is probably a misspelling of, or else a list of the names.
pub fn suggest<'a>(given: &str, names: impl Iterator<Item = &'a str> + Clone) -> String {
    let plain = |name: &str| {
        name.chars().take(QUOTED_CHARS).collect::<String>().to_lowercase().replace('_', "")
    };
    let given = plain(given);
    let distances = names.clone().map(|name| (strsim::osa_distance(&given, &plain(name)), name));
    match distances.min_by_key(|&(distance, _)| distance) {
        Some((distance, name)) if distance <= (given.len() + 1) / 3 => {
            format!("did you mean {}?", quote(name))
        }
        _ => format!("it has {}", list(names)),
    }
}

const LISTED_NAMES: usize = 12;

/// The first few of `names`, quoted.
pub(crate) fn list(names: impl Iterator<Item = impl AsRef<str>>) -> String {
    let mut names: Vec<_> = names.take(LISTED_NAMES + 1).map(|name| quote(name.as_ref())).collect();
    if let Some(excess) = names.get_mut(LISTED_NAMES) {
        *excess = "...".to_owned();
    }
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// Escapes control characters, so that a peer's text cannot forge log lines or drive a terminal.
pub struct Escaped<W>(pub W);

impl<W: Write> Write for Escaped<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|c| match c {
            c if c.is_control() => write!(self.0, "{}", c.escape_default()),
            c => self.0.write_char(c),
        })
    }
}
