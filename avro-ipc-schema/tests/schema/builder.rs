//! Schemas and protocols that are made from code.

use avro_ipc_schema::json::Object;
use avro_ipc_schema::{
    Builder, FieldDef, Logical, MessageDef, NamedDef, Order, ProtocolDef, TypeId,
};

use crate::{assert_says, json, record, schema};

#[test]
fn a_built_protocol_prints_like_a_parsed_one() {
    let mut builder = Builder::new();
    let day = builder.logical(TypeId::INT, Logical::Date);
    let days = builder.array(day);
    builder.set_default_namespace("n");
    let busy = builder.named("Busy", "", |_| NamedDef::error([]).doc("Try later."));
    let parameter = FieldDef::new("days", days).default(Vec::new()).alias("dates");
    let book = MessageDef::new("book", [parameter], TypeId::LONG).error(busy).idempotent();
    let wave = MessageDef::new("wave", [], TypeId::NULL).one_way();
    let built = builder.finish_protocol(ProtocolDef::new("n.Desk").message(book).message(wave));
    let expected = "{'protocol':'Desk','namespace':'n','types':[\
        {'type':'error','name':'Busy','doc':'Try later.','fields':[]}],'messages':{\
        'book':{'idempotent':true,'request':[{'name':'days','type':{'type':'array','items':\
        {'type':'int','logicalType':'date'}},'default':[],'aliases':['dates']}],\
        'response':'long','errors':['Busy']},\
        'wave':{'request':[],'response':'null','one-way':true}}}";
    assert_eq!(built.unwrap().text(), json(expected));
}

#[test]
fn everything_that_is_built_can_have_properties() {
    let mut builder = Builder::new();
    let own = Object::from([("logicalType".to_owned(), "colour".into())]);
    let field = FieldDef::new("a", builder.with_props(TypeId::INT, own));
    let field = field.order(Order::Ignore).prop("f", 1);
    builder.named("R", "", |_| NamedDef::record([field]).prop("r", 2));
    let built = builder.finish_protocol(ProtocolDef::new("P").prop("p", 3));
    let expected = "{'protocol':'P','p':3,'types':[{'type':'record','name':'R','fields':[\
        {'name':'a','type':{'type':'int','logicalType':'colour'},'order':'ignore','f':1}],'r':2}],\
        'messages':{}}";
    assert_eq!(built.unwrap().text(), json(expected));
}

#[test]
fn two_origins_may_share_a_name_only_if_they_agree() {
    let build = |second_size| {
        let mut builder = Builder::new();
        let first = builder.named("Id", "first", |_| NamedDef::fixed(4));
        let second = builder.named("Id", "second", |_| NamedDef::fixed(second_size));
        let second = builder.map(second);
        let both = builder.union([first, second]);
        builder.finish(both)
    };
    assert_eq!(
        build(4).unwrap(),
        schema("[{'type':'fixed','name':'Id','size':4},{'type':'map','values':'Id'}]")
    );
    assert_says(build(8).unwrap_err(), "`Id` is defined twice, differently");
}

#[test]
fn an_import_keeps_cycles_and_merges_with_an_equal_one() {
    let text = record(
        "List",
        "{'name':'next','type':['null','List']},{'name':'s','type':'string','default':null}",
    );
    let (one, other) = (schema(&text), schema(&text));
    let mut builder = Builder::new();
    let first = builder.import(one.root());
    assert_eq!(builder.import(one.root()), first);
    let second = builder.import(other.root());
    assert_eq!(builder.finish(second).unwrap(), one);
}

#[test]
fn mistakes_in_code_are_errors() {
    for (field, cause) in [
        (FieldDef::new("a", TypeId::INT).default("one"), "does not fit its type, int"),
        (FieldDef::new("a", TypeId::INT).prop("type", 1), "`type` is reserved"),
        (FieldDef::new("a b", TypeId::INT), "not a valid field name"),
    ] {
        let mut builder = Builder::new();
        let root = builder.named("R", "", |_| NamedDef::record([field]));
        assert_says(builder.finish(root).unwrap_err(), cause);
    }
    let mut builder = Builder::new();
    let root = builder.logical(TypeId::STRING, Logical::Date);
    assert_says(builder.finish(root).unwrap_err(), "not a valid logical type of string");
}
