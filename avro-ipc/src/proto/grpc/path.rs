//! The path that names a service and a message.

use std::borrow::Cow;

use avro_ipc_schema::Protocol;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// Java writes this for the namespace of a protocol that has none.
const NO_NAMESPACE: &str = "null.";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_').remove(b'-').remove(b'$');

pub(super) fn write(protocol: &Protocol, message: &str) -> String {
    let prefix = if protocol.full_name().contains('.') { "" } else { NO_NAMESPACE };
    let escape = |name| utf8_percent_encode(name, ESCAPED);
    format!("/{prefix}{}/{}", escape(protocol.full_name()), escape(message))
}

/// The names of the service and of the message.
pub(super) fn read(path: &str) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
    let (service, message) = path.strip_prefix('/')?.split_once('/')?;
    let unescape = |name| percent_decode_str(name).decode_utf8().ok().filter(|it| !it.is_empty());
    unescape(service).zip(unescape(message))
}

/// Whether `service` is gRPC's name for the protocol of this full name.
pub(super) fn names(service: &str, full_name: &str) -> bool {
    service == full_name
        || (service.strip_prefix(NO_NAMESPACE) == Some(full_name) && !full_name.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_javas_and_survive_the_path() {
        let bare = Protocol::parse(r#"{"protocol":"Lab"}"#).unwrap();
        let path = write(&bare, "a b/ü");
        assert_eq!(path, "/null.Lab/a%20b%2F%C3%BC");
        let (service, message) = read(&path).unwrap();
        assert!(names(&service, "Lab") && !names("null.a.Lab", "a.Lab"));
        assert_eq!(message, "a b/ü");
        assert_eq!(["/", "/a.Lab", "/a.Lab/", "//echo"].map(read), [None, None, None, None]);
    }
}
