//! Numbers, points and whole documents in the JSON of snarkjs.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use lockstep_backend_api::{ByteSize, Curve};
use num_bigint::BigUint;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::error::Category;
use serde_json::value::RawValue;

use super::recognise;
use crate::curve::Point;
use crate::error::ensure;
use crate::{Error, Result};

/// The largest file, which holds the verification key of over a million public signals.
const MAX_FILE_BYTES: u64 = 256 << 20;
/// The longest number, twice what any field needs. Conversion takes quadratic time.
const MAX_DIGITS: usize = 256;

/// The value of `protocol` in proofs and verification keys.
pub(crate) const PROTOCOL: &str = "groth16";

/// What snarkjs calls a curve.
pub(crate) fn curve_name(curve: Curve) -> String {
    match curve {
        Curve::Bn254 => "bn128".to_owned(),
        other => other.name().replace('-', ""),
    }
}

/// Returns a file's name and its bytes.
pub(crate) fn read_file(path: &Path) -> Result<(String, Vec<u8>)> {
    let name = path.display().to_string();
    let failed = |error| Error::input(&name, format_args!("cannot read it: {error}"));
    let mut file = super::source::open_file(path).map_err(failed)?.take(64);
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(failed)?;
    // The start is enough to refuse a proving key, however large it is.
    if recognise(&bytes).is_none() {
        file.set_limit(MAX_FILE_BYTES);
        file.read_to_end(&mut bytes).map_err(failed)?;
    }
    let limit = ByteSize(MAX_FILE_BYTES);
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        &name,
        "it is over the limit of {limit} for JSON"
    );
    Ok((name, bytes))
}

/// Decodes UTF-8 or, as Windows shells write it, UTF-16, and drops a byte-order mark.
fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let units: Vec<_> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok().filter(|_| odd.is_empty()).map(Cow::Owned)
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => str::from_utf8(rest).ok().map(Cow::Borrowed),
    }
}

/// The three documents.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Document {
    VerifyingKey,
    PublicSignals,
    Proof,
}

/// The fields that tell documents apart.
#[derive(Deserialize)]
struct Outline {
    protocol: Option<String>,
    curve: Option<String>,
    pi_a: Option<serde::de::IgnoredAny>,
    vk_alpha_1: Option<serde::de::IgnoredAny>,
}

impl Document {
    fn description(self) -> &'static str {
        match self {
            Document::VerifyingKey => "a verification key",
            Document::PublicSignals => "a list of public signals",
            Document::Proof => "a proof",
        }
    }

    /// Parses a document of this kind. Returns it and its curve, if it names one.
    pub fn parse<T: DeserializeOwned>(
        self,
        name: &str,
        bytes: &[u8],
    ) -> Result<(T, Option<Curve>)> {
        let refuse =
            |why: String| Error::input(name, format_args!("not {}: {why}", self.description()));
        if let Some(kind) = recognise(bytes) {
            return Err(refuse(format!("it is {kind}")));
        }
        let text = decode(bytes).ok_or_else(|| refuse("it is not UTF-8 or UTF-16 text".into()))?;
        let malformed = |error: serde_json::Error| match error.classify() {
            Category::Eof => Error::input(name, format_args!("truncated: {error}")),
            Category::Syntax => Error::input(name, format_args!("malformed JSON: {error}")),
            Category::Data | Category::Io => refuse(error.to_string()),
        };

        let (mut found, mut curve) = (Some(Document::PublicSignals), None);
        if !text.trim_start().starts_with('[') {
            let outline: Outline = serde_json::from_str(&text).map_err(malformed)?;
            if let Some(other) =
                outline.protocol.filter(|name| !name.eq_ignore_ascii_case(PROTOCOL))
            {
                return Err(Error::input(
                    name,
                    format_args!("it is for {other:?}, not for Groth16"),
                ));
            }
            let key = outline.vk_alpha_1.map(|_| Document::VerifyingKey);
            found = outline.pi_a.map(|_| Document::Proof).or(key);
            if let Some(given) = outline.curve {
                let unknown = format!("its curve {given:?} is neither bn128 nor bls12381");
                curve = Some(given.parse().map_err(|_| Error::input(name, unknown))?);
            }
        }
        if let Some(other) = found.filter(|&found| found != self) {
            let other = other.description();
            return Err(refuse(format!("it looks like {other}; are the arguments swapped?")));
        }
        Ok((serde_json::from_str(&text).map_err(malformed)?, curve))
    }
}

