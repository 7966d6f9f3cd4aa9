//! Bytes over the bus, device memory, failures of the device, threads and phases.

use lockstep_backend_api::raw::BackendQueue;
use lockstep_backend_api::{
    self as api, ComputeBackend, Device, DeviceInfo, DeviceKind, Meter, Operation, Work,
};
use lockstep_backend_cpu::CpuBackend;
use lockstep_stark::{Error, ProveOptions, Timings};
use p3_field::PrimeCharacteristicRing;
use p3_matrix::dense::RowMajorMatrix;

use crate::airs;
use crate::configs::goldilocks3_keccak256::{F, SETUP, plan, prepare};
use crate::configs::{DEVICE, Knobs, bytes, own_device};
use crate::random::Dice;
use crate::sketch::{Table, cell};

const MIB: u64 = 1 << 20;
const BENCHMARK: Knobs = Knobs { queries: 100, ..Knobs::PLAIN };

fn public(tables: &[Table<F>]) -> Vec<Vec<F>> {
    tables.iter().map(|table| table.public.clone()).collect()
}

fn traces(tables: &[Table<F>]) -> impl Iterator<Item = &RowMajorMatrix<F>> {
    tables.iter().map(|table| &table.trace)
}

fn stays_within_bounds(tables: &[Table<F>]) {
    let device = own_device();
    let prepared = prepare(&device, &BENCHMARK, tables).unwrap();
    device.meter().reset_peak();
    let before = device.meter().counters();
    let proof = bytes(&prepared.prove(traces(tables), &public(tables)).unwrap()).len() as u64;
    let after = device.meter().counters();
    let trace: u64 = traces(tables).map(|trace| size_of_val(&trace.values[..]) as u64).sum();
    let (up, down) = (after.h2d_bytes - before.h2d_bytes, after.d2h_bytes - before.d2h_bytes);
    assert!((trace..=trace + MIB).contains(&up), "{up} bytes up for a trace of {trace}");
    assert!(down <= 2 * proof + MIB, "{down} bytes down for a proof of {proof}");
    let (peak, committed) = (after.peak_device_bytes, prepared.committed_bytes());
    assert!(
        (committed..=committed * 3 / 2).contains(&peak),
        "a peak of {peak} for {committed} committed"
    );
}

#[test]
fn fibonacci_stays_within_its_bounds() {
    stays_within_bounds(&[airs::fibonacci(17)]);
}

#[test]
fn a_lookup_stays_within_its_bounds() {
    stays_within_bounds(&airs::squares(17, 11));
}

#[test]
fn keccak_stays_within_its_bounds() {
    stays_within_bounds(&[airs::keccak(12)]);
}

#[test]
fn the_weights_of_many_constraints_are_not_uploaded() {
    for (constraints, in_extension) in [(60_000, 0), (15_000, 1), (15_000, 15_000), (3, 2)] {
        let (device, mut tables) = (own_device(), [airs::power(2, 2)]);
        tables[0].air.constrain(&vec![cell::<F>(0).square() - cell(1); constraints]);
        tables[0].air.in_extension = in_extension;
        let prepared = prepare(&device, &Knobs::PLAIN, &tables).unwrap();
        let before = device.meter().counters().h2d_bytes;
        let proof = prepared.prove(traces(&tables), &public(&tables)).unwrap();
        let up = device.meter().counters().h2d_bytes - before;
        assert!(up < MIB / 8, "{up} bytes with {in_extension} of {constraints} in the extension");
        assert!(bytes(&proof) == (SETUP.batch.stock)(&Knobs::PLAIN, &tables));
    }
}

fn held(device: &Device) -> u64 {
    device.trim().unwrap();
    device.meter().counters().device_bytes
}

