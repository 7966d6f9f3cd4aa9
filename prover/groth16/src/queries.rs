//! The five point vectors of a proving key, and their sums.

use lockstep_backend_api::{Bases, Encoding, Group, MsmTask, Queue, View};
use zeroize::Zeroizing;

use crate::format::points;
use crate::format::zkey::section;
use crate::{Result, Zkey, budget};

/// The queries of a key, resident on a device.
#[derive(Clone, Debug)]
pub(crate) struct Queries {
    a: Bases,
    b1: Bases,
    b2: Bases,
    /// Infinity for the constant and the public wires, so that it takes the whole witness as A and
    /// B do, and a backend can sort the witness's digits once for all four.
    c: Bases,
    h: Bases,
}

/// The results of the MSMs in stored form. They are secret until they are blinded.
pub(crate) struct Sums {
    /// A, B1, C and H.
    pub g1: Zeroizing<Vec<u8>>,
    /// B2.
    pub g2: Zeroizing<Vec<u8>>,
}

impl Queries {
    /// Streams the points to the device. Each query gets the same multiple of its own size out of
    /// `table_bytes`.
    pub fn load(queue: &Queue, zkey: &Zkey, table_bytes: u64) -> Result<Self> {
        let shape = &zkey.shape;
        let multiple = table_bytes / budget::query_bytes(shape);
        let load = |id, group: Group, len: usize, label| -> Result<Bases> {
            let buffer = queue.alloc(group, len, 1, label)?;
            let padding = if id == section::C_QUERY { shape.public + 1 } else { 0 };
            queue.clear(buffer.view().rows(..padding)?)?;
            points::upload(queue, zkey, id, buffer.view().rows(padding..)?)?;
            let table_bytes = multiple * buffer.view().bytes() as u64;
            Ok(queue.bases(buffer, table_bytes)?)
        };
        let (g1, g2) = (Group::G1(shape.curve), Group::G2(shape.curve));
        Ok(Queries {
            a: load(section::A_QUERY, g1, shape.wires, "the key's A points")?,
            b1: load(section::B1_QUERY, g1, shape.wires, "the key's B1 points")?,
            b2: load(section::B2_QUERY, g2, shape.wires, "the key's B2 points")?,
            c: load(section::C_QUERY, g1, shape.wires, "the key's C points")?,
            h: load(section::H_QUERY, g1, shape.domain(), "the key's H points")?,
        })
    }

    /// Runs all five MSMs as one batch, the longest first, and waits for them.
    pub fn sums(&self, queue: &Queue, wires: View<'_>, quotient: View<'_>) -> Result<Sums> {
        let g1 = queue.alloc(self.a.group(), 1, 4, "the sums in G1")?;
        let g2 = queue.alloc(self.b2.group(), 1, 1, "the sum in G2")?;
        queue.msm(&[
            MsmTask::new(wires, &self.b2, g2.view()),
            MsmTask::new(wires, &self.a, g1.view().column(0)?),
            MsmTask::new(wires, &self.b1, g1.view().column(1)?),
            MsmTask::new(wires, &self.c, g1.view().column(2)?),
            MsmTask::new(quotient, &self.h, g1.view().column(3)?),
        ])?;
        let download = |view| queue.download(view, Encoding::Stored).map(Zeroizing::new);
        Ok(Sums { g1: download(g1.view().reshape(4, 1)?)?, g2: download(g2.view())? })
    }
}
