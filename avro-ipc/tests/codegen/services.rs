//! `#[service]`, and calls between versions of a service.

#![deny(clippy::pedantic)]

use std::sync::{Arc, Mutex};

use avro_ipc::schema::Protocol;
use avro_ipc::{Avro, CallError, Channel, Context, ErrorKind, Requestor, SystemError};

mod users {
    avro_ipc::include_protocol!("tests/codegen/protocols/users.avpr");
}

#[derive(Avro, Debug, PartialEq)]
struct Greeting {
    message: String,
}

#[derive(Avro, Debug, PartialEq)]
#[avro(error)]
struct Curse {
    strength: i32,
}

#[derive(Avro, Debug)]
#[avro(error)]
enum Trouble {
    Cursed(Curse),
    Busy { seconds: i32 },
    Other(SystemError),
}

/// Greets.
#[avro_ipc::service(namespace = "com.acme", rename_all = "camelCase")]
trait Hello {
    /// Says hello.
    #[avro(idempotent)]
    async fn hello(&self, greeting: Greeting) -> Result<Greeting, Curse>;
    #[avro(one_way)]
    async fn wave_hand(&self, #[avro(default = 1)] how_often: i32);
    async fn risk(&self, kind: i32) -> Result<(), Trouble>;
    #[avro(rename = "who")]
    async fn caller(&self, cx: &Context) -> Result<Vec<u8>, SystemError>;
    async fn join(&self, words: Vec<String>, glue: Option<String>, tail: Vec<u8>) -> String {
        format!("{}{}{tail:?}", self.prefix(), words.join(&glue.unwrap_or_default()))
    }
    fn prefix(&self) -> &'static str {
        ">"
    }
}

#[derive(Default)]
struct Greeter {
    waves: Mutex<Vec<i32>>,
}

impl Hello for Greeter {
    async fn hello(&self, greeting: Greeting) -> Result<Greeting, Curse> {
        tokio::task::yield_now().await;
        if greeting.message.is_empty() { Err(Curse { strength: 3 }) } else { Ok(greeting) }
    }

    async fn wave_hand(&self, how_often: i32) {
        self.waves.lock().unwrap().push(how_often);
    }

    async fn risk(&self, kind: i32) -> Result<(), Trouble> {
        Err(match kind {
            0 => Trouble::Cursed(Curse { strength: 1 }),
            1 => Trouble::Busy { seconds: 2 },
            _ => Trouble::Other(SystemError::new("no luck")),
        })
    }

    async fn caller(&self, cx: &Context) -> Result<Vec<u8>, SystemError> {
        Ok(cx.metadata().get("user").ok_or_else(|| SystemError::new("nobody"))?.to_vec())
    }
}

fn greeter() -> Channel {
    Channel::in_memory(HelloServer::new(Greeter::default()))
}

#[test]
fn a_trait_gives_a_protocol_with_its_types_in_its_namespace() {
    let expected = r#"{"protocol": "Hello", "namespace": "com.acme", "doc": "Greets.", "types": [
        {"type": "record", "name": "Greeting", "fields": [{"name": "message", "type": "string"}]},
        {"type": "error", "name": "Curse", "fields": [{"name": "strength", "type": "int"}]},
        {"type": "error", "name": "Busy", "fields": [{"name": "seconds", "type": "int"}]}
    ], "messages": {
        "hello": {"doc": "Says hello.", "idempotent": true, "request": [{"name": "greeting", "type": "Greeting"}],
                  "response": "Greeting", "errors": ["Curse"]},
        "waveHand": {"request": [{"name": "howOften", "type": "int", "default": 1}], "response": "null", "one-way": true},
        "risk": {"request": [{"name": "kind", "type": "int"}], "response": "null", "errors": ["Curse", "Busy"]},
        "who": {"request": [], "response": "bytes"},
        "join": {"request": [{"name": "words", "type": {"type": "array", "items": "string"}},
                             {"name": "glue", "type": ["null", "string"]}, {"name": "tail", "type": "bytes"}],
                 "response": "string"}
    }}"#;
    assert_eq!(HelloServer::protocol().text(), Protocol::parse(expected).unwrap().text());
}

