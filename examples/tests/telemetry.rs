//! The logs and metrics of an overloaded server. They are global, so this test has a process to itself.

use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use avro_ipc::layer::{Metrics, from_fn};
use avro_ipc_transports::{Server, connect};
use examples::users::{UserServiceClient, UserServiceServer, Users};
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tower::limit::ConcurrencyLimitLayer;

#[tokio::test]
async fn shed_calls_are_counted_and_logged_in_their_span_without_a_flood() {
    let mut file = Arc::new(tempfile::tempfile().unwrap());
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(file.clone())
        .init();
    let metrics = PrometheusBuilder::new().install_recorder().unwrap();
    let value = |name: &str| -> f64 {
        let page = metrics.render();
        let line = page.lines().find(|line| line.starts_with(name));
        line.unwrap_or_else(|| panic!("no {name} in {page}"))
            .rsplit(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };

    let gate = Arc::new(Semaphore::new(0));
    let held = gate.clone();
    let hold = from_fn(move |request, next| {
        let held = held.clone();
        async move {
            drop(held.acquire().await);
            next.run(request).await
        }
    });
    let service = UserServiceServer::new(Users::default()).layer(hold);
    let service = service.layer(ConcurrencyLimitLayer::new(1)).layer(Metrics::server());
    let server = Server::bind("netty://127.0.0.1:0").await.unwrap();
    let users = UserServiceClient::new(connect(server.url()).await.unwrap());
    tokio::spawn(server.serve(service));
    users.as_ref().ping().await.unwrap();
    let first = tokio::spawn(users.get_user(1));
    let late = |id| users.get_user(id).timeout(Duration::from_secs(1));
    (0..200).map(late).collect::<JoinSet<_>>().join_all().await;
    gate.add_permits(1);
    assert!(first.await.unwrap().err().is_none_or(|error| error.declared().is_some()));
    users.as_ref().ping().await.unwrap();

    assert_eq!(value("rpc_server_refused_calls{"), 200.0);
    assert_eq!(value("rpc_server_queue_duration_count"), 201.0);
    assert_eq!((value("rpc_server_connections"), value("rpc_client_connections")), (1.0, 1.0));
    let reported = async {
        while value("rpc_server_memory_used") == 0.0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(10), reported)
        .await
        .expect("it is reported each second");
    assert_eq!(value("rpc_server_memory_limit"), f64::from(1 << 30));

    let mut log = String::new();
    file.rewind().and_then(|()| file.read_to_string(&mut log)).unwrap();
    let refusals: Vec<_> = log.lines().filter(|line| line.contains("refused a call")).collect();
    let warnings = refusals.iter().filter(|line| line.contains("WARN")).count();
    assert!(refusals.len() == 200 && (10..20).contains(&warnings), "{log}");
    for part in
        ["rpc{", r#"otel.kind="server""#, "peer=127.0.0.1:", "UserService", "DEADLINE_EXCEEDED"]
    {
        assert!(refusals.iter().all(|line| line.contains(part)), "{part} in {}", refusals[0]);
    }
    for line in ["accepted a connection", "connected", "a call has waited in the queue"] {
        assert!(log.contains(line), "{line} in {log}");
    }
}
