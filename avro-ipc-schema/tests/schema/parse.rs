//! What the JSON parser accepts, and how it refuses the rest.

use avro_ipc_schema::{Loader, Logical, Protocol, Schema};

use crate::{assert_says, json, protocol, record, schema};

fn with_message(message: &str) -> String {
    json(&format!(
        "{{'protocol':'P','types':[{},{{'type':'error','name':'E','fields':[]}}],
           'messages':{{'m':{message}}}}}",
        record("R", "")
    ))
}

fn warnings(text: &str) -> Vec<String> {
    let document = Loader::new().parse_json(&json(text)).unwrap();
    document.warnings().iter().map(|warning| warning.cause().to_owned()).collect()
}

#[test]
fn what_any_peer_prints_is_accepted() {
    for message in [
        "{'request':[],'one-way':true}",
        "{'request':[],'response':'null','errors':[],'one-way':true}",
        "{'request':[],'response':{'type':'R'},'errors':['R']}",
        "{'request':[],'response':'int','errors':[{'type':'error','name':'Here','fields':[]}]}",
        "{'request':[{'name':'größe','type':'double','default':NaN}],'response':'null'}",
        "{'request':[{'name':'a','type':'string','default':null}],'response':'null'}",
        "{'request':[{'name':'a','type':['null','int'],'default':1}],'response':'null'}",
    ] {
        let accepted = Protocol::parse(&with_message(message)).unwrap();
        assert_eq!(Protocol::parse(accepted.text()).unwrap().messages().len(), 1);
    }
    assert_eq!(
        protocol("{'protocol':'a-b','namespace':null,'messages':[]} junk").full_name(),
        "a-b"
    );
    assert_eq!(protocol("{'protocol':'P','namespace':''}").namespace(), None);
    let dashed = protocol(
        "{'protocol':'P','namespace':'a-b','types':[{'type':'fixed','name':'F','size':1}],
          'messages':{'x.y-z':{'request':[],'response':'F'}}}",
    );
    assert_eq!(dashed.message("x.y-z").unwrap().response().root().label(), "a-b.F");
}

#[test]
fn what_java_refuses_is_not_printed() {
    let message = "{'request':[{'name':'a','type':'double','order':'ignore','default':-Infinity}],
                    'errors':[],'one-way':true}";
    let printed = "'m':{'request':[{'name':'a','type':'double','default':'-Infinity'}],\
                   'response':'null','one-way':true}";
    assert_says(Protocol::parse(&with_message(message)).unwrap(), &json(printed));
}

#[test]
fn a_repeated_definition_is_one_type_unless_it_differs() {
    let money = "{'type':'fixed','name':'M','size':4,'logicalType':'decimal','precision':4}";
    let twice = |second: &str| {
        json(&record("R", &format!("{{'name':'a','type':{money}}},{{'name':'b','type':{second}}}")))
    };
    let merged = Schema::parse(&twice(money)).unwrap();
    assert_eq!(merged.root().named_types().len(), 2);
    assert_says(merged, &json("{'name':'b','type':'M'}"));
    let error = Schema::parse(&twice(&money.replace("'precision':4", "'precision':5")));
    assert_says(error.unwrap_err(), "`M` is defined twice, differently");
}

#[test]
fn an_undefined_java_exception_is_the_system_error() {
    let text =
        with_message("{'request':[],'response':'null','errors':['java.lang.Exception','E']}");
    let errors = Protocol::parse(&text).unwrap().messages()[0].errors().clone();
    let labels: Vec<_> =
        errors.root().as_union().unwrap().branches().map(|ty| ty.label()).collect();
    assert_eq!(labels, ["string", "E"]);
    assert_says(&warnings(&text)[0], "`java.lang.Exception` is taken to mean the system error");
}

