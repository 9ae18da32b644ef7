//! Code generated for other people's protocols, found through `AVRO_CORPUS`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use avro_ipc::schema::Loader;
use avro_ipc_build::Generator;

use crate::project::Project;

fn avro_files(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let is_avro = |path: &Path| {
        path.extension().is_some_and(|it| it == "avpr" || it == "avdl" || it == "avsc")
    };
    let found = paths
        .into_iter()
        .flat_map(|path| if path.is_dir() { avro_files(&path) } else { vec![path] });
    found.filter(|path| is_avro(path)).collect()
}

/// The names that follow `prefix` at the start of a line.
fn names_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    code.lines().filter_map(move |line| line.trim_start().strip_prefix(prefix)?.split(' ').next())
}

#[test]
#[ignore = "needs AVRO_CORPUS"]
fn corpus_code_compiles_without_warnings_and_agrees_with_the_dynamic_codec() {
    let corpus = std::path::absolute(
        std::env::var_os("AVRO_CORPUS").expect("AVRO_CORPUS must name the corpus"),
    )
    .unwrap();
    let imports = corpus.join("apache+avro/idl/putOnClassPath");
    let project = Project::new("corpus", "avro-ipc");
    let (mut modules, mut checks, mut files) = (String::new(), String::new(), 0);
    for path in avro_files(&corpus) {
        let document = match Loader::new().include(&imports).load(&path) {
            Ok(document) => document,
            Err(error) => {
                println!("not valid by itself: {error:#}");
                continue;
            }
        };
        files += 1;
        let code = Generator::new().include_dir(&imports).file(&path).generate().unwrap().code();
        project.write(&format!("src/m{files}.rs"), &code);
        writeln!(modules, "/// A module.\npub mod m{files}; // {}", path.display()).unwrap();
        for name in names_after(&code, "impl __avro::Avro for ") {
            writeln!(checks, "conformance::check::<m{files}::{name}>();").unwrap();
        }
        if let Some(protocol) = document.protocol().filter(|it| !it.messages().is_empty()) {
            let client =
                names_after(&code, "impl __avro::AsRef<__avro::Requestor> for ").next().unwrap();
            writeln!(
                checks,
                "assert_eq!(m{files}::{client}::protocol().md5(), {:?});",
                protocol.md5()
            )
            .unwrap();
        }
    }
    println!("{files} files, {} checks", checks.lines().count());
    assert!(files > 90);
    project.write("src/conformance.rs", include_str!("conformance.rs"));
    let header = "//! The corpus.\n#![deny(warnings, missing_docs)]\nmod conformance;";
    project.write("src/main.rs", &format!("{header}\n{modules}fn main() {{\n{checks}}}"));
    project.cargo("run");
    project.cargo("doc --no-deps");
}
