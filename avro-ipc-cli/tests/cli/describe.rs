//! `describe`.

use avro_ipc::schema::{Json, md5};

use crate::program::Scratch;

const SUMMARY: &str = "\
protocol acme.Users
  // Looks up people.

Messages
  getUser(userId: long, verbose: boolean = false) -> User throws NotFound
    // Finds one user.
  visit(userId: long) one-way

Types
  enum Role { ADMIN, GUEST } = GUEST
  record User
    // A person, such as Zoë.
    id: long
    name: string
      // As shown to others.
    email: null | string = null
    role: Role = \"GUEST\"
  error NotFound
    id: long
";

#[test]
fn files_and_servers_give_one_summary() {
    let scratch = Scratch::new();
    let mock = scratch.mock(&[]);
    for source in ["users.avdl", "users.avpr", &mock.url] {
        assert_eq!(scratch.run(&["describe", source]).ok(), SUMMARY);
    }
    let schema = scratch.run(&["describe", "sale.avsc"]).ok();
    assert!(
        schema.starts_with("schema acme.Sale\n") && schema.contains("price: decimal(9, 2)"),
        "{schema}"
    );
}

#[test]
fn idl_compiles_to_the_text_that_is_hashed() {
    let scratch = Scratch::new();
    let text = scratch.run(&["describe", "users.avdl", "--json"]).ok();
    assert_eq!(Json::parse(&text).unwrap(), Json::parse(&scratch.read("users.avpr")).unwrap());
    let pretty = scratch.run(&["describe", "users.avdl", "--json", "--pretty"]).ok();
    assert!(pretty.starts_with("{\n  \"protocol\": \"Users\",\n"));
    assert_eq!(Json::parse(&pretty).unwrap().to_string(), text.trim_end());
    let hash = format!("{:032x}\n", u128::from_be_bytes(md5(text.trim_end().as_bytes())));
    assert_eq!(scratch.run(&["describe", "users.avdl", "--hash"]).ok(), hash);
}

#[test]
fn one_type_can_be_taken_out_as_a_schema() {
    let scratch = Scratch::new();
    let expected = r#"{"type":"error","name":"NotFound","namespace":"acme","fields":[{"name":"id","type":"long"}]}"#;
    assert_eq!(
        scratch.run(&["describe", "users.avdl", "--type", "NotFound", "--json"]).ok().trim_end(),
        expected
    );
    scratch
        .run(&["describe", "users.avdl", "--type", "Nobody"])
        .fails(2, "there is no type \"Nobody\"");
}

#[test]
fn imports_are_found_in_include_directories() {
    let scratch = Scratch::new();
    scratch.write(
        "api/shop.avdl",
        "import schema \"sale.avsc\";\nrecord Day { array<acme.Sale> sales; }",
    );
    scratch.run(&["describe", "api/shop.avdl"]).fails(2, "cannot import");
    assert!(
        scratch
            .run(&["describe", "api/shop.avdl", "-I", "."])
            .ok()
            .contains("sales: array<acme.Sale>")
    );
}

#[test]
fn a_file_as_people_save_it_gives_the_same_result() {
    let scratch = Scratch::new();
    for name in ["users.avdl", "users.avpr", "sale.avsc"] {
        let saved = format!("my files/é {}", name.to_uppercase());
        scratch.write(
            &saved,
            format!("\u{feff}// née\n/* draft */\n{}\n\n", scratch.read(name))
                .replace('\n', "\r\n"),
        );
        assert_eq!(
            scratch.run(&["describe", &saved, "--json"]).ok(),
            scratch.run(&["describe", name, "--json"]).ok()
        );
    }
}

#[test]
fn a_broken_file_gives_line_column_and_cause() {
    let scratch = Scratch::new();
    scratch.edit("users.avdl", "typo.avdl", "Role role", "Rolle role");
    scratch.run(&["describe", "typo.avdl"]).fails(2, "typo.avdl:12:5: ");
    scratch.edit("users.avpr", "comma.avpr", "\"acme\",", "\"acme\"");
    scratch.run(&["describe", "comma.avpr"]).fails(2, "comma.avpr:4:3: ");
    scratch.run(&["describe", "absent.avpr"]).fails(2, "absent.avpr: ");
}

#[test]
fn a_peers_docs_cannot_drive_the_terminal() {
    let scratch = Scratch::new();
    scratch.edit("users.avpr", "loud.avpr", "Finds one", r"\u001b[2J\u009b2J\r\u202e");
    let mock = scratch.mock_of("loud.avpr", "netty://127.0.0.1:0", &[]);
    for options in [&[][..], &["--json"], &["--pretty"]] {
        let out = scratch.run(&[&["describe", &mock.url], options].concat()).ok();
        assert!(out.contains(r"\u001B[2J\u009B2J") && !out.contains(['\r', '\u{202e}']), "{out}");
    }
}
