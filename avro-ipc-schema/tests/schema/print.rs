//! Printing, hashes and fingerprints. The expected texts in `fixtures/hash` are Java 1.12.1's.

use std::fs;
use std::path::{Path, PathBuf};

use avro_ipc_schema::{Protocol, Schema};

use crate::{hex, json, protocol, schema};

pub(crate) fn vectors() -> Vec<(PathBuf, String)> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/hash");
    let table = fs::read_to_string(directory.join("md5.tsv")).unwrap();
    let rows = table.lines().map(|row| row.split_once('\t').unwrap());
    let vectors: Vec<_> =
        rows.map(|(name, md5)| (directory.join(format!("{name}.avpr")), md5.to_owned())).collect();
    assert_eq!(vectors.len(), 12);
    vectors
}

#[test]
fn text_and_hash_are_javas() {
    for (path, md5) in vectors() {
        let protocol = Protocol::load(&path).unwrap();
        let expected = fs::read_to_string(path.with_extension("java-1.12.1.txt")).unwrap();
        assert_eq!(protocol.text(), expected);
        assert_eq!(hex(&protocol.md5()), md5);
    }
}

#[test]
fn an_embedded_text_keeps_its_hash_although_printing_is_not_idempotent() {
    let mut changed = 0;
    for (path, md5) in vectors() {
        let original = Protocol::load(&path).unwrap();
        assert_eq!(hex(&Protocol::parse_verbatim(original.text(), &[]).unwrap().md5()), md5);
        changed += usize::from(Protocol::parse(original.text()).unwrap() != original);
    }
    assert_eq!(changed, 2);
}

#[test]
fn a_byte_order_mark_crlf_and_comments_change_nothing() {
    for (path, md5) in vectors() {
        let text = fs::read_to_string(path).unwrap().replace('\n', " // why\r\n /** how */");
        let saved = Protocol::parse(&format!("\u{feff}/* licence */{text}")).unwrap();
        assert_eq!(hex(&saved.md5()), md5);
    }
}

#[test]
fn a_type_without_namespace_is_not_mistaken_for_its_namesake() {
    let original = protocol(
        "{'protocol':'n.P','types':[{'type':'fixed','name':'X','namespace':'','size':1},
          {'type':'record','name':'R','fields':[{'name':'loose','type':'X'},
            {'name':'own','type':{'type':'fixed','name':'X','size':2}}]}]}",
    );
    let reread = Protocol::parse(original.text()).unwrap();
    let fields = reread.find_type("n.R").unwrap().as_record().unwrap().fields();
    assert_eq!(fields.map(|field| field.ty().label()).collect::<Vec<_>>(), ["X", "n.X"]);
}

#[test]
fn an_alias_without_namespace_stays_without() {
    let text = json("{'type':'fixed','name':'F','namespace':'n','size':1,'aliases':['.Old']}");
    let schema = Schema::parse(&text).unwrap();
    assert_eq!(schema.root().aliases()[0].full(), "Old");
    assert_eq!(schema.to_string(), text);
}

#[test]
fn the_canonical_form_keeps_only_what_encoding_needs() {
    let schema = schema(
        "{'type':'error','name':'E','namespace':'a','doc':'d','aliases':['F'],'fields':[
          {'name':'at','type':{'type':'long','logicalType':'timestamp-millis'},'default':0},
          {'name':'kind','type':{'type':'enum','name':'K','symbols':['X'],'default':'X'}},
          {'name':'more','type':{'type':'map','values':['E','K'],'p':1},'order':'ignore'}]}",
    );
    let expected = "{'name':'a.E','type':'record','fields':[{'name':'at','type':'long'},\
        {'name':'kind','type':{'name':'a.K','type':'enum','symbols':['X']}},\
        {'name':'more','type':{'type':'map','values':['a.E','a.K']}}]}";
    assert_eq!(schema.canonical_form(), json(expected));
}

#[test]
fn fingerprints_are_those_of_the_canonical_form() {
    let int = schema("{'type':'int','logicalType':'date'}");
    assert_eq!(int.fingerprint(), 0x7275_d51a_3f39_5c8f);
    assert_eq!(hex(&int.fingerprint_md5()), "ef524ea1b91e73173d938ade36c1db32");
}
