//! The container of `.zkey`, `.wtns` and `.r1cs` files: a magic word, a version and numbered
//! sections.

use std::io::{self, Write};

use lockstep_backend_api::{self as api, Curve, Source};
use lockstep_files::{Text, recognise};

use crate::error::ensure;
use crate::{Error, Result};

/// Far more than any writer makes. It bounds the work that a damaged header can ask for.
const MAX_SECTIONS: u32 = 1024;
const FILE_HEADER_BYTES: u64 = 12;
const SECTION_HEADER_BYTES: u64 = 12;
/// The most that a [`Reader`] reads ahead.
const WINDOW_BYTES: u64 = 1 << 16;

/// A kind of container.
pub(crate) struct Kind {
    magic: &'static [u8; 4],
    version: u32,
    description: &'static str,
    is_secret: bool,
}

pub(crate) const ZKEY: Kind =
    Kind { magic: b"zkey", version: 1, description: "a proving key (.zkey)", is_secret: false };
pub(crate) const WTNS: Kind =
    Kind { magic: b"wtns", version: 2, description: "a witness (.wtns)", is_secret: true };
pub(crate) const R1CS: Kind = Kind {
    magic: b"r1cs",
    version: 1,
    description: "a constraint system (.r1cs)",
    is_secret: false,
};

impl Kind {
    /// Reads a pipe to the end of its last section, or until it is plainly no such file. What is
    /// wrong with it is left to [`Sections::read`], unless it goes on past `limit` bytes.
    pub fn drain(
        &self,
        pipe: &mut lockstep_files::Reader,
        limit: u64,
    ) -> lockstep_files::Result<()> {
        if !pipe.start()?.starts_with(self.magic) {
            return Ok(());
        }
        if !self.is_secret {
            pipe.declassify();
        }
        // The integer of `len` bytes that ends at `end`, unless the pipe ends first.
        let mut integer = |end: u64, len: u64| {
            let bytes = if end > limit { pipe.finish(limit)? } else { pipe.up_to(end)? };
            let field =
                (bytes.len() as u64 >= end).then(|| &bytes[(end - len) as usize..end as usize]);
            let push = |value, &byte: &u8| value << 8 | u64::from(byte);
            Ok::<_, String>(field.map(|field| field.iter().rfold(0, push)))
        };
        let count = integer(FILE_HEADER_BYTES, 4)?.filter(|&count| count <= MAX_SECTIONS.into());
        let mut end = FILE_HEADER_BYTES;
        for _ in 0..count.unwrap_or(0) {
            end = end.saturating_add(SECTION_HEADER_BYTES);
            let Some(len) = integer(end, 8)? else { return Ok(()) };
            end = end.saturating_add(len);
        }
        integer(end, 0).map(drop)
    }

    pub fn write_header(&self, out: &mut dyn Write, sections: u32) -> io::Result<()> {
        out.write_all(&[*self.magic, self.version.to_le_bytes(), sections.to_le_bytes()].concat())
    }

    /// The size of a file whose sections have these lengths.
    pub fn file_bytes(&self, sections: &[u64]) -> u64 {
        FILE_HEADER_BYTES + sections.iter().map(|len| SECTION_HEADER_BYTES + len).sum::<u64>()
    }
}

pub(crate) fn write_section_header(out: &mut dyn Write, id: u32, len: u64) -> io::Result<()> {
    out.write_all(&id.to_le_bytes())?;
    out.write_all(&len.to_le_bytes())
}

/// A prime as headers hold it: its length in bytes, then its bytes.
pub(crate) fn prime_bytes(prime: &[u64]) -> Vec<u8> {
    [&(size_of_val(prime) as u32).to_le_bytes(), bytemuck::cast_slice(prime)].concat()
}

/// Where the sections of one file lie. All lie inside it.
#[derive(Clone, Debug)]
pub(crate) struct Sections(Vec<(u32, u64, u64)>);

