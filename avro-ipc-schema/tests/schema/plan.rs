//! The steps that the planner chooses.

use avro_ipc_schema::plan::{Action, FieldStep, Skip};
use avro_ipc_schema::{Plan, Schema, Step};

use crate::{assert_says, hex, record, schema};

fn plan(writer: &str, reader: &str) -> Plan {
    Plan::new(&schema(writer), &schema(reader))
}

/// A short notation for a plan that has no cycle.
fn outline(step: Step<'_>) -> String {
    let inner = |id| outline(step.step(id));
    let list = |parts: Vec<String>| parts.join(" ");
    match step.action() {
        Action::Record { fields, defaults, .. } => {
            let fields = fields.iter().filter_map(|field| match *field {
                FieldStep::Read { slot, step } => Some(format!("{slot}:{}", inner(step))),
                FieldStep::Skip(_) => Some("skip".to_owned()),
                FieldStep::Default(_) | FieldStep::Unpaid => None,
            });
            let defaults = defaults.iter().map(|d| format!("{}={}", d.slot, hex(&d.bytes)));
            format!("{{{}}}", list(fields.chain(defaults).collect()))
        }
        Action::Enum(symbols) => {
            let symbols = symbols.iter().map(|s| s.as_ref().map_or("fail".into(), u32::to_string));
            format!("enum({})", list(symbols.collect()))
        }
        Action::Array { items, zero_width: true } => format!("empty[{}]", inner(*items)),
        Action::Array { items, .. } | Action::Map(items) => format!("[{}]", inner(*items)),
        Action::WriterUnion(steps) => {
            format!("({})", list(steps.iter().copied().map(inner).collect()))
        }
        Action::ReaderBranch { index, step } => format!("#{index}:{}", inner(*step)),
        Action::Fail(_) => "fail".to_owned(),
        other => format!("{other:?}"),
    }
}

#[track_caller]
fn assert_plan(writer: &str, reader: &str, expected: &str) {
    assert_eq!(outline(plan(writer, reader).root()), expected, "{writer} as {reader}");
}

#[track_caller]
fn assert_fails(writer: &str, reader: &str, cause: &str) {
    match plan(writer, reader).root().action() {
        Action::Fail(mismatch) => assert_says(mismatch, cause),
        other => panic!("{writer} as {reader} gave {other:?}"),
    }
}

#[test]
fn primitives_are_promoted_and_never_narrowed() {
    let types = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];
    for (writer, reader) in types.iter().flat_map(|w| types.iter().map(move |r| (*w, *r))) {
        let expected = match (writer, reader) {
            _ if writer == reader => "Same",
            ("int", "long") | ("bytes", "string") | ("string", "bytes") => "Same",
            ("int", "float" | "double") => "FromInt",
            ("long", "float" | "double") => "FromLong",
            ("float", "double") => "FromFloat",
            _ => "fail",
        };
        assert_plan(&format!("'{writer}'"), &format!("'{reader}'"), expected);
    }
}

#[test]
fn logical_types_resolve_only_if_the_value_keeps_its_meaning() {
    let logical = |base, name| format!("{{'type':'{base}','logicalType':'{name}'}}");
    let decimal =
        |p, s| format!("{{'type':'bytes','logicalType':'decimal','precision':{p},'scale':{s}}}");
    let millis = logical("long", "timestamp-millis");
    assert_plan(&logical("int", "date"), "'int'", "Same");
    assert_plan("'long'", &millis, "Same");
    assert_plan(&decimal(4, 2), &decimal(9, 2), "Same");
    assert_fails(&decimal(9, 2), &decimal(9, 3), "(decimal of scale 2) cannot be read as");
    assert_fails(&millis, &logical("long", "timestamp-micros"), "long (timestamp-millis)");
    assert_fails(&logical("int", "time-millis"), &logical("long", "time-micros"), "meaning");
    for number in [decimal(9, 2), logical("bytes", "big-decimal")] {
        assert_plan("'bytes'", &number, "Same");
        assert_fails("'string'", &number, "meaning");
        assert_fails(&number, "'string'", "meaning");
    }
}

#[test]
fn fields_are_reordered_dropped_promoted_and_defaulted() {
    let writer = "{'name':'a','type':'int'},{'name':'gone','type':'string'},
                  {'name':'nothing','type':'null'},{'name':'b','type':'string'}";
    let reader = "{'name':'b','type':'string'},{'name':'new','type':'bytes','default':'\\u00ff'},
                  {'name':'a','type':'double'}";
    assert_plan(&record("Old", writer), &record("New", reader), "{2:FromInt skip 0:Same 1=02ff}");
}

