//! Finds the messages that an option marks as idempotent.

use avro_ipc_schema::Protocol;

use super::Input;
use crate::Error;

/// The messages of `protocol` that one of `targets` names.
pub(super) fn marked<'p>(protocol: &'p Protocol, targets: &[String]) -> Vec<&'p str> {
    let names = protocol.messages().iter().map(|message| message.name());
    names.filter(|name| targets.iter().any(|target| means(target, protocol, name))).collect()
}

/// Requires that each target names one message. Marking another by accident could make a call run twice.
pub(super) fn check(inputs: &[Input], targets: &[String]) -> Result<(), Error> {
    for target in targets {
        let mut found = Vec::new();
        for input in inputs {
            let Input::Protocol(protocol) = input else { continue };
            let names = marked(protocol, std::slice::from_ref(target));
            found.extend(names.iter().map(|name| format!("{}.{name}", protocol.full_name())));
        }
        found.sort();
        found.dedup();
        let cause = match &found[..] {
            [_] => continue,
            [] => "no protocol has a message of that Avro name".to_owned(),
            _ => format!("several messages have that name; write one of {found:?}"),
        };
        return Err(Error::new(format!("{target:?} is marked idempotent, but {cause}")));
    }
    Ok(())
}

fn means(target: &str, protocol: &Protocol, message: &str) -> bool {
    let unqualified = target.strip_prefix(protocol.full_name()).and_then(|it| it.strip_prefix('.'));
    target == message || unqualified == Some(message)
}
