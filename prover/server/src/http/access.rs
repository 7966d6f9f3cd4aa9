//! Who may use the server: the holder of its token or, without one, programs on this machine.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};

use crate::refusal::Refusal;

/// The rule that requests must pass.
pub(crate) enum Access {
    /// The token's hash, which compares in constant time.
    Token(blake3::Hash),
    Loopback,
}

impl Access {
    pub fn new(token: Option<&str>) -> Self {
        token.map_or(Access::Loopback, |token| Access::Token(blake3::hash(token.as_bytes())))
    }

    /// Checks a request. A route that `is_open` holds nothing secret and needs no token.
    pub fn check(&self, headers: &HeaderMap, is_open: bool) -> Result<(), Refusal> {
        match self {
            Access::Loopback => check_browser(headers),
            Access::Token(_) if is_open => Ok(()),
            Access::Token(expected) => match bearer(headers) {
                Some(token) if blake3::hash(token.as_bytes()) == *expected => Ok(()),
                _ => Err(Refusal::Unauthorized),
            },
        }
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Any site can make a browser send requests to loopback. Those carry the site's `Origin` or, if
/// it has pointed its own name at 127.0.0.1, its `Host`.
fn check_browser(headers: &HeaderMap) -> Result<(), Refusal> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST);
    if !host.is_none_or(is_loopback) {
        return Err(Refusal::Forbidden("Host is not localhost or a loopback address"));
    }
    let is_own = |origin: &str| {
        let origin = origin.strip_prefix("http://");
        origin.zip(host).is_some_and(|(origin, host)| origin.eq_ignore_ascii_case(host))
    };
    if !text(header::ORIGIN).is_none_or(is_own) {
        return Err(Refusal::Forbidden("the request comes from a page of another origin"));
    }
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host();
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    name.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}