#[test]
fn doubtful_things_give_warnings() {
    for (field, warning) in [
        (
            "'type':'string','default':null",
            "the default of field `a` does not fit its type, string",
        ),
        ("'type':'int','default':2147483648", "does not fit"),
        ("'type':'bytes','default':'\\u0100'", "does not fit"),
        ("'type':{'type':'fixed','name':'F','size':2},'default':'x'", "does not fit"),
        ("'type':{'type':'enum','name':'E','symbols':['A']},'default':'B'", "does not fit"),
        ("'type':'int','logicalType':'date'", "has no effect on a field"),
        ("'type':{'type':'bytes','logicalType':'decimal'}", "precision or scale is invalid"),
    ] {
        assert_says(&warnings(&record("R", &format!("{{'name':'a',{field}}}")))[0], warning);
    }
    assert_eq!(warnings(&record("R", "{'name':'a','type':['null','int'],'default':1}")), [""; 0]);
}

#[test]
fn invalid_schemas_are_refused_with_their_cause() {
    let int = "{'name':'a','type':'int'}";
    for (text, cause) in [
        (&*record("1st", ""), "`1st` is not a valid type name"),
        (&record("", ""), "`` is not a valid type name"),
        (&record("a..B", ""), "not a valid namespace"),
        (&record("int", ""), "named after the primitive"),
        (&record("R", "{'name':'a-b','type':'int'}"), "`a-b` is not a valid field name"),
        (&record("R", &format!("{int},{int}")), "two fields are named `a`"),
        (&record("R", "{'name':'a'}"), "a field needs \"type\""),
        (&record("n.User", "{'name':'a','type':'user'}"), "did you mean `n.User`?"),
        ("{'type':'record','name':'R'}", "a record needs \"fields\""),
        ("{'type':'enum','name':'E','symbols':['A','A']}", "`A` is listed twice"),
        ("{'type':'enum','name':'E','symbols':['A'],'default':'B'}", "not a symbol"),
        ("{'type':'fixed','name':'F','size':-1}", "not negative"),
        ("{'type':'fixed','name':'F','size':2147483648}", "cannot hold"),
        ("{'type':'array'}", "an array needs \"items\""),
        ("['int',{'type':'int','logicalType':'date'}]", "cannot hold `int` twice"),
        ("['int',['long']]", "another union"),
        ("[null,'int']", "written in quotes"),
        ("'Missing'", "undefined type `Missing`"),
        ("'int' 'long'", "expected the end"),
        ("{'protocol':'P'}", "expected a schema, found a protocol"),
    ] {
        assert_says(Schema::parse(&json(text)).unwrap_err(), cause);
    }
}

#[test]
fn invalid_messages_are_refused_with_their_cause() {
    for (message, cause) in [
        ("{'response':'int'}", "a message needs \"request\""),
        ("{'request':[]}", "a message needs \"response\""),
        ("{'request':[],'response':'Gone'}", "undefined type `Gone`"),
        ("{'request':[],'response':'java.lang.String'}", "undefined type"),
        ("{'request':[],'response':'null','errors':['Gone']}", "undefined type `Gone`"),
        ("{'request':[],'response':'null','errors':['string']}", "not an error type"),
        ("{'request':[],'response':'null','errors':['E','E']}", "twice"),
        ("{'request':[],'response':'int','one-way':true}", "no response and no errors"),
        ("{'request':[],'errors':['E'],'one-way':true}", "no response and no errors"),
    ] {
        assert_says(Protocol::parse(&with_message(message)).unwrap_err(), cause);
    }
}

#[test]
fn an_error_points_at_file_line_and_column() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("bad.AVSC");
    std::fs::write(
        &path,
        "{\"type\": \"fixed\",\r\n \"é\": 1, \"name\": \"a b\",\r\n \"size\": 1}",
    )
    .unwrap();
    let error = Schema::load(&path).unwrap_err();
    assert_eq!((error.file(), error.line(), error.column()), (Some(&*path), Some(2), Some(18)));
    assert_says(&error, "bad.AVSC:2:18: `a b` is not a valid type name");
    assert_says(&error, "\n  |  \"é\": 1, \"name\": \"a b\",\n  |                  ^");
    assert!(!format!("{error:#}").contains('\n'));
    assert_says(Schema::load(directory.path().join("gone.avsc")).unwrap_err(), "gone.avsc: ");
}

