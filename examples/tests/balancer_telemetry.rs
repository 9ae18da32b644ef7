//! The logs and metrics of retries and ejections. They are global, so this test has a process to itself.

use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use avro_ipc::layer::from_fn;
use avro_ipc::{Status, SystemError};
use avro_ipc_transports::{Connector, Server};
use examples::users::{UserServiceClient, UserServiceServer, Users};
use metrics_exporter_prometheus::PrometheusBuilder;

#[tokio::test]
async fn retries_and_ejections_are_counted_and_logged() {
    let mut file = Arc::new(tempfile::tempfile().unwrap());
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(file.clone())
        .init();
    let metrics = PrometheusBuilder::new().install_recorder().unwrap();
    let value = |name: &str, reason: &str| -> Option<f64> {
        let (page, label) = (metrics.render(), format!("reason=\"{reason}\""));
        let line = page.lines().find(|line| line.starts_with(name) && line.contains(&label))?;
        line.rsplit(' ').next()?.parse().ok()
    };

    let bind = || Server::bind("netty://127.0.0.1:0");
    let (good, bad) = (bind().await.unwrap(), bind().await.unwrap());
    let urls = [good.url().to_owned(), bad.url().to_owned()];
    let refuse =
        from_fn(async |_, _| Err(SystemError::refusal(Status::ResourceExhausted, "full").into()));
    tokio::spawn(good.serve(UserServiceServer::new(Users::default())));
    tokio::spawn(bad.serve(UserServiceServer::new(Users::default()).layer(refuse)));
    let (channel, endpoints) = Connector::new().balance_changing(&urls).unwrap();
    let users = UserServiceClient::new(channel);
    let until_ejected = async {
        while value("rpc_client_ejections", "failing").is_none() {
            assert!(users.get_user(7).await.unwrap_err().declared().is_some());
        }
    };
    tokio::time::timeout(Duration::from_secs(20), until_ejected).await.unwrap();

    assert_eq!(value("rpc_client_retries", "refused"), Some(3.0));
    assert_eq!(value("rpc_client_ejected_endpoints", "failing"), Some(1.0));
    endpoints.set(&urls[..1]).unwrap();
    assert_eq!(value("rpc_client_ejected_endpoints", "failing"), Some(0.0));
    assert_eq!(value("rpc_client_ejections", "failing"), Some(1.0));

    let mut log = String::new();
    file.rewind().and_then(|()| file.read_to_string(&mut log)).unwrap();
    let count = |parts: [&str; 3]| {
        log.lines().filter(|line| parts.iter().all(|part| line.contains(part))).count()
    };
    assert_eq!(count(["DEBUG", "retrying a call", &urls[0]]), 3, "{log}");
    assert_eq!(count(["WARN", "ejected an endpoint", &urls[1]]), 1, "{log}");
    assert_eq!(count(["DEBUG", "an ejection ended", &urls[1]]), 1, "{log}");
}
