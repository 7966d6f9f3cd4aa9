//! Counts, sizes, times, addresses and tokens in TOML, and the wording of its errors.

use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::time::Duration;

use lockstep_files::natural;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;
use toml::de::DeTable;

use super::{Config, Token};

/// Ten years. Adding much more to the clock would overflow it.
const MAX_SECONDS: f64 = 3.2e8;

pub(crate) fn count<'de, D: Deserializer<'de>, T: TryFrom<NonZeroU64>>(
    from: D,
) -> Result<T, D::Error> {
    let count = match Value::deserialize(from)? {
        Value::Integer(count) => count.try_into().ok(),
        Value::String(text) => natural(&text),
        _ => None,
    };
    let count = count.and_then(NonZeroU64::new);
    let count = count.ok_or_else(|| D::Error::custom("expected a whole number above 0"))?;
    count.try_into().map_err(|_| D::Error::custom("the number is too large"))
}

pub(crate) fn some_count<'de, D: Deserializer<'de>, T: TryFrom<NonZeroU64>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    count(from).map(Some)
}

pub(crate) fn size<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    let size = match Value::deserialize(from)? {
        Value::Integer(bytes) => bytes.try_into().ok(),
        Value::String(text) => natural(&text).or_else(|| parse_size::parse_size(text.trim()).ok()),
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
        Value::String(text) => match natural(&text) {
            Some(seconds) => seconds as f64,
            None => text.trim().parse().unwrap_or(f64::NAN),
        },
        _ => f64::NAN,
    };
    (seconds > 0.0)
        .then(|| Duration::from_secs_f64(seconds.min(MAX_SECONDS)))
        .ok_or_else(|| D::Error::custom("expected a number of seconds above 0, without a unit"))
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
    let mut cause = error.message().replace("unknown field", "unknown setting");
    // The library speaks of Rust's types for an integer that TOML does not allow.
    if cause.contains("u64 value") || cause.contains("` as i128") || cause.contains("` as u128") {
        cause = "the number is too large".into();
    }
    let Some(span) = error.span() else { return format!(": {cause}") };
    let line = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
    if text.lines().nth(line - 1).is_some_and(|line| line.contains(['\u{a0}', '“', '”'])) {
        cause += " (the line has a no-break space or a curly quote)";
    }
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
