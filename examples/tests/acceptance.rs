//! The user service from end to end, over TCP, TLS and HTTP.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use avro_ipc::{CallError, Channel, ErrorKind};
use avro_ipc_transports::{ClientTls, Connector, Server, ServerTls};
use examples::users::{GetUserError, User, UserServiceClient, UserServiceServer, Users};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_util::io::InspectWriter;

/// A version in which an id is text, which no server of ours can read.
mod incompatible {
    #[avro_ipc::service(namespace = "com.example.avro.rpc")]
    pub(super) trait UserService {
        #[avro(rename = "getUser")]
        async fn get_user(&self, #[avro(rename = "userId")] user_id: String) -> String;
    }
}

/// A running service, and a channel to it that counts the bytes it sends.
struct Deployment {
    url: String,
    tls: Option<ServerTls>,
    store: Arc<Users>,
    server: JoinHandle<Result<(), avro_ipc::Error>>,
    channel: Channel,
    sent: Arc<AtomicUsize>,
}

impl Deployment {
    async fn start(url: &str) -> Self {
        let (mut connector, mut tls) = (Connector::new(), None);
        if url.starts_with("netty+tls") {
            let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
            connector = connector.tls(ClientTls::new().ca_pem(identity.cert.pem()).unwrap());
            tls = Some(
                ServerTls::from_pem(identity.cert.pem(), identity.signing_key.serialize_pem())
                    .unwrap(),
            );
        }
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let url = url.replace("HOST", &address.to_string());
        let store = Arc::new(Users::default());
        let server = builder(&tls).listener(&url, listener).unwrap();
        let server = tokio::spawn(server.serve(UserServiceServer::from_arc(store.clone())));

        let sent = Arc::new(AtomicUsize::new(0));
        let counter = sent.clone();
        let open = move || {
            let counter = counter.clone();
            let count = move |bytes: &[u8]| _ = counter.fetch_add(bytes.len(), Relaxed);
            async move { Ok(InspectWriter::new(TcpStream::connect(address).await?, count)) }
        };
        let channel = connector.connect_with(&url, open).await.unwrap();
        Self { url, tls, store, server, channel, sent }
    }

    async fn cut(&mut self) {
        self.server.abort();
        (&mut self.server).await.unwrap_err();
    }

    async fn restore(&mut self) {
        let server = builder(&self.tls).bind(&self.url).await.unwrap();
        self.server = tokio::spawn(server.serve(UserServiceServer::from_arc(self.store.clone())));
    }
}

fn builder(tls: &Option<ServerTls>) -> avro_ipc_transports::ServerBuilder {
    tls.iter().fold(Server::builder(), |builder, tls| builder.tls(tls.clone()))
}

fn user(id: i64, name: &str, email: Option<&str>) -> User {
    User { id, name: name.to_owned(), email: email.map(str::to_owned) }
}

/// Runs every case, and returns the bytes that sending a megabyte put on the wire.
async fn run_cases(url: &str) -> usize {
    let mut deployment = Deployment::start(url).await;
    let users = UserServiceClient::new(deployment.channel.clone());

    // Creating a user, and a known id.
    let admin = user(1, "admin", Some("admin@example.com"));
    assert_eq!(users.create_user(&admin).await.unwrap(), 1);
    assert_eq!(users.get_user(1).await.unwrap(), admin);

    // An unknown id.
    let unknown = users.get_user(404).await;
    assert!(
        matches!(unknown, Err(CallError::Declared(GetUserError::UserNotFound(e))) if e.user_id == 404)
    );

    // A null optional field.
    users.create_user(user(2, "guest", None)).await.unwrap();
    assert_eq!(users.get_user(2).await.unwrap().email, None);

    // A peer with an incompatible protocol.
    let stranger = incompatible::UserServiceClient::new(deployment.channel.clone());
    let refusal = stranger.get_user("1").await.unwrap_err().to_string();
    assert!(refusal.contains("userId") && refusal.contains("long"), "{refusal}");

    // 1,000 concurrent calls.
    let calls: Vec<_> = (100..1100)
        .map(|id| (id, tokio::spawn(users.create_user(user(id, "many", None)))))
        .collect();
    for (id, call) in calls {
        assert_eq!(call.await.unwrap().unwrap(), id);
    }

    // A cut connection, and recovery.
    deployment.cut().await;
    let lost = loop {
        // The server's tasks end a moment after it does.
        if let Err(error) = users.get_user(1).await {
            break error;
        }
    };
    assert_eq!(lost.failure().unwrap().kind(), ErrorKind::Connection);
    deployment.restore().await;
    assert_eq!(users.get_user(1).idempotent().await.unwrap(), admin);

    // 1 MB of data.
    let large = user(3, &"abcdefghij".repeat(100_000), None);
    deployment.sent.store(0, Relaxed);
    users.create_user(&large).await.unwrap();
    let sent = deployment.sent.load(Relaxed);
    assert!(users.get_user(3).await.unwrap() == large);
    sent
}

#[tokio::test]
async fn over_tcp_tls_and_http() {
    for url in ["netty://HOST", "netty+tls://HOST", "http://HOST"] {
        assert!(run_cases(url).await > 1_000_000, "{url}");
    }
}

#[tokio::test]
async fn with_deflate_and_fewer_bytes() {
    for url in ["netty://HOST?compression=deflate", "netty+tls://HOST?compression=deflate"] {
        assert!(run_cases(url).await < 20_000, "{url}");
    }
}
