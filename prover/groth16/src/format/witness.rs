//! Witnesses, and the `.wtns` format.

use std::fmt;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use lockstep_backend_api::{Buffer, Curve, Encoding, Queue, Source};
use zeroize::Zeroizing;

use super::container::{Section, Sections, WTNS, prime_bytes, write_section_header};
use super::source;
use crate::curve::{SCALAR_BYTES, is_reduced};
use crate::error::ensure;
use crate::{Error, PublicSignals, Result};

const HEADER: u32 = 1;
const VALUES: u32 = 2;
const UNNAMED: &str = "the witness";

/// The values of all wires of a circuit, in host memory. They are wiped on drop.
pub struct Witness {
    name: String,
    curve: Curve,
    values: Values,
}

/// Plain little-endian integers.
enum Values {
    /// In words, because those are wiped faster than bytes.
    Own(Zeroizing<Box<[u64]>>),
    /// A range of a file's bytes.
    Held(Box<dyn AsRef<[u8]> + Send + Sync>, Range<usize>),
}

impl Witness {
    /// Reads a `.wtns` file, which may be a pipe.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        Self::read(&*source::open(path.as_ref(), &name)?, &name)
    }

    /// Reads the bytes of a `.wtns` file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(&bytes, UNNAMED)
    }

    /// Takes the bytes of a `.wtns` file without copying them. Wiping them is left to their
    /// owner's `Drop`.
    pub fn from_owner(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        let bytes = owner.as_ref();
        let (curve, values) = Self::locate(&bytes, UNNAMED)?;
        let range = values.start() as usize..(values.start() + values.size()) as usize;
        let values = Values::Held(Box::new(owner), range);
        Witness { name: UNNAMED.to_owned(), curve, values }.checked()
    }

    /// The size of a `.wtns` file of so many wires, as circom and snarkjs write it.
    pub fn file_bytes(wires: usize) -> u64 {
        WTNS.file_bytes(&[8 + SCALAR_BYTES as u64, wires as u64 * SCALAR_BYTES as u64])
    }

    /// Takes the wires' values, as 32-byte little-endian integers below the order of the curve's
    /// groups. Wire 0 is 1, and the public signals follow it.
    pub fn from_values(curve: Curve, values: &[[u8; SCALAR_BYTES]]) -> Result<Self> {
        Self::filled(curve, values.len(), |own| own.copy_from_slice(values)).0.checked()
    }

    /// A witness whose values `fill` writes over zeros, and what `fill` returns.
    pub(crate) fn filled<T>(
        curve: Curve,
        wires: usize,
        fill: impl FnOnce(&mut [[u8; SCALAR_BYTES]]) -> T,
    ) -> (Self, T) {
        let mut words = Zeroizing::new(vec![0; wires * SCALAR_BYTES / 8].into_boxed_slice());
        let result = fill(bytemuck::cast_slice_mut(&mut words));
        (Witness { name: UNNAMED.to_owned(), curve, values: Values::Own(words) }, result)
    }

    fn read(source: &dyn Source, name: &str) -> Result<Self> {
        let (curve, values) = Self::locate(source, name)?;
        let wires = values.size() as usize / SCALAR_BYTES;
        let (witness, read) =
            Self::filled(curve, wires, |own| values.read_at(0, own.as_flattened_mut()));
        read?;
        Witness { name: name.to_owned(), ..witness }.checked()
    }

    /// Reads a file's headers, and finds its values.
    fn locate<'a>(source: &'a dyn Source, name: &str) -> Result<(Curve, Section<'a>)> {
        let sections = Sections::read(source, name, &WTNS)?;
        let mut header = sections.get(source, name, HEADER)?.reader(name);
        let (prime, wires) = (header.prime()?, header.u32()?);
        let is_ours = |curve: &&Curve| prime == prime_bytes(&curve.scalar_field().modulus().prime);
        let Some(&curve) = Curve::ALL.iter().find(is_ours) else {
            let cause = "its field is the scalar field of neither bn254 nor bls12-381";
            return Err(Error::input(name, cause));
        };
        let values = sections.get(source, name, VALUES)?;
        ensure!(
            values.size() == u64::from(wires) * SCALAR_BYTES as u64,
            name,
            "damaged: it claims {wires} values but holds {} bytes of them",
            values.size()
        );
        Ok((curve, values))
    }

    fn checked(self) -> Result<Self> {
        let prime = self.curve.scalar_field().modulus().prime;
        if let Some(wire) = self.values().iter().position(|value| !is_reduced(value, &prime)) {
            let cause = format_args!("the value of wire {wire} is not below the field's prime");
            return Err(Error::input(&self.name, cause));
        }
        let is_one = matches!(self.values().first(), Some([1, rest @ ..]) if *rest == [0; 31]);
        ensure!(is_one, &self.name, "wire 0 must hold 1");
        Ok(self)
    }

    /// The curve over whose scalar field the values lie.
    pub fn curve(&self) -> Curve {
        self.curve
    }

    /// The wires' values, as little-endian integers.
    pub fn values(&self) -> &[[u8; SCALAR_BYTES]] {
        match &self.values {
            Values::Own(words) => bytemuck::cast_slice(words),
            Values::Held(owner, range) => (**owner).as_ref()[range.clone()].as_chunks().0,
        }
    }

    /// Copies the values to a device, for [`ProvingKey::compute`](crate::ProvingKey::compute).
    pub fn upload(&self, queue: &Queue) -> Result<Buffer> {
        let values = self.values();
        let wires = queue.alloc(self.curve.scalar_field(), values.len(), 1, "the witness")?;
        queue.upload(wires.view(), values.as_flattened(), Encoding::Canonical)?;
        Ok(wires)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn public_signals(&self, count: usize) -> PublicSignals {
        PublicSignals::from_le_bytes(&self.values()[1..][..count])
    }

    /// Writes a `.wtns` file.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let wires = u32::try_from(self.values().len()).map_err(io::Error::other)?;
        let mut header = prime_bytes(&self.curve.scalar_field().modulus().prime);
        header.extend(wires.to_le_bytes());
        WTNS.write_header(out, 2)?;
        for (id, bytes) in [(HEADER, &header[..]), (VALUES, self.values().as_flattened())] {
            write_section_header(out, id, bytes.len() as u64)?;
            out.write_all(bytes)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Witness")
            .field("curve", &self.curve)
            .field("wires", &self.values().len())
            .finish_non_exhaustive()
    }
}
