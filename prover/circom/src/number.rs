//! The values of signals, between JSON and the field. Nothing here leaves a copy on the heap.

use zeroize::Zeroizing;

/// An element of a scalar field, as a little-endian integer.
pub(crate) type Element = [u8; 32];

/// An integer of up to 320 bits, low word first.
type Words = [u64; 5];

/// Reads numbers modulo a prime of at most 256 bits.
pub(crate) struct Field(Words);

impl Field {
    pub fn new(prime: &Element) -> Self {
        Field(words(prime))
    }

    /// Reads a JSON value that is no array and no object. The error continues "the value ...".
    pub fn read(&self, json: &str) -> Result<Element, &'static str> {
        match json {
            "true" => self.integer("1"),
            "false" => self.integer("0"),
            "null" => Err("is null"),
            _ if json.starts_with('"') && json.contains('\\') => {
                let text = serde_json::from_str::<String>(json).map_err(|_| NO_INTEGER)?;
                self.integer(Zeroizing::new(text).trim())
            }
            _ if json.starts_with('"') => self.integer(json.trim_matches('"').trim()),
            _ if json.contains(['.', 'e', 'E']) => self.float(json),
            _ => self.integer(json),
        }
    }

    fn integer(&self, text: &str) -> Result<Element, &'static str> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (radix, digits) = match unsigned.as_bytes() {
            [] => return Err("has no digits"),
            [b'0', b'x' | b'X', digits @ ..] if !digits.is_empty() => (16, digits),
            [b'0', b'o' | b'O', digits @ ..] if !digits.is_empty() => (8, digits),
            [b'0', b'b' | b'B', digits @ ..] if !digits.is_empty() => (2, digits),
            digits => (10, digits),
        };
        self.reduce(text.starts_with('-'), radix, digits.iter().copied())
    }

    /// Reads the likes of `5.0` and `1e3`, where they are whole and a double holds them exactly.
    /// Larger ones come from programs that have already rounded them.
    fn float(&self, text: &str) -> Result<Element, &'static str> {
        const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        if !text.parse::<f64>().is_ok_and(|value| value.abs() < EXACT) {
            return Err("is in floating point and over 2^53, so it may have been rounded: write \
                        all its digits, with no point or exponent");
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i32 = exponent.parse().map_err(|_| NO_INTEGER)?;
        let mantissa = mantissa.trim_start_matches('-');
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = whole.bytes().chain(fraction.bytes());
        let point = whole.len().saturating_add_signed(exponent as isize);
        if digits.clone().skip(point).any(|digit| digit != b'0') {
            return Err("is not a whole number");
        }
        // Only zero can be followed by more zeros than this and stay below 2^53.
        let padded = digits.chain([b'0'; 16]).take(point);
        self.reduce(text.starts_with('-'), 10, padded)
    }

    fn reduce(
        &self,
        negative: bool,
        radix: u32,
        digits: impl Iterator<Item = u8>,
    ) -> Result<Element, &'static str> {
        let mut value = Words::default();
        for digit in digits {
            let mut carry = u128::from(char::from(digit).to_digit(radix).ok_or(NO_INTEGER)?);
            for word in &mut value {
                carry += u128::from(*word) * u128::from(radix);
                *word = carry as u64;
                carry >>= 64;
            }
            while let Some(less) = difference(&value, &self.0) {
                value = less;
            }
        }
        if negative && value != Words::default() {
            value = difference(&self.0, &value).expect("the value is reduced");
        }
        Ok(std::array::from_fn(|byte| value[byte / 8].to_le_bytes()[byte % 8]))
    }
}

const NO_INTEGER: &str = "is not an integer in decimal, or in hexadecimal after 0x";

/// The most decimal digits that an element has.
#[cfg(unix)]
pub(crate) const MAX_DIGITS: usize = 78;

/// Appends an element in decimal.
pub(crate) fn write_decimal(element: &Element, out: &mut String) {
    const GROUP: usize = 19;
    let (mut value, mut digits) = (words(element), [b'0'; 5 * GROUP]);
    for group in digits.rchunks_mut(GROUP) {
        let mut rest = 0;
        for word in value.iter_mut().rev() {
            let wide = u128::from(rest) << 64 | u128::from(*word);
            let divisor = 10u128.pow(GROUP as u32);
            (*word, rest) = ((wide / divisor) as u64, (wide % divisor) as u64);
        }
        for digit in group.iter_mut().rev() {
            *digit += (rest % 10) as u8;
            rest /= 10;
        }
    }
    let first = digits.iter().position(|&digit| digit != b'0').unwrap_or(digits.len() - 1);
    out.extend(digits[first..].iter().copied().map(char::from));
}

fn words(element: &Element) -> Words {
    let (words, _) = element.as_chunks();
    std::array::from_fn(|index| words.get(index).copied().map_or(0, u64::from_le_bytes))
}

/// `a - b`, unless that is negative.
fn difference(a: &Words, b: &Words) -> Option<Words> {
    let mut borrow = 0;
    let words = std::array::from_fn(|index| {
        let wide = i128::from(a[index]) - i128::from(b[index]) + borrow;
        borrow = wide >> 64;
        wide as u64
    });
    (borrow == 0).then_some(words)
}
