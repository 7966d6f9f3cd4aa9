//! Witnesses, and their `.wtns` format.

use std::fmt;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use lockstep_backend_api::{Buffer, ByteSize, Curve, Encoding, Queue, Source};
use lockstep_files::{Reader, Text};
use zeroize::Zeroizing;

use super::container::{Section, Sections, WTNS, prime_bytes, write_section_header};
use super::source;
use super::witness_json::{self, Array, Value};
use crate::curve::{SCALAR_BYTES, is_reduced};
use crate::error::ensure;
use crate::{Error, PublicSignals, Result, Zkey};

const HEADER: u32 = 1;
const VALUES: u32 = 2;
const UNNAMED: &str = "the witness";
/// How far a pipe may go past the size of the key's witness. One of another circuit that ends within
/// this is refused for its count, which says more.
const PIPE_SLACK: u64 = 64 << 20;

/// The values of all wires of a circuit, in host memory. They are wiped on drop.
pub struct Witness {
    name: String,
    /// JSON names none, and its values are not known to be reduced.
    curve: Option<Curve>,
    values: Values,
}

/// Plain little-endian integers.
enum Values {
    /// In words, because those are wiped faster than bytes.
    Own(Zeroizing<Box<[u64]>>),
    /// A range of a file's bytes.
    Held(Box<dyn AsRef<[u8]> + Send + Sync>, Range<usize>),
}

/// What is known of a witness before its values are read.
struct Shape<'a> {
    name: &'a str,
    curve: Option<Curve>,
    wires: usize,
}

impl Shape<'_> {
    fn fits(&self, file: &str, kind: &str, curve: Curve, wires: usize) -> Result<()> {
        if let Some(own) = self.curve.filter(|&own| own != curve) {
            let cause =
                format_args!("it is over the field of {own}, but {file} is {kind} for {curve}");
            return Err(Error::input(self.name, cause));
        }
        if self.wires != wires {
            let (witness, key) = (self.name.to_owned(), file.to_owned());
            return Err(Error::WitnessLength { witness, key, found: self.wires, expected: wires });
        }
        Ok(())
    }
}

