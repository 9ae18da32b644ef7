//! `load`. These tests check counts, never speed.

use avro_ipc::schema::Json;

use crate::program::{Output, Scratch, USER_7};

fn load(mock_options: &[&str], options: &[&str]) -> Output {
    let scratch = Scratch::new();
    let mock = scratch.mock(&[&["--quiet"], mock_options].concat());
    scratch.run(&[&["load", &mock.url, "getUser", USER_7], options].concat())
}

fn number(json: &Json, key: &str) -> f64 {
    json.get(key).and_then(Json::as_f64).expect(key)
}

#[test]
fn the_server_gets_exactly_the_count() {
    let scratch = Scratch::new();
    let mut mock = scratch.mock(&[]);
    let report =
        scratch.run(&["load", &mock.url, "getUser", USER_7, "-n", "101", "-c", "7", "--json"]).ok();
    scratch.run(&["call", &mock.url, "visit", USER_7]).ok();
    assert_eq!((0..).position(|_| mock.next_logged("message") == r#""visit""#), Some(101));

    let report = Json::parse(&report).unwrap();
    assert_eq!((number(&report, "calls"), number(&report, "errors")), (101.0, 0.0));
    let buckets = report.get("histogram").unwrap().as_array().unwrap();
    assert_eq!(buckets.iter().map(|bucket| number(bucket, "count")).sum::<f64>(), 101.0);
    let latencies =
        ["min", "p50", "p99", "max"].map(|key| number(report.get("latency_ms").unwrap(), key));
    assert!(latencies[0] > 0.0 && latencies.is_sorted(), "{report}");
}

#[test]
fn a_rate_and_a_duration_bound_the_calls() {
    let report =
        Json::parse(&load(&[], &["--rate", "50", "--duration", "300ms", "--json"]).ok()).unwrap();
    assert!((1.0..=15.0).contains(&number(&report, "calls")), "{report}");
    assert!(number(&report, "per_second") <= 50.001, "{report}");
}

#[test]
fn the_report_is_readable_and_no_progress_bar_goes_to_a_pipe() {
    let report = load(&[], &["--duration", "0.25"]).ok();
    for part in ["Calls ", " calls/s\n", "Errors      0\n", "\n  p99 ", "\nHistogram\n", "####"] {
        assert!(report.contains(part), "{report}");
    }
}

#[test]
fn errors_are_counted_by_kind_and_set_the_status() {
    let report = load(&["--reply", r#"getUser:error={"id": 7}"#], &["-n", "20"])
        .fails(1, "20 of 20 calls failed");
    assert!(report.contains("20 acme.NotFound, first: "), "{report}");
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_still_reports() {
    let scratch = Scratch::new();
    let mut mock = scratch.mock(&[]);
    let arguments = ["load", &mock.url, "getUser", USER_7, "--rate", "50", "-n", "500", "--json"];
    let load = scratch.command(&arguments).spawn().unwrap();
    mock.next_line();
    let interrupt = format!("kill -INT {}", load.id());
    assert!(std::process::Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    let report = String::from_utf8(load.wait_with_output().unwrap().stdout).unwrap();
    assert!(number(&Json::parse(&report).unwrap(), "calls") < 500.0, "{report}");
}
