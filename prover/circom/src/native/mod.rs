//! The native generators of circom 2: `EXECUTABLE input.json witness.wtns`, with `EXECUTABLE.dat`.
//!
//! The input is checked here, against the `.dat`, and handed over as reduced decimal strings,
//! since the generator would round bare integers and refuse negative strings.

mod process;
mod system;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path, PathBuf};

use lockstep_backend_api::Curve;
use lockstep_groth16::Witness;
use zeroize::Zeroizing;

use self::process::Ended;
use crate::generator::suffixed;
use crate::number::{Element, MAX_DIGITS, write_decimal};
use crate::{Error, Input, Options, Result};

pub(crate) struct Native {
    name: String,
    executable: PathBuf,
    /// The number of values of each input signal, by the hash of its name.
    sizes: HashMap<u64, usize>,
    input_values: usize,
    pub memory_bytes: u64,
}

impl Native {
    /// A `.dat` starts with a hash table of (hash, first signal, size), whose free slots are zero.
    /// The signal of each wire follows, in rising order from 0. Neither has its length stored.
    pub fn open(name: &str, path: &Path) -> Result<Self> {
        let fail = |cause: String| Error::generator(name, cause);
        let executable = path::absolute(path).map_err(|error| fail(error.to_string()))?;
        let dat_path = suffixed(path, ".dat");
        let dat = fs::read(&dat_path).map_err(|error| {
            fail(format!("a native generator needs {} beside it: {error}", dat_path.display()))
        })?;
        if fs::metadata(path).is_ok_and(|found| found.permissions().mode() & 0o111 == 0) {
            return Err(fail("it is not executable: use `chmod +x`".into()));
        }

        let damaged = || fail(format!("{} is damaged, or not circom's", dat_path.display()));
        let (words, _) = dat.as_chunks::<8>();
        let table = words.as_chunks::<3>().0.iter().map(|slot| slot.map(u64::from_le_bytes));
        let slots = table.clone().position(|[hash, first, _]| hash == 0 && first != 0);
        let slots = slots.filter(|slots| slots.is_power_of_two()).ok_or_else(damaged)?;
        let (mut sizes, mut start, mut end) = (HashMap::new(), u64::MAX, 0);
        for [hash, first, size] in table.take(slots).filter(|&[hash, ..]| hash != 0) {
            if first.max(size) > u32::MAX.into() {
                return Err(damaged());
            }
            sizes.insert(hash, size as usize);
            (start, end) = (start.min(first), end.max(first + size));
        }

        let (mut wires, mut last_signal) = (1, 0);
        for signal in words[3 * slots + 1..].iter().copied().map(u64::from_le_bytes) {
            if signal <= last_signal || signal > u32::MAX.into() {
                break;
            }
            (wires, last_signal) = (wires + 1, signal);
        }
        // The generator maps the `.dat`, copies it, and takes 40 bytes for each signal. We then
        // hold the witness as a file and as its bytes.
        let generator = (8 << 20) + 2 * dat.len() as u64 + 40 * last_signal;
        let memory_bytes = generator + 2 * wires * size_of::<Element>() as u64;
        let input_values = end.saturating_sub(start) as usize;
        Ok(Native { name: name.to_owned(), executable, sizes, input_values, memory_bytes })
    }

    pub fn parse(&self, json: &[u8], curve: Curve) -> Result<Input> {
        let mut size_of = |hash| Ok(self.sizes.get(&hash).copied().unwrap_or(0));
        Input::parse(json, curve, self.input_values, &mut size_of)
    }

    pub fn run(&self, input: &Input, options: Options<'_>) -> Result<Witness> {
        let ended = process::run(&self.name, &self.executable, to_json(input).as_bytes(), options)?;
        if !ended.status.success() {
            return Err(self.explain(&ended, options));
        }
        let witness = Witness::from_owner(ended.output).map_err(|_| {
            Error::generator(&self.name, "it wrote no witness for bn254 or bls12-381")
        })?;
        if witness.curve() != Some(input.curve) {
            let cause =
                format!("it is not over the field of {}: see circom's --prime", input.curve);
            return Err(Error::generator(&self.name, cause));
        }
        Ok(witness)
    }

    /// What the generator printed may hold values, so only known phrases are taken from it.
    fn explain(&self, ended: &Ended, options: Options<'_>) -> Error {
        let said =
            |phrase: &str| ended.output.windows(phrase.len()).any(|at| at == phrase.as_bytes());
        let signal = ended.status.signal();
        if signal == Some(libc::SIGABRT) {
            if let Some(place) = failed_assertion(&ended.last_line) {
                return Error::Unsatisfied(format!("an assertion failed {place}"));
            } else if said("Fr_isTrue") {
                return Error::Unsatisfied("an assertion failed".into());
            } else if said("bad_alloc") {
                return Error::generator(&self.name, "the system gave it too little memory");
            }
        }
        match signal {
            Some(libc::SIGXFSZ) => Error::MemoryLimit(options.memory_limit),
            Some(libc::SIGXCPU) => Error::TimeLimit(options.time_limit),
            _ if said("error while loading shared libraries") => {
                Error::generator(&self.name, "a library that it needs is missing: see `ldd`")
            }
            _ => Error::generator(&self.name, format_args!("it failed ({})", ended.status)),
        }
    }
}

/// The template and line in a generator's report of a failed assertion.
fn failed_assertion(report: &[u8]) -> Option<String> {
    let report = str::from_utf8(report).ok()?;
    let (template, rest) =
        report.strip_prefix("Failed assert in template/function ")?.split_once(" line ")?;
    let line: u32 = rest.split_once(". Followed trace")?.0.parse().ok()?;
    let is_name = !template.starts_with(|c: char| c.is_ascii_digit()) && !template.contains(' ');
    is_name.then(|| format!("in template {template} at line {line}"))
}

fn to_json(input: &Input) -> Zeroizing<String> {
    let quoted = |name: &str| serde_json::Value::from(name).to_string();
    let most = input.signals().map(|(name, values)| {
        quoted(name).len() + ",:[]".len() + values.len() * (MAX_DIGITS + ",\"\"".len())
    });
    let mut json = Zeroizing::new(String::with_capacity(most.sum::<usize>() + "{}".len()));
    json.push('{');
    for (index, (name, values)) in input.signals().enumerate() {
        json.extend([if index == 0 { "" } else { "," }, &quoted(name), ":["]);
        for (index, value) in values.iter().enumerate() {
            json.push_str(if index == 0 { "\"" } else { ",\"" });
            write_decimal(value, &mut json);
            json.push('"');
        }
        json.push(']');
    }
    json.push('}');
    json
}
