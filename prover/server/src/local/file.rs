//! The file of one stored job: a header, the [`Receipt`], a slot for the [`Outcome`], and the witness
//! or input. `docs/formats.md` has the layout.
//!
//! The slot is written when the job is accepted, so ending a job needs no free space.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::folder::{private_file, sync_folder};
use crate::job::{Outcome, Receipt};

const MAGIC: &[u8; 4] = b"lsjb";
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 24;
const SLOT_HEADER_BYTES: usize = 4 + blake3::OUT_LEN;
const PAGE_BYTES: usize = 4096;

pub(super) const EXTENSION: &str = "job";
/// A file has this extension until all of it is on the disk.
pub(super) const PARTIAL_EXTENSION: &str = "part";

/// Where the parts of a job's file lie.
#[derive(Clone, Debug)]
pub(super) struct JobFile {
    path: PathBuf,
    slot_start: u64,
    payload_start: u64,
    payload_bytes: Option<u64>,
    restarts: u8,
}

impl JobFile {
    /// Stores a job durably, with room for an outcome of `outcome_bytes`, or leaves nothing.
    pub fn create(
        folder: &Path,
        receipt: &Receipt,
        outcome_bytes: usize,
        payload: &[u8],
    ) -> io::Result<Self> {
        let text = serde_json::to_vec(receipt)?;
        let slot_start = HEADER_BYTES + text.len();
        let payload_start =
            (slot_start + SLOT_HEADER_BYTES + outcome_bytes + 1).next_multiple_of(PAGE_BYTES);
        let mut head = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        for len in [text.len(), payload_start - slot_start] {
            head.extend(u32::try_from(len).map_err(io::Error::other)?.to_le_bytes());
        }
        head.extend((payload.len() as u64).to_le_bytes());
        head.extend(text);
        head.resize(payload_start, 0);

        let path = folder.join(format!("{}.{EXTENSION}", receipt.id));
        let partial = path.with_extension(PARTIAL_EXTENSION);
        let write = || {
            let mut file = private_file().create_new(true).open(&partial)?;
            file.write_all(&head)?;
            file.write_all(payload)?;
            file.sync_data()?;
            fs::rename(&partial, &path)?;
            sync_folder(folder)
        };
        write().inspect_err(|_| {
            let _ = (fs::remove_file(&partial), fs::remove_file(&path));
        })?;
        let (slot_start, payload_start) = (slot_start as u64, payload_start as u64);
        Ok(JobFile {
            path,
            slot_start,
            payload_start,
            payload_bytes: Some(payload.len() as u64),
            restarts: 0,
        })
    }

    /// Reads a job's receipt and, if it has ended, its outcome.
    pub fn open(path: PathBuf) -> io::Result<(Self, Receipt, Option<Outcome>)> {
        let mut file = File::open(&path)?;
        let mut header = [0; HEADER_BYTES];
        file.read_exact(&mut header)?;
        let word = |index: usize| {
            u64::from(u32::from_le_bytes(std::array::from_fn(|byte| header[4 * index + byte])))
        };
        if !header.starts_with(MAGIC) {
            return Err(io::Error::other("it is not a stored job"));
        }
        if word(1) != u64::from(VERSION) {
            let cause = format!("its format has version {}, and {VERSION} is known", word(1));
            return Err(io::Error::other(cause));
        }
        let slot_start = HEADER_BYTES as u64 + word(2);
        let payload_start = slot_start + word(3);
        let Some(held) = file.metadata()?.len().checked_sub(payload_start) else {
            return Err(io::Error::other("it is truncated"));
        };
        let mut head = vec![0; payload_start as usize - HEADER_BYTES];
        file.read_exact(&mut head)?;
        let (receipt, slot) = head.split_at(word(2) as usize);
        let (&restarts, slot) = slot.split_last().ok_or(io::Error::other("it has no slot"))?;
        // Serde's own complaint might quote the job's id.
        let receipt: Receipt = serde_json::from_slice(receipt)
            .map_err(|_| io::Error::other("its description is damaged"))?;
        if path.file_stem().is_none_or(|name| *name != *receipt.id.to_string()) {
            return Err(io::Error::other("it holds the job of another name"));
        }
        let payload_bytes = Some(word(4) | word(5) << 32).filter(|&claimed| claimed <= held);
        let job = JobFile { path, slot_start, payload_start, payload_bytes, restarts };
        Ok((job, receipt, read_slot(slot)))
    }

    /// The length of the witness or input, unless the file does not hold all of it.
    pub fn payload_bytes(&self) -> Option<u64> {
        self.payload_bytes
    }

    /// How many earlier servers took the job up at their start, and died before it ended.
    pub fn restarts(&self) -> u8 {
        self.restarts
    }

    /// Sets what the next server reads as [`restarts`](Self::restarts). It is not synced, since a
    /// loss of power is not the job's doing.
    pub fn leave_restarts(&self, restarts: u8) -> io::Result<()> {
        let mut file = private_file().open(&self.path)?;
        file.seek(SeekFrom::Start(self.payload_start - 1))?;
        file.write_all(&[restarts])
    }

    /// The file, at the start of the witness or input.
    pub fn payload(&self) -> io::Result<File> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.payload_start))?;
        Ok(file)
    }

    /// Stores the outcome durably, and only then deletes the witness.
    pub fn end(&self, outcome: &Outcome) -> io::Result<()> {
        let text = serde_json::to_vec(outcome)?;
        let len = u32::try_from(text.len()).map_err(io::Error::other)?;
        let slot = [&len.to_le_bytes()[..], blake3::hash(&text).as_bytes(), &text].concat();
        if slot.len() as u64 >= self.payload_start - self.slot_start {
            return Err(io::Error::other("it is larger than the room that was kept for it"));
        }
        let mut file = private_file().open(&self.path)?;
        file.seek(SeekFrom::Start(self.slot_start))?;
        file.write_all(&slot)?;
        file.sync_data()?;
        file.set_len(self.payload_start)
    }

    /// Deletes a witness that a crash left behind its job's outcome.
    pub fn cut_payload(&self) -> io::Result<()> {
        if fs::metadata(&self.path)?.len() > self.payload_start {
            private_file().open(&self.path)?.set_len(self.payload_start)?;
        }
        Ok(())
    }

    /// Reads the outcome of a job that has ended.
    pub fn outcome(&self) -> io::Result<Outcome> {
        Self::open(self.path.clone())?.2.ok_or_else(|| io::Error::other("it is damaged"))
    }

    pub fn remove(&self) -> io::Result<()> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }
}

fn read_slot(slot: &[u8]) -> Option<Outcome> {
    let (len, rest) = slot.split_first_chunk()?;
    let (hash, rest) = rest.split_first_chunk::<{ blake3::OUT_LEN }>()?;
    let text = rest.get(..u32::from_le_bytes(*len) as usize)?;
    (blake3::hash(text) == *hash).then(|| serde_json::from_slice(text).ok())?
}
