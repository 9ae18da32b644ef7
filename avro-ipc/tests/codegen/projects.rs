//! What only a separate crate can show: rebuilds, a renamed dependency, parsed inputs, and rustdoc.

use avro_ipc::schema::Schema;
use avro_ipc_build::Generator;

use crate::project::Project;

fn protocol(import: &str, doc: &str) -> String {
    format!("/** {doc} */ protocol P {{ import idl \"{import}\"; Inner get(); }}")
}

#[test]
fn editing_a_file_or_an_import_rebuilds_a_crate_that_renamed_avro_ipc() {
    let project = Project::new("rebuilt", "rpc");
    project.write(
        "build.rs",
        r#"fn main() -> Result<(), avro_ipc_build::Error> {
            let generator = avro_ipc_build::Generator::new().crate_path("::rpc").include_dir("imports");
            generator.file("script.avdl").write("p.rs")
        }"#,
    );
    project.write(
        "src/main.rs",
        r#"#![deny(warnings)]
        mod by_macro { rpc::include_protocol!("macro.avdl", include_dir("imports")); }
        mod by_script { include!(concat!(env!("OUT_DIR"), "/p.rs")); }

        #[derive(rpc::Avro)]
        #[avro(crate = rpc)]
        struct Derived { inner: by_macro::Inner }

        #[rpc::service(crate = rpc)]
        trait Service { async fn get(&self) -> Derived; }

        fn main() {
            println!("{} {}", ServiceClient::protocol(), by_macro::PClient::protocol());
            println!("{}", by_script::PClient::protocol());
        }"#,
    );
    let inner = |field: &str| format!("protocol Q {{ record Inner {{ int {field}; }} }}");
    for form in ["macro", "script"] {
        project.write(&format!("{form}.avdl"), &protocol(&format!("{form}_types.avdl"), "first"));
        project.write(&format!("imports/{form}_types.avdl"), &inner("first"));
    }
    assert_eq!(project.cargo("run").matches("first").count(), 5);
    for form in ["macro", "script"] {
        let (doc, field) = (format!("{form}Doc"), format!("{form}Field"));
        project.write(&format!("{form}.avdl"), &protocol(&format!("{form}_types.avdl"), &doc));
        assert!(project.cargo("run").contains(&doc));
        project.write(&format!("imports/{form}_types.avdl"), &inner(&field));
        assert!(project.cargo("run").contains(&field));
    }
}

#[test]
fn a_stored_schema_with_unchecked_names_gives_a_working_type() {
    let text = r#"{"type":"record","name":"my-row","fields":[{"name":"a-b","type":"int"}]}"#;
    let generator = Generator::new().schema("row", Schema::parse_stored(text, 8).unwrap());
    let project = Project::new("stored", "avro-ipc");
    project.write("src/row.rs", &generator.generate().unwrap().code());
    project.write(
        "src/main.rs",
        r#"mod row;

        fn main() {
            let value = avro_ipc::dynamic::Value::from_typed(&row::MyRow { a_b: 7 }).unwrap();
            print!("{} {value}", <row::MyRow as avro_ipc::Avro>::schema());
        }"#,
    );
    assert_eq!(project.cargo("run"), format!(r#"{text} {{"a-b":7}}"#));
}

#[test]
fn documentation_from_a_protocol_stays_text() {
    let project = Project::new("documented", "avro-ipc");
    project.write("awkward.avpr", include_str!("protocols/awkward.avpr"));
    project.write(
        "src/lib.rs",
        r#"//! A crate.
        #![deny(warnings, missing_docs)]
        avro_ipc::include_protocol!("awkward.avpr");

        /// A service.
        #[avro_ipc::service]
        pub trait Service {
            /// Not [`Self::type`]'s only link.
            async fn r#type(&self);
        }"#,
    );
    project.cargo("doc --no-deps");
    assert!(project.cargo("test --doc").contains("running 0 tests"));
    let page = |name| {
        let path = format!("{}/../doc/documented/{name}.html", env!("CARGO_TARGET_TMPDIR"));
        std::fs::read_to_string(path).unwrap()
    };
    assert!(page("trait.ResultService").contains("&lt;script&gt; [missing] http://example.com"));
    assert!(page("struct.ResultClient").contains("method.with_space_and_dot"));
}

/// These errors are the compiler's, whose full text changes between its versions.
#[test]
fn a_type_that_does_not_suit_is_reported_where_it_is_written() {
    let project = Project::new("mistyped", "avro-ipc");
    project.write("src/bin/bounds.rs", include_str!("type_errors/bounds.rs"));
    project.write("src/bin/unions.rs", include_str!("type_errors/unions.rs"));
    project.write("src/bin/nulls.rs", include_str!("type_errors/nulls.rs"));
    let errors = project.cargo_errors("build --keep-going --message-format short");
    for (place, advice) in [
        ("bounds.rs:7:12", "`Plain` has no Avro schema"),
        ("bounds.rs:12:22", "expected `i32`"),
        ("bounds.rs:22:10", "`NotAnError` is not an Avro error"),
        ("bounds.rs:27:40", "`NotAnError` cannot be the error of an Avro message"),
        ("bounds.rs:31:", "`ServiceServer` cannot serve `Arc<Plain>`"),
        ("bounds.rs:32:", "`Errors` cannot hold an error that it does not declare"),
        ("unions.rs:5:11", "a union cannot hold another"),
        ("", "remove the `Option`"),
    ] {
        assert!(
            errors.lines().any(|line| line.contains(place) && line.contains(advice)),
            "{errors}"
        );
    }
}

#[test]
fn a_crate_of_data_types_that_reads_files_compiles_no_async_runtime() {
    let packages = ["avro-ipc-codec", "avro-ipc-data"].map(|package| (package, package));
    let project = Project::depending_on("types-only", &packages);
    project.write(
        "p.avdl",
        "protocol P { record Inner { map<int> counts; } error Lost { int id; } Inner get() throws Lost; }",
    );
    project.write(
        "build.rs",
        r#"fn main() -> Result<(), avro_ipc_build::Error> {
            avro_ipc_build::Generator::new().types_only(true).file("p.avdl").write("p.rs")
        }"#,
    );
    project.write(
        "src/main.rs",
        r#"#![deny(warnings)]
        use avro_ipc_data::container::{Reader, Writer};

        mod by_macro { avro_ipc_codec::include_protocol!("p.avdl"); }
        mod by_script { include!(concat!(env!("OUT_DIR"), "/p.rs")); }

        #[derive(avro_ipc_codec::Avro)]
        struct Derived { inner: by_macro::Inner, lost: by_script::Lost }

        fn main() {
            let inner = by_macro::Inner { counts: [("a", 1)].into() };
            let mut writer = Writer::new(Vec::new()).unwrap();
            writer.write(&Derived { inner, lost: by_script::Lost { id: 2 } }).unwrap();
            let file = writer.finish().unwrap();
            print!("{}", Reader::new(&file[..]).unwrap().values().next().unwrap().unwrap());
        }"#,
    );
    assert_eq!(project.cargo("run"), r#"{"inner":{"counts":{"a":1}},"lost":{"id":2}}"#);
    let tree = project.cargo("tree --prefix none");
    assert!(tree.contains("avro-ipc-codec"), "{tree}");
    for heavy in ["tokio", "tower", "tracing"] {
        assert!(!tree.lines().any(|line| line.starts_with(heavy)), "{tree}");
    }
}
