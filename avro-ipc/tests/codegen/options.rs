//! The generator's inputs and options, through `include_protocol!`.

use std::collections::HashSet;

use avro_ipc::Avro;

use crate::conformance::check;
use crate::support::round_trip;

mod together {
    avro_ipc::include_protocol!(
        "tests/codegen/protocols/billing.avdl",
        "tests/codegen/protocols/refunds.avdl",
        derive(Eq, Hash, Clone),
        attribute("common.Money" = #[derive(Copy, Default)], "billing.Invoice.total" = #[doc(alias = "sum")]),
    );
}

#[test]
fn protocols_in_one_module_share_their_types() {
    let total = together::Money::default();
    let invoice = together::Invoice { id: [1; 4].into(), total };
    assert_eq!(HashSet::from([invoice.clone(), invoice]).len(), 1);
    let denied = together::Denied { reason: "no".into() };
    assert!(matches!(together::GetError::from(denied.clone()), together::GetError::Denied(_)));
    assert_eq!(together::RefundsGetError::from(denied).to_string(), r#"Denied { reason: "no" }"#);
}

#[test]
fn a_namespace_can_come_from_another_module() {
    avro_ipc::include_protocol!(
        "tests/codegen/protocols/billing.avdl",
        map_namespace("common" = together)
    );
    let invoice = Invoice { id: together::Id([1; 4]), total: together::Money { cents: 1 } };
    assert_eq!(round_trip(&invoice), [1, 1, 1, 1, 2]);
    assert_eq!(BillingClient::protocol(), together::BillingClient::protocol());
}

#[test]
fn a_named_type_can_be_the_users_own() {
    #[derive(Avro, Clone, Debug, PartialEq)]
    struct Cents {
        cents: u32,
    }
    avro_ipc::include_protocol!(
        "tests/codegen/protocols/billing.avdl",
        map_type("common.Money" = Cents)
    );
    assert_eq!(round_trip(&Invoice { id: Id([1; 4]), total: Cents { cents: 1 } }), [1, 1, 1, 1, 2]);
}

#[test]
#[should_panic(expected = "the Rust type mapped to common.Money")]
fn a_users_type_with_another_encoding_is_refused() {
    avro_ipc::include_protocol!(
        "tests/codegen/protocols/billing.avdl",
        map_type("common.Money" = f64)
    );
    let _ = BillingClient::protocol();
}

#[test]
fn schema_files_stand_alone_and_may_use_each_other() {
    avro_ipc::include_protocol!(
        "tests/codegen/protocols/path.avsc",
        "tests/codegen/protocols/point.avsc"
    );
    assert_eq!(round_trip(&Path(vec![None, Some(Point { x_pos: 1 })])), [4, 2, 0, 2, 0]);
    check::<Path>();
}

#[tokio::test]
async fn an_option_makes_calls_idempotent_and_leaves_the_protocol_as_it_is() {
    avro_ipc::include_protocol!(
        "tests/codegen/protocols/billing.avdl",
        "tests/codegen/protocols/refunds.avdl",
        idempotent("billing.Billing.get"),
    );
    let (marked, file) = (BillingClient::protocol(), together::BillingClient::protocol());
    assert_eq!((marked.text(), marked.md5()), (file.text(), file.md5()));
    assert!(!file.message("get").unwrap().is_idempotent());
    assert!(!RefundsClient::protocol().message("get").unwrap().is_idempotent());

    struct Denier;
    impl Billing for Denier {
        async fn get(&self, _: &avro_ipc::Context, _: Id) -> Result<Invoice, GetError> {
            Err(Denied { reason: "no".into() }.into())
        }
    }
    let check = tower::util::MapRequestLayer::new(|request: avro_ipc::Request| {
        assert!(request.is_idempotent());
        request
    });
    let channel = avro_ipc::Channel::in_memory(BillingServer::new(Denier)).layer(check);
    let reply = BillingClient::new(channel).get(Id([1; 4])).await;
    assert!(matches!(reply, Err(avro_ipc::CallError::Declared(_))), "{reply:?}");
}
