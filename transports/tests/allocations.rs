//! What calls allocate. Client and server share the test's thread, so the counts are of both.

mod support;

use allocation_counter::AllocationInfo;
use avro_ipc::Bytes;
use futures_util::future::join_all;
use support::lab::LabClient;
use support::rig::{HTTP, NETTY, Rig};

const MIB: usize = 1 << 20;

/// Measures `calls` when it runs for the second time.
fn measure(url: &str, calls: impl AsyncFn(&LabClient)) -> AllocationInfo {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let rig = runtime.block_on(Rig::start(url));
    let lab = runtime.block_on(rig.client());
    runtime.block_on(calls(&lab));
    allocation_counter::measure(|| runtime.block_on(calls(&lab)))
}

#[test]
fn small_calls_allocate_few_times() {
    let (callers, rounds) = (64, 50);
    let caller = |lab: LabClient| async move {
        for _ in 0..rounds {
            lab.echo("").await.unwrap();
        }
    };
    for (url, most) in [(NETTY, 13.0), (HTTP, 45.0)] {
        let measured = measure(url, async |lab| {
            let tasks = join_all((0..callers).map(|_| tokio::spawn(caller(lab.clone())))).await;
            tasks.into_iter().for_each(Result::unwrap);
        });
        let per_call = measured.count_total as f64 / f64::from(callers * rounds);
        assert!(per_call < most, "{per_call} allocations for each call to {url}");
    }
}

/// Messages of this size are gathered in new buffers, so each copy shows.
const LARGE: usize = 12 * MIB;

#[test]
fn large_bytes_are_copied_only_to_be_received() {
    let data = Bytes::from(vec![7; LARGE]);
    let measured =
        measure(NETTY, async |lab| assert_eq!(lab.blob(data.clone()).await.unwrap(), data));
    let copies = measured.bytes_total as f64 / LARGE as f64;
    assert!(copies < 2.5, "{copies} copies");
}

#[test]
fn large_text_is_not_copied_again_once_it_is_encoded() {
    let text = "x".repeat(LARGE);
    let measured = measure(NETTY, async |lab| assert_eq!(lab.echo(&text).await.unwrap(), text));
    // Each way it is encoded, received and decoded.
    let copies = measured.bytes_total as f64 / LARGE as f64;
    assert!(copies < 6.5, "{copies} copies");
}
