//! `cat` and `write`, and container files given to the other commands.

use std::fs;
use std::io::Write;
use std::process::Child;

use crate::program::{Output, Scratch, ZOE};

fn write(scratch: &Scratch, out: &str, options: &[&str], lines: &str) -> Output {
    scratch.run_with(
        &[&["write", "--schema", "sale.avsc", "--out", out], options].concat(),
        lines.as_bytes(),
    )
}

#[test]
fn every_codec_gives_the_lines_back() {
    let scratch = Scratch::new();
    let lines = scratch.read("sales.jsonl");
    for codec in ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"] {
        write(&scratch, "my sales", &["--codec", codec, "-m", "shop=7"], &lines).ok();
        assert_eq!(scratch.run(&["cat", "my sales"]).ok(), lines);
        let summary = scratch.run(&["describe", "my sales"]).ok();
        let facts = format!("codec: {codec}\n  metadata: {{\"shop\":\"7\"}}\n  records: 2\n");
        assert!(
            summary.starts_with("schema acme.Sale\n") && summary.ends_with(&facts),
            "{summary}"
        );
    }
    assert_eq!(
        scratch.run(&["describe", "my sales", "--json"]).ok(),
        scratch.run(&["describe", "sale.avsc", "--json"]).ok()
    );
    write(&scratch, "other", &["--codec", "zip"], "").fails(2, "possible values: null, ");
}

#[test]
fn lines_as_people_save_them_give_the_same_records() {
    let scratch = Scratch::new();
    let lines = scratch.read("sales.jsonl");
    scratch.write(
        "saved.jsonl",
        format!("\u{feff}// February\n\n{}", lines.trim_end()).replace('\n', "\r\n"),
    );
    write(&scratch, "sales.avro", &["saved.jsonl"], "").ok();
    assert_eq!(scratch.run(&["cat", "sales.avro"]).ok(), lines);
}

#[test]
fn both_commands_work_in_a_pipeline_and_with_avros_encoding() {
    let scratch = Scratch::new();
    let line = "{\"id\":1,\"day\":19782,\"price\":\"ÿ\",\"note\":{\"string\":\"x\"}}\n";
    scratch.write("tagged.jsonl", line);
    let mut command = scratch.command(&[
        "write",
        "tagged.jsonl",
        "--schema",
        "sale.avsc",
        "--out",
        "-",
        "--avro-json",
    ]);
    let file = command.output().unwrap().stdout;
    assert_eq!(scratch.run_with(&["cat", "-", "--avro-json"], &file).ok(), line);
    assert_eq!(
        scratch.run_with(&["cat", "-"], &file).ok(),
        "{\"id\":1,\"day\":\"2024-02-29\",\"price\":\"-0.01\",\"note\":\"x\"}\n"
    );
}

#[test]
fn a_reader_schema_resolves_the_records() {
    let scratch = Scratch::new();
    write(&scratch, "sales.avro", &["sales.jsonl"], "").ok();
    scratch.write(
        "few.avdl",
        "schema Sale; record Sale { union { null, string } note; int shop = 3; }",
    );
    let lines = scratch.run(&["cat", "sales.avro", "--reader-schema", "few.avdl"]).ok();
    assert_eq!(lines, "{\"note\":\"Zoë\",\"shop\":3}\n{\"note\":null,\"shop\":3}\n");
    scratch.edit("few.avdl", "strict.avdl", " = 3", "");
    scratch.run(&["cat", "sales.avro", "--reader-schema", "strict.avdl"]).fails(2, "shop: ");
}

#[test]
fn a_bad_line_is_named_and_leaves_the_file_as_it_was() {
    let scratch = Scratch::new();
    let lines = scratch.read("sales.jsonl");
    write(&scratch, "sales.avro", &[], &lines).ok();
    let before = fs::read(scratch.path("sales.avro")).unwrap();
    let files = fs::read_dir(scratch.path(".")).unwrap().count();
    for options in [&[][..], &["--append"]] {
        write(&scratch, "sales.avro", options, &lines.replace("0.01", "0.001"))
            .fails(2, "standard input:2: price: ");
        write(&scratch, "sales.avro", options, &format!("{lines}{{\"id\" 3}}"))
            .fails(2, "standard input:3:7: ");
        assert_eq!(fs::read(scratch.path("sales.avro")).unwrap(), before);
    }
    assert_eq!(fs::read_dir(scratch.path(".")).unwrap().count(), files);
    write(&scratch, "sales.avro", &["--append"], &lines).ok();
    assert_eq!(scratch.run(&["cat", "sales.avro"]).ok(), lines.repeat(2));
}

#[test]
fn a_damaged_file_gives_the_records_before_the_damage() {
    let scratch = Scratch::new();
    let lines = scratch.read("sales.jsonl");
    write(&scratch, "sales.avro", &[], &lines).ok();
    let whole = fs::metadata(scratch.path("sales.avro")).unwrap().len();
    write(&scratch, "sales.avro", &["--append"], &lines).ok();
    scratch.run_unread(&["cat", "sales.avro"]).ok();
    scratch.write("cut.avro", &fs::read(scratch.path("sales.avro")).unwrap()[..whole as usize + 5]);
    assert_eq!(scratch.run(&["cat", "cut.avro"]).fails(2, &format!("at byte {whole}")), lines);
    scratch.run(&["cat", "sale.avsc"]).fails(2, "sale.avsc: ");
}

