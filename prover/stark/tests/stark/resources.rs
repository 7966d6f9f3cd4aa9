//! Bytes over the bus, device memory, failures of the device, threads and phases.

use lockstep_backend_api::{self as api, Device};
use lockstep_stark::{Error, ProveOptions, Timings};

use crate::airs;
use crate::configs::goldilocks3_keccak256::{F, SETUP, prepare};
use crate::configs::{DEVICE, Knobs, bytes, own_device};
use crate::random::Dice;
use crate::sketch::Table;

const MIB: u64 = 1 << 20;
const BENCHMARK: Knobs = Knobs { queries: 100, ..Knobs::PLAIN };

fn public(tables: &[Table<F>]) -> Vec<Vec<F>> {
    tables.iter().map(|table| table.public.clone()).collect()
}

fn traces(tables: &[Table<F>]) -> impl Iterator<Item = &p3_matrix::dense::RowMajorMatrix<F>> {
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
    let (device, mut tables) = (own_device(), [airs::power(2, 1)]);
    tables[0].air.constrain(&vec![crate::sketch::cell::<F>(0) - crate::sketch::cell(1); 60_000]);
    let prepared = prepare(&device, &Knobs::PLAIN, &tables).unwrap();
    let before = device.meter().counters().h2d_bytes;
    prepared.prove(traces(&tables), &public(&tables)).unwrap();
    assert!(device.meter().counters().h2d_bytes - before < MIB / 8);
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

#[test]
fn an_allocation_fails_at_each_point_in_turn() {
    let (device, knobs) = (own_device(), Knobs { work: [2; 5], queries: 3, ..Knobs::PLAIN });
    let tables = [airs::squares(3, 2), vec![airs::power(1, 4)]].concat();
    let (expected, idle) = ((SETUP.batch.stock)(&knobs, &tables), held(&device));
    for after in 0.. {
        device.meter().inject_failure(Some(after));
        let proof = prepare(&device, &knobs, &tables)
            .and_then(|p| p.prove(traces(&tables), &public(&tables)));
        let unspent = device.meter().inject_failure(None);
        match proof {
            Ok(proof) => assert!(bytes(&proof) == expected, "after {after} allocations"),
            Err(Error::Device(api::Error::OutOfMemory { .. })) if !unspent => {}
            Err(error) => panic!("after {after} allocations: {error}"),
        }
        assert_eq!(held(&device), idle, "after {after} allocations");
        if unspent {
            return assert!(after > 50);
        }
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
