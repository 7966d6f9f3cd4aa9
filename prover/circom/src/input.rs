//! Reading an `input.json`.
//!
//! Values stay raw text until they are read exactly. serde is never asked for a type that the text
//! might not have, since its complaint would quote the value.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;

use lockstep_backend_api::Curve;
use lockstep_files::Text;
use serde::Deserializer as _;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use crate::number::{Element, Field};
use crate::{Error, Result};

/// The longest name of a signal, with the buses around it.
const MAX_NAME_BYTES: usize = 1024;

/// The values of all input signals of one circuit. They are wiped on drop.
pub struct Input {
    pub(crate) curve: Curve,
    signals: Vec<(String, Range<usize>)>,
    values: Zeroizing<Vec<Element>>,
}

impl Input {
    /// Reads the input of a circuit that takes `total` values. `size_of` gives the number of
    /// values of the signal whose name has this [`hash`], or 0 if there is none.
    pub(crate) fn parse(
        json: &[u8],
        curve: Curve,
        total: usize,
        size_of: &mut dyn FnMut(u64) -> Result<usize>,
    ) -> Result<Self> {
        let text = Text::decode(json).map_err(|cause| refuse(&cause))?;
        if text.trim().is_empty() {
            return Err(refuse("it is empty"));
        }
        // The text is scanned once for each level, so their number is bounded first.
        text.check_json(usize::MAX).map_err(|cause| refuse(&cause))?;
        let document: &RawValue = serde_json::from_str(&text)
            .map_err(|error| refuse(&format!("malformed JSON: {error}")))?;
        if !document.get().starts_with('{') {
            return Err(refuse("it must be a JSON object of signals' names and values"));
        }

        // Never growing, the buffer leaves no copy behind. Each value takes a byte of the text.
        let values = Zeroizing::new(Vec::with_capacity(total.min(text.len())));
        let input = Input { curve, signals: Vec::new(), values };
        let field = Field::new(&prime(curve));
        let (seen, is_whole) = Default::default();
        let mut reader = Reader { input, field, total, size_of, seen, is_whole };
        members(document.get(), &mut |key, member| reader.entry(&key.to_string(), member))?;
        reader.finish()
    }

    /// Each signal's name and values.
    pub(crate) fn signals(&self) -> impl Iterator<Item = (&str, &[Element])> {
        self.signals.iter().map(|(name, range)| (name.as_str(), &self.values[range.clone()]))
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("values", &self.values.len()).finish_non_exhaustive()
    }
}

/// The prime of a curve's scalar field.
pub(crate) fn prime(curve: Curve) -> Element {
    let words = &curve.scalar_field().modulus().prime;
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    std::array::from_fn(|index| bytes[index])
}

/// FNV-1a, by which generators know their signals.
pub(crate) fn hash(name: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    name.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

fn refuse(why: &str) -> Error {
    Error::Input(format!("not a circuit's input: {why}"))
}

struct Reader<'a> {
    input: Input,
    field: Field,
    total: usize,
    size_of: &'a mut dyn FnMut(u64) -> Result<usize>,
    seen: HashSet<u64>,
    /// Whether each input of the main component is given under its own name.
    is_whole: HashMap<u64, bool>,
}

