//! The configurations that the prover takes, and how their proofs are put together.
//!
//! Plonky3's hiding types are among them, so that they are refused with a reason instead of a wall
//! of compiler errors.

use lockstep_backend_api::{Digest, MerkleOpening};
use p3_batch_stark::PcsProof;
use p3_commit::Mmcs;
use p3_field::{ExtensionField, PrimeField64};
use p3_fri::{BatchMultiOpening, CommitPhaseMultiStep, FriProof};
use p3_merkle_tree::{MerkleCap, PrunedMerklePaths};
use p3_uni_stark::{Com, StarkGenericConfig, Val};

use super::challenger::Challenger;
use super::words::{Word, bytes_of, digests, elements, from_stored};
use crate::rounds::fri::Step;
use crate::{Error, Result};

/// A Plonky3 configuration with two-adic FRI, Merkle trees, and a duplex or serializing challenger.
/// Whether Lockstep has its field and its hashes shows in [`Prover::new`](crate::Prover::new).
#[diagnostic::on_unimplemented(
    note = "Lockstep takes a `TwoAdicFriPcs` over `MerkleTreeMmcs`, with a `DuplexChallenger` or a \
            `SerializingChallenger32` or `64` over a `HashChallenger`"
)]
pub trait Config: StarkGenericConfig<Challenger: Challenger<Val<Self>>> + Conversions {}

impl<SC: StarkGenericConfig<Challenger: Challenger<Val<SC>>> + Conversions> Config for SC {}

/// All of an opening proof, with the hashes and the opened rows as a device gives them.
pub struct Parts<F, EF> {
    pub batch_witness: F,
    pub caps: Vec<Vec<Digest>>,
    pub fold_witnesses: Vec<F>,
    pub final_polynomial: Vec<EF>,
    pub query_witness: F,
    pub queries: usize,
    pub inputs: Vec<MerkleOpening>,
    pub steps: Vec<Step>,
}

pub trait Conversions: StarkGenericConfig {
    fn word() -> Option<Word>;
    /// The nodes of a cap, and their bytes.
    fn cap_bytes(cap: &Com<Self>) -> (usize, &[u8]);
    fn cap(nodes: &[Digest]) -> Result<Com<Self>>;
    fn opening_proof(parts: Parts<Val<Self>, Self::Challenge>) -> Result<PcsProof<Self>>;
}

impl<SC: StarkGenericConfig> Conversions for SC
where
    Com<SC>: Nodes + Cap,
    PcsProof<SC>: OpeningProof<Val<SC>, SC::Challenge>,
{
    fn word() -> Option<Word> {
        Com::<SC>::word()
    }

    fn cap_bytes(cap: &Com<Self>) -> (usize, &[u8]) {
        cap.bytes()
    }

    fn cap(nodes: &[Digest]) -> Result<Com<Self>> {
        Nodes::new(nodes).ok_or_else(foreign_trees)
    }

    fn opening_proof(parts: Parts<Val<Self>, Self::Challenge>) -> Result<PcsProof<Self>> {
        OpeningProof::new(parts).ok_or_else(foreign_trees)
    }
}

fn foreign_trees() -> Error {
    Error::Unsupported("its Merkle trees are salted, or their digests are not 32 bytes".into())
}

pub trait Cap {
    fn word() -> Option<Word>;
    fn bytes(&self) -> (usize, &[u8]);
}

impl<F, W: 'static, const N: usize> Cap for MerkleCap<F, [W; N]> {
    fn word() -> Option<Word> {
        Word::of::<W>()
    }

    fn bytes(&self) -> (usize, &[u8]) {
        (self.num_roots(), bytes_of(self.roots().as_flattened()))
    }
}

/// A list of a tree's nodes.
pub trait Nodes: Sized {
    fn new(nodes: &[Digest]) -> Option<Self>;
}

impl<F, W: Copy + 'static, const N: usize> Nodes for MerkleCap<F, [W; N]> {
    fn new(nodes: &[Digest]) -> Option<Self> {
        digests(nodes).map(MerkleCap::new)
    }
}

impl<W: Copy + 'static, const N: usize> Nodes for PrunedMerklePaths<W, N> {
    fn new(nodes: &[Digest]) -> Option<Self> {
        digests(nodes).map(|sibling_hashes| PrunedMerklePaths { sibling_hashes })
    }
}

/// The paths of a hiding tree, with their salts.
impl<Salts, Paths> Nodes for (Salts, Paths) {
    fn new(_: &[Digest]) -> Option<Self> {
        None
    }
}

pub trait OpeningProof<F, EF>: Sized {
    fn new(parts: Parts<F, EF>) -> Option<Self>;
}

impl<F, EF, Inputs, Layers> OpeningProof<F, EF>
    for FriProof<EF, Layers, F, Vec<BatchMultiOpening<F, Inputs>>>
where
    F: PrimeField64,
    EF: ExtensionField<F>,
    Inputs: Mmcs<F, MultiProof: Nodes>,
    Layers: Mmcs<EF, Commitment: Nodes, MultiProof: Nodes>,
{
    fn new(parts: Parts<F, EF>) -> Option<Self> {
        let input = |opening: &MerkleOpening| {
            let row = |rows: &[u8], query: usize| {
                let len = rows.len() / parts.queries;
                from_stored(&rows[query * len..][..len])
            };
            let rows = |query| opening.rows.iter().map(|rows| row(rows, query)).collect();
            let opened_values = (0..parts.queries).map(rows).collect();
            Some(BatchMultiOpening { opened_values, opening_proof: Nodes::new(&opening.siblings)? })
        };
        let step = |step: &Step| {
            let sibling_values = step.siblings.iter().map(|leaf| elements::<F, EF>(leaf)).collect();
            Some(CommitPhaseMultiStep { sibling_values, opening_proof: Nodes::new(&step.path)? })
        };
        Some(FriProof {
            input_openings: parts.inputs.iter().map(input).collect::<Option<_>>()?,
            commit_phase_openings: parts.steps.iter().map(step).collect::<Option<_>>()?,
            commit_phase_commits: parts
                .caps
                .iter()
                .map(|cap| Nodes::new(cap))
                .collect::<Option<_>>()?,
            batch_pow_witness: parts.batch_witness,
            commit_pow_witnesses: parts.fold_witnesses,
            final_poly: parts.final_polynomial,
            query_pow_witness: parts.query_witness,
        })
    }
}

/// The proof of hiding FRI, with its random openings.
impl<F, EF, Random, Proof> OpeningProof<F, EF> for (Random, Proof) {
    fn new(_: Parts<F, EF>) -> Option<Self> {
        None
    }
}
