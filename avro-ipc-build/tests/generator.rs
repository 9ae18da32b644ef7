//! The generator's output, and its refusals. `avro-ipc/tests/codegen` compiles and runs such output.

use std::fs;

use avro_ipc_build::Generator;
use avro_ipc_schema::{Protocol, Schema};

/// Set `UPDATE_GOLDEN` to rewrite the expected files.
#[test]
fn output_matches_the_golden_files() {
    for input in ["tests/golden/users.avpr", "tests/golden/shapes.avdl"] {
        let (code, golden) =
            (Generator::new().file(input).generate().unwrap().code(), format!("{input}.golden"));
        if std::env::var_os("UPDATE_GOLDEN").is_some() {
            fs::write(&golden, &code).unwrap();
        }
        assert!(
            code.lines().eq(fs::read_to_string(&golden).unwrap().lines()),
            "{golden} differs from:\n{code}"
        );
    }
}

fn users() -> Generator {
    Generator::new().file("tests/golden/users.avpr")
}

#[test]
fn a_file_as_people_save_it_gives_the_same_code() {
    let text = fs::read_to_string("tests/golden/users.avpr").unwrap();
    let path = format!("{}/saved.avpr", env!("CARGO_TARGET_TMPDIR"));
    fs::write(&path, format!("\u{feff}// A comment.\n{text}").replace('\n', "\r\n")).unwrap();
    let expected = users().generate().unwrap().code();
    assert_eq!(Generator::new().file(path).generate().unwrap().code(), expected);
    assert_eq!(
        Generator::new().protocol(Protocol::parse(&text).unwrap()).generate().unwrap().code(),
        expected
    );
}

