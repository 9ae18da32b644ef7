//! The URLs that choose a transport.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use avro_ipc::Error;
use avro_ipc::proto::dialect::Dialect;
use avro_ipc::proto::framing::Format;

use http::uri::Authority;

use crate::settings::invalid;
use crate::udp::TRUSTED_NETWORK;

const SCHEMES: [(&str, Wire, bool); 11] = [
    ("netty", Wire::Netty, false),
    ("netty+tls", Wire::Netty, true),
    (UNIX_SCHEME, Wire::Netty, false),
    ("http", Wire::Http, false),
    ("https", Wire::Http, true),
    ("grpc", Wire::Http, false),
    ("grpc+tls", Wire::Http, true),
    ("avro", Wire::Sasl, false),
    ("socket", Wire::Socket, false),
    ("udp", Wire::Udp, false),
    ("yaq", Wire::Yaq, false),
];
const UNIX_SCHEME: &str = "netty+unix";

/// What is spoken once TLS and compression are out of the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wire {
    Netty,
    Sasl,
    Socket,
    Udp,
    Yaq,
    Http,
}

/// Which of compression and TLS is applied to outgoing bytes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deflate {
    CompressFirst,
    EncryptFirst,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// An IPv6 `host` has no brackets.
    Tcp {
        host: String,
        port: u16,
    },
    Unix(PathBuf),
}

impl Place {
    /// As spans and metrics name a server.
    pub(crate) fn host_and_port(&self) -> (String, Option<u16>) {
        match self {
            Self::Tcp { host, port } => (host.clone(), Some(*port)),
            Self::Unix(path) => (path.display().to_string(), None),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) scheme: &'static str,
    pub(crate) wire: Wire,
    pub(crate) tls: bool,
    pub(crate) deflate: Option<Deflate>,
    pub(crate) place: Place,
    pub(crate) dialect: Dialect,
    /// What follows the host and port, or the socket's path, without the option for the dialect.
    pub(crate) suffix: String,
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        // The URL is not repeated here, since it holds a password.
        if url.split('/').nth(2).is_some_and(|authority| authority.contains('@')) {
            return Err(invalid(
                "a URL cannot hold credentials; send them as a header or metadata",
            ));
        }
        parse(url).map_err(|cause| invalid(format!("cannot use the URL{}: {cause}", shown(url))))
    }
}

/// The part of a faulty URL that is safe to repeat. A path or a query may hold a token, and whatever
/// is before an `@` may be a password, even if it has a `/` in it.
fn shown(url: &str) -> String {
    let after_scheme = url.find("://").map_or(0, |at| at + "://".len());
    let ends_authority = |c: char| !c.is_alphanumeric() && !".-_:[]%".contains(c);
    let end = url[after_scheme..].find(ends_authority).map_or(url.len(), |at| after_scheme + at);
    if url.contains('@') || url[..after_scheme].trim_end_matches('/').contains(['/', '?', '#']) {
        String::new()
    } else {
        format!(" {:?}", &url[..end])
    }
}

fn parse(url: &str) -> Result<Address, String> {
    let scheme = url.split_once("://").map_or("", |(scheme, _)| scheme);
    let known = SCHEMES.into_iter().find(|(name, ..)| name.eq_ignore_ascii_case(scheme));
    let Some((scheme, wire, tls)) = known else {
        let schemes = SCHEMES.map(|(name, ..)| format!("{name}://"));
        return Err(format!("it must start with one of {}", schemes.join(", ")));
    };
    let rest = &url[scheme.len() + "://".len()..];
    // A file's path is no part of a URI: it has no host, and may have spaces.
    let (place, suffix) = match scheme {
        UNIX_SCHEME => match rest.split_at(rest.find('?').unwrap_or(rest.len())) {
            ("", _) => return Err("it has no path".to_owned()),
            (path, query) => (Place::Unix(path.into()), query),
        },
        _ => {
            let (authority, suffix) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            let default_port = (wire == Wire::Http).then_some(if tls { 443 } else { 80 });
            (host_and_port(authority, default_port)?, suffix)
        }
    };
    let (dialect, suffix) = take_dialect(suffix, scheme, wire)?;
    let suffix = &suffix[..];
    let deflate = if wire == Wire::Http { None } else { options(suffix, wire, tls)? };
    if is_grpc(scheme) && !matches!(suffix, "" | "/") {
        return Err("a gRPC URL has no path or options, since each call has its own".to_owned());
    }
    let features = [
        ("grpc", is_grpc(scheme), cfg!(feature = "grpc")),
        ("tls", tls, cfg!(feature = "tls")),
        ("http", wire == Wire::Http, cfg!(feature = "http")),
        ("deflate", deflate.is_some(), cfg!(feature = "deflate")),
    ];
    if let Some((name, ..)) = features.into_iter().find(|&(_, needed, built)| needed && !built) {
        return Err(format!("it needs the `{name}` feature of avro-ipc-transports"));
    }
    Ok(Address { scheme, wire, tls, deflate, dialect, place, suffix: suffix.to_owned() })
}

/// gRPC is carried by HTTP, and shares its connections and settings.
pub(crate) fn is_grpc(scheme: &str) -> bool {
    scheme.starts_with("grpc")
}