impl Reader<'_> {
    /// Reads a bus, an array of buses or a signal. The members of buses have names like `p[1].x`.
    fn entry(&mut self, name: &str, json: &str) -> Result<()> {
        if name.len() > MAX_NAME_BYTES {
            return Err(refuse(&format!("a name is longer than {MAX_NAME_BYTES} bytes")));
        }
        let innermost = json.trim_start_matches(|c: char| c == '[' || c.is_ascii_whitespace());
        if !innermost.starts_with('{') {
            return self.signal(name, json);
        }
        members(json, &mut |key, member| {
            let dot = if matches!(key, Key::Name(_)) { "." } else { "" };
            self.entry(&format!("{name}{dot}{key}"), member)
        })
    }

    fn signal(&mut self, name: &str, json: &str) -> Result<()> {
        let (size, start) = ((self.size_of)(hash(name))?, self.input.values.len());
        let fail = |why: &str| Error::Input(format!("signal {name:?} {why}"));
        if size > 0 && !self.seen.insert(hash(name)) {
            return Err(fail("is given twice"));
        }
        // A module does not notice the overlap, which could hide a missing signal from the count.
        let bus = name.split(['.', '[']).next().unwrap_or(name);
        let is_whole = bus == name;
        if size > 0 && *self.is_whole.entry(hash(bus)).or_insert(is_whole) != is_whole {
            return Err(Error::Input(format!(
                "bus {bus:?} is given both whole and by its members"
            )));
        }
        if start + size > self.total {
            return Err(fail("does not fit the circuit's inputs"));
        }

        let mut count = 0;
        flatten(json, &mut |json| {
            if size == 0 {
                return Err(fail("is not an input of the circuit"));
            }
            if count < size {
                let place = |why| match size {
                    1 => format!("the value of signal {name:?} {why}"),
                    _ => format!("the value at index {count} of signal {name:?} {why}"),
                };
                let value = match json.starts_with('{') {
                    true => Err("is an object, among numbers"),
                    false => self.field.read(json),
                };
                self.input.values.push(value.map_err(|why| Error::Input(place(why)))?);
            }
            count += 1;
            Ok(())
        })?;
        if count != size {
            let amount = if count < size { "few" } else { "many" };
            return Err(fail(&format!("has too {amount} values: {count} in place of {size}")));
        }
        // A generator cannot tell a signal of no values from one that it does not know.
        if size > 0 {
            self.input.signals.push((name.to_owned(), start..start + size));
        }
        Ok(())
    }

    /// A generator holds only hashes of its signals' names, so the missing ones cannot be named.
    fn finish(self) -> Result<Input> {
        const SHOWN: usize = 12;
        let (Input { signals, values, .. }, total) = (&self.input, self.total);
        if values.len() == total {
            return Ok(self.input);
        }
        let mut names: Vec<_> = signals.iter().take(SHOWN).map(|(name, _)| &**name).collect();
        match signals.len() {
            0 => names.push("no signal"),
            count if count > SHOWN => names.push("..."),
            _ => {}
        }
        Err(Error::Input(format!(
            "input signals are missing: the circuit takes {total} values, and {} are given, for {}",
            values.len(),
            names.join(", ")
        )))
    }
}

/// Visits what nested arrays hold, in order.
fn flatten(json: &str, visit: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
    if !json.starts_with('[') {
        return visit(json);
    }
    members(json, &mut |_, member| flatten(member, visit))
}

enum Key {
    Index(usize),
    Name(String),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Key::Index(index) => write!(f, "[{index}]"),
            Key::Name(name) => f.write_str(name),
        }
    }
}

type Visit<'a> = &'a mut dyn FnMut(Key, &str) -> Result<()>;

/// Visits the members of a well-formed array or object.
fn members(json: &str, visit: Visit<'_>) -> Result<()> {
    let mut failure = None;
    let members = Members { visit, failure: &mut failure };
    serde_json::Deserializer::from_str(json)
        .deserialize_any(members)
        .map_err(|_| failure.unwrap_or_else(|| refuse("a name is not valid Unicode")))
}

struct Members<'a> {
    visit: Visit<'a>,
    failure: &'a mut Option<Error>,
}

impl Members<'_> {
    fn member<E: de::Error>(&mut self, key: Key, value: &RawValue) -> Result<(), E> {
        (self.visit)(key, value.get()).map_err(|error| {
            *self.failure = Some(error);
            E::custom("refused")
        })
    }
}

impl<'de> Visitor<'de> for Members<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<(), A::Error> {
        let mut index = 0;
        while let Some(value) = array.next_element()? {
            self.member(Key::Index(index), value)?;
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<(), A::Error> {
        while let Some((name, value)) = object.next_entry()? {
            self.member(Key::Name(name), value)?;
        }
        Ok(())
    }
}
