//! Sizes, times, addresses and tokens in TOML, and the wording of its errors.

use std::net::SocketAddr;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;
use toml::de::DeTable;

use super::{Config, Token};

/// Ten years. Adding much more to the clock would overflow it.
const MAX_SECONDS: f64 = 3.2e8;

pub(crate) fn size<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    let size = match Value::deserialize(from)? {
        Value::Integer(bytes) => bytes.try_into().ok(),
        Value::String(text) => parse_size::parse_size(text.trim()).ok(),
        _ => None,
    };
    size.ok_or_else(|| D::Error::custom(r#"expected a size such as "8GiB", "500MB" or 1000000"#))
}

pub(crate) fn some_size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    size(from).map(Some)
}

pub(crate) fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    let seconds = match Value::deserialize(from)? {
        Value::Integer(seconds) => seconds as f64,
        Value::Float(seconds) => seconds,
        _ => f64::NAN,
    };
    (seconds > 0.0)
        .then(|| Duration::from_secs_f64(seconds.min(MAX_SECONDS)))
        .ok_or_else(|| D::Error::custom("expected a number of seconds above 0, without quotes"))
}

pub(super) fn address<'de, D: Deserializer<'de>>(from: D) -> Result<SocketAddr, D::Error> {
    Config::parse_address(String::deserialize(from)?.trim()).map_err(D::Error::custom)
}

/// Serde's own complaint about another type would quote the secret.
pub(super) fn token<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Token>, D::Error> {
    let value = Value::deserialize(from)?;
    Token::new(value.as_str().unwrap_or_default()).map(Some).map_err(D::Error::custom)
}

/// The line, the setting and the cause. The library's own text shows the whole line, which may
/// hold the token, and names no setting for a wrong type.
pub(super) fn describe(text: &str, error: &toml::de::Error) -> String {
    let cause = (error.message().replace("unknown field", "unknown setting"))
        .replace("a nonzero usize", "a whole number above 0")
        .replace("a nonzero u32", "a whole number above 0");
    let Some(span) = error.span() else { return format!(": {cause}") };
    let line = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
    let (document, _) = DeTable::parse_recoverable(text);
    let name = match error.message() {
        "duplicate key" => text.get(span),
        _ => setting_at(document.get_ref(), span.start),
    };
    match name.filter(|_| !cause.starts_with("unknown setting")) {
        Some(name) => format!(", line {line}: `{name}`: {cause}"),
        None => format!(", line {line}: {cause}"),
    }
}

/// The innermost setting whose name or value holds a position.
fn setting_at<'a>(table: &'a DeTable<'_>, position: usize) -> Option<&'a str> {
    table.iter().find_map(|(name, value)| {
        let inner = value.get_ref().as_table().and_then(|table| setting_at(table, position));
        let whole = name.span().start.min(value.span().start)..=value.span().end;
        inner.or(whole.contains(&position).then_some(name.get_ref()))
    })
}
