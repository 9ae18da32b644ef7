//! Tests that need a process of their own, to measure it, limit it or end it.

use std::alloc::System;
use std::process::Command;

use cap::Cap;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

const ROLE: &str = "AVRO_TEST_ROLE";

/// What the parent told this process, if it is a [`child`].
pub fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

/// A command that runs the calling test and no other, after the shell command `prepare`.
pub fn child(role: &str, prepare: &str) -> Command {
    let test = std::thread::current();
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!(r#"{prepare} && exec "$0" "$@""#));
    command.arg(std::env::current_exe().unwrap());
    command.args(["--exact", test.name().unwrap(), "--include-ignored", "--nocapture"]);
    command.env(ROLE, role);
    command
}

/// Runs `test` with a process to itself.
pub fn alone(test: impl Future<Output = ()>) {
    alone_after("true", test);
}

pub fn alone_after(prepare: &str, test: impl Future<Output = ()>) {
    in_own_process(prepare, || {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(2).enable_all().build().unwrap().block_on(test);
    });
}

/// Like [`alone_after`], for a test that makes its own runtime.
pub fn in_own_process(prepare: &str, test: impl FnOnce()) {
    if role().is_some() {
        return test();
    }
    let output = child("alone", prepare).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    print!("{printed}{}", String::from_utf8_lossy(&output.stderr));
    assert!(printed.contains("ok. 1 passed"), "the test's process failed: {}", output.status);
}

/// The bytes that are allocated now, touched or not.
pub fn heap() -> usize {
    HEAP.allocated()
}

/// From now on, the process aborts if its heap grows by more than `bytes`.
pub fn cap_heap_growth(bytes: usize) {
    assert!(role().is_some(), "the cap would hit other tests");
    HEAP.set_limit(heap() + bytes).unwrap();
}

/// The tasks of the current runtime.
pub fn tasks() -> usize {
    tokio::runtime::Handle::current().metrics().num_alive_tasks()
}

#[cfg(target_os = "linux")]
pub fn descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}
