//! Input that is built to exhaust the stack, the memory or the time.

use avro_ipc_schema::compatibility::{Mode, check_schemas};
use avro_ipc_schema::plan::{Action, FieldStep, Skip};
use avro_ipc_schema::{Builder, Json, Loader, Plan, Protocol, Schema};

use crate::{assert_says, json, protocol, record, schema};

/// Three quarters of 1 MiB, since a runtime uses some too.
fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(768 << 10).spawn(test).unwrap().join().unwrap();
}

/// A protocol of `types`, whose one message returns `R0`.
fn returning_first(types: impl Iterator<Item = String>) -> Protocol {
    let types = types.collect::<Vec<_>>().join(",");
    let messages = "{'m':{'request':[],'response':'R0'}}";
    protocol(&format!("{{'protocol':'P','types':[{types}],'messages':{messages}}}"))
}

fn response(protocol: &Protocol) -> &Schema {
    protocol.messages()[0].response()
}

#[track_caller]
fn assert_past_a_limit(plan: &Plan, cause: &str) {
    let Action::Fail(mismatch) = plan.root().action() else { panic!("planning went on") };
    assert!(mismatch.is_limit() && plan.size() < 1000);
    assert_says(mismatch, cause);
}

#[test]
fn nesting_works_up_to_the_limit_and_is_refused_past_it() {
    on_a_small_stack(|| {
        let deep_default = "{'a':".repeat(256) + "0" + &"}".repeat(256);
        let records = |depth: usize| {
            let innermost =
                record("R", &format!("{{'name':'a','type':'int','default':{deep_default}}}"));
            json(&(1..depth).fold(innermost, |inner, level| {
                record(&format!("R{level}"), &format!("{{'name':'a','type':['null',{inner}]}}"))
            }))
        };
        let arrays = |depth| {
            json(&("{'type':'array','items':".repeat(depth) + "'int'" + &"}".repeat(depth)))
        };
        for text in [&records as &dyn Fn(usize) -> String, &arrays] {
            let deepest = Schema::parse(&text(256)).unwrap();
            let reread = Schema::parse(&deepest.to_string()).unwrap();
            assert!(Plan::new(&deepest, &reread).is_same());
            assert_eq!(deepest.heap_size(), reread.heap_size());
            let mut builder = Builder::new();
            let copies = [builder.import(deepest.root()), builder.import(reread.root())];
            assert_eq!(builder.finish(copies[1]).unwrap(), deepest);
            assert_says(Schema::parse(&text(257)).unwrap_err(), "deeper than the limit of 256");
            assert_says(Schema::parse_with_depth(&text(9), 8).unwrap_err(), "limit of 8");
        }

        assert_says(Json::parse(&"[".repeat(1 << 20)).unwrap_err(), "limit of 256");
        assert_says(Protocol::parse(&"[".repeat(1 << 20)).unwrap_err(), "limit of 256");
    });
}

#[test]
fn the_idl_nests_up_to_the_limit_too() {
    let idl =
        |depth| format!("schema {}int{};", "union{null,map<".repeat(depth), ">}".repeat(depth));
    assert!(Loader::new().parse_idl(&idl(256)).is_ok());
    assert_says(Loader::new().parse_idl(&idl(257)).unwrap_err(), "limit of 256");
    let unions = "schema ".to_owned() + &"union{".repeat(100_000);
    assert_says(Loader::new().parse_idl(&unions).unwrap_err(), "another union");
}

