//! Traces that are on the device, or derived there.

use lockstep_backend_api::{Device, Encoding, Field, ProgramBuilder, SharedBuffer};
use lockstep_stark::{Expansion, Prover, Trace};
use p3_field::{PrimeCharacteristicRing, PrimeField64};
use p3_goldilocks::Goldilocks;
use p3_matrix::Matrix;
use p3_matrix::dense::RowMajorMatrix;

use crate::airs;
use crate::bad_input::refused;
use crate::configs::{DEVICE, Knobs, babybear_keccak256, bytes, goldilocks3_keccak256, own_device};
use crate::sketch::{As, Expr, Sketch, Table, cell};

fn resident(device: &Device, matrix: &RowMajorMatrix<Goldilocks>) -> SharedBuffer {
    let queue = device.queue().unwrap();
    let buffer = queue.alloc(Field::Goldilocks, matrix.height(), matrix.width, "test").unwrap();
    let rows: Vec<_> =
        matrix.values.iter().flat_map(|v| v.as_canonical_u64().to_le_bytes()).collect();
    queue.upload_rows(buffer.view(), &&rows[..], Encoding::Canonical).unwrap();
    queue.share(buffer).unwrap()
}

#[test]
fn traces_on_the_device_are_not_uploaded() {
    use goldilocks3_keccak256::{SETUP, prepare};
    let (device, tables) = (own_device(), airs::squares(13, 4));
    let prepared = prepare(&device, &Knobs::PLAIN, &tables).unwrap();
    let sender = resident(&device, &tables[0].trace);
    let before = device.meter().counters().h2d_bytes;
    let traces = [Trace::on_device(&sender), Trace::from(&tables[1].trace)];
    let proof = prepared.prove(traces, &[vec![], vec![]]).unwrap();
    assert!(device.meter().counters().h2d_bytes - before < sender.view().bytes() as u64 / 2);
    assert!(bytes(&proof) == (SETUP.batch.stock)(&Knobs::PLAIN, &tables));
}

#[test]
fn unreduced_goldilocks_words_are_their_values() {
    let provers = goldilocks3_keccak256::SETUP.uni;
    let (reduced, mut unreduced) = (airs::fibonacci(4), airs::fibonacci::<Goldilocks>(4));
    for value in &mut unreduced.trace.values {
        *value = Goldilocks::new(value.as_canonical_u64() + Goldilocks::ORDER_U64);
    }
    assert!(
        (provers.ours)(&Knobs::PLAIN, &unreduced).unwrap()
            == (provers.stock)(&Knobs::PLAIN, &reduced)
    );
}

/// A word, its square, its 24 bits and its three bytes.
fn decomposition(field: Field) -> ProgramBuilder {
    let mut program = ProgramBuilder::new(field);
    let word = program.load(0, 0);
    let mut columns = vec![word, program.mul(word, word)];
    columns.extend((0..24).map(|bit| program.bits(word, bit, 1)));
    columns.extend((0..3).map(|byte| program.bits(word, 8 * byte, 8)));
    (0..).zip(columns).for_each(|(column, value)| program.store(0, column, value));
    program
}

#[test]
fn an_expanded_trace_proves_as_the_whole_one() {
    use babybear_keccak256::{F, SETUP, config};
    let words = (0..1u64 << 12).map(|row| row * row * 77 % (1 << 24));
    let row = |word: u64| {
        let (bits, limbs) = (
            (0..24).map(move |bit| word >> bit & 1),
            (0..3).map(move |byte| word >> (8 * byte) & 255),
        );
        [word, word * word].into_iter().chain(bits).chain(limbs).map(F::from_u64)
    };
    let from_bits: Expr<F> = (0..24).map(|bit| cell::<F>(2 + bit) * F::from_u32(1 << bit)).sum();
    let air = Sketch::new(29, &[cell::<F>(1) - cell(0).square(), from_bits - cell(0)]);
    let whole = Table::new(air, words.clone().flat_map(row).collect());
    let compact: Vec<_> = words.map(F::from_u64).collect();

    let (device, (config, parameters)) = (own_device(), config(&Knobs::PLAIN));
    let prover = Prover::new(&device, &config, parameters).unwrap();
    let prepared = prover.prepare(As::<F, false>(&whole.air), 12).unwrap();
    let expansion = Expansion::new(&device, &decomposition(Field::BabyBear)).unwrap();
    let before = device.meter().counters().h2d_bytes;
    let proof = prepared.prove(Trace::from_rows(&compact, 1).expand(&expansion), &[]).unwrap();
    assert!(device.meter().counters().h2d_bytes - before < 4 * size_of_val(&compact[..]) as u64);
    assert!(bytes(&proof) == (SETUP.uni.stock)(&Knobs::PLAIN, &whole));
}

#[test]
fn device_traces_and_expansions_are_checked() {
    use goldilocks3_keccak256::prepare;
    let tables = [airs::unconstrained(3, 29)];
    let prepared = prepare(&DEVICE, &Knobs::PLAIN, &tables).unwrap();
    let prove = |trace: Trace<'_, Goldilocks>| prepared.prove([trace], &[vec![]]).map(drop);
    let (column, expansion) = ([Goldilocks::ONE; 8], |program| Expansion::new(&DEVICE, &program));

    let narrow = resident(&DEVICE, &airs::unconstrained(3, 28).trace);
    refused(prove(Trace::on_device(&narrow)), "table 0: its trace has 28 columns, but its AIR 29");
    refused(prove(Trace::on_device(&resident(&own_device(), &tables[0].trace))), "another device");
    let foreign = expansion(decomposition(Field::BabyBear)).unwrap();
    refused(
        prove(Trace::from_rows(&column, 1).expand(&foreign)),
        "is in babybear, not in goldilocks",
    );

    let mut program = decomposition(Field::Goldilocks);
    let second = program.load(0, 1);
    program.store(0, 0, second);
    let of_two = expansion(program.clone()).unwrap();
    refused(prove(Trace::from_rows(&column, 1).expand(&of_two)), "the expansion reads 2");
    let uniform = program.uniform(0);
    program.store(0, 0, uniform);
    refused(expansion(program), "no uniforms");
}
