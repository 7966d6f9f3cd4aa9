//! What has no valid proof is refused, with the cause.

use lockstep_stark::{Error, Parameters, ProveOptions, Prover, Result, Trace};
use p3_air::symbolic::BaseEntry;
use p3_challenger::{HashChallenger, SerializingChallenger32, SerializingChallenger64};
use p3_commit::ExtensionMmcs;
use p3_dft::Radix2Bowers;
use p3_field::PrimeCharacteristicRing;
use p3_field::extension::{BinomialExtensionField, CubicTrinomialExtensionField};
use p3_fri::{HidingFriPcs, TwoAdicFriPcs};
use p3_keccak::Keccak256Hash;
use p3_matrix::dense::RowMajorMatrix;
use p3_merkle_tree::MerkleTreeHidingMmcs;
use p3_symmetric::{CompressionFunctionFromHasher, CryptographicHasher, SerializingHasher};
use p3_uni_stark::StarkConfig;
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::airs;
use crate::configs::goldilocks3_keccak256::{
    F, SETUP, airs as linked, config, data, instances, prepare,
};
use crate::configs::{
    ByteChallenger, Bytes, DEVICE, Knobs, byte_challenger, bytes, keccak256, koalabear_poseidon2,
    own_device,
};
use crate::sketch::{As, Expr, Link, Sketch, Table, cell, first, next, transition, variable};

const PLAIN: &Knobs = &Knobs::PLAIN;
type Challenge = CubicTrinomialExtensionField<F>;

#[track_caller]
pub fn refused<T>(result: Result<T>, cause: &str) {
    let message = result.map(drop).expect_err(cause).to_string();
    assert!(message.contains(cause), "{message:?} does not say {cause:?}");
}

fn alone(table: &Table<F>) -> Result<Vec<u8>> {
    (SETUP.uni.ours)(PLAIN, table)
}

fn batch(tables: &[Table<F>]) -> Result<Vec<u8>> {
    (SETUP.batch.ours)(PLAIN, tables)
}

fn with_preprocessed(log_height: usize, seed: u64) -> Table<F> {
    let values: Vec<_> = (0..1 << log_height).map(|row| F::from_u64(row + seed)).collect();
    let mut air =
        Sketch::new(1, &[cell(0) - variable::<F>(BaseEntry::Preprocessed { offset: 0 }, 0)]);
    air.preprocessed = Some(RowMajorMatrix::new_col(values.clone()));
    Table::new(air, values)
}

#[test]
fn a_broken_constraint_is_named() {
    let damaged = |mut table: Table<F>, index: usize| {
        table.trace.values[index] += F::ONE;
        table
    };
    for (index, cause) in [
        (1, "row 0 breaks constraint 1"),
        (21, "row 9 breaks constraint 3"),
        (62, "row 30 breaks constraint 2"),
    ] {
        refused(alone(&damaged(airs::fibonacci(5), index)), &format!("table 0: {cause}"));
    }
    let mut table = airs::fibonacci(5);
    table.public[2] += F::ONE;
    refused(alone(&table), "table 0: row 31 breaks constraint 4");
    refused(alone(&damaged(airs::power(0, 2), 1)), "table 0: row 0 breaks constraint 0");
    for table in [damaged(airs::power(4, 9), 15), damaged(with_preprocessed(3, 0), 7)] {
        let result = batch(&[airs::squares(6, 3), vec![table]].concat());
        assert!(matches!(result, Err(Error::Constraint { table: 2, row: 7, constraint: 0, .. })));
    }
}

#[test]
fn the_caller_may_opt_out_of_verification() {
    let mut tables = [airs::power(3, 2)];
    tables[0].trace.values[0] += F::ONE;
    let (prepared, options) =
        (prepare(&DEVICE, PLAIN, &tables).unwrap(), ProveOptions::new().verify(false));
    let proof = prepared.prove_with([&tables[0].trace], &[vec![]], &options).unwrap();
    let (config, airs) = (config(PLAIN).0, linked(&tables));
    let common = data(&config, &tables).common;
    assert!(p3_batch_stark::verify_batch(&config, &airs, &proof, &[vec![]], &common).is_err());
}

