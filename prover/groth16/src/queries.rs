//! The five point vectors of a proving key, and their sums.

use std::ops::Range;

use lockstep_backend_api::{Bases, Curve, Encoding, Group, MsmTask, Queue, View};
use zeroize::Zeroizing;

use crate::budget::Placement;
use crate::format::points;
use crate::format::zkey::section;
use crate::{Result, Zkey, budget, streaming};

/// Those of A, B1, C and H.
pub(crate) const G1_SUMS: usize = 4;

/// One of `count` equal parts of every query.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub index: usize,
    pub count: usize,
}

impl Piece {
    const WHOLE: Piece = Piece { index: 0, count: 1 };

    fn of(self, len: usize) -> Range<usize> {
        let edge = |index: usize| (index * len.div_ceil(self.count)).min(len);
        edge(self.index)..edge(self.index + 1)
    }
}

/// A piece of the queries of a key, resident on a device.
#[derive(Clone, Debug)]
pub(crate) struct Queries {
    piece: Piece,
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

impl Sums {
    /// Waits for what `enqueue` writes to one row in G1 and to one cell in G2.
    pub fn collect(
        queue: &Queue,
        curve: Curve,
        enqueue: impl FnOnce([View<'_>; 2]) -> Result<()>,
    ) -> Result<Self> {
        let g1 = queue.alloc(Group::G1(curve), 1, G1_SUMS, "the sums in G1")?;
        let g2 = queue.alloc(Group::G2(curve), 1, 1, "the sum in G2")?;
        enqueue([g1.view(), g2.view()])?;
        let download = |view| queue.download(view, Encoding::Stored).map(Zeroizing::new);
        Ok(Sums { g1: download(g1.view().reshape(G1_SUMS, 1)?)?, g2: download(g2.view())? })
    }
}

impl Queries {
    /// Streams the points to the device. Each query gets the same multiple of its own size out of
    /// `table_bytes`.
    pub fn load(queue: &Queue, zkey: &Zkey, piece: Piece, table_bytes: u64) -> Result<Self> {
        let shape = &zkey.shape;
        let multiple = table_bytes / budget::query_bytes(shape);
        let load = |id, group: Group, len: usize, label| -> Result<Bases> {
            let range = piece.of(len);
            let buffer = queue.alloc(group, range.len(), 1, label)?;
            let padding = if id == section::C_QUERY { shape.public + 1 } else { 0 };
            let padded = padding.saturating_sub(range.start).min(range.len());
            queue.clear(buffer.view().rows(..padded)?)?;
            let first = range.start.saturating_sub(padding);
            points::upload(queue, zkey, id, first, buffer.view().rows(padded..)?)?;
            let table_bytes = multiple * buffer.view().bytes() as u64;
            Ok(queue.bases(buffer, table_bytes)?)
        };
        let (g1, g2) = (Group::G1(shape.curve), Group::G2(shape.curve));
        Ok(Queries {
            piece,
            a: load(section::A_QUERY, g1, shape.wires, "the key's A points")?,
            b1: load(section::B1_QUERY, g1, shape.wires, "the key's B1 points")?,
            b2: load(section::B2_QUERY, g2, shape.wires, "the key's B2 points")?,
            c: load(section::C_QUERY, g1, shape.wires, "the key's C points")?,
            h: load(section::H_QUERY, g1, shape.domain(), "the key's H points")?,
        })
    }

    /// Enqueues all five MSMs as one batch, the longest first. `scalars` are all the wires and the
    /// whole quotient.
    pub fn enqueue(
        &self,
        queue: &Queue,
        scalars: [View<'_>; 2],
        [g1, g2]: [View<'_>; 2],
    ) -> Result<()> {
        let [wires, quotient] = scalars.map(|all| all.rows(self.piece.of(all.height())));
        let (wires, quotient) = (wires?, quotient?);
        Ok(queue.msm(&[
            MsmTask::new(wires, &self.b2, g2),
            MsmTask::new(wires, &self.a, g1.column(0)?),
            MsmTask::new(wires, &self.b1, g1.column(1)?),
            MsmTask::new(wires, &self.c, g1.column(2)?),
            MsmTask::new(quotient, &self.h, g1.column(3)?),
        ])?)
    }
}

/// Where a proof finds the points of its key.
#[derive(Clone, Debug)]
pub(crate) enum Points {
    Resident(Queries),
    Streamed(Zkey),
}

impl Points {
    pub fn load(queue: &Queue, zkey: &Zkey, placement: Placement) -> Result<Self> {
        Ok(match placement {
            Placement::Resident { table_bytes } => {
                Points::Resident(Queries::load(queue, zkey, Piece::WHOLE, table_bytes)?)
            }
            Placement::Streamed => Points::Streamed(zkey.clone()),
        })
    }

    /// Runs the MSMs, and waits for them.
    pub fn sums(&self, queue: &Queue, wires: View<'_>, quotient: View<'_>) -> Result<Sums> {
        match self {
            Points::Resident(queries) => {
                Sums::collect(queue, queries.a.group().curve(), |outputs| {
                    queries.enqueue(queue, [wires, quotient], outputs)
                })
            }
            Points::Streamed(zkey) => streaming::sums(queue, zkey, wires, quotient),
        }
    }
}
