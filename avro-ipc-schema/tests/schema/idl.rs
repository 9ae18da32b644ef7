//! Avro IDL, and loading from files.

use std::fs;

use avro_ipc_schema::{Document, Loader, Protocol, Schema};
use tempfile::TempDir;

use crate::{assert_says, json, record};

#[track_caller]
fn idl(text: &str) -> Document {
    Loader::new().parse_idl(text).unwrap()
}

fn directory_of(files: &[(&str, &str)]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, json(text)).unwrap();
    }
    directory
}

fn labels(document: &Document) -> Vec<&str> {
    document.types().map(|ty| ty.label()).collect()
}

const LIBRARY: &str = r#"
/**
 * Lends books.
 *
 *   Indented.
 */
@namespace("town") @edition(2)
protocol Library {
  @aliases(["Form"]) enum Binding { /** dropped */ HARD, SOFT } = SOFT;
  @namespace("iso") fixed Isbn(0x0d);
  error `error` { /** Both. */ int a, /** Own. */ @order("DESCENDING") b = -1; }
  /** Renews a loan,
      if it can. */
  @idempotent(true) date? renew(iso.Isbn isbn, @x.y-z([1]) string? note = "none") throws `error`;
  void ring(map<union { Binding, decimal(5, 2) }> `map`) oneway;
}
"#;

#[test]
fn a_protocol_becomes_the_json_that_it_stands_for() {
    let expected = "{'protocol':'Library','namespace':'town','doc':'Lends books.\\n\\n  Indented.',\
        'edition':2,'types':[\
        {'type':'enum','name':'Binding','symbols':['HARD','SOFT'],'default':'SOFT','aliases':['Form']},\
        {'type':'fixed','name':'Isbn','namespace':'iso','size':13},\
        {'type':'error','name':'error','fields':[{'name':'a','type':'int','doc':'Both.'},\
        {'name':'b','type':'int','doc':'Own.','default':-1,'order':'descending'}]}],'messages':{\
        'renew':{'doc':'Renews a loan,\\nif it can.','idempotent':true,'request':[\
        {'name':'isbn','type':'iso.Isbn'},\
        {'name':'note','type':[{'type':'string','x.y-z':[1]},'null'],'default':'none'}],\
        'response':['null',{'type':'int','logicalType':'date'}],'errors':['error']},\
        'ring':{'request':[{'name':'map','type':{'type':'map','values':['Binding',\
        {'type':'bytes','logicalType':'decimal','precision':5,'scale':2}]}}],\
        'response':'null','one-way':true}}}";
    assert_eq!(idl(LIBRARY).protocol().unwrap().text(), json(expected));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{}\u{1a}", LIBRARY.replace('\n', "\r\n"));
    assert_eq!(idl(&saved).protocol(), idl(LIBRARY).protocol());
}

