//! The STARK workloads and their configuration.
//!
//! `benches/versus` compiles this file too, so it uses nothing but Plonky3.

use std::fmt;
use std::str::FromStr;

use p3_air::{Air, AirBuilder, BaseAir, WindowAccess};
use p3_challenger::{HashChallenger, SerializingChallenger64};
use p3_commit::ExtensionMmcs;
use p3_dft::Radix2DitParallel;
use p3_field::PrimeCharacteristicRing;
use p3_field::extension::CubicTrinomialExtensionField;
use p3_fri::{FriParameters, TwoAdicFriPcs};
use p3_goldilocks::{self as goldilocks, GenericPoseidon2LinearLayersGoldilocks, Goldilocks};
use p3_keccak::Keccak256Hash;
use p3_keccak_air::KeccakAir;
use p3_lookup::{InteractionBuilder, LookupBus};
use p3_matrix::dense::RowMajorMatrix;
use p3_merkle_tree::MerkleTreeMmcs;
use p3_poseidon2_air::{Poseidon2Air, RoundConstants};
use p3_symmetric::{CompressionFunctionFromHasher, SerializingHasher};
use p3_uni_stark::StarkConfig;

pub type F = Goldilocks;
type Challenge = CubicTrinomialExtensionField<F>;
type Compression = CompressionFunctionFromHasher<Keccak256Hash, 2, 32>;
type Trees = MerkleTreeMmcs<F, u8, SerializingHasher<Keccak256Hash>, Compression, 2, 32>;
type Layers = ExtensionMmcs<F, Challenge, Trees>;
type Challenger = SerializingChallenger64<F, HashChallenger<u8, Keccak256Hash, 32>>;
pub type Config =
    StarkConfig<TwoAdicFriPcs<F, Radix2DitParallel<F>, Trees, Layers>, Challenge, Challenger>;

/// Goldilocks with its cubic extension, Keccak-256, arity 2, 100 queries and 16 bits of work.
pub fn config(log_blowup: usize) -> (Config, FriParameters<Layers>) {
    let trees =
        Trees::new(SerializingHasher::new(Keccak256Hash), Compression::new(Keccak256Hash), 0);
    let fri = FriParameters {
        log_blowup,
        log_final_poly_len: 0,
        max_log_arity: 1,
        num_queries: 100,
        batch_proof_of_work_bits: 0,
        commit_proof_of_work_bits: 0,
        query_proof_of_work_bits: 16,
        mmcs: Layers::new(trees.clone()),
    };
    let pcs = TwoAdicFriPcs::new(Radix2DitParallel::default(), trees, fri.clone());
    (Config::new(pcs, Challenger::from_hasher(Vec::new(), Keccak256Hash)), fri)
}

/// What a STARK benchmark proves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AirKind {
    /// Two columns of Fibonacci numbers.
    Fibonacci,
    /// `p3-keccak-air`: 2,633 columns, and 24 rows to a permutation.
    Keccak,
    /// `p3-poseidon2-air` at width 8: 180 columns, and one row to a permutation.
    Poseidon2,
    /// A table that sends `(x, x^2)` to a table of squares with at most 2^16 rows.
    Lookup,
}

impl AirKind {
    /// Every kind.
    pub const ALL: &[AirKind] =
        &[AirKind::Fibonacci, AirKind::Keccak, AirKind::Poseidon2, AirKind::Lookup];

    /// The kind's name, such as `keccak`.
    pub const fn name(self) -> &'static str {
        match self {
            AirKind::Fibonacci => "fibonacci",
            AirKind::Keccak => "keccak",
            AirKind::Poseidon2 => "poseidon2",
            AirKind::Lookup => "lookup",
        }
    }

    /// The AIRs and the logarithms of their heights, the greatest of which is `log_size`.
    pub(crate) fn tables(self, log_size: usize) -> Result<(Vec<Table>, Vec<usize>), String> {
        let table = match self {
            AirKind::Fibonacci => Table::Fibonacci,
            AirKind::Keccak if log_size < 5 => {
                return Err("the Keccak AIR starts at 2^5 rows".into());
            }
            AirKind::Keccak => Table::Keccak,
            AirKind::Poseidon2 => Table::Poseidon2,
            AirKind::Lookup => {
                return Ok((vec![Table::Sender, Table::Squares], vec![log_size, log_size.min(16)]));
            }
        };
        Ok((vec![table], vec![log_size]))
    }

    /// A trace and the public values for each table.
    pub(crate) fn witness(self, log_heights: &[usize]) -> (Vec<RowMajorMatrix<F>>, Vec<Vec<F>>) {
        let rows = 1 << log_heights[0];
        let (trace, public) = match self {
            AirKind::Fibonacci => {
                let pairs =
                    std::iter::successors(Some([F::ZERO, F::ONE]), |&[a, b]| Some([b, a + b]));
                let values: Vec<_> = pairs.take(rows).flatten().collect();
                let public = vec![values[0], values[1], values[2 * rows - 1]];
                (RowMajorMatrix::new(values, 2), public)
            }
            AirKind::Keccak => (KeccakAir {}.generate_random_trace_rows(rows / 24, 0), Vec::new()),
            AirKind::Poseidon2 => (POSEIDON2.generate_random_trace_rows(rows, 0), Vec::new()),
            AirKind::Lookup => {
                return (lookup_traces(rows, 1 << log_heights[1]), vec![Vec::new(); 2]);
            }
        };
        (vec![trace], vec![public])
    }
}

