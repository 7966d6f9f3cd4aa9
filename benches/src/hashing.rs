//! Merkle trees, their openings, and proofs of work.

use std::fmt;
use std::str::FromStr;

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{
    Device, Digest, Element, Encoding, Error, Field, Hash, MerkleOpening, MerkleOptions,
    MerkleQuery, MerkleTree, Operation, Puzzle, Queue, Scalar, Work,
};
use lockstep_conformance::oracle::{self, Matrix, Tree};
use lockstep_conformance::sample::{Rng, stored};

use crate::bench::{Job, require_memory};
use crate::known::Buffers;
use crate::workload::find_by_name;
use crate::{Result, Setting};

/// A [`Hash`](enum@Hash) by name. Poseidon2 has Plonky3's numbers of rounds, and random constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HashKind {
    /// [`Hash::Keccak256`].
    Keccak256,
    /// [`Hash::Keccak256BigEndian`].
    Keccak256BigEndian,
    /// [`Hash::KeccakSponge`].
    KeccakSponge,
    /// Poseidon2 with a sponge of width 16.
    Poseidon2Width16,
    /// Poseidon2 with a sponge of width 24.
    Poseidon2Width24,
}

impl HashKind {
    /// Every hash.
    pub const ALL: &[HashKind] = {
        use HashKind::*;
        &[Keccak256, Keccak256BigEndian, KeccakSponge, Poseidon2Width16, Poseidon2Width24]
    };

    /// The hash's name, such as `poseidon2-16`.
    pub const fn name(self) -> &'static str {
        match self {
            HashKind::Keccak256 => "keccak256",
            HashKind::Keccak256BigEndian => "keccak256-big-endian",
            HashKind::KeccakSponge => "keccak-sponge",
            HashKind::Poseidon2Width16 => "poseidon2-16",
            HashKind::Poseidon2Width24 => "poseidon2-24",
        }
    }

    pub(crate) fn is_poseidon2(self) -> bool {
        matches!(self, HashKind::Poseidon2Width16 | HashKind::Poseidon2Width24)
    }

    fn hash(self, rng: &mut Rng, field: Field) -> Hash {
        match self {
            HashKind::Keccak256 => Hash::Keccak256,
            HashKind::Keccak256BigEndian => Hash::Keccak256BigEndian,
            HashKind::KeccakSponge => Hash::KeccakSponge,
            HashKind::Poseidon2Width16 => rng.poseidon2_hash(field, 16),
            HashKind::Poseidon2Width24 => rng.poseidon2_hash(field, 24),
        }
    }
}

impl fmt::Display for HashKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for HashKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        find_by_name("hash", Self::ALL, name)
    }
}

struct Merkle {
    buffers: Buffers,
    options: MerkleOptions,
    tree: Option<MerkleTree>,
    expected: Vec<u8>,
}

pub(crate) fn merkle<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let (rows, columns) = setting.shape();
    let (cells, nodes) = (rows as u128 * columns as u128, 2 * rows / setting.rows_per_leaf);
    let node_bytes = nodes as u128 * size_of::<Digest>() as u128;
    let (queries, per_leaf) = (setting.queries as u128, setting.rows_per_leaf as u128);
    // Each opened row also has an index. Paths share their nodes, so they fit in a second tree.
    let answers = queries.saturating_mul(per_leaf * (columns as u128 * F::BYTES as u128 + 4));
    let answers = answers.min(u64::MAX.into()) + node_bytes.min(queries * 32 * 36);
    require_memory(
        device,
        cells * F::BYTES as u128 + node_bytes + answers,
        16 * cells + 3 * node_bytes + 4 * answers,
    )?;
    let buffers = Buffers::new(device, F::FIELD, (rows, columns), (0, 0), 0)?;
    device.plan(&[Work::new(Operation::Merkle, F::FIELD, rows, columns)])?;
    let options = MerkleOptions::new(setting.hash.hash(rng, F::FIELD));
    let options = options.order(setting.order.1).rows_per_leaf(setting.rows_per_leaf);
    let cells = stored(&buffers.fill::<F>(rng)?);
    let matrices = [Matrix { cells: &cells, rows, columns }];
    let oracle = Tree::new(F::FIELD, &matrices, &options);
    if setting.queries == 0 {
        let expected = oracle.nodes().into_flattened();
        return Ok(Box::new(Merkle { buffers, options, tree: None, expected }));
    }
    let opened = setting.queries * setting.rows_per_leaf;
    device.plan(&[Work::new(Operation::Gather, Element::U32, opened, 1)])?;
    let tree = buffers.queue.merkle_commit(&[buffers.input.view()], &options)?;
    let leaves: Vec<_> =
        (0..setting.queries).map(|_| rng.word() as usize % tree.leaves()).collect();
    let (rows, siblings) = (oracle.opened_rows(&leaves), oracle.siblings(&leaves));
    Ok(Box::new(Openings { buffers, tree, leaves, rows, siblings, found: None }))
}

