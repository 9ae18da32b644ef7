//! The memory of parsing, of protocols and of plans, against what the allocator hands out.

use avro_ipc_schema::{Plan, Protocol};

use crate::allocator::measure;
use crate::{json, protocol, record, schema};

/// The shortest names first: `a`, `b`, and on to `aa`.
fn name(number: usize) -> String {
    const LETTERS: &[u8] = b"abcdefghijklmopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let (rest, letter) = (number / LETTERS.len(), char::from(LETTERS[number % LETTERS.len()]));
    if rest == 0 { letter.into() } else { format!("{}{letter}", name(rest - 1)) }
}

/// `count` copies of `pattern`, each with another name for its `#`.
fn list(pattern: &str, count: usize) -> String {
    (0..count).map(|number| pattern.replace('#', &name(number))).collect::<Vec<_>>().join(",")
}

/// The inside of a protocol with `@` for a list, and the pattern of that list's members.
const SHAPES: &[(&str, &str)] = &[
    ("'p':[@]", "0"),
    ("'p':[@]", "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[0]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]"),
    ("'p':[@]", "{'':{'':{'':{'':{'':{'':{'':{'':0}}}}}}}}"),
    ("'p':[@]", "'\\n'"),
    ("@", "'#':0"),
    ("'types':[{'type':'int',@}]", "'#':[0]"),
    ("'types':[@]", "[]"),
    ("'types':[@]", "[{'type':'map','values':[{'type':'map','values':[]}]}]"),
    ("'types':[@]", "['']"),
    ("'types':[@]", "['#']"),
    ("'types':[@]", "'#'"),
    ("'types':[@]", "'a.#'"),
    ("'types':[@]", "{'type':'int','':0}"),
    ("'types':[@]", "{'type':'fixed','name':'#','size':0}"),
    ("'types':[@]", "{'type':'fixed','name':'a','size':0}"),
    ("'types':[@]", "{'type':'enum','name':'#','symbols':[]}"),
    ("'types':[@]", "{'type':'error','name':'#','fields':[]}"),
    ("'types':[@]", "{'type':'fixed','name':'x.#','size':0,'doc':'Some words.'}"),
    ("'types':[{'type':'fixed','name':'F','size':0},@]", "['F']"),
    ("'types':[{'type':'fixed','name':'F','size':0,'aliases':[@]}]", "'#'"),
    ("'types':[{'type':'fixed','name':'F','size':0,'aliases':[@]}]", "''"),
    ("'types':[{'type':'fixed','name':'F','size':0,'aliases':[@]}]", "'a.#'"),
    ("'types':[{'type':'enum','name':'E','symbols':[@]}]", "'#'"),
    ("'types':[{'type':'record','name':'R','fields':[@]}]", "0"),
    ("'types':[{'type':'record','name':'R','fields':[@]}]", "{}"),
    ("'types':[{'type':'record','name':'R','fields':[@]}]", "{'name':'#','type':['R']}"),
    (
        "'messages':{'m':{'request':[{'name':'a','type':'int','aliases':[@]}],'one-way':true}}",
        "'#'",
    ),
    ("'messages':{'m':{'request':[{'name':'a','type':'int','default':[@]}],'one-way':true}}", "0"),
    ("'messages':{'m':{'request':[],'response':'int','errors':[@]}}", "'java.#'"),
    ("'messages':{@}", "'#':0"),
    ("'messages':{@}", "'#':{'request':[],'response':[]}"),
];

fn texts(count: usize) -> impl Iterator<Item = (String, String)> {
    SHAPES.iter().map(move |(around, member)| {
        let (space, inside) = ("n".repeat(1020), around.replace('@', &list(member, count)));
        (format!("{around} of {member}"), json(&format!("{{'protocol':'{space}.P',{inside}}}")))
    })
}

#[test]
fn parsing_takes_memory_and_work_in_proportion_to_the_text() {
    // These counts are each just past one at which vectors or hash tables double.
    for (shape, text) in [1, 1793, 8193, 14_337].into_iter().flat_map(texts) {
        let heap = measure(|| drop(Protocol::parse(&text)));
        let allowed = (Protocol::MAX_EXPANSION * text.len() + (64 << 10)) as isize;
        assert!(heap.peak <= allowed, "{shape}: {} bytes for a text of {}", heap.peak, text.len());
        // Copying the namespace for each use would show here, even if each copy were freed at once.
        assert!(heap.total <= 3 * allowed, "{shape}: {} bytes in all", heap.total);
    }
}

#[track_caller]
fn assert_measures(size: usize, held: isize, what: &str) {
    // A protocol's own name counts its namespace, although its types may share it.
    assert!((held..held + 1200).contains(&(size as isize)), "{what}: counted {size}, holds {held}");
}

#[test]
fn a_protocol_knows_how_much_memory_it_holds() {
    // The first use of the library allocates some statics.
    protocol(
        "{'protocol':'P','messages':{'m':{'request':[{'name':'a','type':'int'}],'response':'int'}}}",
    );
    let mut valid = 0;
    for (shape, text) in texts(2000) {
        let mut parsed = None;
        let mut held = measure(|| parsed = Protocol::parse(&text).ok()).held;
        let Some(parsed) = parsed else { continue };
        valid += 1;
        assert_measures(parsed.heap_size(), held, &shape);
        held += measure(|| _ = parsed.text()).held;
        assert_measures(parsed.heap_size(), held, &shape);
    }
    assert_eq!(valid, 26);
}

#[test]
fn aliases_share_their_namespace() {
    let (space, aliases) = ("n".repeat(1000), list("'#'", 60_000));
    let fixed = format!("{{'type':'fixed','name':'F','size':1,'aliases':[{aliases}]}}");
    let text = format!("{{'protocol':'{space}.P','types':[{fixed}]}}");
    let [writer, reader] = [protocol(&text), protocol(&text)];
    let size = writer.heap_size();
    assert!(size < 5 << 20, "{size}");
    let [written, read] = [&writer, &reader].map(|side| side.types().next().unwrap().to_schema());
    assert!(Plan::new(&written, &read).is_same());
    assert_eq!([writer.heap_size(), reader.heap_size()], [size; 2]);
    assert_eq!(written.root().aliases()[1].full(), format!("{space}.b"));
}

#[test]
fn a_plan_knows_how_much_memory_it_holds() {
    let symbols =
        |count| format!("{{'type':'enum','name':'E','symbols':[{}]}}", list("'#'", count));
    let records = format!("[{}]", list(&record("#.R", ""), 1000));
    let long_default = format!("{{'name':'a','type':'string','default':'{}'}}", "x".repeat(9000));
    for (writer, reader) in [
        (symbols(1000), symbols(1)),
        (record("R", &list("{'name':'#','type':['int','string']}", 1000)), record("R", "")),
        (record("R", ""), record("R", &list("{'name':'#','type':'int','default':7}", 1000))),
        (records.clone(), record("R", &long_default)),
        (records.clone(), record("R", "{'name':'a','type':'int'}")),
        (records, "'int'".into()),
        ("'int'".into(), "'long'".into()),
    ] {
        let (writer, reader, mut plan) = (schema(&writer), schema(&reader), None);
        let heap = measure(|| plan = Some(Plan::new(&writer, &reader)));
        assert_measures(plan.unwrap().size(), heap.held, reader.root().label());
    }
}