impl fmt::Display for AirKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for AirKind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|kind| kind.name()).collect();
            format!("unknown AIR {name:?} (known: {})", known.join(", "))
        })
    }
}

fn lookup_traces(rows: usize, squares: usize) -> Vec<RowMajorMatrix<F>> {
    let (mut sent, mut counts) = (Vec::with_capacity(2 * rows), vec![0; squares]);
    for row in 0..rows as u64 {
        let x = ((row * row).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize % squares;
        sent.extend([x, x * x].map(F::from_usize));
        counts[x] += 1;
    }
    let entries = counts.into_iter().enumerate().flat_map(|(x, count)| [x, x * x, count]);
    vec![RowMajorMatrix::new(sent, 2), RowMajorMatrix::new(entries.map(F::from_usize).collect(), 3)]
}

static POSEIDON2: Poseidon2Air<F, GenericPoseidon2LinearLayersGoldilocks, 8, 7, 1, 4, 22> =
    Poseidon2Air::new(RoundConstants::new(
        goldilocks::GOLDILOCKS_POSEIDON2_RC_8_EXTERNAL_INITIAL,
        goldilocks::GOLDILOCKS_POSEIDON2_RC_8_INTERNAL,
        goldilocks::GOLDILOCKS_POSEIDON2_RC_8_EXTERNAL_FINAL,
    ));

const SQUARES: LookupBus<'static> = LookupBus::new("squares");

/// The AIR of any table, since those of a batch have one type.
#[derive(Clone, Copy)]
pub enum Table {
    Fibonacci,
    Keccak,
    Poseidon2,
    Sender,
    Squares,
}

impl Table {
    fn of_plonky3(self) -> Option<&'static dyn BaseAir<F>> {
        match self {
            Table::Keccak => Some(&KeccakAir {}),
            Table::Poseidon2 => Some(&POSEIDON2),
            _ => None,
        }
    }
}

impl BaseAir<F> for Table {
    fn width(&self) -> usize {
        self.of_plonky3().map_or(if matches!(self, Table::Squares) { 3 } else { 2 }, BaseAir::width)
    }

    fn num_public_values(&self) -> usize {
        if matches!(self, Table::Fibonacci) { 3 } else { 0 }
    }

    fn main_next_row_columns(&self) -> Vec<usize> {
        self.of_plonky3().map_or((0..self.width()).collect(), BaseAir::main_next_row_columns)
    }

    fn max_constraint_degree(&self) -> Option<usize> {
        self.of_plonky3()?.max_constraint_degree()
    }
}

impl<AB: InteractionBuilder<F = F>> Air<AB> for Table {
    fn eval(&self, builder: &mut AB) {
        let main = builder.main();
        let (row, next) = (main.current_slice(), main.next_slice());
        match self {
            Table::Fibonacci => {
                let [a, b, last] = [0, 1, 2].map(|index| builder.public_values()[index]);
                builder.when_first_row().assert_eq(row[0], a);
                builder.when_first_row().assert_eq(row[1], b);
                builder.when_transition().assert_eq(next[0], row[1]);
                builder.when_transition().assert_eq(next[1], row[0] + row[1]);
                builder.when_last_row().assert_eq(row[1], last);
            }
            Table::Keccak => KeccakAir {}.eval(builder),
            Table::Poseidon2 => POSEIDON2.eval(builder),
            Table::Sender => SQUARES.lookup_key(builder, [row[0], row[1]], 1),
            Table::Squares => {
                builder.assert_eq(row[1], row[0] * row[0]);
                SQUARES.table_entry(builder, [row[0], row[1]], row[2]);
            }
        }
    }
}