impl Job for Merkle {
    fn reset(&mut self) -> Result<()> {
        // The next tree may be given the same memory.
        if let Some(tree) = self.tree.take() {
            self.buffers.queue.clear(tree.nodes())?;
        }
        Ok(self.buffers.queue.finish()?)
    }

    fn run(&mut self) -> Result<()> {
        let Buffers { queue, input, .. } = &self.buffers;
        self.tree = Some(queue.merkle_commit(&[input.view()], &self.options)?);
        Ok(queue.finish()?)
    }

    fn check(&mut self) -> Result<bool> {
        let Some(tree) = &self.tree else { return Ok(false) };
        Ok(self.buffers.queue.download(tree.nodes(), Encoding::Stored)? == self.expected)
    }
}

struct Openings {
    buffers: Buffers,
    tree: MerkleTree,
    leaves: Vec<usize>,
    rows: Vec<Vec<u8>>,
    siblings: Vec<Digest>,
    found: Option<MerkleOpening>,
}

impl Job for Openings {
    fn reset(&mut self) -> Result<()> {
        self.found = None;
        // The device may gather the next answer in the same memory, so put another there.
        let (queue, matrices) = (&self.buffers.queue, [self.buffers.input.view()]);
        let others: Vec<_> =
            self.leaves.iter().map(|leaf| (leaf ^ 1) % self.tree.leaves()).collect();
        queue.merkle_open(&[MerkleQuery::new(&self.tree, &matrices, &others)])?;
        Ok(queue.finish()?)
    }

    fn run(&mut self) -> Result<()> {
        let (queue, matrices) = (&self.buffers.queue, [self.buffers.input.view()]);
        let query = MerkleQuery::new(&self.tree, &matrices, &self.leaves);
        self.found = queue.merkle_open(&[query])?.pop();
        Ok(())
    }

    fn check(&mut self) -> Result<bool> {
        let Some(found) = &self.found else { return Ok(false) };
        Ok(found.rows == self.rows && found.siblings == self.siblings)
    }
}

struct Grind {
    queue: Queue,
    puzzles: Vec<Puzzle>,
    bits: u32,
    expected: Vec<Scalar>,
    found: Vec<Scalar>,
}

pub(crate) fn grind(device: &Device, setting: &Setting, rng: &mut Rng) -> Result<Box<dyn Job>> {
    let (field, bits) = (setting.base_field(), setting.log_size);
    require_memory(device, 0, setting.batch as u128 * (1 << 14))?;
    device.plan(&[Work::new(Operation::Grind, field, 1, 1)])?;
    let hash = setting.hash.hash(rng, field);
    let puzzle = |_| match &hash {
        Hash::Poseidon2(hash) => {
            let (permutation, width) = (hash.sponge.clone(), hash.sponge.width());
            let state = rng.small_scalars(field, width);
            Puzzle::Poseidon2 { permutation, state, position: 0, sample: width - 9 }
        }
        _ => {
            Puzzle::Keccak256 { field, prefix: [(); 4].map(|()| rng.word().to_le_bytes()).concat() }
        }
    };
    let puzzles: Vec<_> = (0..setting.batch).map(puzzle).collect();
    let expected = puzzles.iter().map(|puzzle| oracle::smallest_witness(puzzle, bits)).collect();
    Ok(Box::new(Grind { queue: device.queue()?, puzzles, bits, expected, found: Vec::new() }))
}

impl Job for Grind {
    fn reset(&mut self) -> Result<()> {
        self.found.clear();
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        for puzzle in &self.puzzles {
            self.found.push(self.queue.grind(puzzle, self.bits)?);
        }
        Ok(())
    }

    fn check(&mut self) -> Result<bool> {
        Ok(self.found == self.expected)
    }

    fn tries(&self) -> Option<u64> {
        Some(self.expected.iter().map(|witness| witness.low_u64() + 1).sum())
    }
}