/// A document laid out as snarkjs lays it out.
pub(crate) fn to_text(document: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    let formatter = serde_json::ser::PrettyFormatter::with_indent(b" ");
    document
        .serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter))
        .expect("strings, arrays and structs always serialise");
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A natural number. It is written as a decimal string, and read, never rounded, from that, from a
/// `0x` string or from a bare integer.
pub(crate) struct Number(pub BigUint);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let quoted = serde_json::from_str::<String>(raw.get());
        let text = quoted.as_deref().unwrap_or(raw.get()).trim();
        let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
        let (digits, radix) = hex.map_or((text, 10), |digits| (digits, 16));
        let is_plain = digits.chars().all(|digit| digit.is_digit(radix));
        if is_plain && digits.len() > MAX_DIGITS {
            return Err(D::Error::custom(format_args!("a number has over {MAX_DIGITS} digits")));
        }
        let value = is_plain.then(|| BigUint::parse_bytes(digits.as_bytes(), radix)).flatten();
        value.map(Number).ok_or_else(|| {
            let shown: String = text.chars().take(32).collect();
            D::Error::custom(format_args!(
                "expected a non-negative integer in decimal or 0x hexadecimal, found {shown:?}"
            ))
        })
    }
}

/// A point of G1: `[x, y, z]`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<Number>", into = "Vec<Number>")]
pub(crate) struct G1(pub Point);

/// A point of G2: `[[x.c0, x.c1], [y.c0, y.c1], [z.c0, z.c1]]`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<[Number; 2]>", into = "Vec<[Number; 2]>")]
pub(crate) struct G2(pub Point);

/// The coordinate of `degree` parts that is the small integer `value`.
fn constant(value: u8, degree: usize) -> Vec<BigUint> {
    (0..degree).map(|part| if part == 0 { value.into() } else { BigUint::ZERO }).collect()
}

/// The parts of `x`, `y` and `z`. Infinity is `(0, 1, 0)`.
fn projective(point: Point) -> Vec<BigUint> {
    let degree = point.0.len() / 2;
    match point.is_infinity() {
        true => [0, 1, 0].map(|value| constant(value, degree)).concat(),
        false => [point.0, constant(1, degree)].concat(),
    }
}

/// The inverse of [`projective`], for which `z` may be left out.
fn affine(parts: impl IntoIterator<Item = Number>, degree: usize) -> Result<Point, &'static str> {
    let mut parts: Vec<_> = parts.into_iter().map(|part| part.0).collect();
    let infinity = Point(vec![BigUint::ZERO; 2 * degree]);
    if parts == projective(infinity.clone()) {
        return Ok(infinity);
    }
    if !(2..=3).contains(&(parts.len() / degree)) {
        return Err("a point must have two or three coordinates");
    }
    let z = parts.split_off(2 * degree);
    if !z.is_empty() && z != constant(1, degree) {
        return Err("a point must be affine, with 1 as its third coordinate");
    }
    Ok(Point(parts))
}

impl TryFrom<Vec<Number>> for G1 {
    type Error = &'static str;

    fn try_from(coordinates: Vec<Number>) -> Result<Self, Self::Error> {
        affine(coordinates, 1).map(G1)
    }
}

impl TryFrom<Vec<[Number; 2]>> for G2 {
    type Error = &'static str;

    fn try_from(coordinates: Vec<[Number; 2]>) -> Result<Self, Self::Error> {
        affine(coordinates.into_iter().flatten(), 2).map(G2)
    }
}

impl From<G1> for Vec<Number> {
    fn from(point: G1) -> Self {
        projective(point.0).into_iter().map(Number).collect()
    }
}

impl From<G2> for Vec<[Number; 2]> {
    fn from(point: G2) -> Self {
        projective(point.0).as_chunks().0.iter().map(|pair| pair.clone().map(Number)).collect()
    }
}
