//! The file of a reference string: a header, three points of G2, the points of G1, and the BLAKE3
//! hash of all that. Points are in their stored form. `docs/formats.md` has the layout.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use ark_ff::PrimeField;
use lockstep_backend_api::Curve;
use lockstep_backend_api::ark::{Stored, from_stored, to_stored};

use super::{NAME, ReferenceString, check_size, point_error, reserve};
use crate::error::ensure;
use crate::{ArkCurve, Error, Result, Size};

const MAGIC: &[u8; 8] = b"LOCKSRS\n";
const VERSION: u32 = 1;
/// The one flag: the trapdoor is known.
const INSECURE: u32 = 1;
const NAME_BYTES: usize = 16;
const HEADER_BYTES: usize = 48;
/// The points in one read or write.
const CHUNK: usize = 1 << 14;

const UNREDUCED: &str = "has a coordinate that is not below the field's prime";

fn padded_name(curve: Curve) -> [u8; NAME_BYTES] {
    std::array::from_fn(|index| curve.name().as_bytes().get(index).copied().unwrap_or(0))
}

/// Hashes what it reads.
struct Reader<'a> {
    name: &'a str,
    input: &'a mut dyn Read,
    hasher: blake3::Hasher,
}

impl Reader<'_> {
    /// Fewer bytes only at the end of the input.
    fn up_to(&mut self, len: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(len);
        let read = (&mut self.input).take(len as u64).read_to_end(&mut bytes);
        read.map_err(|error| Error::input(self.name, format_args!("cannot read it: {error}")))?;
        self.hasher.update(&bytes);
        Ok(bytes)
    }

    fn bytes(&mut self, len: usize) -> Result<Vec<u8>> {
        let bytes = self.up_to(len)?;
        ensure!(bytes.len() == len, self.name, "truncated: it ends before its checksum does");
        Ok(bytes)
    }

    fn integer(&mut self, len: usize) -> Result<u64> {
        Ok(self.bytes(len)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// The size, and whether the string is insecure.
    fn header(&mut self, curve: Curve) -> Result<(Size, bool)> {
        let name = self.name;
        let magic = self.up_to(MAGIC.len())?;
        ensure!(!magic.is_empty(), name, "it is empty");
        ensure!(magic == MAGIC, name, "it is not a Lockstep reference string");
        let version = self.integer(4)?;
        ensure!(
            version == VERSION.into(),
            name,
            "its version is {version}, and this Lockstep reads {VERSION}"
        );
        let flags = self.integer(4)?;
        ensure!(flags <= INSECURE.into(), name, "damaged: its header has unknown flags");
        let named = self.bytes(NAME_BYTES)?;
        match Curve::ALL.iter().find(|&&known| named == padded_name(known)) {
            Some(&found) => ensure!(found == curve, name, "it is for {found}, not {curve}"),
            None => return Err(Error::input(name, "damaged: its header names no known curve")),
        }
        let mut len = || Ok::<_, Error>(self.integer(8)?.try_into().unwrap_or(usize::MAX));
        let size = Size::new(len()?, len()?);
        check_size(name, size).map(|()| (size, flags == INSECURE.into()))
    }

    fn finish(mut self) -> Result<()> {
        let (name, hash) = (self.name, self.hasher.finalize());
        let stated = self.bytes(blake3::OUT_LEN)?;
        ensure!(hash == stated[..], name, "damaged: its checksum does not match its contents");
        ensure!(self.up_to(1)?.is_empty(), name, "damaged: there are bytes after its checksum");
        Ok(())
    }
}

/// The index of the first coordinate that is not below the prime.
fn find_unreduced(bytes: &[u8], prime: &[u64]) -> Option<usize> {
    bytes.chunks_exact(size_of_val(prime)).position(|coordinate| {
        let limbs = coordinate.as_chunks().0.iter().map(|&limb| u64::from_le_bytes(limb));
        limbs.rev().ge(prime.iter().rev().copied())
    })
}

impl<E: ArkCurve> ReferenceString<E> {
    /// Reads a file that [`save`](Self::save) wrote, and checks it as [`new`](Self::new) does.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let mut file = File::open(path)
            .map_err(|error| Error::input(&name, format_args!("cannot read it: {error}")))?;
        let len = file.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
        Self::read(&name, &mut file, len)
    }

    /// Like [`open`](Self::open), for a file in memory.
    pub fn from_bytes(mut bytes: &[u8]) -> Result<Self> {
        let len = bytes.len() as u64;
        Self::read(NAME, &mut bytes, Some(len))
    }

    /// A pipe has no `len`. Memory is then taken only as its points arrive.
    fn read(name: &str, input: &mut dyn Read, len: Option<u64>) -> Result<Self> {
        let mut reader = Reader { name, input, hasher: blake3::Hasher::new() };
        let (size, insecure) = reader.header(E::CURVE)?;
        let (g1_bytes, g2_bytes) = (E::G1Affine::BYTES, 3 * E::G2Affine::BYTES);
        let expected = (size.x as u128 * size.y as u128)
            .saturating_mul(g1_bytes as u128)
            .saturating_add((HEADER_BYTES + g2_bytes + blake3::OUT_LEN) as u128);
        if let Some(len) = len.map(u128::from).filter(|&len| len != expected) {
            let fault = if len < expected { "truncated" } else { "damaged" };
            let cause = format!("{fault}: it has {len} bytes, and {size} points take {expected}");
            return Err(Error::input(name, cause));
        }

        let (modulus, g2) = (E::BaseField::MODULUS, reader.bytes(g2_bytes)?);
        let (prime, mut unreduced) = (modulus.as_ref(), None);
        let mut points = reserve(name, len.map_or(0, |_| size.len()))?;
        while points.len() < size.len() {
            let count = CHUNK.min(size.len() - points.len());
            let bytes = reader.bytes(count * g1_bytes)?;
            ensure!(
                points.try_reserve(count).is_ok(),
                name,
                "too little host memory for its points"
            );
            let found = find_unreduced(&bytes, prime);
            unreduced = unreduced.or(found.map(|coordinate| points.len() + coordinate / 2));
            points.extend(from_stored::<E::G1Affine>(&bytes));
        }
        // Damage is the likeliest cause of a bad point, so the checksum speaks first.
        reader.finish()?;
        if let Some(index) = unreduced {
            return Err(point_error(name, size, index, UNREDUCED));
        }
        ensure!(find_unreduced(&g2, prime).is_none(), name, "a point of G2 {UNREDUCED}");
        let g2 = [0, 1, 2].map(|index| Stored::read_stored(&g2[index * E::G2Affine::BYTES..]));
        let string = Self::assemble(name, size, points, g2)?;
        ensure!(
            string.verifying_key.g2 == g2,
            name,
            "damaged: it has a point of G2 for a variable that a size of {size} lacks"
        );
        Ok(ReferenceString { insecure, ..string.checked(name)? })
    }

    fn write(&self, output: &mut dyn Write) -> io::Result<()> {
        let flags = if self.insecure { INSECURE } else { 0 };
        let header = [
            &MAGIC[..],
            &VERSION.to_le_bytes(),
            &flags.to_le_bytes(),
            &padded_name(E::CURVE),
            &(self.size.x as u64).to_le_bytes(),
            &(self.size.y as u64).to_le_bytes(),
            &to_stored(&self.verifying_key.g2),
        ];
        let mut hasher = blake3::Hasher::new();
        for bytes in [header.concat()].into_iter().chain(self.points.chunks(CHUNK).map(to_stored)) {
            hasher.update(&bytes);
            output.write_all(&bytes)?;
        }
        output.write_all(hasher.finalize().as_bytes())
    }

    /// The bytes of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes).expect("writing to memory does not fail");
        bytes
    }

    /// Writes its file. What was at `path` stays until the new file is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        replace(path, &|file| self.write(file)).map_err(|error| {
            Error::input(&path.display().to_string(), format_args!("cannot write it: {error}"))
        })
    }
}

/// Where the links from `path` end, whether or not a file is there yet.
fn target_of(path: &Path) -> io::Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MAX_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.set_file_name(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Writes a file beside `path`, or beside what it links to, and renames it. A pipe or a device is
/// written as it is.
fn replace(path: &Path, write: &dyn Fn(&mut File) -> io::Result<()>) -> io::Result<()> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&mut File::create(path)?);
    }
    let path = target_of(path)?;
    // Unlike a temporary file's, these permissions are those of any new file.
    let create = |path: &Path| File::create_new(path);
    let mut staged = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    old.map_or(Ok(()), |old| staged.as_file().set_permissions(old.permissions()))?;
    write(staged.as_file_mut())?;
    staged.as_file().sync_all()?;
    staged.persist(&path).map(drop).map_err(|error| error.error)
}
