//! Other people's protocols and Apache Avro's test files, found through `AVRO_CORPUS`.

use std::fs;
use std::path::PathBuf;

use avro_ipc_schema::{Json, Loader, Logical, Protocol, Schema};

use crate::{assert_says, hex};

fn corpus() -> PathBuf {
    std::env::var_os("AVRO_CORPUS").expect("AVRO_CORPUS must name the corpus").into()
}

fn loader() -> Loader {
    Loader::new().include(corpus().join("apache+avro/idl/putOnClassPath"))
}

/// The files with this extension, each with the MD5 that Java gives it.
fn listed(extension: &str) -> Vec<(PathBuf, String)> {
    let table = fs::read_to_string(corpus().join("SOURCES.tsv")).unwrap();
    let rows = table.lines().map(|row| row.split('\t').collect::<Vec<_>>());
    let rows = rows.filter(|row| row[0].ends_with(extension));
    let files: Vec<_> = rows.map(|row| (corpus().join(row[0]), row[4].to_owned())).collect();
    assert!(files.len() > 10, "only {} {extension} files are listed", files.len());
    files
}

#[test]
#[ignore = "needs AVRO_CORPUS"]
fn corpus_protocols_have_javas_hash() {
    for (path, md5) in listed(".avpr") {
        assert_eq!(hex(&Protocol::load(&path).unwrap().md5()), md5, "{}", path.display());
    }
}

#[test]
#[ignore = "needs AVRO_CORPUS"]
fn corpus_idl_files_parse_unless_they_are_invalid() {
    for (path, _) in listed(".avdl") {
        let document = loader().load(&path);
        if path.ends_with("AnnotationOnTypeReference.avdl") {
            assert_says(document.unwrap_err(), "cannot have properties");
        } else if let Some(protocol) = document.unwrap().protocol() {
            assert_eq!(
                Protocol::parse(protocol.text()).unwrap().types().len(),
                protocol.types().len()
            );
        }
    }
}

#[test]
#[ignore = "needs AVRO_CORPUS"]
fn corpus_idl_inputs_give_their_expected_outputs() {
    let directory = corpus().join("apache+avro/idl");
    let outputs: Vec<_> = fs::read_dir(directory.join("output")).unwrap().collect();
    assert_eq!(outputs.len(), 18);
    for output in outputs {
        let output = output.unwrap().path();
        let suffix = if output.extension().unwrap() == "avsc" { "_schema" } else { "" };
        let name = format!("input/{}{suffix}.avdl", output.file_stem().unwrap().display());
        let document = loader().load(directory.join(&name)).unwrap();
        let printed = match (document.protocol(), document.schemas()) {
            (Some(protocol), _) => protocol.to_string(),
            (None, [schema]) => schema.to_string(),
            (None, _) => {
                format!("[{}]", Vec::from_iter(document.types().map(|ty| ty.to_string())).join(","))
            }
        };
        let expected = Json::parse(&fs::read_to_string(&output).unwrap()).unwrap();
        assert_eq!(printed, expected.to_string(), "{name}");
    }
}

#[test]
#[ignore = "needs AVRO_CORPUS"]
fn corpus_logical_type_keywords_and_annotations_are_recognised() {
    let protocol = Protocol::load(corpus().join("apache+avro/idl/logicalTypes.avdl")).unwrap();
    let fields = protocol.types().next().unwrap().as_record().unwrap().fields();
    let names: Vec<_> =
        fields.map(|field| field.ty().logical().map_or("-", Logical::name)).collect();
    let expected = "date time-millis timestamp-millis local-timestamp-millis decimal uuid \
                    timestamp-micros decimal -";
    assert_eq!(names.join(" "), expected);
}

#[test]
#[ignore = "needs AVRO_CORPUS"]
fn corpus_canonical_forms_and_fingerprints_are_apaches() {
    let text =
        fs::read_to_string(corpus().join("apache+avro/share/data/schema-tests.txt")).unwrap();
    let mut fingerprints = 0;
    for case in text.split("\n<<INPUT").skip(1) {
        let (input, expected) = case.split_once("<<canonical ").unwrap();
        let schema = Schema::parse(input.trim_end().trim_end_matches("INPUT")).unwrap();
        assert_eq!(schema.canonical_form(), expected.lines().next().unwrap());
        if let Some(number) = expected.lines().find_map(|line| line.strip_prefix("<<fingerprint "))
        {
            assert_eq!((schema.fingerprint() as i64).to_string(), number);
            fingerprints += 1;
        }
    }
    assert!(fingerprints > 20);
}
