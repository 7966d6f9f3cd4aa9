//! Extensions of matrices, under one tree.

use std::ops::Range;

use lockstep_backend_api::{
    Buffer, Digest, LdeOptions, MerkleTree, Queue, Scalar, SharedBuffer, View,
};

use super::protocol::Protocol;
use crate::Result;

/// A matrix of one proof, or one that outlives it.
#[derive(Debug)]
pub enum Held<'a> {
    Own(Buffer),
    Shared(SharedBuffer),
    Borrowed(View<'a>),
}

impl Held<'_> {
    pub fn view(&self) -> View<'_> {
        match self {
            Held::Own(buffer) => buffer.view(),
            Held::Shared(buffer) => buffer.view(),
            Held::Borrowed(view) => *view,
        }
    }
}

/// A table's columns on the committed coset.
#[derive(Debug)]
pub struct Matrix {
    pub lde: Held<'static>,
    pub table: usize,
    /// 2 if it is opened at the next row too, and otherwise 1.
    pub points: usize,
}

impl Matrix {
    pub fn new(lde: Buffer, table: usize, opens_next: bool) -> Self {
        Matrix { lde: Held::Own(lde), table, points: 1 + usize::from(opens_next) }
    }
}

#[derive(Debug)]
pub struct Commitment {
    /// In the order of their tables.
    pub matrices: Vec<Matrix>,
    pub tree: MerkleTree,
    pub cap: Vec<Digest>,
}

impl Commitment {
    /// Builds the tree, and waits for its cap.
    pub fn new(queue: &Queue, protocol: &Protocol, matrices: Vec<Matrix>) -> Result<Self> {
        let views: Vec<_> = matrices.iter().map(|matrix| matrix.lde.view()).collect();
        let rows = views.iter().map(View::height).max().unwrap_or(1);
        let tree = queue.merkle_commit(&views, &protocol.tree(rows, 1))?;
        Ok(Commitment { cap: queue.merkle_cap(&tree)?, matrices, tree })
    }

    /// Makes the commitment usable by every queue.
    pub fn share(self, queue: &Queue) -> Result<Self> {
        let share = |matrix: Matrix| match matrix.lde {
            Held::Own(lde) => Ok(Matrix { lde: Held::Shared(queue.share(lde)?), ..matrix }),
            _ => Ok(matrix),
        };
        let matrices = self.matrices.into_iter().map(share).collect::<Result<_>>()?;
        Ok(Commitment { matrices, tree: queue.share_tree(self.tree)?, cap: self.cap })
    }

    /// A table's matrix.
    pub fn of(&self, table: usize) -> Option<View<'_>> {
        let found = self.matrices.binary_search_by_key(&table, |matrix| matrix.table);
        found.ok().map(|index| self.matrices[index].lde.view())
    }
}

/// The columns that are uploaded and extended at once: few enough that the device works on one
/// group while the next crosses the bus and never holds the whole trace, and enough that the host
/// reads long runs of each row.
pub fn group_width(protocol: &Protocol, height: usize, width: usize) -> usize {
    const LINE_BYTES: usize = 64;
    let cell = protocol.field().bytes();
    let bytes = (height.saturating_mul(width * cell) / 8).clamp(8 << 20, 96 << 20);
    // Runs much shorter than a page halve the speed at which the host reads.
    let run = (width * cell / 5).clamp(512, 4096);
    width.min((bytes / height).max(run) / LINE_BYTES * LINE_BYTES / cell)
}

pub fn groups(
    protocol: &Protocol,
    height: usize,
    width: usize,
) -> impl Iterator<Item = Range<usize>> + use<> {
    let step = group_width(protocol, height, width).max(1);
    (0..width).step_by(step).map(move |first| first..width.min(first + step))
}

/// Extends values on some coset to `output`, on that coset times `shift`.
pub fn extend_into(
    queue: &Queue,
    protocol: &Protocol,
    input: View<'_>,
    output: View<'_>,
    shift: Scalar,
) -> Result<()> {
    let options = LdeOptions::new(protocol.root(output.height()), shift);
    for group in groups(protocol, output.height() / protocol.blowup(), input.width()) {
        queue.lde(input.columns(group.clone())?, output.columns(group)?, options)?;
    }
    Ok(())
}

/// The extension of values on a table's rows to the committed coset.
pub fn extend(queue: &Queue, protocol: &Protocol, input: View<'_>, label: &str) -> Result<Buffer> {
    let rows = input.height() * protocol.blowup();
    let lde = queue.alloc(protocol.field(), rows, input.width(), label)?;
    extend_into(queue, protocol, input, lde.view(), protocol.generator)?;
    Ok(lde)
}

/// A committed matrix on its coset times `shift`.
pub fn shifted(queue: &Queue, protocol: &Protocol, lde: View<'_>, shift: Scalar) -> Result<Buffer> {
    let moved = queue.alloc(protocol.field(), lde.height(), lde.width(), "a second extension")?;
    extend_into(queue, protocol, lde, moved.view(), shift)?;
    Ok(moved)
}
