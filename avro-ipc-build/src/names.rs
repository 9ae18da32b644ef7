//! Turning Avro names into Rust identifiers that are valid and distinct.

use std::collections::{HashMap, HashSet};

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Ident, Span};

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final \
    fn for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true \
    try type typeof unsafe unsized use virtual where while yield";

/// Keywords that cannot be written as raw identifiers.
const PATH_KEYWORDS: [&str; 4] = ["crate", "self", "Self", "super"];

/// Methods that a client has already, or that Rust would pick before a message's.
pub(crate) const CLIENT_METHODS: [&str; 7] =
    ["as_ref", "clone", "from", "into", "new", "protocol", "try_into"];

pub(crate) fn snake(name: &str) -> String {
    valid(&name.to_snake_case(), "unnamed")
}

pub(crate) fn camel(name: &str) -> String {
    valid(&name.to_upper_camel_case(), "Unnamed")
}

fn valid(name: &str, if_empty: &str) -> String {
    let name: String = name.chars().filter(|&c| unicode_ident::is_xid_continue(c)).collect();
    match name.chars().next() {
        None => if_empty.to_owned(),
        Some(first) if !unicode_ident::is_xid_start(first) => format!("_{name}"),
        Some(_) if PATH_KEYWORDS.contains(&name.as_str()) => format!("{name}_"),
        Some(_) => name,
    }
}

/// The identifier for the result of [`snake`] or [`camel`].
pub(crate) fn ident(name: &str) -> Ident {
    if KEYWORDS.split(' ').any(|keyword| keyword == name) {
        Ident::new_raw(name, Span::call_site())
    } else {
        Ident::new(name, Span::call_site())
    }
}

/// The identifiers that are taken in one Rust scope.
#[derive(Default)]
pub(crate) struct Scope {
    taken: HashSet<String>,
    last_suffix: HashMap<String, usize>,
    reserved: &'static [&'static str],
}

impl Scope {
    /// A scope in which the `reserved` names get a trailing underscore.
    pub(crate) fn reserving(reserved: &'static [&'static str]) -> Self {
        Self { reserved, ..Self::default() }
    }

    pub(crate) fn is_free(&self, name: &str) -> bool {
        !self.taken.contains(name) && !self.reserved.contains(&name)
    }

    /// Takes `wanted`, or else `wanted_2` and so on.
    pub(crate) fn claim(&mut self, wanted: &str) -> Ident {
        let mut name =
            if self.reserved.contains(&wanted) { format!("{wanted}_") } else { wanted.to_owned() };
        while !self.is_free(&name) {
            let suffix = self.last_suffix.entry(wanted.to_owned()).or_insert(1);
            *suffix += 1;
            name = format!("{}_{suffix}", wanted.trim_end_matches('_'));
        }
        let claimed = ident(&name);
        self.taken.insert(name);
        claimed
    }

    /// Takes the first of `candidates` that is free, or else numbers the last.
    pub(crate) fn claim_first(&mut self, candidates: &[String]) -> Ident {
        let free = candidates.iter().find(|name| self.is_free(name));
        self.claim(free.or(candidates.last()).expect("there is a candidate"))
    }

    /// Names siblings. Those that need no change choose first, so `user_id` is kept beside `userId`.
    pub(crate) fn claim_all<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a str>,
        convert: fn(&str) -> String,
    ) -> Vec<Ident> {
        let names: Vec<_> = names.into_iter().map(|name| (name, convert(name))).collect();
        let keep = |(name, wanted): &(&str, String)| {
            (name == wanted && self.is_free(name)).then(|| self.claim(name))
        };
        let kept: Vec<_> = names.iter().map(keep).collect();
        kept.into_iter()
            .zip(&names)
            .map(|(kept, (_, wanted))| kept.unwrap_or_else(|| self.claim(wanted)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claimed(names: &[&str], convert: fn(&str) -> String) -> Vec<String> {
        let idents = Scope::reserving(&CLIENT_METHODS).claim_all(names.iter().copied(), convert);
        idents.iter().map(Ident::to_string).collect()
    }

    #[test]
    fn any_text_becomes_a_distinct_identifier() {
        let names = [
            "userId",
            "user_id",
            "user_id_2",
            "type",
            "self",
            "Self",
            "new",
            "_",
            "",
            "_1",
            "a-b.c",
            "größe",
        ];
        let expected =
            "user_id_3 user_id user_id_2 r#type self_ self_2 new_ unnamed unnamed_2 _1 a_b_c größe";
        assert_eq!(claimed(&names, snake).join(" "), expected);
        assert_eq!(
            claimed(&["SELF", "A_1", "A1", "IN_PROGRESS"], camel),
            ["Self_", "A1_2", "A1", "InProgress"]
        );
    }
}