#[test]
fn an_alias_takes_the_written_value() {
    let int =
        |name: &str, more: &str| format!("{{'name':'{name}','type':'int','default':1{more}}}");
    let reader = record("R", &[int("old", ""), int("new", ",'aliases':['old']")].join(","));
    assert_plan(&record("R", &int("old", "")), &reader, "{1:Same 0=02}");
    assert_plan(&reader, &reader, "Same");
}

#[test]
fn the_error_for_a_missing_field_lists_the_writers_briefly_and_safely() {
    let reader = schema(&record("R", "{'name':'id','type':'int'}"));
    let listed = |names: &[String]| {
        let fields = names.iter().map(|name| format!("{{'name':'{name}','type':'int'}}"));
        let text = crate::json(&record("R", &Vec::from_iter(fields).join(",")));
        let plan = Plan::new(&Schema::parse_stored(&text, 8).unwrap(), &reader);
        let Action::Fail(mismatch) = plan.root().action() else { panic!("{names:?} resolved") };
        let start = "the writer has no field `id`, and the reader has no default; the writer has ";
        mismatch.to_string().strip_prefix(start).unwrap().to_owned()
    };
    let numbered = |count| Vec::from_iter((0..count).map(|n| format!("arg{n}")));
    assert_eq!(listed(&[]), "no fields");
    assert_eq!(listed(&numbered(2)), "`arg0`, `arg1`");
    assert!(listed(&numbered(24)).ends_with("`arg22`, `arg23`"));
    assert!(listed(&numbered(25)).ends_with("`arg23` and 1 more"));
    assert_eq!(listed(&["a".repeat(40)]), format!("`{}`", "a".repeat(40)));
    assert_eq!(listed(&["a".repeat(41)]), format!("`{}...`", "a".repeat(40)));
    assert_eq!(listed(&[r"a\n\u001b".to_owned()]), r"`a\n\u{1b}`");
}

#[test]
fn a_field_without_default_fails_its_record_only() {
    let (old, new) = (record("R", ""), record("R", "{'name':'a','type':'int'}"));
    assert_fails(&old, &new, "the writer has no field `a`");
    assert_plan(&format!("['null',{old}]"), &format!("['null',{new}]"), "(#0:Same #1:fail)");
    let unfit = record("R", "{'name':'a','type':'string','default':null}");
    assert_fails(&old, &unfit, "the default of field `a` does not fit");
}

#[test]
fn defaults_are_encoded_as_the_first_branch_that_fits() {
    let pair = record("P", "{'name':'x','type':'int'},{'name':'y','type':'int','default':2}");
    for (ty, default, bytes) in [
        ("['int','double']", "1.5", "02000000000000f83f"),
        ("['null','string']", "'é'", "0204c3a9"),
        ("'long'", "9223372036854775807", "feffffffffffffffff01"),
        ("'float'", "'-Infinity'", "000080ff"),
        ("{'type':'array','items':'boolean'}", "[true,false]", "04010000"),
        ("{'type':'map','values':'int'}", "{'k':-1}", "02026b0100"),
        ("{'type':'map','values':'int'}", "{}", "00"),
        ("{'type':'enum','name':'E','symbols':['A','B']}", "'B'", "02"),
        (&pair, "{'x':3}", "0604"),
    ] {
        let reader = record("R", &format!("{{'name':'a','type':{ty},'default':{default}}}"));
        assert_plan(&record("R", ""), &reader, &format!("{{0={bytes}}}"));
    }
}

#[test]
fn enums_and_fixeds_match_by_short_name_or_alias() {
    let symbols = |name, rest| format!("{{'type':'enum','name':'{name}','symbols':{rest}}}");
    let writer = symbols("a.E", "['A','B','C']");
    assert_plan(&writer, &symbols("b.E", "['A','B','C']"), "Same");
    assert_plan(&writer, &symbols("E", "['C','A']"), "enum(1 fail 0)");
    assert_plan(&writer, &symbols("F", "['C','A'],'default':'A','aliases':['a.E']"), "enum(1 1 0)");
    assert_fails(&writer, &symbols("a.F", "['A','B','C']"), "the names differ");
    let fixed = |size| format!("{{'type':'fixed','name':'F','size':{size}}}");
    assert_fails(&fixed(2), &fixed(3), "the sizes differ");
}