#[test]
fn an_unbalanced_bus_is_named() {
    let mut tables = [airs::squares(5, 3), vec![airs::unconstrained(2, 2)]].concat();
    tables[2].air.link(Link::Local, &[vec![cell(0), Expr::ONE], vec![next(0), Expr::NEG_ONE]]);
    batch(&tables).unwrap();
    let mut unmatched = tables.clone();
    unmatched[0].trace.values[9] += F::ONE;
    refused(
        batch(&unmatched),
        r#"bus "squares" does not balance: sends and receives differ (tables [0, 1])"#,
    );
    tables[2].air.link(Link::Local, &[vec![cell(0), Expr::ONE], vec![cell(1), Expr::NEG_ONE]]);
    refused(batch(&tables), r#"bus "local lookup 1" does not balance"#);
}

#[test]
fn a_row_selector_in_a_lookup_is_named() {
    let mut table = airs::unconstrained(3, 1);
    table.air.link(Link::Bus("start"), &[vec![Expr::ZERO, first()]]);
    let mut receiver = airs::unconstrained(0, 1);
    receiver.air.link(Link::Bus("start"), &[vec![Expr::ZERO, Expr::NEG_ONE]]);
    refused(batch(&[table, receiver]), r#"table 0: row 0 breaks the lookup on bus "start""#);
}

#[test]
fn only_the_air_holds_exclusive_flags_to_0_or_1() {
    let flagged = |flag: u8, count: Expr<F>| {
        let mut table = Table::new(Sketch::new(1, &[]), [0, flag].map(F::from_u8).to_vec());
        table.air.link(Link::Exclusive("either"), &[vec![cell(0), Expr::TWO, count]]);
        table
    };
    let pair = |sender, receiver| [flagged(sender, Expr::ONE), flagged(receiver, Expr::NEG_ONE)];
    batch(&pair(1, 1)).unwrap();
    refused(batch(&pair(2, 1)), r#"bus "either" does not balance"#);
    let mut cancelling = pair(2, 2);
    batch(&cancelling).unwrap();
    cancelling[1].air.constrain(&[cell::<F>(0).square() - cell(0)]);
    refused(batch(&cancelling), "table 1: row 1 breaks constraint 0");
}

#[test]
fn a_periodic_column_in_a_lookup_proves() {
    let mut table =
        Table::new(Sketch::new(1, &[]), (0..16).map(|row| F::from_u8(row / 4)).collect());
    table.air.periodic = vec![(0..4).map(F::from_u8).collect()];
    let periodic = variable(BaseEntry::Periodic, 0);
    table.air.link(Link::Local, &[vec![cell(0), Expr::ONE], vec![periodic, Expr::NEG_ONE]]);
    batch(&[table]).unwrap();
}

#[test]
fn is_transition_squared_never_gives_a_rejected_proof() {
    let mut tables = [airs::power(4, 2)];
    tables[0].air.constrain(&[transition::<F>().square() * (cell(1) - cell::<F>(0).square())]);
    refused(alone(&tables[0]), "table 0: constraint 1 multiplies `is_transition` by itself");
    let (prepared, options) =
        (prepare(&DEVICE, PLAIN, &tables).unwrap(), ProveOptions::new().verify(false));
    let result = prepared.prove_with([&tables[0].trace], &[vec![]], &options);
    assert!(matches!(result, Err(Error::TransitionDegree { table: 0, constraint: 1, .. })));
    drop(prepared);
    // The remedy that the message gives.
    tables[0].air.degree = Some(3);
    assert!(alone(&tables[0]).unwrap() == (SETUP.uni.stock)(PLAIN, &tables[0]));
}

#[test]
fn heights_that_the_parameters_do_not_suit_are_refused() {
    let tables = [airs::fibonacci(8), airs::fibonacci(2)];
    let with = |knobs| (SETUP.batch.ours)(&knobs, &tables);
    with(Knobs { cap_height: 3, log_final: 1, ..*PLAIN }).unwrap();
    refused(
        with(Knobs { cap_height: 4, ..*PLAIN }),
        "table 1: a Merkle cap of 16 nodes is wider than the 8 rows",
    );
    refused(
        with(Knobs { log_final: 2, ..*PLAIN }),
        "table 1: its 4 rows must be more than the 4 coefficients",
    );
    let (config, parameters) = config(PLAIN);
    let prover = Prover::new(&DEVICE, &config, parameters).unwrap();
    let prepare = |table: Table<F>, log_height| {
        prover.prepare(As::<F, false>(&table.air), log_height).map(drop)
    };
    refused(prepare(airs::fibonacci(1), 31), "2^31 rows at a blowup of 2 pass the 2^31 points");
    refused(prepare(airs::fibonacci(1), usize::MAX), "pass the 2^31 points");
    refused(prepare(airs::power(1, 9), 29), "a quotient of 8 times");
    refused(prepare(airs::unconstrained(0, 1 << 12), 30), "too little device memory");
}

#[test]
fn misshapen_traces_are_refused_before_any_work() {
    let (device, tables) = (own_device(), [airs::fibonacci(3)]);
    let prepared = prepare(&device, PLAIN, &tables).unwrap();
    let (before, public) = (device.meter().counters(), [tables[0].public.clone()]);
    for (cells, width, cause) in [
        (15, 2, "table 0: its trace is ragged: 15 values do not fill rows of 2"),
        (12, 2, "its trace has 6 rows, which is no power of two"),
        (0, 2, "its trace has 0 rows"),
        (0, 0, "its trace has no columns"),
        (24, 3, "its trace has 3 columns, but its AIR 2"),
    ] {
        let mut trace = RowMajorMatrix::new_col(F::zero_vec(cells));
        trace.width = width;
        refused(prepared.prove([&trace], &public), cause);
        let ((config, parameters), air) = (config(PLAIN), As::<F, false>(&tables[0].air));
        refused(
            lockstep_stark::prove(&device, &config, parameters, &air, &trace, &public[0]),
            cause,
        );
    }
    let trace = &tables[0].trace;
    refused(
        prepared.prove([Trace::from_rows(&trace.values[..8], 2)], &public),
        "has 4 rows, but the table 8",
    );
    refused(prepared.prove([trace, trace], &public), "2 traces were given for 1 tables");
    refused(prepared.prove([trace], &[]), "0 lists of public values");
    refused(prepared.prove([trace], &[vec![F::ONE]]), "it has 3 public values, not 1");
    assert_eq!(device.meter().counters(), before);
}

#[test]
fn inconsistent_airs_are_refused() {
    let changed = |change: fn(&mut Sketch<F>)| {
        let mut table = airs::fibonacci(3);
        change(&mut table.air);
        alone(&table)
    };
    refused(changed(|air| air.one_row[0] = true), "`main_next_row_columns` is empty");
    refused(
        changed(|air| air.periodic = vec![F::zero_vec(3)]),
        "periodic column 0 has a period of 3",
    );
    refused(changed(|air| air.periodic = vec![F::zero_vec(16)]), "does not divide the height of 8");
    refused(
        changed(|air| air.preprocessed = Some(RowMajorMatrix::new_col(F::zero_vec(4)))),
        "its preprocessed trace has 4 rows, but the table 8",
    );
    refused(batch(&[]), "at least one table");
    let mut tables = airs::squares::<F>(2, 2);
    tables.push(airs::unconstrained(2, 1));
    tables[2].air.link(Link::Bus("squares"), &[vec![cell(0), Expr::ONE]]);
    refused(batch(&tables), "bus squares: tuple widths 2 and 1 differ");
}

#[test]
fn counts_that_could_wrap_around_the_field_are_refused() {
    use crate::configs::babybear_keccak256::{airs, config, data};
    let mut tables = [airs::unconstrained(0, 1)];
    tables[0].air.link(Link::Bus("busy"), &vec![vec![cell(0), Expr::ONE]; 31]);
    let (config, parameters) = config(PLAIN);
    let (prover, common) =
        (Prover::new(&DEVICE, &config, parameters), data(&config, &tables).common);
    refused(prover.unwrap().prepare_batch(airs(&tables), &[26], &common), "height-bound exceeded");
}

#[test]
fn prover_data_must_be_of_the_same_airs() {
    let (config, parameters) = config(PLAIN);
    let prove = |tables: &[Table<F>], others: &[Table<F>]| {
        let (airs, data) = (linked(tables), data(&config, others));
        lockstep_stark::prove_batch(&DEVICE, &config, &parameters, &instances(&airs, tables), &data)
            .map(drop)
    };
    let table = [with_preprocessed(3, 0)];
    refused(prove(&table, &airs::squares(3, 3)), "the prover data is for 2 tables, not 1");
    refused(prove(&table, &[with_preprocessed(4, 0)]), "describes other preprocessed columns");
    refused(prove(&table, &[with_preprocessed(3, 1)]), "commits to other preprocessed columns");
    refused(prove(&table, &airs::squares(3, 3)[..1]), "reads main value 1 of 1");

    let Table { air, trace, .. } = &table[0];
    let air = As::<F, false>(air);
    let keys =
        |air| p3_uni_stark::setup_preprocessed(&config, &As::<F, false>(air), 3).unwrap().unwrap();
    let prove = |data| {
        lockstep_stark::prove_with_preprocessed(
            &DEVICE,
            &config,
            &parameters,
            &air,
            trace,
            &[],
            Some(data),
        )
    };
    let other = with_preprocessed(3, 1);
    let (own, other) = (keys(air.0), keys(&other.air));
    assert!(bytes(&prove(&own.0).unwrap()) == (SETUP.uni.stock)(PLAIN, &table[0]));
    refused(prove(&other.0), "the preprocessed data is for another AIR");
    let prepared =
        Prover::new(&DEVICE, &config, &parameters).unwrap().prepare(air.clone(), 3).unwrap();
    assert_eq!(prepared.verifier_key().unwrap().commitment, own.1.commitment);
}

#[test]
fn parameters_must_be_those_of_the_configuration() {
    let config = config(PLAIN).0;
    let claim = |knobs: Knobs| Prover::new(&DEVICE, &config, &knobs.fri(()));
    refused(
        claim(Knobs { log_blowup: 2, ..*PLAIN }),
        "a `log_blowup` of 2, but the configuration has 1",
    );
    for knobs in [
        Knobs { log_final: 1, ..*PLAIN },
        Knobs { log_arity: 2, ..*PLAIN },
        Knobs { queries: 13, ..*PLAIN },
        Knobs { work: [0, 0, 1, 0, 4], ..*PLAIN },
        Knobs { work: [0, 0, 0, 1, 4], ..*PLAIN },
        Knobs { work: [0, 0, 0, 0, 5], ..*PLAIN },
    ] {
        refused(claim(knobs), "the FRI parameters are not those of the configuration");
    }
    refused(claim(Knobs { log_blowup: 0, ..*PLAIN }), "`log_blowup` must be at least 1");
    refused(claim(Knobs { log_arity: 0, ..*PLAIN }), "`max_log_arity` must be at least 1");
    refused(claim(Knobs { queries: 0, ..*PLAIN }), "`num_queries` must be at least 1");
    refused(claim(Knobs { log_final: usize::MAX, ..*PLAIN }), "leave no room");
    refused(claim(Knobs { work: [64; 5], ..*PLAIN }), "too small for 64 bits of work");

    let layers = ExtensionMmcs::<F, Challenge, _>::new(keccak256::<F>(1));
    let pcs = TwoAdicFriPcs::new(Radix2Bowers, keccak256::<F>(0), PLAIN.fri(layers));
    let config =
        StarkConfig::<_, Challenge, _>::new(pcs, SerializingChallenger64::new(byte_challenger()));
    refused(Prover::new(&DEVICE, &config, &PLAIN.fri(())), "another hash or cap");

    let (config, without_constants) =
        (koalabear_poseidon2::config(PLAIN).0, Parameters::new(&PLAIN.fri(())));
    refused(
        Prover::new(&DEVICE, &config, without_constants),
        "with constants that `Parameters` was given",
    );
}

/// Keccak-256, or with `true` a hash that no device has.
#[derive(Clone, Copy)]
struct Reversed(bool);

impl CryptographicHasher<u8, [u8; 32]> for Reversed {
    fn hash_iter<I: IntoIterator<Item = u8>>(&self, input: I) -> [u8; 32] {
        let mut digest = Keccak256Hash.hash_iter(input);
        digest[..32 * usize::from(self.0)].reverse();
        digest
    }
}

#[test]
fn other_hashes_are_refused() {
    let probe = |trees: Reversed, transcript: Reversed| {
        let mmcs = Bytes::<F, Reversed>::new(
            SerializingHasher::new(trees),
            CompressionFunctionFromHasher::new(trees),
            0,
        );
        let fri = PLAIN.fri(ExtensionMmcs::<F, Challenge, _>::new(mmcs.clone()));
        let challenger: ByteChallenger<Reversed> = HashChallenger::new(Vec::new(), transcript);
        let pcs = TwoAdicFriPcs::new(Radix2Bowers, mmcs, fri.clone());
        let config =
            StarkConfig::<_, Challenge, _>::new(pcs, SerializingChallenger64::new(challenger));
        Prover::new(&DEVICE, &config, &fri)
    };
    probe(Reversed(false), Reversed(false)).unwrap();
    refused(probe(Reversed(true), Reversed(false)), "unsupported configuration: its Merkle trees");
    refused(probe(Reversed(false), Reversed(true)), "unsupported configuration: its challenger");
}

#[test]
fn hiding_mode_is_refused() {
    let (hash, compress) = (
        SerializingHasher::new(Keccak256Hash),
        CompressionFunctionFromHasher::<_, 2, 32>::new(Keccak256Hash),
    );
    let mmcs = MerkleTreeHidingMmcs::<F, u8, _, _, _, 2, 32, 4>::new(
        hash,
        compress,
        0,
        StdRng::seed_from_u64(1),
    );
    let fri = PLAIN.fri(ExtensionMmcs::<F, Challenge, _>::new(mmcs.clone()));
    let pcs = HidingFriPcs::<F, _, _, _, _>::new(
        Radix2Bowers,
        mmcs,
        fri.clone(),
        4,
        StdRng::seed_from_u64(2),
    );
    let config =
        StarkConfig::<_, Challenge, _>::new(pcs, SerializingChallenger64::new(byte_challenger()));
    refused(Prover::new(&DEVICE, &config, &fri), "hiding mode");
}

#[test]
fn another_extension_is_refused() {
    type F = p3_baby_bear::BabyBear;
    type Quintic = BinomialExtensionField<F, 5>;
    let fri = PLAIN.fri(ExtensionMmcs::<F, Quintic, _>::new(keccak256::<F>(0)));
    let pcs = TwoAdicFriPcs::new(Radix2Bowers, keccak256::<F>(0), fri.clone());
    let config =
        StarkConfig::<_, Quintic, _>::new(pcs, SerializingChallenger32::new(byte_challenger()));
    refused(Prover::new(&DEVICE, &config, &fri), "an extension of babybear of degree 5");
}