impl Witness {
    /// Reads a `.wtns` file or snarkjs's JSON array, either of which may be a pipe.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_bounded(path.as_ref(), None)
    }

    /// Like [`open`](Self::open), and checks that the witness fits a key, whose curve it takes. One
    /// that is too long for the key is refused before memory is taken for its values.
    pub fn open_for(path: impl AsRef<Path>, key: &Zkey) -> Result<Self> {
        let witness = Self::open_bounded(path.as_ref(), Some(key))?;
        key.check(&witness)?;
        // JSON's values are now known to be reduced, and need not be checked again.
        Ok(Witness { curve: Some(key.curve()), ..witness })
    }

    fn open_bounded(path: &Path, key: Option<&Zkey>) -> Result<Self> {
        let name = path.display().to_string();
        let refuse = |cause| Error::input(&name, cause);
        let mut reader = Reader::open(path).map_err(refuse)?;
        let fits = |curve, wires| match key {
            Some(key) => Shape { name: &name, curve, wires }.fits(
                key.name(),
                "a key",
                key.curve(),
                key.wires(),
            ),
            None => Ok(()),
        };
        let is_blank = Text::first_mark(reader.start().map_err(refuse)?).is_none();
        if !witness_json::is_array(
            reader.up_to(if is_blank { 1 << 20 } else { 0 }).map_err(refuse)?,
        ) {
            let room = |key: &Zkey| (Self::file_bytes(key.wires()) + PIPE_SLACK) >> 20 << 20;
            let source = source::adopt(reader, &name, &WTNS, key.map_or(u64::MAX, room))?;
            let (curve, values) = Self::locate(&*source, &name)?;
            fits(Some(curve), values.size() as usize / SCALAR_BYTES)?;
            return Self::read(&name, (curve, values));
        }
        let limit = witness_json::max_file_bytes(key.map(Zkey::wires));
        let array = Array::new(&name, reader.finish(limit).map_err(refuse)?)?;
        fits(None, array.len)?;
        Self::filled(&name, None, array.len, &|own| array.read(own))
    }

    /// Reads the bytes of a `.wtns` file or of snarkjs's JSON array.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match witness_json::is_array(bytes) {
            true => Self::read_json(bytes, UNNAMED),
            false => Self::read(UNNAMED, Self::locate(&bytes, UNNAMED)?),
        }
    }

    /// Like [`from_bytes`](Self::from_bytes), but the values of a `.wtns` file are not copied.
    /// Wiping the bytes is left to their owner's `Drop`.
    pub fn from_owner(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        let bytes = owner.as_ref();
        if witness_json::is_array(bytes) {
            return Self::read_json(bytes, UNNAMED);
        }
        let (curve, values) = Self::locate(&bytes, UNNAMED)?;
        let range = values.start() as usize..(values.start() + values.size()) as usize;
        let values = Values::Held(Box::new(owner), range);
        Witness { name: UNNAMED.to_owned(), curve: Some(curve), values }.checked()
    }

    /// The size of a `.wtns` file of so many wires, as circom and snarkjs write it.
    pub fn file_bytes(wires: usize) -> u64 {
        WTNS.file_bytes(&[8 + SCALAR_BYTES as u64, wires as u64 * SCALAR_BYTES as u64])
    }

    /// Takes the wires' values, as 32-byte little-endian integers below the order of the curve's
    /// groups. Wire 0 is 1, and the public signals follow it.
    pub fn from_values(curve: Curve, values: &[[u8; SCALAR_BYTES]]) -> Result<Self> {
        Self::filled(UNNAMED, Some(curve), values.len(), &|own| {
            own.copy_from_slice(values);
            Ok(())
        })
    }

    /// Takes values that are known to be sound.
    pub(crate) fn from_words(curve: Curve, words: Box<[u64]>) -> Self {
        Witness { name: UNNAMED.to_owned(), curve: Some(curve), values: Values::Own(words.into()) }
    }

    /// A witness whose values `fill` writes.
    fn filled(
        name: &str,
        curve: Option<Curve>,
        wires: usize,
        fill: &dyn Fn(&mut [Value]) -> Result<()>,
    ) -> Result<Self> {
        let words = bytemuck::allocation::try_zeroed_slice_box(wires * (SCALAR_BYTES / 8));
        let mut words = Zeroizing::new(words.map_err(|()| {
            let size = ByteSize(wires as u64 * SCALAR_BYTES as u64);
            Error::input(name, format_args!("too little host memory for its {size} of values"))
        })?);
        fill(bytemuck::cast_slice_mut(&mut words))?;
        Witness { name: name.to_owned(), curve, values: Values::Own(words) }.checked()
    }

    fn read(name: &str, (curve, values): (Curve, Section<'_>)) -> Result<Self> {
        let wires = values.size() as usize / SCALAR_BYTES;
        Self::filled(
            name,
            Some(curve),
            wires,
            &|own| Ok(values.read_at(0, own.as_flattened_mut())?),
        )
    }

    fn read_json(bytes: &[u8], name: &str) -> Result<Self> {
        let array = Array::new(name, bytes)?;
        Self::filled(name, None, array.len, &|own| array.read(own))
    }

    /// Reads a file's headers, and finds its values.
    fn locate<'a>(source: &'a dyn Source, name: &str) -> Result<(Curve, Section<'a>)> {
        let sections = Sections::read(source, name, &WTNS)?;
        let mut header = sections.get(source, name, HEADER)?.reader(name);
        let (curve, wires) = (header.scalar_field()?, header.u32()?);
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
        self.curve.map_or(Ok(()), |curve| self.check_reduced(curve))?;
        let is_one = matches!(self.values().first(), Some([1, rest @ ..]) if *rest == [0; 31]);
        ensure!(is_one, &self.name, "wire 0 must hold 1");
        Ok(self)
    }

    fn check_reduced(&self, curve: Curve) -> Result<()> {
        let prime = curve.scalar_field().modulus().prime;
        if let Some(wire) = self.values().iter().position(|value| !is_reduced(value, &prime)) {
            let cause = format_args!("the value of wire {wire} is not below the field's prime");
            return Err(Error::input(&self.name, cause));
        }
        Ok(())
    }

    /// Checks that it belongs to a circuit of this field and size, which `file` holds as `kind`.
    pub(crate) fn check_fit(
        &self,
        file: &str,
        kind: &str,
        curve: Curve,
        wires: usize,
    ) -> Result<()> {
        let shape = Shape { name: &self.name, curve: self.curve, wires: self.values().len() };
        shape.fits(file, kind, curve, wires)?;
        if self.curve.is_none() { self.check_reduced(curve) } else { Ok(()) }
    }

    /// The curve over whose scalar field the values lie. JSON names none, and so fits the key of
    /// any curve whose field holds its values.
    pub fn curve(&self) -> Option<Curve> {
        self.curve
    }

    /// The same witness, over the scalar field of `curve`. It fails if it names another curve, or
    /// if a value is too large.
    pub fn over(self, curve: Curve) -> Result<Self> {
        self.check_fit("it", "wanted", curve, self.values().len())?;
        Ok(Witness { curve: Some(curve), ..self })
    }

    /// The wires' values, as little-endian integers.
    pub fn values(&self) -> &[[u8; SCALAR_BYTES]] {
        match &self.values {
            Values::Own(words) => bytemuck::cast_slice(words),
            Values::Held(owner, range) => (**owner).as_ref()[range.clone()].as_chunks().0,
        }
    }

    /// Copies the values to a device, for [`ProvingKey::compute`](crate::ProvingKey::compute) with
    /// a key on `curve`.
    pub fn upload(&self, queue: &Queue, curve: Curve) -> Result<Buffer> {
        let values = self.values();
        self.check_fit("it", "wanted", curve, values.len())?;
        let wires = queue.alloc(curve.scalar_field(), values.len(), 1, "the witness")?;
        queue.upload(wires.view(), values.as_flattened(), Encoding::Canonical)?;
        Ok(wires)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn public_signals(&self, count: usize) -> PublicSignals {
        PublicSignals::from_le_bytes(&self.values()[1..][..count])
    }

    /// Writes a `.wtns` file. One that was read from JSON first needs [a curve](Self::over).
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let wires = u32::try_from(self.values().len()).map_err(io::Error::other)?;
        let curve = self.curve.ok_or_else(|| io::Error::other("the witness names no curve"))?;
        let mut header = prime_bytes(&curve.scalar_field().modulus().prime);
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