#[test]
fn a_long_chain_of_references_needs_no_stack() {
    const LENGTH: usize = 100_000;
    let chain = |last: &str| {
        returning_first((0..LENGTH).map(|n| {
            let next = if n + 1 < LENGTH { format!("R{}", n + 1) } else { last.to_owned() };
            record(&format!("R{n}"), &format!("{{'name':'a','type':'{next}'}}"))
        }))
    };
    on_a_small_stack(move || {
        let (ints, strings) = (chain("int"), chain("string"));
        let reread = Protocol::parse(ints.text()).unwrap();
        assert!(Plan::new(response(&ints), response(&reread)).is_same());
        assert_eq!(response(&ints).root().named_types().len(), LENGTH);
        assert_eq!(response(&ints).canonical_form().matches("record").count(), LENGTH);
        assert!(Plan::new(response(&ints), &schema(&record("R0", ""))).size() < 1000);

        let report = check_schemas(response(&ints), &[response(&strings).clone()], Mode::Backward);
        assert_eq!(report.breaks()[0].path(), format!("...{}", ["a"; 32].join(".")));
    });
}

#[test]
fn defaults_that_double_at_each_level_or_never_end_fail_lazily() {
    on_a_small_stack(|| {
        let field = |name, ty: &str| format!("{{'name':'{name}','type':'{ty}','default':{{}}}}");
        let doubling = returning_first((0..=80).map(|n| {
            let next = format!("R{}", n + 1);
            let fields = [field("a", &next), field("b", &next)].join(",");
            record(&format!("R{n}"), if n < 80 { &fields } else { "" })
        }));
        assert!(response(&doubling).root().is_zero_width());
        let empty = schema(&record("R0", ""));
        assert_past_a_limit(&Plan::new(&empty, response(&doubling)), "expands past the limit");
        let endless = schema(&record("R0", "{'name':'a','type':['null','R0'],'default':{}}"));
        assert_past_a_limit(&Plan::new(&empty, &endless), "nests deeper than the limit");
    });
}

#[test]
fn planning_that_pairs_every_type_with_every_other_is_refused() {
    // Two cycles of coprime lengths meet in every combination.
    let cycle = |length: usize| {
        returning_first((0..length).map(|n| {
            let next =
                format!("{{'name':'a','type':{{'type':'array','items':'R{}'}}}}", (n + 1) % length);
            record(&format!("R{n}"), &next)
        }))
    };
    let plan = |writer, reader| Plan::new(response(&cycle(writer)), response(&cycle(reader)));
    assert!(plan(50, 51).is_same());
    assert_past_a_limit(&plan(5000, 5001), "planning limit");
}

#[test]
fn wide_unions_and_records_are_matched_within_the_budget() {
    let union = |order: &mut dyn Iterator<Item = usize>| {
        let branches: Vec<_> = order.map(|n| record(&format!("R{n}"), "")).collect();
        schema(&format!("[{}]", branches.join(",")))
    };
    let plan = Plan::new(&union(&mut (0..20_000)), &union(&mut (0..20_000).rev()));
    assert!(matches!(plan.root().action(), Action::WriterUnion(steps) if steps.len() == 20_000));
}

#[test]
fn a_full_name_has_a_limit() {
    let fixed = |length, aliases| {
        let (space, aliases) = ("n".repeat(length), vec!["'a'"; aliases].join(","));
        json(&format!("{{'type':'fixed','name':'{space}.F','size':1,'aliases':[{aliases}]}}"))
    };
    assert!(Schema::parse(&fixed(1022, 1)).is_ok());
    assert_says(Schema::parse(&fixed(1023, 1)).unwrap_err(), "limit of 1024 bytes");
}

#[test]
fn records_that_only_wrap_another_value_take_no_steps_to_skip() {
    let wrapped = (0..250).fold("'int'".to_owned(), |inner, level| {
        record(
            &format!("W{level}"),
            &format!("{{'name':'n','type':'null'}},{{'name':'a','type':{inner}}}"),
        )
    });
    let writer =
        record("R", &format!("{{'name':'a','type':{{'type':'array','items':{wrapped}}}}}"));
    let plan = Plan::new(&schema(&writer), &schema(&record("R", "")));
    let Action::Record { fields, .. } = plan.root().action() else { panic!("no record") };
    let [FieldStep::Skip(field)] = **fields else { panic!("{fields:?}") };
    let Skip::Array(items) = *plan.root().skip(field) else { panic!("no array") };
    assert_eq!(*plan.root().skip(items), Skip::Varint);
}
