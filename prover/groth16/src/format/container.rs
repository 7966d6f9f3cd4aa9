//! The container of `.zkey` and `.wtns` files: a magic word, a version and numbered sections.

use std::io::{self, Write};

use lockstep_backend_api::{self as api, Source};

use super::recognise;
use crate::error::ensure;
use crate::{Error, Result};

/// Far more than any writer makes. It bounds the work that a damaged header can ask for.
const MAX_SECTIONS: u32 = 1024;
const FILE_HEADER_BYTES: u64 = 12;
const SECTION_HEADER_BYTES: u64 = 12;

/// A kind of container.
pub(crate) struct Kind {
    magic: &'static [u8; 4],
    version: u32,
    description: &'static str,
}

pub(crate) const ZKEY: Kind =
    Kind { magic: b"zkey", version: 1, description: "a proving key (.zkey)" };
pub(crate) const WTNS: Kind = Kind { magic: b"wtns", version: 2, description: "a witness (.wtns)" };

impl Kind {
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
            let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
            let is_json = matches!(text.trim_ascii_start().first(), Some(b'{' | b'['));
            let found = recognise(&start).or(is_json.then_some("JSON"));
            let found = found.map(|found| format!(": it is {found}")).unwrap_or_default();
            return Err(Error::input(name, format_args!("not {}{found}", kind.description)));
        }

        let truncated = |place: &str| format!("truncated: it ends after {size} bytes, in {place}");
        ensure!(size >= FILE_HEADER_BYTES, name, "{}", truncated("its header"));
        let mut file = Reader { section: Section { source, start: 0, len: size }, name, at: 4 };
        let (version, count) = (file.u32()?, file.u32()?);
        let newest = kind.version;
        ensure!(
            (1..=newest).contains(&version),
            name,
            "unknown format version {version} (the newest known is {newest})"
        );
        ensure!(count <= MAX_SECTIONS, name, "damaged: it claims {count} sections");

        let mut sections = Vec::new();
        for _ in 0..count {
            let left = size - file.at;
            ensure!(left >= SECTION_HEADER_BYTES, name, "{}", truncated("a section's header"));
            let (id, len) = (file.u32()?, u64::from_le_bytes(file.array()?));
            ensure!(
                len <= size - file.at,
                name,
                "{}",
                truncated(&format!("section {id}, which claims {len} bytes"))
            );
            sections.push((id, file.at, len));
            file.at += len;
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
        Reader { section: self, name, at: 0 }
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
    at: u64,
}

impl Reader<'_> {
    pub fn bytes(&mut self, len: usize) -> Result<Vec<u8>> {
        let fits = len as u64 <= self.section.len - self.at;
        ensure!(fits, self.name, "damaged: a section is too short for its fields");
        let mut bytes = vec![0; len];
        self.section.read_at(self.at, &mut bytes)?;
        self.at += len as u64;
        Ok(bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.bytes(N)?;
        Ok(std::array::from_fn(|index| bytes[index]))
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// A prime, in the form of [`prime_bytes`].
    pub fn prime(&mut self) -> Result<Vec<u8>> {
        let len = self.u32()?;
        ensure!(len <= 1024, self.name, "damaged: it claims a prime of {len} bytes");
        Ok([&len.to_le_bytes()[..], &self.bytes(len as usize)?].concat())
    }
}
