//! Documentation for generated items. Text from protocol files is escaped, so that it never becomes a doctest, a
//! link or HTML.

use proc_macro2::TokenStream;
use quote::quote;

/// Attributes for `doc` from a protocol file, or for our own Markdown if the file has none.
pub(crate) fn or_else(doc: Option<&str>, fallback: impl FnOnce() -> String) -> TokenStream {
    match doc.map(escape).filter(|doc| !doc.is_empty()) {
        Some(doc) => markdown(&doc),
        None => markdown(&fallback()),
    }
}

pub(crate) fn markdown(text: &str) -> TokenStream {
    let lines =
        text.lines().map(|line| if line.is_empty() { String::new() } else { format!(" {line}") });
    quote!(#(#[doc = #lines])*)
}

/// An Avro name as inline code. Message names can hold any character.
pub(crate) fn code(name: &str) -> String {
    format!("`{}`", name.escape_debug().to_string().replace('`', "'"))
}

fn escape(text: &str) -> String {
    let lines: Vec<_> = text.replace("\r\n", "\n").split(['\n', '\r']).map(escape_line).collect();
    lines.join("\n").trim().to_owned()
}

fn escape_line(line: &str) -> String {
    // Indentation would start a code block, and rustc refuses characters that reorder text.
    let is_hidden =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let line = line.replace(is_hidden, " ");
    let line = line.trim();
    let mut escaped = String::with_capacity(line.len());
    let mut only_digits = true;
    for (at, c) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + c.len_utf8()..]);
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '&' | '~' | '|' => true,
            '#' | '+' | '=' => at == 0,
            '-' => at == 0 || before.ends_with('-'),
            '.' | ')' => at > 0 && only_digits,
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            ':' => after.starts_with("//"),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([c]));
        only_digits &= c.is_ascii_digit();
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn markup_is_escaped_and_prose_is_not() {
        assert_eq!(
            escape("The user_id (1. or 2.), e.g. a-b."),
            "The user_id (1. or 2.), e.g. a-b."
        );
        assert_eq!(escape("a\r\n\r\n    panic!()\r```\n1. x"), "a\n\npanic!()\n\\`\\`\\`\n1\\. x");
        assert_eq!(
            escape("<b>[x]</b> _y_\u{202e}\0 http://h"),
            "\\<b\\>\\[x\\]\\</b\\> \\_y\\_   http\\://h"
        );
    }
}
