//! A call's or a reply's metadata as gRPC's headers.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::codec::{DecodeLimits, Decoder, Encoder};
use crate::limits::too_large;
use crate::{Error, ErrorKind, Metadata};

/// gRPC sends no padding, and accepts it.
pub(super) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_encode_padding(false)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const BINARY_SUFFIX: &str = "-bin";
/// Names each key that was given the suffix only because its value is not plain text.
const SUFFIXED: HeaderName = HeaderName::from_static("avro-ipc-suffixed");
/// The entries whose keys cannot be headers, as an Avro map.
const OTHERS: HeaderName = HeaderName::from_static("avro-ipc-metadata-bin");
/// hyper takes 16 KiB of headers, and the rest is left for the path, the handshake and a status.
const MAX_SIZE: usize = 12 * 1024;
/// What HTTP/2 counts for a header besides its name and value.
const HEADER_OVERHEAD: usize = 32;

/// Whether HTTP, gRPC or this library gives the header a meaning of its own.
fn is_reserved(name: &str) -> bool {
    const HTTP: [&str; 14] = [
        "accept-encoding",
        "connection",
        "content-encoding",
        "content-length",
        "content-type",
        "date",
        "host",
        "keep-alive",
        "proxy-connection",
        "server",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ];
    name.starts_with("grpc-")
        || name.starts_with("avro-ipc-")
        || name == "user-agent"
        || HTTP.contains(&name)
}

fn header_name(key: &str) -> Option<HeaderName> {
    let is_valid =
        key.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.'));
    HeaderName::try_from(key).ok().filter(|_| is_valid && !is_reserved(key))
}

/// Printable ASCII, without the spaces at its ends that HTTP would drop.
fn text(value: &[u8]) -> Option<HeaderValue> {
    let is_plain = value.iter().all(|it| matches!(it, b' '..=b'~')) && value.trim_ascii() == value;
    is_plain.then(|| HeaderValue::from_bytes(value).ok())?
}

pub(super) fn binary(value: &[u8]) -> HeaderValue {
    HeaderValue::try_from(BASE64.encode(value)).expect("base64 is a header value")
}

/// Adds the entries to `headers`, or fails if a peer could not take so many.
pub(super) fn write(headers: &mut HeaderMap, metadata: &Metadata) -> Result<(), Error> {
    let (mut added, mut others) = (Vec::new(), Metadata::new());
    for (key, value) in metadata.iter() {
        match (header_name(key), text(value)) {
            (Some(name), _) if key.ends_with(BINARY_SUFFIX) => added.push((name, binary(value))),
            (Some(name), Some(text)) => added.push((name, text)),
            (name, _) => {
                let suffixed = header_name(&format!("{key}{BINARY_SUFFIX}"))
                    .filter(|suffixed| metadata.get(suffixed.as_str()).is_none());
                match name.zip(suffixed) {
                    Some((name, suffixed)) => {
                        added.extend([(suffixed, binary(value)), (SUFFIXED, name.into())])
                    }
                    None => others.insert(key, value),
                }
            }
        }
    }
    if !others.is_empty() {
        let mut map = Encoder::new();
        others.write(&mut map, &[]);
        added.push((OTHERS, binary(&map.into_vec())));
    }
    let sizes = added.iter().map(|(name, value)| name.as_str().len() + value.len());
    let size = sizes.sum::<usize>() + added.len() * HEADER_OVERHEAD;
    if size > MAX_SIZE {
        return Err(too_large("metadata", size, MAX_SIZE, "as gRPC headers"));
    }
    for (name, mut value) in added {
        // A secret is kept out of the compression table, where its size could give it away.
        value.set_sensitive(true);
        match name == SUFFIXED {
            true => drop(headers.append(name, value)),
            false => drop(headers.insert(name, value)),
        }
    }
    Ok(())
}

/// Reads every header that has no meaning of its own. Repeated ones are joined by commas.
pub(super) fn read(headers: &HeaderMap) -> Result<Metadata, Error> {
    let garbled = |name: &HeaderName| {
        Error::new(ErrorKind::Malformed, format!("the header {name} is not valid base64"))
    };
    let mut metadata = Metadata::new();
    for name in headers.keys().filter(|name| !is_reserved(name.as_str())) {
        let value = if name.as_str().ends_with(BINARY_SUFFIX) {
            let decoded = items(headers, name).map(|item| BASE64.decode(item));
            decoded.collect::<Result<Vec<_>, _>>().map_err(|_| garbled(name))?.join(&b',')
        } else {
            Vec::from_iter(headers.get_all(name).iter().map(HeaderValue::as_bytes)).join(&b',')
        };
        metadata.insert(name.as_str(), value);
    }
    for key in items(headers, &SUFFIXED).map(String::from_utf8_lossy) {
        if let Some(value) = metadata.remove(&format!("{key}{BINARY_SUFFIX}")) {
            metadata.insert(key, value);
        }
    }
    if let Some(value) = headers.get(OTHERS) {
        let map = BASE64.decode(value).map_err(|_| garbled(&OTHERS))?;
        let others =
            Metadata::read(&mut Decoder::from_slice(&map, DecodeLimits::default()), |_, _| false);
        metadata.fill_from(&others.map_err(|it| Error::from_data("cannot read the metadata", it))?);
    }
    Ok(metadata)
}

/// The values of a header, which a proxy may have joined by commas.
fn items<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let values = headers.get_all(name).into_iter();
    values.flat_map(|value| value.as_bytes().split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_survives_and_plain_ones_are_plain_headers() {
        let metadata = Metadata::from_iter([
            ("tenant", &b"a, b"[..]),
            ("empty", b""),
            ("trace-bin", b"ab"),
            ("user", b"\xff\x00"),
            ("spaced", b" x"),
            ("trace", b"\n"),
            ("Upper", b"1"),
            ("", b"2"),
            ("te", b"3"),
            ("grpc", b"\x01"),
            ("grpc-status", b"4"),
        ]);
        let mut headers = HeaderMap::new();
        write(&mut headers, &metadata).unwrap();
        let shown = ["tenant", "trace-bin", "user-bin"].map(|name| headers[name].as_bytes());
        assert_eq!(shown, [&b"a, b"[..], b"YWI", b"/wA"]);
        assert!(!headers.contains_key("te") && !headers.contains_key("grpc-status"));
        assert_eq!(read(&headers).unwrap(), metadata);
    }

    #[test]
    fn one_byte_over_the_limit_is_refused() {
        let fill =
            |size| write(&mut HeaderMap::new(), &[("k", "v".repeat(size))].into_iter().collect());
        let most = MAX_SIZE - HEADER_OVERHEAD - 1;
        fill(most).unwrap();
        assert_eq!(fill(most + 1).unwrap_err().kind(), ErrorKind::TooLarge);
    }
}
