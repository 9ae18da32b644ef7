//! The log of handshakes. This test has a process to itself, since a subscriber is global.

mod support;

use avro_ipc::Requestor;
use avro_ipc::schema::Protocol;
use support::assert_mentions;
use support::rig::{NETTY, Rig};

#[tokio::test]
async fn each_handshake_is_logged_with_its_protocols_hash_and_match() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG);
    subscriber.with_writer(file.reopen().unwrap()).init();
    let (rig, old) = (Rig::start(NETTY).await, Protocol::parse(r#"{"protocol":"Old"}"#).unwrap());
    let hash = format!("client_hash={:032x}", u128::from_be_bytes(old.md5()));
    Requestor::new(old, rig.connector().connect(&rig.url).await.unwrap()).ping().await.unwrap();

    let log = std::fs::read_to_string(file.path()).unwrap();
    let lines = Vec::from_iter(log.lines().filter(|line| line.contains("answered a handshake")));
    let [first, second] = lines[..] else { panic!("{log}") };
    assert_mentions(&first, &["DEBUG", "peer=127.0.0.1", &hash, r#"matched="NONE""#]);
    let protocols = [r#"client_protocol="Old""#, r#"server_protocol="test.Lab""#];
    assert_mentions(&second, &[protocols[0], protocols[1], &hash, r#"matched="BOTH""#]);
}
