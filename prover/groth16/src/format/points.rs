//! The point sections of a `.zkey`, which hold the stored form of a device's points.

use std::sync::atomic::{AtomicBool, Ordering};

use lockstep_backend_api::{self as api, Encoding, Queue, Source, View};

use super::container::Section;
use crate::curve::is_reduced;
use crate::error::ensure;
use crate::{Result, Zkey};

/// Bytes in one read, few enough to be checked while they are in the second-level cache. It is a
/// multiple of every coordinate's size.
const WINDOW_BYTES: usize = 3 << 16;

/// Streams a section to `to` from its point `first` on, and checks on the way that every coordinate is reduced.
///
/// That a point is on its curve would cost more to check than to read. One that is not shows in
/// the sum that it is part of.
pub(crate) fn upload(
    queue: &Queue,
    zkey: &Zkey,
    id: u32,
    first: usize,
    to: View<'_>,
) -> Result<()> {
    let prime = zkey.curve().base_modulus().prime;
    let start = first as u64 * to.element().bytes() as u64;
    let section = zkey.section(id)?.part(start, to.bytes() as u64);
    let source = Checked { section, prime, unreduced: AtomicBool::new(false) };
    queue.upload_from(to, &source, Encoding::Stored)?;
    ensure!(
        !source.unreduced.into_inner(),
        zkey.name(),
        "damaged: a coordinate in section {id} is not below the field's prime"
    );
    Ok(())
}

struct Checked<'a> {
    section: Section<'a>,
    prime: Vec<u64>,
    unreduced: AtomicBool,
}

impl Source for Checked<'_> {
    fn size(&self) -> u64 {
        self.section.size()
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> api::Result<()> {
        for (offset, window) in (offset..).step_by(WINDOW_BYTES).zip(into.chunks_mut(WINDOW_BYTES))
        {
            self.section.read_at(offset, window)?;
            let mut coordinates = window.chunks_exact(size_of_val(&*self.prime));
            if !coordinates.all(|coordinate| is_reduced(coordinate, &self.prime)) {
                self.unreduced.store(true, Ordering::Relaxed);
            }
        }
        Ok(())
    }
}
