//! The IDL that we show to users means the same to Java's compiler as to ours.

use std::fs;
use std::path::Path;

use avro_ipc::schema::{Document, Loader};
use interop_tests::{Peer, Runtime, files, fixture};
use serde_json::json;

use crate::manual::{code_blocks, pages};
use crate::support::assert_mentions;

/// How many protocols a text declares.
fn protocols_in(text: &str) -> usize {
    let words: Vec<&str> = text.split_whitespace().collect();
    words.windows(3).filter(|w| w[0].ends_with("protocol") && w[2].starts_with('{')).count()
}

/// The string literals of Rust code, raw ones first.
fn string_literals(code: &str) -> Vec<String> {
    let parts: Vec<&str> = code.split("r#\"").flat_map(|part| part.split("\"#")).collect();
    let raw = parts.iter().copied().skip(1).step_by(2);
    let plain = parts.iter().step_by(2).flat_map(|code| code.split('"').skip(1).step_by(2));
    raw.chain(plain).map(str::to_owned).collect()
}

/// A page's `avdl` blocks, and the protocols in the strings of its Rust.
fn examples(page: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (language, code) in code_blocks(page) {
        if language == "avdl" {
            found.push(code.to_owned());
        } else if language.starts_with("rust") {
            found.extend(string_literals(code).into_iter().filter(|text| protocols_in(text) > 0));
        }
    }
    let title = page.lines().next().unwrap();
    assert_eq!(protocols_in(&found.join("\n")), protocols_in(page), "{title}: mark IDL as `avdl`");
    found
}

#[track_caller]
fn assert_same_in_java(java: &mut Peer, file: &Path) -> Document {
    let text = fs::read_to_string(file).unwrap();
    let document = Loader::new().load(file).unwrap();
    assert!(document.warnings().is_empty(), "{:?}", document.warnings());
    let ours: Vec<String> = match (document.protocol(), document.schemas()) {
        (Some(protocol), _) => vec![protocol.text().to_owned()],
        (None, [schema]) => vec![schema.to_string()],
        (None, _) => document.types().map(|ty| ty.to_schema().to_string()).collect(),
    };
    assert_eq!(java.try_ask("compile_idl", json!({"file": file})), Ok(json!(ours)), "{text}");
    document
}

#[test]
fn every_example_in_the_docs() {
    let directory = tempfile::tempdir().unwrap();
    for extension in ["avdl", "avpr"] {
        for file in files(&fixture("../examples/protocols"), extension) {
            fs::copy(&file, directory.path().join(file.file_name().unwrap())).unwrap();
        }
    }
    let mut saved = Vec::new();
    for (number, example) in pages().iter().flat_map(|page| examples(page)).enumerate() {
        // An example that others import gives its file name in a comment.
        let comment = example.lines().next().and_then(|line| line.strip_prefix("// "));
        let name = comment.filter(|name| name.ends_with(".avdl"));
        let file = directory.path().join(name.map_or(format!("{number}.avdl"), str::to_owned));
        fs::write(&file, example).unwrap();
        saved.push(file);
    }
    assert!(saved.len() >= 5, "only {saved:?} were found");
    let mut java = Peer::start(Runtime::Java);
    for file in saved.iter().chain(&files(&fixture("../examples"), "avdl")) {
        assert_same_in_java(&mut java, file);
    }
}

#[test]
fn we_warn_of_just_the_annotated_messages_that_java_refuses() {
    let mut java = Peer::start(Runtime::Java);
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("library.avdl");
    let save = |head: &str, message: &str| {
        let types = "record Book {} enum Kind { A } fixed Isbn(13);";
        fs::write(&file, format!("{head} protocol Library {{ {types} {message} find(); }}"))
            .unwrap();
    };
    for refused in ["Book", "Book?", "`Book`", "Kind", "Isbn"] {
        save("", &format!("@idempotent(true) {refused}"));
        let error = java.try_ask("compile_idl", json!({"file": file})).unwrap_err();
        assert_mentions(error, "Type references may not be annotated");
        assert_mentions(&Loader::new().load(&file).unwrap().warnings()[0], "Java 1.12 refuses");
    }
    for (head, message) in [
        (r#"@idempotent(["find"])"#, "Book"),
        ("", "@idempotent(true) union { null, Book }"),
        ("", "@idempotent(true) union { Book }"),
        ("", "@idempotent(true) array<Book>"),
        ("", "@idempotent(true) map<Book>"),
        ("", "@idempotent(true) int?"),
        ("", "@idempotent(true) date"),
        ("", "@idempotent(true) void"),
    ] {
        save(head, message);
        let protocol = assert_same_in_java(&mut java, &file).into_protocol().unwrap();
        assert!(protocol.message("find").unwrap().is_idempotent(), "{head} {message}");
    }
}