#[test]
fn literals_are_javas() {
    let document =
        idl(r#"schema @p([0x1F, -010, 7L, 1.5f, .5, 2d, 0x1.8p1, -Infinity, "\'\101\0"]) int;"#);
    let expected = r#"[31,-8,7,1.5,0.5,2.0,3.0,"-Infinity","'A\u0000"]"#;
    assert_eq!(document.schemas()[0].root().props()["p"].to_string(), expected);
}

#[test]
fn the_schema_syntax_may_name_a_later_type() {
    let document = idl("namespace n; schema array<A>; record A { A? next = null; } enum Unused {}");
    assert_eq!(labels(&document), ["n.A", "n.Unused"]);
    assert_says(
        &document.schemas()[0],
        &json("{'name':'next','type':['null','A'],'default':null}"),
    );
    assert_says(idl("fixed F(1);").into_schema().unwrap_err(), "no `schema` statement");
    assert_says(document.into_protocol().unwrap_err(), "expected a protocol");
}

#[test]
fn a_name_means_the_type_of_its_own_namespace_first() {
    let document =
        idl("namespace n; schema R; @namespace(\"\") fixed X(1); record R { X x; } fixed X(2);");
    assert_eq!(document.schemas()[0].root().fixed_size(), Some(2));
}

#[test]
fn a_misplaced_documentation_comment_gives_a_warning() {
    let document = idl("protocol P {\n  record R { int a; /** after */ }\n  record S {} }");
    let [warning] = document.warnings() else { panic!("{:?}", document.warnings()) };
    assert_eq!((warning.line(), warning.column()), (Some(2), Some(21)));
    assert!(document.types().all(|ty| ty.doc().is_none()));
}

#[test]
fn an_annotated_message_that_java_refuses_is_accepted_with_the_form_to_use() {
    for (message, advice) in [
        ("@idempotent(true) Book", r#"write `@idempotent(["find"])` before `protocol` instead"#),
        ("@idempotent(true) Book?", "write the response as `union { null, Book }`"),
        ("@idempotent(true) @cost(1) Book", "change the response to `union { Book }`"),
    ] {
        let document = idl(&format!("protocol P {{ record Book {{}}\n{message} find(); }}"));
        let [warning] = document.warnings() else { panic!("{:?}", document.warnings()) };
        assert_says(warning.cause(), advice);
        assert_eq!(
            (warning.line(), warning.column()),
            (Some(2), message.find("Book").map(|n| n + 1))
        );
        assert!(document.protocol().unwrap().messages()[0].is_idempotent());
    }
}

#[test]
fn a_protocol_can_list_its_idempotent_messages() {
    let document = idl(r#"@idempotent(["b", "typo"]) protocol P { void a(); void b(); }"#);
    let [warning] = document.warnings() else { panic!("{:?}", document.warnings()) };
    assert_eq!(warning.cause(), "`idempotent` lists `typo`, which is not a message");
    let protocol = document.into_protocol().unwrap();
    for protocol in [Protocol::parse(protocol.text()).unwrap(), protocol] {
        let marks: Vec<_> = protocol.messages().iter().map(|m| m.is_idempotent()).collect();
        assert_eq!(marks, [false, true]);
    }
}

#[test]
fn faults_are_named_and_shown() {
    for (body, cause) in [
        ("record R { int a }", "expected `;`, found `}`"),
        ("record R { Gone a; }", "undefined type `Gone`"),
        ("fixed F(1); record R { @p(1) F a; }", "cannot have properties"),
        ("record R { @size(1) int a; }", "`size` is reserved"),
        ("record R { union { null, int? } a; }", "another union"),
        ("record R { decimal(2, 3) a; }", "at least its scale"),
        ("record R { int @order(\"up\") a; }", "`up` is not ascending"),
        ("record a-b {}", "not a valid type name"),
        ("record R {} record R { int a; }", "defined twice"),
        ("enum E { A, }", "trailing comma"),
        ("int m() oneway;", "no response"),
        ("void m(); void m(int a);", "two messages are named `m`"),
        ("import idl \"gone.avdl\";", "cannot import `gone.avdl`"),
        ("import \"a.avdl\";", "expected `idl`, `protocol` or `schema`"),
    ] {
        let error = Loader::new().parse_idl(&format!("protocol P {{\n{body}\n}}")).unwrap_err();
        assert_says(&error, cause);
        assert_says(&error, body);
        assert_eq!(error.line(), Some(2));
    }
    assert_says(Loader::new().parse_idl("protocol P {").unwrap_err(), "expected `}`");
}

#[test]
fn imports_of_every_kind_are_followed_once_and_listed() {
    let directory = directory_of(&[
        (
            "main.AVDL",
            "protocol Main { import idl 'sub/a.avdl'; import idl 'shared.avdl'; void own(); }",
        ),
        (
            "sub/a.avdl",
            "protocol A { import idl '../main.AVDL'; import protocol 'b.avpr'; import idl 'shared.avdl'; }",
        ),
        ("sub/b.avpr", "{'protocol':'B','messages':{'b':{'request':[],'response':'S'}}}"),
        ("include/shared.avdl", "import schema 's.avsc'; record T { S s; }"),
        ("include/s.avsc", &record("S", "")),
    ]);
    let main = directory.path().join("main.AVDL");
    let document = Loader::new().include(directory.path().join("include")).load(&main).unwrap();
    assert_eq!(labels(&document), ["S", "T"]);
    let messages = document.protocol().unwrap().messages();
    assert_eq!(messages.iter().map(|message| message.name()).collect::<Vec<_>>(), ["b", "own"]);
    let names: Vec<_> = document.files().iter().map(|file| file.file_name().unwrap()).collect();
    assert_eq!(names, ["main.AVDL", "a.avdl", "b.avpr", "shared.avdl", "s.avsc"]);

    let error = Protocol::load(&main).unwrap_err();
    assert!(error.file().unwrap().ends_with("sub/a.avdl"), "{error}");
}

#[test]
fn schema_files_may_refer_to_each_other_in_any_order() {
    let directory = directory_of(&[
        ("a.avsc", &record("n.A", "{'name':'b','type':['null','B']}")),
        ("b.json", &record("n.B", "{'name':'a','type':'A'}")),
    ]);
    let paths = ["a.avsc", "b.json"].map(|name| directory.path().join(name));
    let document = Loader::new().load_all(&paths).unwrap();
    let roots: Vec<_> = document.schemas().iter().map(|schema| schema.root().label()).collect();
    assert_eq!(roots, ["n.A", "n.B"]);
    assert_says(Schema::load(&paths[0]).unwrap_err(), "undefined type `n.B`");
}

#[test]
fn a_chain_of_imports_is_refused_past_its_limit() {
    let directory = directory_of(&[("65.avdl", "schema int;")]);
    let path = |n| directory.path().join(format!("{n}.avdl"));
    for n in 0..65 {
        fs::write(path(n), format!("protocol P {{ import idl \"{}.avdl\"; }}", n + 1)).unwrap();
    }
    assert!(Protocol::load(path(1)).is_ok());
    assert_says(Protocol::load(path(0)).unwrap_err(), "limit of 64");
}