impl Sections {
    pub fn read(source: &dyn Source, name: &str, kind: &Kind) -> Result<Self> {
        let size = source.size();
        let mut start = vec![0; size.min(64) as usize];
        source.read_at(0, &mut start)?;
        if !start.starts_with(kind.magic) {
            let found = recognise(&start).or(match Text::first_mark(&start) {
                Some(b'{') if kind.magic == WTNS.magic => {
                    Some("JSON, but not an array; a circuit's input needs its witness generator")
                }
                Some(b'{' | b'[') => Some("JSON"),
                _ => None,
            });
            let found = found.map(|found| format!(": it is {found}")).unwrap_or_default();
            return Err(Error::input(name, format_args!("not {}{found}", kind.description)));
        }

        let truncated = |place: &str| format!("truncated: it ends after {size} bytes, in {place}");
        ensure!(size >= FILE_HEADER_BYTES, name, "{}", truncated("its header"));
        // Nothing is read ahead, since what follows a header may be secret.
        let whole = Section { source, start: 0, len: size };
        let mut header = whole.part(4, 8).reader(name);
        let (version, count) = (header.u32()?, header.u32()?);
        let newest = kind.version;
        ensure!(
            (1..=newest).contains(&version),
            name,
            "unknown format version {version} (the newest known is {newest})"
        );
        ensure!(count <= MAX_SECTIONS, name, "damaged: it claims {count} sections");

        let (mut sections, mut at) = (Vec::new(), FILE_HEADER_BYTES);
        for _ in 0..count {
            ensure!(size - at >= SECTION_HEADER_BYTES, name, "{}", truncated("a section's header"));
            let mut header = whole.part(at, SECTION_HEADER_BYTES).reader(name);
            let (id, len) = (header.u32()?, u64::from_le_bytes(header.array()?));
            at += SECTION_HEADER_BYTES;
            ensure!(
                len <= size - at,
                name,
                "{}",
                truncated(&format!("section {id}, which claims {len} bytes"))
            );
            sections.push((id, at, len));
            at += len;
        }
        Ok(Sections(sections))
    }

    /// The one section with this id.
    pub fn get<'a>(&self, source: &'a dyn Source, name: &str, id: u32) -> Result<Section<'a>> {
        let mut found = self.0.iter().filter(|section| section.0 == id);
        let Some(&(_, start, len)) = found.next() else {
            return Err(Error::input(name, format_args!("damaged: section {id} is missing")));
        };
        ensure!(found.next().is_none(), name, "damaged: section {id} occurs twice");
        Ok(Section { source, start, len })
    }
}

/// The bytes of one section.
#[derive(Clone, Copy)]
pub(crate) struct Section<'a> {
    source: &'a dyn Source,
    start: u64,
    len: u64,
}

impl<'a> Section<'a> {
    /// The offset of its first byte in the file.
    pub fn start(self) -> u64 {
        self.start
    }

    /// Some of its bytes.
    pub fn part(self, offset: u64, len: u64) -> Self {
        Section { start: self.start + offset, len, ..self }
    }

    /// Reads the section from its start. `name` is the file's.
    pub fn reader(self, name: &'a str) -> Reader<'a> {
        Reader { section: self, name, at: 0, window: Vec::new(), used: 0 }
    }
}

impl Source for Section<'_> {
    fn size(&self) -> u64 {
        self.len
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> api::Result<()> {
        self.source.read_at(self.start + offset, into)
    }
}

/// Reads the fields of a section one after another.
pub(crate) struct Reader<'a> {
    section: Section<'a>,
    name: &'a str,
    /// The offset of the next field.
    at: u64,
    /// Bytes that were read ahead, and how many of them lie before the next field.
    window: Vec<u8>,
    used: usize,
}

impl Reader<'_> {
    /// The next field, which must be small.
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&[u8]> {
        if self.window.len() - self.used < len {
            self.read_ahead(len)?;
        }
        (self.at, self.used) = (self.at + len as u64, self.used + len);
        Ok(&self.window[self.used - len..self.used])
    }

    fn read_ahead(&mut self, least: usize) -> Result<()> {
        let left = self.section.len - self.at;
        ensure!(least as u64 <= left, self.name, "damaged: a section is too short for its fields");
        self.window.resize(least.max(left.min(WINDOW_BYTES) as usize), 0);
        self.used = 0;
        Ok(self.section.read_at(self.at, &mut self.window)?)
    }

    /// Whether every byte has been taken.
    pub fn is_done(&self) -> bool {
        self.at == self.section.len
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.take(N)?;
        Ok(std::array::from_fn(|index| bytes[index]))
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// A prime, in the form of [`prime_bytes`].
    pub fn prime(&mut self) -> Result<Vec<u8>> {
        let len = self.u32()?;
        ensure!(len <= 1024, self.name, "damaged: it claims a prime of {len} bytes");
        Ok([&len.to_le_bytes()[..], self.take(len as usize)?].concat())
    }

    /// The curve whose scalar field has the next prime.
    pub fn scalar_field(&mut self) -> Result<Curve> {
        let prime = self.prime()?;
        let is_ours = |curve: &Curve| prime == prime_bytes(&curve.scalar_field().modulus().prime);
        Curve::ALL.iter().copied().find(is_ours).ok_or_else(|| {
            Error::input(self.name, "its field is the scalar field of neither bn254 nor bls12-381")
        })
    }
}
