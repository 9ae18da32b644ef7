//! `generate`.

use avro_ipc_build::Generator;

use crate::program::Scratch;

#[test]
fn a_file_and_a_server_give_the_code_of_the_build_script() {
    let scratch = Scratch::new();
    let expected = Generator::new().file(scratch.path("users.avdl")).generate().unwrap().code();
    assert!(expected.contains("pub struct UsersClient"));
    let mock = scratch.mock(&[]);
    for (source, out) in [("users.avdl", "from file"), (&mock.url, "from/server")] {
        assert!(scratch.run(&["generate", source, "--out", out]).ok().ends_with("users.rs\n"));
        assert_eq!(scratch.read(&format!("{out}/users.rs")), expected);
    }
}

#[test]
fn several_sources_make_one_module() {
    let scratch = Scratch::new();
    scratch
        .run(&["generate", "users.avdl", "sale.avsc", "--out", ".", "--name", "api", "--serde"])
        .ok();
    let code = scratch.read("api.rs");
    assert!(
        ["pub struct User ", "pub struct Sale ", "Serialize"]
            .iter()
            .all(|part| code.contains(part))
    );
}

#[test]
fn a_broken_source_writes_nothing() {
    let scratch = Scratch::new();
    scratch.edit("users.avdl", "typo.avdl", "Role role", "Rolle role");
    scratch.run(&["generate", "typo.avdl", "--out", "out"]).fails(2, "typo.avdl:12:5: ");
    assert!(!scratch.path("out").exists());
}