fn wanted<T>(result: Result<T, Error>, what: &str) -> u64 {
    match result.map(drop) {
        Err(Error::Device(api::Error::OutOfMemory { label, wanted, .. })) if label == what => {
            wanted
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn what_cannot_fit_is_refused_with_the_bytes_that_suffice() {
    let (device, tables) =
        (own_device(), [airs::squares(15, 6), vec![airs::power(14, 9)]].concat());
    let (meter, idle) = (device.meter(), held(&device));
    meter.set_limit(idle + 16 * MIB);
    let for_both = wanted(prepare(&device, &BENCHMARK, &tables), "the prepared AIRs and a proof");
    assert!(meter.counters().h2d_bytes < MIB / 4, "only the probes went up");
    let plan = plan(&device, &BENCHMARK, &tables).unwrap();
    assert_eq!(plan.key_bytes + plan.proof_bytes, for_both);
    meter.set_limit(idle + for_both);
    let prepared = prepare(&device, &BENCHMARK, &tables).unwrap();
    prepared.prove(traces(&tables), &public(&tables)).unwrap();

    let resident = held(&device);
    meter.set_limit(resident + MIB);
    let before = meter.counters().h2d_bytes;
    let for_proof = wanted(prepared.prove(traces(&tables), &public(&tables)), "a proof");
    assert_eq!(meter.counters().h2d_bytes, before);
    meter.set_limit(resident + for_proof);
    prepared.prove(traces(&tables), &public(&tables)).unwrap();
}

/// The CPU as a device of any kind, which checks the folds that it plans for.
struct Disguised(CpuBackend, DeviceInfo);

impl ComputeBackend for Disguised {
    fn info(&self) -> &DeviceInfo {
        &self.1
    }

    fn meter(&self) -> &Meter {
        self.0.meter()
    }

    fn queue(&self) -> api::Result<Box<dyn BackendQueue>> {
        self.0.queue()
    }

    fn plan(&self, work: &[Work]) -> api::Result<u64> {
        let folds = work.iter().filter(|work| work.operation == Operation::Fold);
        let rows = folds.map(|work| work.rows).max().unwrap_or(0);
        assert!(rows <= TALLEST / 64, "a plan for folds to {rows} rows");
        self.0.plan(work)
    }

    fn trim(&self) -> api::Result<()> {
        self.0.trim()
    }
}

const TALLEST: usize = 1 << 16;

#[test]
fn a_gpu_is_budgeted_its_twiddles_and_no_fold_beyond_the_tallest_extension() {
    let tables = [airs::power(15, 9), airs::power(3, 2)];
    let [cpu, gpu] = [DeviceKind::Cpu, DeviceKind::Gpu].map(|kind| {
        let backend = CpuBackend::new().unwrap();
        let mut info = backend.info().clone();
        info.kind = kind;
        let device = Device::new(Disguised(backend, info));
        device.meter().set_limit(held(&device) + 16 * MIB);
        wanted(prepare(&device, &Knobs::PLAIN, &tables), "the prepared AIRs and a proof")
    });
    // Two for each height, and one for each chunk and further coset.
    assert_eq!(gpu - cpu, 8 * (TALLEST as u64 * (2 + 8 + 3) + 16 * (2 + 1)));
}

/// Row 5 breaks the only constraint.
fn broken(log_height: usize, preprocessed: usize) -> [Table<F>; 1] {
    let mut table = airs::power(log_height, 2);
    let cells = F::zero_vec(preprocessed << log_height);
    table.air.preprocessed = Some(RowMajorMatrix::new(cells, preprocessed));
    table.trace.values[11] += F::ONE;
    [table]
}

#[test]
fn a_broken_constraint_in_a_proof_that_just_fits_is_no_lack_of_memory() {
    let (device, tables) = (own_device(), broken(10, 1000));
    let prepared = prepare(&device, &Knobs::PLAIN, &tables).unwrap();
    let prove = || prepared.prove(traces(&tables), &public(&tables)).map(drop);
    let resident = held(&device);
    device.meter().set_limit(resident);
    device.meter().set_limit(resident + wanted(prove(), "a proof"));
    // A backend's workspace may leave room for the search.
    let result = prove();
    assert!(
        matches!(result, Err(Error::Undiagnosed(_) | Error::Constraint { row: 5, .. })),
        "{result:?}"
    );
}

#[test]
fn a_search_for_the_cause_that_cannot_allocate_returns_the_verdict() {
    let (device, mut unbalanced) = (own_device(), airs::squares(3, 2));
    unbalanced[0].trace.values[1] += F::ONE;
    for (tables, cause) in [(&broken(3, 2)[..], "row 5 breaks"), (&unbalanced, "does not balance")]
    {
        let (prepared, mut searching) = (prepare(&device, &Knobs::PLAIN, tables).unwrap(), false);
        for after in 0.. {
            device.meter().inject_failure(Some(after));
            let result = prepared.prove(traces(tables), &public(tables)).map(drop);
            let unspent = device.meter().inject_failure(None);
            match result {
                Err(Error::Device(api::Error::OutOfMemory { .. })) if !unspent && !searching => {}
                Err(Error::Undiagnosed(_)) if !unspent => searching = true,
                _ => crate::bad_input::refused(result, cause),
            }
            if unspent {
                break;
            }
        }
        assert!(searching, "{cause}");
    }
}

#[test]
fn prepared_airs_prove_from_many_threads() {
    let tables = [Dice::new(5).batch(), airs::squares(9, 5)].concat();
    let prepared = prepare(&DEVICE, &Knobs::PLAIN, &tables).unwrap();
    let expected = (SETUP.batch.stock)(&Knobs::PLAIN, &tables);
    let prove = || bytes(&prepared.prove(traces(&tables), &public(&tables)).unwrap());
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| (0..3).for_each(|_| assert!(prove() == expected)));
        }
    });
}

#[test]
fn an_observer_sees_every_phase() {
    let (tables, timings) = (airs::squares(6, 3), Timings::new());
    let prepared = prepare(&own_device(), &Knobs::PLAIN, &tables).unwrap();
    let options = ProveOptions::new().observer(timings.clone());
    prepared.prove_with(traces(&tables), &public(&tables), &options).unwrap();
    let phases = timings.take();
    assert_eq!(
        phases.iter().map(|phase| phase.name).collect::<Vec<_>>().join(", "),
        "trace, trace tree, lookups, lookup tree, quotient, quotient tree, openings, deep, fri, \
         grinding, queries, verify"
    );
    assert!(phases[0].h2d_bytes >= 8 * (2 * 64 + 3 * 8));
}
