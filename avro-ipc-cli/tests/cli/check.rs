//! `check`.

use avro_ipc::schema::Json;

use crate::program::Scratch;

#[test]
fn a_new_required_parameter_breaks_old_clients_only() {
    let scratch = Scratch::new();
    scratch.edit(
        "users.avdl",
        "new.avdl",
        "getUser(long userId",
        "getUser(string region, long userId",
    );
    let mock = scratch.mock(&[]);
    for old in ["users.avpr", &mock.url] {
        assert_eq!(
            scratch.run(&["check", old, "new.avdl", "--mode", "forward"]).ok(),
            "compatible\n"
        );
        for options in [&[][..], &["--mode", "backward"]] {
            let breaks = scratch
                .run(&[&["check", old, "new.avdl"], options].concat())
                .fails(1, "found 1 break");
            assert!(breaks.starts_with("backward: getUser.request.region: "), "{breaks}");
        }
    }
    scratch.run_unread(&["check", "users.avpr", "new.avdl"]).fails(1, "found 1 break");
}

#[test]
fn schemas_are_checked_against_every_old_version() {
    let scratch = Scratch::new();
    scratch.edit("sale.avsc", "narrow.avsc", "\"long\"", "\"int\"");
    scratch.run(&["check", "narrow.avsc", "sale.avsc", "--mode", "backward"]).ok();
    let report = scratch
        .run(&["check", "narrow.avsc", "sale.avsc", "sale.avsc", "--json"])
        .fails(1, "found 1 break");
    let report = Json::parse(&report).unwrap();
    assert_eq!(report.get("compatible"), Some(&false.into()));
    let found = report.get("breaks").unwrap().to_string();
    assert!(
        found.starts_with(r#"[{"old":"narrow.avsc","direction":"forward","path":"id","cause":"#),
        "{found}"
    );
}

#[test]
fn a_schema_and_a_protocol_cannot_be_compared() {
    Scratch::new()
        .run(&["check", "sale.avsc", "users.avdl"])
        .fails(2, "sale.avsc: expected a protocol");
}
