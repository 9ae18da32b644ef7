//! The compatibility report.

use avro_ipc_schema::Loader;
use avro_ipc_schema::compatibility::{Direction, Mode, Report, check_protocols, check_schemas};

use crate::schema;

fn paths(report: &Report) -> Vec<&str> {
    report.breaks().iter().map(|found| found.path()).collect()
}

#[test]
fn every_break_is_listed_with_its_path() {
    let order = |body: &str| {
        let text = format!("schema Order; {body}");
        Loader::new().parse_idl(&text).unwrap().into_schema().unwrap()
    };
    let old = order(
        "record Order { long id; long at; array<Item> items; State? state; }
         record Item { string price; } enum State { NEW, PAID, LOST }",
    );
    let new = order(
        "record Order { int id; int at; array<Item> items; State? state; string a, b; }
         record Item { double price; } enum State { NEW }",
    );
    let report = check_schemas(&new, &[old], Mode::Backward);
    assert_eq!(paths(&report), ["a", "b", "id", "at", "items[].price", "state", "state"]);
    assert_eq!(
        report.breaks()[2].to_string(),
        "backward: id: the writer's long cannot be read as int"
    );
}

#[test]
fn the_mode_chooses_directions_and_versions() {
    use Direction::{Backward, Forward};
    let earlier = [schema("'string'"), schema("'int'")];
    for (mode, expected) in [
        (Mode::Backward, &[][..]),
        (Mode::Forward, &[(1, Forward)]),
        (Mode::Full, &[(1, Forward)]),
        (Mode::BackwardTransitive, &[(0, Backward)]),
        (Mode::ForwardTransitive, &[(0, Forward), (1, Forward)]),
        (Mode::FullTransitive, &[(0, Backward), (0, Forward), (1, Forward)]),
    ] {
        let report = check_schemas(&schema("'long'"), &earlier, mode);
        let found: Vec<_> = report.breaks().iter().map(|b| (b.version(), b.direction())).collect();
        assert_eq!(found, expected, "{mode:?}");
    }
    assert_eq!(check_schemas(&earlier[0], &[], Mode::Full).to_string(), "compatible");
}

#[test]
fn requests_resolve_towards_the_server_and_replies_towards_the_client() {
    let desk = |body: &str| {
        let text = format!("protocol Desk {{ error Busy {{}} {body} }}");
        Loader::new().parse_idl(&text).unwrap().into_protocol().unwrap()
    };
    let old = [desk("int get(int id); void gone(); void wave(); void put();")];
    let new = desk("long get(long id); void added(); void wave() oneway; void put() throws Busy;");
    let backward = check_protocols(&new, &old, Mode::Backward);
    assert_eq!(paths(&backward), ["get.response", "gone", "wave", "put.errors"]);
    let forward = check_protocols(&new, &old, Mode::Forward);
    assert_eq!(paths(&forward), ["get.request.id", "added", "wave"]);
}
