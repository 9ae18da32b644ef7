//! Connections come and go for minutes, and memory, tasks and descriptors stay flat.

use std::time::Duration;

use avro_ipc::schema::Protocol;
use avro_ipc::{Limits, Requestor};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

use crate::harness::process::{alone, descriptors, heap, tasks};
use crate::harness::spot::Spot;
use crate::harness::{MIB, SECOND, URLS, noise};
use crate::support::lab::{Journal, LabClient};
use crate::support::rig::{Rig, connector};
use crate::support::{failure, soon};

const SAMPLES: u32 = 10;
/// Rounds that fill the protocol caches and the pools before anything is measured.
const WARM_UP: u64 = 24;

/// A server that stays, one that keeps restarting, and a client of both that stays.
struct Site {
    steady: Rig,
    restarting: Rig,
    spot: Spot,
    resident: LabClient,
}

impl Site {
    async fn start(url: &str) -> Self {
        let limits = Limits { max_protocol_cache_size: 16 * 1024, ..Limits::default() };
        // A journal grows with each call that has an id, so those go to the server that restarts.
        let steady = Rig::with(url, limits, |_| Journal::default().server().into()).await;
        let spot = Spot::new(url);
        let resident = LabClient::new(connector(url).balance([&steady.url, &spot.url]).unwrap());
        Self { steady, restarting: spot.serve().await, spot, resident }
    }

    /// Connections that end in every way: used, unused, abandoned, garbled and cut by a crash.
    async fn churn(&mut self, round: u64) {
        let visitor = self.steady.client().await;
        assert_eq!(visitor.blob(noise(20_000)).await.unwrap().len(), 20_000);
        failure(visitor.echo("deny").await);
        let text = format!(r#"{{"protocol":"Visitor{round}"}}"#);
        let channel = self.steady.connector().connect(&self.steady.url).await.unwrap();
        Requestor::new(Protocol::parse(&text).unwrap(), channel).ping().await.unwrap();
        if !self.steady.url.contains("unix") {
            let mut stream = TcpStream::connect(self.steady.address()).await.unwrap();
            stream.write_all(&noise(round as usize % 40)).await.unwrap();
        }
        assert_eq!(self.resident.echo("here").idempotent().await.unwrap(), "here");

        let doomed = self.restarting.client().await;
        doomed.note(0, 0).await.unwrap();
        failure(doomed.linger(1).timeout(SECOND / 500).await);
        if round.is_multiple_of(8) {
            self.restart().await;
        }
    }

    async fn restart(&mut self) {
        self.restarting.kill().await;
        self.restarting = self.spot.serve().await;
    }
}

async fn churn(sites: &mut [Site], round: &mut u64) {
    *round += 1;
    soon(futures_util::future::join_all(sites.iter_mut().map(|site| site.churn(*round)))).await;
}

fn resident_kib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
#[ignore = "runs for AVRO_SOAK_SECONDS, or ten minutes"]
fn soak_with_connection_churn_stays_flat() {
    let seconds = std::env::var("AVRO_SOAK_SECONDS").map_or(600, |text| text.parse().unwrap());
    alone(async {
        let (mut sites, mut round) = (Vec::new(), 0);
        for url in URLS {
            sites.push(Site::start(url).await);
        }
        while round < WARM_UP {
            churn(&mut sites, &mut round).await;
        }
        println!("seconds  rounds  heap KiB  resident KiB  tasks  descriptors");
        let (start, mut samples) = (Instant::now(), Vec::new());
        for sample in 1..=SAMPLES {
            while start.elapsed() < Duration::from_secs(seconds) * sample / SAMPLES {
                churn(&mut sites, &mut round).await;
                sleep(SECOND).await;
            }
            // Each sample sees the same connections, once those that are closing have finished.
            for site in &mut sites {
                site.restart().await;
            }
            sleep(SECOND / 2).await;
            let now = [heap() / 1024, resident_kib(), tasks(), descriptors()];
            let (elapsed, [heap, resident, tasks, descriptors]) = (start.elapsed().as_secs(), now);
            println!("{elapsed:7} {round:7} {heap:9} {resident:13} {tasks:6} {descriptors:12}");
            samples.push(now);
        }
        // The slack covers rustls's bounded session tables, and HTTP connections that idle out.
        let slack = [MIB / 1024, 8 * MIB / 1024, URLS.len(), URLS.len()];
        let (early, late) = samples.split_at(3);
        for (column, name) in ["heap", "resident", "tasks", "descriptors"].iter().enumerate() {
            let peak = |samples: &[[usize; 4]]| samples.iter().map(|s| s[column]).max().unwrap();
            assert!(peak(late) <= peak(early) + slack[column], "{name} grew");
        }
    });
}
