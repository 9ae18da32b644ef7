//! Three servers move from an old protocol to a new one, under calls from both kinds of client.

use avro_ipc::{Context, Limits, Responder, SystemError};

use crate::harness::spot::Spot;
use crate::support::rig::{Rig, connector};

mod old {
    avro_ipc::include_protocol!("tests/protocols/catalog-old.avdl");
}

mod new {
    avro_ipc::include_protocol!("tests/protocols/catalog-new.avdl");
}

/// Old servers answer with release 0 and new ones with 1, 2 or 3.
struct Release(i32);

impl old::Catalog for Release {
    async fn find(&self, _: &Context, id: i64) -> Result<old::Item, SystemError> {
        tokio::time::sleep(std::time::Duration::from_millis(3)).await;
        Ok(old::Item { release: self.0, id })
    }
}

impl new::Catalog for Release {
    async fn find(&self, _: &Context, shelf: String, id: i64) -> Result<new::Item, SystemError> {
        tokio::time::sleep(std::time::Duration::from_millis(3)).await;
        Ok(new::Item { shelf, id, release: self.0 })
    }
}

async fn serve(spot: &Spot, service: impl Into<Responder>) -> Rig {
    Rig::with(&spot.url, Limits::default(), |_| service.into()).await
}

crate::on_every_transport!(no_idempotent_call_fails_during_a_rolling_restart);

async fn no_idempotent_call_fails_during_a_rolling_restart(url: &str) {
    let spots = [url; 3].map(Spot::new);
    let mut rigs = Vec::new();
    for spot in &spots {
        rigs.push(serve(spot, old::CatalogServer::new(Release(0))).await);
    }
    let channel = || connector(url).balance(spots.iter().map(|spot| &spot.url)).unwrap();
    let (old, new) = (old::CatalogClient::new(channel()), new::CatalogClient::new(channel()));

    // For each kind of client, the releases that have answered it.
    let (seen, mut changes) = tokio::sync::watch::channel([[false; 4]; 2]);
    let caller = async |first: i64| {
        for id in (first..).step_by(8) {
            let kind = id as usize % 2;
            let (answered, release) = if kind == 0 {
                let item = old.find(id).await.unwrap();
                (item.id, item.release)
            } else {
                let item = new.find("top", id).await.unwrap();
                assert_eq!(item.shelf, if item.release == 0 { "unknown" } else { "top" });
                (item.id, item.release)
            };
            assert_eq!(answered, id);
            seen.send_modify(|seen| seen[kind][release as usize] = true);
        }
    };
    let roll = async {
        let mut reaches_both = async |release: usize| {
            changes.wait_for(|seen| seen.iter().all(|kind| kind[release])).await.map(drop).unwrap();
        };
        reaches_both(0).await;
        for (release, (rig, spot)) in (1..).zip(rigs.iter_mut().zip(&spots)) {
            // One of the three does not get to say goodbye.
            if release == 2 {
                rig.kill().await
            } else {
                rig.stop().await.unwrap()
            }
            *rig = serve(spot, new::CatalogServer::new(Release(release))).await;
            reaches_both(release as usize).await;
        }
    };
    tokio::select! {
        _ = futures_util::future::join_all((0..8).map(caller)) => unreachable!(),
        () = roll => {}
    }
}