#[test]
fn call_and_mock_take_their_values_from_container_files() {
    let scratch = Scratch::new();
    scratch.write("request.avdl", "schema Request; record Request { int userId; }");
    scratch.write(
        "user.avsc",
        scratch.run(&["describe", "users.avdl", "--type", "User", "--json"]).ok(),
    );
    scratch
        .run_with(
            &["write", "--schema", "request.avdl", "--out", "request.avro"],
            b"{\"userId\": 5}",
        )
        .ok();
    scratch
        .run_with(&["write", "--schema", "user.avsc", "--out", "user.avro"], ZOE.as_bytes())
        .ok();
    let mut mock = scratch.mock(&["--reply", "getUser=@user.avro"]);
    assert_eq!(scratch.run(&["call", &mock.url, "getUser", "@request.avro"]).ok(), ZOE);
    assert_eq!(mock.next_logged("parameters"), r#"{"userId":5,"verbose":false}"#);
}

#[test]
fn a_record_over_the_default_limits_is_written_and_read_only_by_raising_them() {
    let scratch = Scratch::new();
    scratch.write("sale.avsc", r#"{"type": "array", "items": "null"}"#);
    let line = format!("[{}null]\n", "null,".repeat(100_000));
    write(&scratch, "nulls", &[], &line).fails(2, "standard input:1: a reader would refuse");
    assert!(!scratch.path("nulls").exists());
    write(&scratch, "nulls", &["--max-empty-items", "200000"], &line).ok();
    scratch.run(&["cat", "nulls"]).fails(2, "max_empty_items");
    scratch.run(&["cat", "nulls", "--max-block-bytes", "1"]).fails(2, "max_block_bytes");
    assert!(scratch.run(&["cat", "nulls", "--max-empty-items", "200000"]).ok() == line);
}

#[cfg(unix)]
#[test]
fn writing_to_dev_stdout_does_not_replace_the_file_behind_it() {
    let scratch = Scratch::new();
    scratch.write("log", "earlier");
    let log = fs::File::options().append(true).open(scratch.path("log")).unwrap();
    let arguments = ["write", "--schema", "sale.avsc", "--out", "/dev/stdout", "sales.jsonl"];
    assert!(scratch.command(&arguments).stdout(log).status().unwrap().success());
    assert!(fs::read(scratch.path("log")).unwrap().starts_with(b"earlierObj"));
}

#[test]
fn a_value_is_stored_as_given_or_refused() {
    let scratch = Scratch::new();
    scratch.write("sale.avsc", r#"[{"type": "string", "logicalType": "uuid"}, "double"]"#);
    let id = "A1B2C3D4-0000-4000-8000-00000000000F";
    for (options, line) in
        [(&[][..], format!("\"{id}\"\n")), (&["--avro-json"], format!("{{\"string\":\"{id}\"}}\n"))]
    {
        write(&scratch, "ids", options, &line).ok();
        assert!(String::from_utf8_lossy(&fs::read(scratch.path("ids")).unwrap()).contains(id));
        assert_eq!(scratch.run(&[&["cat", "ids"], options].concat()).ok(), line);
    }
    write(&scratch, "ids", &[], "1.5\n1e400").fails(2, "input:2:1: `1e400` is out of range");
}

/// Starts a `write` of `lines`, which are more than a pipe holds, and leaves its input open. It has
/// read some of them by then, so it is past opening its output.
fn unfinished_write(scratch: &Scratch, options: &[&str], lines: &str) -> Child {
    let mut command = scratch.command(&["write", "--schema", "sale.avsc", "--out", "sales.avro"]);
    let mut child = command.args(options).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(lines.as_bytes()).unwrap();
    child
}

#[test]
fn a_second_writer_is_refused_whether_either_appends_or_replaces() {
    let scratch = Scratch::new();
    let (few, many) = (scratch.read("sales.jsonl"), scratch.read("sales.jsonl").repeat(10_000));
    for (first, expected) in [(&["--append"][..], few.clone() + &many), (&[], many.clone())] {
        write(&scratch, "sales.avro", &[], &few).ok();
        let mut first = unfinished_write(&scratch, first, &many);
        for second in [&["sales.jsonl", "--append"][..], &["sales.jsonl"]] {
            write(&scratch, "sales.avro", second, "").fails(2, "sales.avro: another writer");
        }
        assert!(first.wait().unwrap().success());
        write(&scratch, "sales.avro", &["--append"], &few).ok();
        assert!(scratch.run(&["cat", "sales.avro"]).ok() == expected + &few);
    }
}

#[test]
fn a_file_that_appeared_meanwhile_is_not_replaced_under_its_writer() {
    let scratch = Scratch::new();
    let (few, many) = (scratch.read("sales.jsonl"), scratch.read("sales.jsonl").repeat(10_000));
    let mut replacing = unfinished_write(&scratch, &[], &many);
    write(&scratch, "sales.avro", &[], &few).ok();
    let mut appending = unfinished_write(&scratch, &["--append"], &many);
    assert_eq!(replacing.wait().unwrap().code(), Some(2));
    assert!(appending.wait().unwrap().success());
    assert!(scratch.run(&["cat", "sales.avro"]).ok() == few + &many);
}

#[test]
fn a_limit_that_appending_would_ignore_is_refused() {
    for flag in ["--max-block-bytes", "--max-empty-items", "--max-expansion"] {
        write(&Scratch::new(), "sales.avro", &["--append", flag, "999"], "")
            .fails(2, "cannot be used with");
    }
}
