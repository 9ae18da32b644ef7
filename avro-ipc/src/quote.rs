//! Quoting text that a peer or a user chose, for an error.

/// Enough for a SHA-256 in hexadecimal.
pub(crate) const QUOTED_CHARS: usize = 64;

/// `text` in quotes, escaped and cut short.
pub(crate) fn quote(text: &str) -> String {
    let shown: String = text.chars().take(QUOTED_CHARS).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}