#[test]
fn a_branch_is_chosen_by_exact_type_then_by_the_first_promotion() {
    assert_plan("'int'", "['long','int']", "#1:Same");
    assert_plan("'string'", "['bytes','string']", "#1:Same");
    assert_plan("'int'", "['null','double','long']", "#1:FromInt");
    assert_plan("['null','int']", "['int','null']", "(#1:Same #0:Same)");
    assert_plan("['null','int']", "'float'", "(fail FromInt)");
    assert_plan("['null','int']", "['null','long']", "Same");
    assert_fails("'long'", "['null','int']", "matches no branch");
}

#[test]
fn a_named_branch_is_chosen_by_name_and_never_by_shape() {
    let [a, b, other_a] = ["n.A", "n.B", "m.A"].map(|name| record(name, ""));
    let renamed = "{'type':'record','name':'C','aliases':['n.A'],'fields':[]}";
    assert_plan(&a, &format!("[{other_a},{renamed},{a}]"), "#2:Same");
    assert_plan(&a, &format!("[{other_a},{renamed}]"), "#1:Same");
    assert_plan(&a, &format!("[{b},{other_a}]"), "#1:Same");
    assert_plan(&format!("[{a},{b}]"), &b, "(fail Same)");

    let errors = plan(&format!("['string',{a},{b}]"), &format!("['string',{b}]"));
    assert_eq!([0, 1, 2, 3].map(|at| errors.matches_branch(at)), [true, false, true, false]);
}

#[test]
fn sameness_is_found_through_recursion() {
    let tree = |leaf| {
        let bough = record("B", "{'name':'trees','type':{'type':'array','items':'T'}}");
        record(
            "T",
            &format!("{{'name':'b','type':['null',{bough}]}},{{'name':'x','type':'{leaf}'}}"),
        )
    };
    assert!(plan(&tree("int"), &tree("long")).is_same());

    let changed = plan(&tree("int"), &tree("double"));
    let Action::Record { fields, .. } = changed.root().action() else { panic!("{changed:?}") };
    assert!(matches!(fields[0], FieldStep::Read { step, .. } if !step.is_same()));

    let holder = |leaf| {
        record(
            "H",
            &format!("{{'name':'t','type':{}}},{{'name':'x','type':'{leaf}'}}", tree("int")),
        )
    };
    assert_plan(&holder("int"), &holder("float"), "{0:Same 1:FromInt}");
}

#[test]
fn an_array_says_whether_the_writers_items_have_no_width() {
    let array = |fields| format!("{{'type':'array','items':{}}}", record("R", fields));
    let filled = array("{'name':'a','type':'int','default':0}");
    assert_plan(&array(""), &filled, "empty[{0=00}]");
    assert_plan(&filled, &array(""), "[{skip}]");
}

#[test]
fn skips_leave_out_what_has_no_width() {
    let point = record("P", "{'name':'x','type':'float'},{'name':'y','type':'double'}");
    let inner = format!(
        "{{'name':'n','type':'null'}},{{'name':'p','type':{point}}},{{'name':'i','type':'long'}}"
    );
    let plan = plan(
        &record("R", &format!("{{'name':'a','type':{}}}", record("I", &inner))),
        &record("R", ""),
    );
    let root = plan.root();
    let Action::Record { fields, .. } = root.action() else { panic!("{plan:?}") };
    let FieldStep::Skip(skip) = fields[0] else { panic!("{plan:?}") };
    let Skip::Sequence(parts) = root.skip(skip) else { panic!("{plan:?}") };
    let parts: Vec<_> = parts.iter().map(|part| root.skip(*part)).collect();
    assert_eq!(parts, [&Skip::Fixed(12), &Skip::Varint]);
}

#[test]
fn two_branches_of_one_short_name_are_not_read_as_one() {
    let deleted =
        |space| format!(r#"{{"type": "record", "name": "{space}.Deleted", "fields": []}}"#);
    let (users, orders) = (deleted("users"), deleted("orders"));
    let both = plan(&format!("[{users}, {orders}]"), &format!(r#"["null", {users}]"#));
    assert!(both.matches_branch(0) && !both.matches_branch(1));
    assert!(
        plan(&format!(r#"["int", {orders}]"#), &format!(r#"["null", {users}]"#)).matches_branch(1)
    );
}
