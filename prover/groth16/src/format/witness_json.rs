//! A witness as the JSON array of `snarkjs wtns export json`.
//!
//! Values stay raw text until they are read exactly, so no copy is left on the heap and no
//! complaint of serde's quotes one.

use std::fmt;

use lockstep_files::{Text, digits};
use serde::Deserializer as _;
use serde::de::{SeqAccess, Visitor};
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use super::json::{MAX_DIGITS, NATURAL, syntax_error};
use crate::curve::SCALAR_BYTES;
use crate::error::ensure;
use crate::{Error, Result};

/// The largest file, which holds 13 million full-size values; or less, if the circuit is known.
pub(super) fn max_file_bytes(wires: Option<usize>) -> u64 {
    let mebibytes = wires.map_or(u64::MAX, |wires| (wires as u64).div_ceil(1024));
    mebibytes.clamp(64, 1024) << 20
}

pub(super) type Value = [u8; SCALAR_BYTES];

/// Whether a file that starts so is meant as an array, perhaps under a comment or a fence.
pub(super) fn is_array(start: &[u8]) -> bool {
    matches!(Text::first_mark(start), Some(b'[' | b'/' | b'#' | b'`'))
}

/// The text of an array, and the number of its values.
pub(super) struct Array<'a> {
    name: &'a str,
    text: Text<'a>,
    pub len: usize,
}

impl<'a> Array<'a> {
    /// Checks the syntax, so that memory is taken only for values that exist.
    pub fn new(name: &'a str, bytes: &'a [u8]) -> Result<Self> {
        let limit = max_file_bytes(None);
        ensure!(bytes.len() as u64 <= limit, name, "it is over the limit of {} MiB", limit >> 20);
        let text = Text::decode(bytes).and_then(|text| text.check_json(usize::MAX).map(|()| text));
        let text = text.map_err(|cause| Error::input(name, cause))?;
        let mut array = Array { name, text, len: 0 };
        array.len = array.visit(&mut |wire, json| {
            let is_flat = !json.starts_with(['[', '{']);
            ensure!(is_flat, name, "the value of wire {wire} is not {NATURAL}");
            Ok(())
        })?;
        Ok(array)
    }

    /// Reads all values.
    pub fn read(&self, values: &mut [Value]) -> Result<()> {
        let read = &mut |wire: usize, json: &str| {
            values[wire] = number(json).map_err(|fault| {
                Error::input(self.name, format_args!("the value of wire {wire} {fault}"))
            })?;
            Ok(())
        };
        self.visit(read).map(drop)
    }

    fn visit(&self, visit: Visit<'_>) -> Result<usize> {
        let (mut parser, mut failure) = (serde_json::Deserializer::from_str(&self.text), None);
        let len = parser.deserialize_seq(Elements { visit, failure: &mut failure });
        len.and_then(|len| parser.end().map(|()| len))
            .map_err(|error| failure.unwrap_or_else(|| syntax_error(self.name, &error)))
    }
}

type Visit<'a> = &'a mut dyn FnMut(usize, &str) -> Result<()>;

struct Elements<'a> {
    visit: Visit<'a>,
    failure: &'a mut Option<Error>,
}

impl<'de> Visitor<'de> for Elements<'_> {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<usize, A::Error> {
        let mut len = 0;
        while let Some(value) = array.next_element::<&RawValue>()? {
            if let Err(error) = (self.visit)(len, value.get()) {
                *self.failure = Some(error);
                return Err(serde::de::Error::custom("refused"));
            }
            len += 1;
        }
        Ok(len)
    }
}

/// Reads a JSON value. An error completes "the value ...".
fn number(json: &str) -> Result<Value, String> {
    let unescaped = json.contains('\\').then(|| serde_json::from_str::<String>(json).ok());
    let unescaped = Zeroizing::new(unescaped.flatten());
    let text = unescaped.as_deref().unwrap_or(json.trim_matches('"'));
    let (digits, radix) = digits(text).ok_or_else(|| format!("is not {NATURAL}"))?;
    if digits.len() > MAX_DIGITS {
        return Err(format!("has over {MAX_DIGITS} digits"));
    }
    let mut words = [0u64; SCALAR_BYTES / 8];
    // So many digits of either radix fit a word.
    for group in digits.as_bytes().chunks(15) {
        let value = |&digit: &u8| u64::from(char::from(digit).to_digit(16).unwrap_or(0));
        let group_value = group.iter().fold(0, |sum, digit| sum * u64::from(radix) + value(digit));
        let (scale, mut carry) = (u64::from(radix).pow(group.len() as u32), group_value);
        for word in &mut words {
            let wide = u128::from(*word) * u128::from(scale) + u128::from(carry);
            (*word, carry) = (wide as u64, (wide >> 64) as u64);
        }
        if carry > 0 {
            return Err("is not below the field's prime".into());
        }
    }
    Ok(bytemuck::cast(words.map(u64::to_le_bytes)))
}
