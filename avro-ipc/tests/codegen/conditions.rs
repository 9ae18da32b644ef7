//! What is generated only sometimes: methods under `#[cfg]`, services without messages, and shared types.

use avro_ipc::Channel;
use avro_ipc::schema::Protocol;
use avro_ipc_build::Generator;

use crate::project::Project;

#[avro_ipc::service(namespace = "com.acme")]
trait Panel {
    #[cfg(not(test))]
    async fn absent(&self, value: NoSuchType) -> NoSuchType;
    #[cfg(test)]
    #[cfg_attr(test, avro(rename = "here"), avro(idempotent))]
    async fn present(&self, #[cfg(not(test))] a: NoSuchType, #[cfg(test)] b: i32) -> i32;
    #[cfg(not(test))]
    async fn twin(&self) -> i32;
    #[cfg(test)]
    #[cfg_attr(not(test), avro(one_way))]
    async fn twin(&self) -> bool;
}

impl Panel for () {
    async fn present(&self, b: i32) -> i32 {
        b + 1
    }

    async fn twin(&self) -> bool {
        true
    }
}

#[tokio::test]
async fn a_protocol_has_the_methods_and_parameters_of_this_build() {
    let expected = r#"{"protocol": "Panel", "namespace": "com.acme", "messages": {
        "here": {"idempotent": true, "request": [{"name": "b", "type": "int"}], "response": "int"},
        "twin": {"request": [], "response": "boolean"}
    }}"#;
    assert_eq!(PanelServer::protocol().text(), Protocol::parse(expected).unwrap().text());
    let client = PanelClient::new(Channel::in_memory(PanelServer::new(())));
    assert_eq!((client.present(1).await.unwrap(), client.twin().await.unwrap()), (2, true));
}

#[test]
fn a_protocol_without_messages_gives_only_its_types() {
    let code =
        Generator::new().file("tests/codegen/protocols/common.avdl").generate().unwrap().code();
    assert!(code.contains("pub struct Money"), "{code}");
    for absent in ["CommonClient", "CommonServer", "trait"] {
        assert!(!code.contains(absent), "{code}");
    }
}

#[test]
fn two_calls_in_one_module_that_share_an_import_give_one_error() {
    let project = Project::new("shared-import", "avro-ipc");
    project.write("billing.avdl", include_str!("protocols/billing.avdl"));
    project.write("refunds.avdl", include_str!("protocols/refunds.avdl"));
    project.write("common.avdl", include_str!("protocols/common.avdl"));
    project.write("users.avpr", include_str!("protocols/users.avpr"));
    let uses =
        "fn main() { let _ = (Money { cents: 1 }, BillingClient::new, RefundsClient::new); }";
    let include = |arguments: &str| format!("avro_ipc::include_protocol!({arguments});");
    let [billing, refunds, users] =
        [r#""billing.avdl""#, r#""refunds.avdl","#, r#""users.avpr""#].map(include);

    project.write("src/main.rs", &format!("{billing} {users} {refunds} {uses}"));
    let errors = project.cargo_errors("check --message-format short");
    let advice = r#"`include_protocol!("billing.avdl", "users.avpr", "refunds.avdl")`"#;
    assert!(errors.contains("`common.Id`") && errors.contains(advice), "{errors}");
    assert!(errors.contains("due to 1 previous error"), "{errors}");

    let mapped = include(r#""common.avdl", map_namespace("common" = crate)"#);
    for calls in [
        format!("{billing} {users} mod inner {{ {refunds} }} use inner::RefundsClient;"),
        format!("{billing} #[cfg(any())] {refunds} use BillingClient as RefundsClient;"),
        format!(
            "{} mod apart {{ {billing} {} }}",
            include(r#""billing.avdl", "refunds.avdl""#),
            users
        ),
        format!("{billing} {mapped} use BillingClient as RefundsClient;"),
    ] {
        project.write("src/main.rs", &format!("{calls} {uses}"));
        project.cargo("check");
    }
}
