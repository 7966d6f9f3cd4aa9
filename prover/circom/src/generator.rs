//! Opening a generator of either kind.

use std::fmt;
use std::path::{Path, PathBuf};

use lockstep_backend_api::Curve;
use lockstep_files::{Reader, recognise};
use lockstep_groth16::{Witness, Zkey};

#[cfg(unix)]
use crate::native::Native;
use crate::wasm::Wasm;
use crate::{Error, Input, Options, Result};

/// The most that Node.js, and so snarkjs, loads.
const MAX_MODULE_BYTES: u64 = 1 << 30;

/// A circuit's witness generator: the module of `circom --wasm`, or the executable built from
/// `circom --c`. Any number of threads may use it at once.
///
/// A module is confined. An executable runs with all the rights of this process.
pub struct Generator {
    name: String,
    curve: Curve,
    kind: Kind,
}

enum Kind {
    Wasm(Wasm),
    #[cfg(unix)]
    Native(Native),
}

impl Generator {
    /// Finds the generator beside the key `NAME.zkey`. It is the first of `NAME` with `NAME.dat`,
    /// `NAME_cpp/NAME` with its `.dat`, `NAME.wasm` and `NAME_js/NAME.wasm`.
    pub fn find(zkey: impl AsRef<Path>) -> Option<PathBuf> {
        let base = zkey.as_ref().with_extension("");
        let inside = |folder| Some(suffixed(&base, folder).join(base.file_name()?));
        let mut executables = [base.clone(), inside("_cpp")?].into_iter();
        let mut modules =
            [suffixed(&base, ".wasm"), suffixed(&inside("_js")?, ".wasm")].into_iter();
        executables
            .find(|path| cfg!(unix) && path.is_file() && suffixed(path, ".dat").is_file())
            .or_else(|| modules.find(|path| path.is_file()))
    }

    /// Opens the generator of a circuit over `curve`'s scalar field. The file's contents tell its
    /// kind. A module is compiled here, which can take seconds.
    pub fn open(path: impl AsRef<Path>, curve: Curve) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let refuse = |cause| Error::generator(&name, cause);
        let mut reader = Reader::open(path).map_err(refuse)?;
        reader.declassify();
        let start = reader.start().map_err(refuse)?;
        let kind = match start.get(..4).unwrap_or(start) {
            b"\0asm" => {
                let module = reader.finish(MAX_MODULE_BYTES).map_err(refuse)?;
                Kind::Wasm(Wasm::compile(&name, module, curve)?)
            }
            #[cfg(unix)]
            b"\x7fELF" | b"\xcf\xfa\xed\xfe" | b"\xca\xfe\xba\xbe" => {
                Kind::Native(Native::open(&name, path)?)
            }
            _ => {
                let found = recognise(start)
                    .unwrap_or("neither a WebAssembly module nor an executable of this system");
                let cause = format_args!("not a witness generator: it is {found}");
                return Err(Error::generator(&name, cause));
            }
        };
        Ok(Generator { name, curve, kind })
    }

    /// Opens the generator of a key's circuit. A module for a circuit of another size is refused.
    /// An executable shows its size only in the witnesses that it makes.
    pub fn for_key(path: impl AsRef<Path>, zkey: &Zkey) -> Result<Self> {
        let generator = Self::open(path, zkey.curve())?;
        match &generator.kind {
            Kind::Wasm(wasm) if wasm.wires != zkey.wires() => {
                let (found, expected) = (wasm.wires, zkey.wires());
                let cause = format_args!(
                    "it is for a circuit of {found} wires, but the key is for one of {expected}"
                );
                Err(Error::generator(&generator.name, cause))
            }
            _ => Ok(generator),
        }
    }

    /// An estimate of the host memory that making one witness takes at its peak, the witness
    /// included.
    pub fn memory_bytes(&self) -> u64 {
        match &self.kind {
            Kind::Wasm(wasm) => wasm.memory_bytes(),
            #[cfg(unix)]
            Kind::Native(native) => native.memory_bytes,
        }
    }

    /// Reads the bytes of an `input.json`, and checks that they give each input signal of the
    /// circuit in full. It does not run the circuit, and takes time linear in the text.
    pub fn parse(&self, json: &[u8]) -> Result<Input> {
        match &self.kind {
            Kind::Wasm(wasm) => wasm.parse(json),
            #[cfg(unix)]
            Kind::Native(native) => native.parse(json, self.curve),
        }
    }

    /// Runs the circuit on an input that [`parse`](Self::parse) gave.
    pub fn witness(&self, input: &Input, options: &Options<'_>) -> Result<Witness> {
        if input.curve != self.curve {
            return Err(Error::foreign_input());
        }
        match &self.kind {
            Kind::Wasm(wasm) => wasm.run(input, *options),
            #[cfg(unix)]
            Kind::Native(native) => native.run(input, *options),
        }
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator")
            .field("name", &self.name)
            .field("curve", &self.curve)
            .finish_non_exhaustive()
    }
}

/// Appends to the last component of a path, which may already hold dots.
pub(crate) fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}