#[test]
fn a_hyphen_in_the_name_and_an_empty_list_of_messages_are_accepted() {
    let protocol =
        Protocol::parse(r#"{"protocol": "mail-2", "types": [], "messages": []}"#).unwrap();
    assert!(
        Generator::new()
            .protocol(protocol)
            .generate()
            .unwrap()
            .code()
            .contains("pub struct Mail2Client")
    );
}

#[test]
fn mistakes_are_named() {
    let other_user =
        Schema::parse(r#"{"type": "fixed", "name": "com.example.avro.rpc.User", "size": 1}"#)
            .unwrap();
    let twin =
        r#"{"protocol": "Twin", "messages": {"getUser": {"request": [], "response": "null"}}}"#;
    let twin = Protocol::parse(twin).unwrap();
    for (generator, expected) in [
        (Generator::new().file("missing.avpr"), "missing.avpr"),
        (users().schema("other", other_user), "define com.example.avro.rpc.User differently"),
        (users().derive("Eq, Hash"), r#""Eq, Hash" is not a Rust path"#),
        (users().attribute("*", "derive(Eq)"), "is not a Rust attribute"),
        (users().attribute("User", "#[non_exhaustive]"), r#"is for "User", but no generated type"#),
        (users().map_type("User", "u8"), "no type has that full name"),
        (users().map_namespace("com", "crate"), "no type is in that namespace"),
        (users().logical_types("time"), "use one of bigdecimal, chrono, jiff"),
        (users().logical_types("jiff").logical_types("chrono"), "choose one"),
        (users().idempotent("get_user"), "no protocol has a message of that Avro name"),
        (
            users().protocol(twin).idempotent("getUser"),
            r#"write one of ["Twin.getUser", "com.example.avro.rpc.UserService.getUser"]"#,
        ),
    ] {
        let error = generator.generate().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_default_that_its_logical_type_cannot_hold_gives_no_default() {
    let has_default = |ty: &str, default: &str| {
        let field = format!(r#"{{"name": "f", "type": {ty}, "default": "{default}"}}"#);
        let schema =
            Schema::parse(&format!(r#"{{"type": "record", "name": "R", "fields": [{field}]}}"#))
                .unwrap();
        Generator::new().schema("r", schema).generate().unwrap().code().contains("Default for R")
    };
    let uuid = r#"{"type": "string", "logicalType": "uuid"}"#;
    assert!(has_default(uuid, "123e4567-e89b-12d3-a456-426614174000") && !has_default(uuid, ""));
    let decimal = r#"{"type": "bytes", "logicalType": "decimal", "precision": 2}"#;
    assert!(
        has_default(decimal, r"\u009d")
            && !has_default(decimal, r"\u009c")
            && !has_default(decimal, "")
    );
}

#[test]
fn a_long_cycle_gets_one_box() {
    let record = |n: usize| {
        let next = (n + 1) % 500;
        format!(
            r#"{{"type": "record", "name": "R{n}", "fields": [{{"name": "next", "type": ["null", "R{next}"]}}]}}"#
        )
    };
    let types = (0..500).map(record).collect::<Vec<_>>().join(",");
    let protocol = Protocol::parse(&format!(r#"{{"protocol": "P", "types": [{types}]}}"#)).unwrap();
    let code = Generator::new().protocol(protocol).generate().unwrap().code();
    assert_eq!(
        code.lines().filter(|line| line.contains("pub next") && line.contains("Box<")).count(),
        1
    );
}

fn generate_idl(name: &str, bodies: &[&str]) -> Result<String, avro_ipc_build::Error> {
    let add = |generator: Generator, (number, body)| {
        let path = format!("{}/{name}{number}.avdl", env!("CARGO_TARGET_TMPDIR"));
        fs::write(&path, format!("protocol P{number} {{ {body} }}")).unwrap();
        generator.file(path)
    };
    Ok(bodies.iter().enumerate().fold(Generator::new(), add).generate()?.code())
}

#[test]
fn records_that_all_hold_each_other_hold_each_other_in_boxes() {
    let record = |name| format!("record {name} {{ union {{ long, Add, Sub, Mul }} left; }}");
    let code = generate_idl("tree", &[&["Add", "Sub", "Mul"].map(record).concat()]).unwrap();
    for name in ["Add", "Sub", "Mul"] {
        assert_eq!(
            code.matches(&format!("    {name}(::std::boxed::Box<{name}>),")).count(),
            3,
            "{name}"
        );
    }
}

#[test]
fn files_must_agree_on_the_defaults_of_a_shared_type() {
    for [one, other] in [
        ["record C { int n = 1; }", "record C { int n = 5; }"],
        ["enum C { A, B } = A;", "enum C { A, B } = B;"],
    ] {
        assert!(generate_idl("shared", &[one, one]).is_ok());
        assert!(generate_idl("shared", &[one, other]).is_err());
    }
}

#[test]
fn files_may_differ_in_what_changes_no_value_but_one_file_may_not() {
    let plain = "record C { array<string> s; }";
    let for_java = r#"record C { array<@avro.java.string("String") string> s; }"#;
    assert!(generate_idl("properties", &[plain, for_java]).is_ok());
    for (bodies, cause) in [
        (&[plain, "record C { array<uuid> s; }"][..], "define C differently"),
        (&[&format!("{plain} {for_java}")], "`C` is defined twice, differently"),
    ] {
        let error = generate_idl("properties", bodies).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_default_that_leaves_out_nested_collections_still_gives_default() {
    let body = "record Options { map<string> tags = {}; array<int> sizes = [1]; } record Req { Options options = {}; }";
    assert!(generate_idl("nested", &[body]).unwrap().contains("Default for Req"));
}

#[test]
fn a_schema_without_a_name_is_called_like_its_file_even_after_a_repeated_file() {
    let [ids, words] = [("ids", "long"), ("words", "string")].map(|(name, items)| {
        let path = format!("{}/{name}.avsc", env!("CARGO_TARGET_TMPDIR"));
        fs::write(&path, format!(r#"{{"type": "array", "items": "{items}"}}"#)).unwrap();
        path
    });
    let code = Generator::new().file(&ids).file(&ids).file(words).generate().unwrap().code();
    assert!(
        code.contains("pub struct Words(pub ::std::vec::Vec<::std::string::String>)"),
        "{code}"
    );
}

#[test]
fn the_macro_passes_on_the_parsers_warnings() {
    let path = format!("{}/doubtful.avdl", env!("CARGO_TARGET_TMPDIR"));
    fs::write(&path, "record R { int a = null; }").unwrap();
    let mut warnings = String::new();
    let input = quote::quote!(avro_ipc, #path);
    let code = avro_ipc_build::items::include(input, None, |warning| warnings += warning);
    assert!(code.to_string().contains("pub struct R"));
    assert!(warnings.contains("doubtful.avdl:1:16: the default of field `a`"), "{warnings}");
}

#[test]
fn the_error_of_a_bad_file_has_the_parsers_as_its_source() {
    let error = Generator::new().file("tests/golden/missing.avpr").generate().unwrap_err();
    assert!(std::error::Error::source(&error).unwrap().is::<avro_ipc_schema::ParseError>());
}