fn host_and_port(text: &str, default_port: Option<u16>) -> Result<Place, String> {
    let authority: Authority = text.parse().map_err(|cause| match text {
        "" => "it has no host".to_owned(),
        _ if text.matches(':').count() > 1 && !text.contains('[') => {
            "an IPv6 address needs brackets".to_owned()
        }
        _ => format!("its host and port are not valid: {cause}"),
    })?;
    let host = authority.host();
    let port = match text[host.len()..].strip_prefix(':') {
        None if host == text => default_port.ok_or("it has no port")?,
        port => {
            port.and_then(|port| port.parse().ok()).ok_or("what follows the host is not a port")?
        }
    };
    match host.strip_prefix('[').and_then(|ipv6| ipv6.strip_suffix(']')).unwrap_or(host) {
        "" => Err("it has no host".to_owned()),
        host => Ok(Place::Tcp { host: host.to_owned(), port }),
    }
}

/// Takes `peer=` out of the query. An HTTP URL keeps any other value, which is then the server's business.
fn take_dialect(suffix: &str, scheme: &str, wire: Wire) -> Result<(Dialect, String), String> {
    let Some((path, query)) = suffix.split_once('?') else {
        return Ok((Dialect::Standard, suffix.to_owned()));
    };
    let takes_peer = matches!(wire, Wire::Socket | Wire::Http) && !is_grpc(scheme);
    let (mut dialect, mut kept) = (Dialect::Standard, Vec::new());
    for option in query.split('&') {
        match (option.strip_prefix("peer=").map(Dialect::named), wire) {
            (Some(Some(named)), _) if takes_peer => dialect = named,
            (None, _) => kept.push(option),
            (_, Wire::Http) if takes_peer => kept.push(option),
            (_, Wire::Socket) => return Err("`peer` is not one of ruby and avro-js".to_owned()),
            _ => return Err("`peer` is only for socket://, http:// and https://".to_owned()),
        }
    }
    let mark = if kept.is_empty() { "" } else { "?" };
    Ok((dialect, format!("{path}{mark}{}", kept.join("&"))))
}

fn options(suffix: &str, wire: Wire, tls: bool) -> Result<Option<Deflate>, String> {
    let (path, query) = suffix.split_once('?').unwrap_or((suffix, ""));
    if !matches!(path, "" | "/") {
        return Err("only an HTTP URL has a path".to_owned());
    }
    let (mut compressed, mut order) = (false, None);
    for option in query.split('&').filter(|option| !option.is_empty()) {
        match option {
            TRUSTED_NETWORK if wire == Wire::Udp => {}
            _ if wire == Wire::Udp => return Err(format!("its only option is {TRUSTED_NETWORK}")),
            _ if wire != Wire::Netty => return Err("its scheme has no such option".to_owned()),
            "compression=deflate" => compressed = true,
            "compression=none" => compressed = false,
            "order=compress-first" => order = Some(Deflate::CompressFirst),
            "order=encrypt-first" => order = Some(Deflate::EncryptFirst),
            _ => {
                return Err("an option is not one of compression=deflate, compression=none, \
                     order=compress-first and order=encrypt-first"
                    .to_owned());
            }
        }
    }
    if order.is_some() && !(compressed && tls) {
        return Err("`order` is only for netty+tls:// with compression=deflate".to_owned());
    }
    Ok(compressed.then(|| order.unwrap_or(Deflate::CompressFirst)))
}

impl Wire {
    /// The layout and matching of messages, where a stream carries them.
    pub(crate) fn format(self) -> Format {
        if self == Self::Netty { Format::NETTY } else { Format::SOCKET }
    }
}

impl Address {
    /// The whole URL.
    pub(crate) fn url(&self) -> String {
        format!("{self}{}", self.suffix)
    }

    /// The URL that a client needs for this port, without the host or an HTTP path.
    pub(crate) fn transport(&self) -> String {
        let options = if self.wire == Wire::Http { "" } else { &self.suffix };
        format!("{}://...{options}", self.scheme)
    }
}

/// Leaves out the path and the query, which may hold a secret.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://", self.scheme)?;
        match &self.place {
            Place::Tcp { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Place::Tcp { host, port } => write!(f, "{host}:{port}"),
            Place::Unix(path) => path.display().fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_survive_parsing() {
        for url in ["netty://a.b:1", "avro://[::1]:65535", "socket://h:2/", "netty+unix:///a b/c"] {
            assert_eq!(url.parse::<Address>().unwrap().url(), url);
        }
    }

    #[test]
    fn bad_urls_name_their_fault() {
        for (url, fault) in [
            ("localhost:1", "must start with one of netty://"),
            ("netty://host", "no port"),
            ("netty://[::1]", "no port"),
            ("netty://:1", "no host"),
            ("netty://::1:1", "brackets"),
            ("netty://host:65536", "not a port"),
            ("netty://host:1/rpc", "only an HTTP URL has a path"),
            ("netty://host:1?compression=gzip", "compression=deflate"),
            ("netty://host:1?order=encrypt-first", "only for netty+tls://"),
            ("avro://host:1?compression=deflate", "no such option"),
            ("grpc://host:1?peer=ruby", "`peer` is only for"),
            ("grpc+tls://host:1?peer=avro-js", "`peer` is only for"),
            ("netty://host:1?peer=ruby", "only for socket://"),
            ("socket://host:1?peer=secret", "not one of ruby and avro-js"),
            ("netty+unix://", "no path"),
            ("grpc://host:1/secret", "a gRPC URL has no path"),
            ("http://ann:secret@host/", "credentials"),
            ("http://ann:secret/1@host/", "not a port"),
            ("ann:secret@host:1", "must start with"),
            ("htp://host/rpc?key=secret", "must start with"),
            ("http://host:x/secret", "not a port"),
            ("host/rpc?next=secret://", "must start with"),
            ("netty://host:1?token=secret", "compression=deflate"),
        ] {
            let error = url.parse::<Address>().unwrap_err().to_string();
            assert!(error.contains(fault) && !error.contains("secret"), "{url}: {error}");
        }
    }
}
