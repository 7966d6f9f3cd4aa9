//! Two devices in step stop at the first difference, and at nothing else.

use std::sync::atomic::{AtomicU64, Ordering};

use lockstep::backend::{Encoding, Field, Mismatch, Operation, Source};
use lockstep::groth16::{self, ProveOptions, TestCircuit, WitnessKind, prove_once};
use lockstep::{Curve, Device, Error, Result};
use lockstep_conformance::{Level, Outcome, Suite};

use crate::partner::{Partner, STAGING_BYTES, conforms, cpu, number, proves_as_the_cpu};

const FIELD: Field = Field::BabyBear;

fn pair(partner: &Partner) -> Device {
    partner.registry().open(Some("cpu+partner")).unwrap()
}

fn spoiling(operation: Operation, row: usize, column: usize) -> Device {
    pair(&Partner { spoils: Some((operation, row, column)), ..Partner::sound() })
}

#[track_caller]
fn mismatch<T>(result: Result<T>) -> Mismatch {
    match result.err() {
        Some(Error::Mismatch(mismatch)) => *mismatch,
        other => panic!("no mismatch, but {other:?}"),
    }
}

#[test]
fn a_pair_that_agrees_conforms_and_proves() {
    let device = pair(&Partner::sound());
    assert!(conforms(&device, &Suite::new(Level::Tiny)).all_passed());
    proves_as_the_cpu(&device);
}

#[test]
fn a_pair_stages_for_both_devices_and_times_the_first() {
    let device = Partner::sound().registry().open(Some("partner+partner")).unwrap();
    assert_eq!((device.info().timestamps, device.info().staging_bytes), (true, 2 * STAGING_BYTES));
    let (queue, recording) = (device.queue().unwrap(), device.meter().record());
    let column = queue.alloc(FIELD, 8, 1, "a column").unwrap();
    queue.powers(number(1), number(3), column.view()).unwrap();
    queue.finish().unwrap();
    assert_eq!(recording.take().len(), 1);
}

#[test]
fn the_first_difference_is_named_and_stops_the_queue() {
    let device = spoiling(Operation::Inverse, 5, 2);
    let queue = device.queue().unwrap();
    let matrix = queue.alloc(FIELD, 20, 4, "a matrix").unwrap();
    queue.powers(number(1), number(3), matrix.view().reshape(80, 1).unwrap()).unwrap();
    let window = matrix.view().rows(3..11).unwrap();
    let found = mismatch(queue.inverse(window, window));
    let expected = "cpu and partner differ at operation 2, inverse: \
                    in output 0 (8 x 4 of babybear), first at row 5, column 2";
    assert_eq!(found.to_string(), expected);
    assert_eq!(mismatch(queue.clear(window)), found);
    assert_eq!(mismatch(queue.download(window, Encoding::Stored)), found);
    assert_eq!(mismatch(queue.finish()), found);
    device.queue().unwrap().finish().unwrap();
}

#[test]
fn a_difference_is_found_deep_in_a_large_output() {
    for (shape, cell) in [((5_000_000, 2), (4_999_999, 1)), ((1000, 5000), (17, 4321))] {
        let queue = spoiling(Operation::Clear, cell.0, cell.1).queue().unwrap();
        let matrix = queue.alloc(FIELD, shape.0, shape.1, "a matrix").unwrap();
        let found = mismatch(queue.clear(matrix.view()));
        assert_eq!((found.shape, found.cell), (shape, cell));
    }
}

#[test]
fn uploads_are_compared_too() {
    let queue = spoiling(Operation::Transfer, 1, 2).queue().unwrap();
    let matrix = queue.alloc(FIELD, 2, 3, "a matrix").unwrap();
    let found = mismatch(queue.upload_rows(matrix.view(), &&[7; 24][..], Encoding::Canonical));
    assert_eq!((found.operation, found.cell), (Operation::Transfer, (1, 2)));
}

#[test]
fn provers_pass_the_difference_on() {
    let circuit = TestCircuit::new(Curve::Bn254, 4, WitnessKind::Dense).unwrap();
    let (device, zkey) = (spoiling(Operation::Msm, 0, 0), circuit.zkey(&cpu()).unwrap());
    let error = prove_once(&device, &zkey, &circuit.witness(0), &ProveOptions::new()).unwrap_err();
    let groth16::Error::Device(Error::Mismatch(found)) = error else { panic!("{error}") };
    assert_eq!((found.operation, found.output), (Operation::Msm, 4));

    let suite = lockstep_benches::with_proofs(Suite::new(Level::Quick).filter("^stark/*cubes/2^9"));
    for operation in [Operation::Lde, Operation::Fold, Operation::Grind] {
        let report = suite.run(&spoiling(operation, 0, 0), &mut |_| {});
        let Outcome::Failed(why) = &report.cases[0].outcome else { panic!("{report}") };
        assert!(why.contains(&format!(", {operation}: in output 0")), "{why}");
    }
}

#[test]
fn cells_that_nothing_has_written_agree() {
    let queue = pair(&Partner { litter: Some(0x3C), ..Partner::sound() }).queue().unwrap();
    let [from, to] = [(); 2].map(|()| queue.alloc(FIELD, 100, 2, "a matrix").unwrap());
    queue.copy(from.view(), to.view()).unwrap();
    queue.inverse(to.view(), to.view()).unwrap();
    assert_eq!(queue.download(to.view(), Encoding::Stored).unwrap(), [0; 800]);
}

/// Consecutive words, with a count of the bytes that have been read.
struct Counting {
    words: u64,
    read: AtomicU64,
}

impl Source for Counting {
    fn size(&self) -> u64 {
        4 * self.words
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.read.fetch_add(into.len() as u64, Ordering::Relaxed);
        for (word, value) in into.chunks_exact_mut(4).zip(offset as u32 / 4..) {
            word.copy_from_slice(&value.to_le_bytes());
        }
        Ok(())
    }
}

#[test]
fn a_large_source_is_read_once() {
    let upload = |device: Device, by_rows: bool| {
        let (queue, (rows, columns)) = (device.queue().unwrap(), (1_500_001, 3));
        let source = Counting { words: rows as u64 * columns as u64, read: AtomicU64::new(0) };
        let matrix = queue.alloc(FIELD, rows, columns, "a matrix").unwrap();
        match by_rows {
            true => queue.upload_rows(matrix.view(), &source, Encoding::Canonical).unwrap(),
            false => queue.upload_from(matrix.view(), &source, Encoding::Canonical).unwrap(),
        }
        assert_eq!(source.read.load(Ordering::Relaxed), source.size());
        queue.download(matrix.view(), Encoding::Stored).unwrap()
    };
    for by_rows in [false, true] {
        assert!(upload(pair(&Partner::sound()), by_rows) == upload(cpu(), by_rows));
    }
}

#[test]
fn the_meter_has_the_limit_and_the_delegations_of_both() {
    let registry = Partner::idle().registry().memory_limit(1 << 20);
    for name in ["cpu+partner", "partner+cpu"] {
        let device = registry.open(Some(name)).unwrap();
        let queue = device.queue().unwrap();
        let column = queue.alloc(FIELD, 1 << 17, 1, "a column").unwrap();
        for _ in 0..2 {
            queue.clear(column.view()).unwrap();
        }
        let delegated = device.meter().delegated();
        assert!(
            matches!(&delegated[..], [it] if (it.operation, it.calls) == (Operation::Clear, 2))
        );
        let refused = queue.alloc(FIELD, 1 << 18, 1, "too much");
        assert!(matches!(refused, Err(Error::OutOfMemory { free, .. }) if free == 1 << 19));
    }
}