#[tokio::test]
async fn every_form_of_method_can_be_called() {
    let service = Arc::new(Greeter::default());
    let client = HelloClient::new(Channel::in_memory(HelloServer::from_arc(service.clone())));
    let greeting = Greeting { message: "hi".into() };
    client.wave_hand(2).await.unwrap();
    assert_eq!(client.hello(&greeting).await.unwrap(), greeting);
    assert_eq!(client.caller().metadata("user", "ada").await.unwrap(), b"ada");
    assert_eq!(client.join(&["a".into(), "b".into()], Some("-"), &[1]).await.unwrap(), ">a-b[1]");
    assert_eq!(*service.waves.lock().unwrap(), [2]);
}

#[tokio::test]
async fn every_form_of_error_reaches_the_client() {
    let client = HelloClient::new(greeter());
    let curse = client.hello(Greeting { message: String::new() }).await;
    assert!(matches!(curse, Err(CallError::Declared(Curse { strength: 3 }))));
    assert!(matches!(
        client.risk(0).await,
        Err(CallError::Declared(Trouble::Cursed(Curse { strength: 1 })))
    ));
    assert!(matches!(client.risk(1).await, Err(CallError::Declared(Trouble::Busy { seconds: 2 }))));
    assert!(
        matches!(client.risk(2).await, Err(CallError::Failed(e)) if e.remote_text() == Some("no luck"))
    );
    assert!(
        matches!(client.caller().await, Err(CallError::Failed(e)) if e.remote_text() == Some("nobody"))
    );
}

#[test]
#[should_panic(expected = "its own protocol")]
fn a_client_refuses_a_requestor_of_another_protocol() {
    let _ = HelloClient::from(Requestor::new(users::UserServiceClient::protocol(), greeter()));
}

mod newer {
    use avro_ipc::Avro;

    #[derive(Avro, Debug, PartialEq)]
    pub(super) struct User {
        #[avro(default = true)]
        pub(super) active: bool,
        pub(super) name: String,
        pub(super) id: i64,
    }

    #[derive(Avro, Debug)]
    #[avro(error, rename_all_fields = "camelCase")]
    pub(super) enum Refusal {
        Banned,
        UserNotFound {
            #[avro(default = "unknown")]
            hint: String,
            user_id: i64,
        },
    }

    #[avro_ipc::service(
        namespace = "com.example.avro.rpc",
        rename = "UserService",
        rename_all = "camelCase"
    )]
    pub(super) trait Users {
        async fn get_user(
            &self,
            #[avro(default = 100)] offset: i64,
            user_id: i64,
        ) -> Result<User, Refusal>;
    }
}

struct Directory;

impl newer::Users for Directory {
    async fn get_user(&self, offset: i64, user_id: i64) -> Result<newer::User, newer::Refusal> {
        match user_id {
            0 => Err(newer::Refusal::UserNotFound { hint: "new".into(), user_id }),
            1 => Err(newer::Refusal::Banned),
            _ => Ok(newer::User { active: false, name: "new".into(), id: offset + user_id }),
        }
    }
}

impl users::UserService for Directory {
    async fn get_user(
        &self,
        _: &Context,
        user_id: i64,
    ) -> Result<users::User, users::GetUserError> {
        if user_id == 0 {
            return Err(users::UserNotFound { user_id }.into());
        }
        Ok(users::User { id: user_id, name: "old".into(), email: Some("dropped".into()) })
    }

    async fn create_user(&self, _: &Context, user: users::User) -> Result<i64, SystemError> {
        Ok(user.id)
    }
}

#[tokio::test]
async fn an_older_client_has_parameters_responses_and_errors_resolved() {
    let client =
        users::UserServiceClient::new(Channel::in_memory(newer::UsersServer::new(Directory)));
    assert_eq!(
        client.get_user(7).await.unwrap(),
        users::User { id: 107, name: "new".into(), email: None }
    );
    let missing = client.get_user(0).await;
    assert!(
        matches!(missing, Err(CallError::Declared(users::GetUserError::UserNotFound(e))) if e.user_id == 0)
    );
    assert!(
        matches!(client.get_user(1).await, Err(CallError::Failed(e)) if e.kind() == ErrorKind::Undeclared)
    );
}

#[tokio::test]
async fn a_newer_client_has_parameters_responses_and_errors_resolved() {
    let client =
        newer::UsersClient::new(Channel::in_memory(users::UserServiceServer::new(Directory)));
    assert_eq!(
        client.get_user(5, 7).await.unwrap(),
        newer::User { active: true, name: "old".into(), id: 7 }
    );
    let missing = client.get_user(5, 0).await;
    assert!(
        matches!(missing, Err(CallError::Declared(newer::Refusal::UserNotFound { hint, .. })) if hint == "unknown")
    );
}
