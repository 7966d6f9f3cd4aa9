//! Bytes as text, and text as numbers.

use std::borrow::Cow;
use std::ops::Deref;

use zeroize::Zeroize;

use crate::{Result, recognise};

/// How deeply the arrays and objects of JSON may nest.
const MAX_DEPTH: usize = 32;

/// Text without its byte-order mark. If it is a copy, it is wiped on drop.
pub struct Text<'a>(Cow<'a, str>);

impl<'a> Text<'a> {
    /// Decodes UTF-8, or UTF-16 with a byte-order mark, as Windows saves it. No bytes are no text.
    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        if let Some(kind) = recognise(bytes).filter(|_| !bytes.is_empty()) {
            return Err(format!("it is {kind}"));
        }
        match bytes {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
                Err("it is UTF-32; save it as UTF-8".into())
            }
            [0xff, 0xfe, rest @ ..] => Self::from_utf16(rest, u16::from_le_bytes),
            [0xfe, 0xff, rest @ ..] => Self::from_utf16(rest, u16::from_be_bytes),
            [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..] => {
                Err("it seems to be UTF-16 without a byte-order mark; save it as UTF-8".into())
            }
            [0, ..] => Err("it is not text".into()),
            [0xef, 0xbb, 0xbf, rest @ ..] | rest => match str::from_utf8(rest) {
                Ok(text) => Ok(Text(text.into())),
                Err(error) => {
                    let line = line(rest, error.valid_up_to());
                    Err(format!("it is not UTF-8 or UTF-16 text, from line {line} on"))
                }
            },
        }
    }

    fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Self> {
        const DAMAGED: &str = "its UTF-16 is damaged or truncated";
        let (pairs, []) = bytes.as_chunks() else { return Err(DAMAGED.into()) };
        let characters = || char::decode_utf16(pairs.iter().copied().map(unit));
        let len = characters().try_fold(0, |len, next| next.map(|next| len + next.len_utf8()));
        // Never growing, the buffer leaves no copy behind.
        let mut text = String::new();
        text.try_reserve_exact(len.map_err(|_| DAMAGED)?)
            .map_err(|_| "too little memory to decode it")?;
        text.extend(characters().flatten());
        Ok(Text(text.into()))
    }

    /// The first character that is not white space, of an input that may be cut anywhere. Only
    /// ASCII is told apart.
    pub fn first_mark(start: &[u8]) -> Option<u8> {
        let rest = match start {
            [0xef, 0xbb, 0xbf, rest @ ..] | [0xff, 0xfe, rest @ ..] | [0xfe, 0xff, rest @ ..] => {
                rest
            }
            rest => rest,
        };
        rest.iter().copied().find(|&byte| byte != 0 && !byte.is_ascii_whitespace())
    }

    /// Checks that JSON nests at most 32 deep and holds at most about `max_values` values, which
    /// bounds what a parser allocates. It also names the slips for which a parser gives only a place.
    pub fn check_json(&self, max_values: usize) -> Result<()> {
        let (mut depth, mut commas, mut last) = (0usize, 0, b' ');
        let mut bytes = self.bytes().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace());
        while let Some((at, byte)) = bytes.next() {
            let slip =
                |what| Err(format!("malformed JSON: {what} at line {}", line(self.as_bytes(), at)));
            match byte {
                b'[' | b'{' if depth == MAX_DEPTH => {
                    return Err(format!("it nests more than {MAX_DEPTH} deep"));
                }
                b',' if commas + 1 == max_values => {
                    return Err(format!("it is over the limit of {max_values} values"));
                }
                b']' | b'}' if last == b',' => return slip("trailing comma"),
                b'/' | b'#' => return slip("a comment"),
                b'`' => return slip("a Markdown fence"),
                b'\'' => return slip("a single quote"),
                0x80.. => return slip("a no-break space, curly quote or other stray character"),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                b',' => commas += 1,
                b'"' => {
                    while let Some((_, b'\\')) =
                        bytes.find(|(_, byte)| matches!(byte, b'"' | b'\\'))
                    {
                        bytes.next();
                    }
                }
                _ => {}
            }
            last = byte;
        }
        Ok(())
    }
}

/// The number of the line that holds a byte.
fn line(text: &[u8], at: usize) -> usize {
    text[..at].split(|&byte| byte == b'\n').count()
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Drop for Text<'_> {
    fn drop(&mut self) {
        if let Cow::Owned(text) = &mut self.0 {
            text.zeroize();
        }
    }
}

/// The digits and the radix of a natural number, in decimal or after `0x`.
pub fn digits(text: &str) -> Option<(&str, u32)> {
    let text = text.trim();
    let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let (digits, radix) = hex.map_or((text, 10), |digits| (digits, 16));
    let is_plain = digits.bytes().all(|digit| char::from(digit).is_digit(radix));
    (is_plain && !digits.is_empty()).then_some((digits, radix))
}

/// The value of such a number, if it fits.
pub fn natural(text: &str) -> Option<u64> {
    digits(text).and_then(|(digits, radix)| u64::from_str_radix(digits, radix).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_encoding_gives_the_same_text_or_is_named() {
        let (text, decode) =
            ("[\"é𝔽\"]\r\n", |bytes: &[u8]| Ok(Text::decode(bytes)?.to_owned()));
        let marked = format!("\u{feff}{text}");
        assert_eq!(decode(marked.as_bytes()), Ok(text.into()));
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<_> = marked.encode_utf16().flat_map(unit).collect();
            assert_eq!(decode(&bytes), Ok(text.into()));
            assert_eq!(Text::first_mark(&bytes[..5]), Some(b'['));
            for (part, cause) in [(2..20, "without a"), (0..5, "truncated"), (0..10, "truncated")] {
                let found: Result<_> = decode(&bytes[part]);
                assert!(found.unwrap_err().contains(cause));
            }
        }
        assert!(decode(b"a\nb\n\xe9").unwrap_err().ends_with("from line 3 on"));
        assert!(decode(b"\xff\xfe\0\0[\0\0\0").unwrap_err().contains("UTF-32"));
    }

    #[test]
    fn slips_are_named_with_their_line() {
        for (text, slip) in [
            ("{\"é/#`'\": 1,\n}", "trailing comma at line 2"),
            ("\n\n// a\n[]", "a comment at line 3"),
            ("```json\n[]", "a Markdown fence at line 1"),
            ("['1']", "a single quote at line 1"),
            ("[1,\u{a0}2]", "a no-break space"),
        ] {
            let error = Text::decode(text.as_bytes()).unwrap().check_json(9).unwrap_err();
            assert!(error.contains(slip), "{error}");
        }
    }

    #[test]
    fn only_marks_outside_strings_count_toward_the_limits() {
        let check = |text: &str, most| Text::decode(text.as_bytes())?.check_json(most);
        assert_eq!(check(&"[".repeat(MAX_DEPTH), 1), Ok(()));
        assert_eq!(check(&"[".repeat(MAX_DEPTH + 1), 1), Err("it nests more than 32 deep".into()));
        let text = format!(r#"["\\", "\"{}", 1]"#, "[,".repeat(99));
        assert_eq!(check(&text, 3), Ok(()));
        assert_eq!(check(&text, 2), Err("it is over the limit of 2 values".into()));
    }
}