#[test]
fn an_error_in_a_peers_text_is_short_and_escaped() {
    let padding = "x".repeat(100_000);
    let text =
        format!("{{'doc':'{padding}\u{9b}','protocol':'\\u001b[2J\u{202e}{}'}}", &padding[..900]);
    let message = Protocol::parse(&json(&text)).unwrap_err().to_string();
    assert!(message.len() < 500, "{message}");
    assert!(message.is_ascii() && !message.contains('\u{1b}'), "{message}");
}

#[test]
fn a_stored_schema_may_have_any_names() {
    let text = json(&record("my table", "{'name':'unit-price','type':'int'}"));
    assert_eq!(Schema::parse_stored(&text, 8).unwrap().to_string(), text);

    let user = json("{'type':'array','items':'my table'}");
    let both = Loader::new().parse_all_stored([&*text, &*user]).unwrap().into_schema().unwrap();
    assert_says(both, &text);
    assert_says(Loader::new().parse_json(&text).unwrap_err(), "not a valid type name");
}

#[test]
fn only_valid_logical_types_are_recognised() {
    let fixed = |size| format!("'fixed','name':'F','size':{size}");
    let decimal = |precision, scale| Some(Logical::Decimal { precision, scale });
    for (base, name, more, expected) in [
        ("'int'", "date", "", Some(Logical::Date)),
        ("'long'", "date", "", None),
        ("'long'", "local-timestamp-nanos", "", Some(Logical::LocalTimestampNanos)),
        ("'bytes'", "decimal", ",'precision':3", decimal(3, 0)),
        ("'bytes'", "decimal", ",'precision':3,'scale':4", None),
        (&fixed(4), "decimal", ",'precision':9,'scale':2", decimal(9, 2)),
        (&fixed(4), "decimal", ",'precision':10", None),
        (&fixed(16), "uuid", "", Some(Logical::Uuid)),
        (&fixed(11), "duration", "", None),
    ] {
        let text = format!("{{'type':{base},'logicalType':'{name}'{more}}}");
        assert_eq!(schema(&text).root().logical(), expected, "{text}");
    }
}

#[test]
fn sizes_are_known_only_where_every_value_has_the_same() {
    let size = |fields: &str| schema(&record("R", fields)).root().fixed_size();
    assert_eq!(size("{'name':'a','type':'null'}"), Some(0));
    assert_eq!(size("{'name':'a','type':'double'},{'name':'b','type':'boolean'}"), Some(9));
    assert_eq!(size("{'name':'a','type':['null']}"), None);
    assert_eq!(size("{'name':'a','type':'R'}"), None);
}

#[test]
fn messages_are_found_by_name_in_small_and_large_protocols() {
    for count in [3, 40] {
        let message =
            |n| format!("'m{n}':{{'request':[],'response':'null','idempotent':{}}}", n == 1);
        let messages: Vec<_> = (0..count).map(message).collect();
        let protocol =
            protocol(&format!("{{'protocol':'P','messages':{{{}}}}}", messages.join(",")));
        assert_eq!((protocol.message_index("m2"), protocol.message_index("m")), (Some(2), None));
        assert!(protocol.messages()[1].is_idempotent() && !protocol.messages()[2].is_idempotent());
    }
}

#[test]
fn damaged_texts_are_refused_or_print_as_valid_ones() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut accepted = 0;
    for (path, _) in crate::print::vectors() {
        let original: Vec<char> = std::fs::read_to_string(path).unwrap().chars().collect();
        for _ in 0..150 {
            let mut text = original.clone();
            text[rng.usize(..original.len())] = original[rng.usize(..original.len())];
            if let Ok(protocol) = Protocol::parse(&String::from_iter(text)) {
                let reread = Protocol::parse(protocol.text()).unwrap();
                assert_eq!(reread.types().len(), protocol.types().len());
                accepted += 1;
            }
        }
    }
    assert!(accepted > 100);
}

#[test]
fn an_attribute_is_found_by_its_whole_key_however_that_is_written() {
    let text = r"{'t':0,'types':0,'type':'map','t\u0079pe':'array','items':'int','items\n':0}";
    assert_eq!(schema(text).root().keyword(), "array");
    assert_eq!(Vec::from_iter(schema(text).root().props().keys()), ["t", "types", "items\n"]);
}
