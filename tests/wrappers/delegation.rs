//! What a backend lacks runs on `cpu`, rightly, cheaply and in plain sight.

use lockstep::backend::{
    Buffer, Element, Encoding, Field, Group, NttOptions, Operation, Pick, Queue, Work,
};
use lockstep::groth16::{ProveOptions, ProvingKey, TestCircuit, WitnessKind};
use lockstep::{Curve, Device, Error};
use lockstep_conformance::{Level, Outcome, Suite};
use rayon::prelude::*;

use crate::partner::{NAME, Partner, STAGING_BYTES, conforms, cpu, number, proves_as_the_cpu};

const FIELD: Element = Element::Field(Field::BabyBear);
const ROWS: usize = 1024;

/// Every other operation, and MSMs in G2.
fn patchy() -> Partner {
    Partner::lacking(|operation, element| match operation {
        Operation::Msm => matches!(element, Element::Point(Group::G2(_))),
        _ => (operation as usize).is_multiple_of(2),
    })
}

/// The rest, of which its plan says nothing.
fn secretive() -> Partner {
    let lacks = |operation, element| match operation {
        Operation::Msm => element == Group::G1(Curve::Bn254).into(),
        _ => !(operation as usize).is_multiple_of(2),
    };
    Partner { plans_honestly: false, single_msms: true, ..Partner::lacking(lacks) }
}

fn records(device: &Device) -> Vec<(Operation, u64, u64)> {
    device.meter().delegated().iter().map(|it| (it.operation, it.calls, it.bytes)).collect()
}

fn powers(queue: &Queue) -> Buffer {
    let column = queue.alloc(FIELD, ROWS, 1, "a column").unwrap();
    queue.powers(number(1), number(3), column.view()).unwrap();
    column
}

fn forward() -> NttOptions {
    NttOptions::forward(number(31).root_of_unity(ROWS.ilog2()).unwrap())
}

#[test]
fn a_backend_with_only_transfers_conforms() {
    let report = conforms(&Partner::idle().device(), &Suite::new(Level::Tiny));
    let transforms = report.cases.iter().filter(|case| case.name.starts_with("ntt/"));
    assert!(transforms.filter(|case| matches!(case.outcome, Outcome::Delegated(_))).count() > 10);
}

#[test]
fn a_backend_without_small_fields_conforms() {
    conforms(&Partner::without_small_fields().device(), &Suite::new(Level::Tiny));
}

#[test]
fn a_backend_that_holds_nothing_keeps_the_promises_of_its_meter() {
    let partner = Partner { cannot_hold: |_| true, ..Partner::idle() };
    conforms(&partner.device(), &Suite::new(Level::Tiny).filter("^memory/").filter("^transfer/"));
}

#[test]
fn backends_with_half_the_operations_conform() {
    for partner in [patchy(), secretive()] {
        conforms(&partner.device(), &Suite::new(Level::Tiny));
        let races = Suite::new(Level::Quick).filter("^queues/threads").filter("^side_by_side/");
        conforms(&partner.device(), &races);
    }
}

#[test]
fn proofs_are_the_same_whatever_is_delegated() {
    let report = proves_as_the_cpu(&Partner::idle().device());
    assert!(report.cases.iter().all(|case| matches!(case.outcome, Outcome::Delegated(_))));
    for partner in [Partner::without_small_fields(), patchy(), secretive()] {
        proves_as_the_cpu(&partner.device());
    }
}

#[test]
fn a_backend_that_lacks_nothing_delegates_nothing_and_moves_no_more() {
    let (device, cpu) = (Partner::sound().registry().strict(true).open(Some(NAME)).unwrap(), cpu());
    let suite = Suite::new(Level::Tiny).filter("^msm").filter("^gather/").filter("^merkle/");
    assert!(conforms(&device, &suite).all_passed());
    conforms(&cpu, &suite);
    assert_eq!((records(&device), device.meter().counters()), (vec![], cpu.meter().counters()));
    assert_eq!(device.meter().operations(), cpu.meter().operations());
}

#[test]
fn delegated_work_is_no_span_of_the_device() {
    let device = Partner::lacking(|operation, _| operation == Operation::Ntt).device();
    assert_eq!((device.info().timestamps, device.info().staging_bytes), (true, STAGING_BYTES));
    let (queue, recording) = (device.queue().unwrap(), device.meter().record());
    queue.ntt(powers(&queue).view(), forward()).unwrap();
    queue.finish().unwrap();
    let timed: Vec<_> = recording.take().iter().map(|span| span.operation).collect();
    assert_eq!(timed, [Operation::Powers]);
}

#[test]
fn a_chain_of_delegated_operations_moves_its_data_once_each_way() {
    let device = Partner::lacking(|operation, _| operation == Operation::Ntt).device();
    let (queue, size) = (device.queue().unwrap(), 4 * ROWS as u64);
    let column = powers(&queue);
    for _ in 0..5 {
        queue.ntt(column.view(), forward()).unwrap();
    }
    queue.download(column.view(), Encoding::Canonical).unwrap();
    assert_eq!(records(&device), [(Operation::Ntt, 5, size)]);
    for _ in 0..2 {
        queue.inverse(column.view(), column.view()).unwrap();
    }
    assert_eq!(records(&device), [(Operation::Ntt, 5, 2 * size)]);
    let counters = device.meter().counters();
    assert_eq!((counters.h2d_bytes, counters.d2h_bytes), (0, size));
    let calls = [(Operation::Powers, 1), (Operation::Inverse, 2), (Operation::Ntt, 5)];
    assert_eq!(device.meter().operations(), calls);
}

#[test]
fn a_gather_reads_each_matrix_where_it_is() {
    let gather = |device: &Device| {
        let queue = device.queue().unwrap();
        let (plain, inverted) = (powers(&queue), powers(&queue));
        queue.inverse(inverted.view(), inverted.view()).unwrap();
        let picks = [&plain, &inverted, &plain].map(|column| Pick::new(column.view(), &[7, 2]));
        queue.gather(&picks).unwrap()
    };
    let device = Partner::lacking(|operation, _| operation == Operation::Inverse).device();
    assert_eq!(gather(&device), gather(&cpu()));
    assert_eq!(records(&device), [(Operation::Inverse, 1, 4096), (Operation::Gather, 1, 8)]);
}

#[test]
fn nothing_moves_for_an_element_that_lives_on_cpu() {
    let device = Partner::without_small_fields().device();
    let queue = device.queue().unwrap();
    let column = powers(&queue);
    queue.ntt(column.view(), forward()).unwrap();
    queue.download(column.view(), Encoding::Stored).unwrap();
    let delegated = [Operation::Powers, Operation::Ntt, Operation::Transfer];
    assert_eq!(records(&device), delegated.map(|operation| (operation, 1, 0)));
    assert_eq!(device.meter().counters().device_bytes, 4096);
}

#[test]
fn a_resident_key_moves_once_and_serves_a_pool_of_provers() {
    let circuit = TestCircuit::new(Curve::Bn254, 12, WitnessKind::Bits).unwrap();
    let device = Partner::lacking(|operation, _| operation == Operation::SparseMul).device();
    let key = ProvingKey::load(&device, &circuit.zkey(&cpu()).unwrap()).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let prove = |seed| key.prove_with(&circuit.witness(seed), &ProveOptions::new()).map(drop);
    pool.install(|| (0..6u64).into_par_iter().try_for_each(prove)).unwrap();
    let six = records(&device)[0].2;
    prove(6).unwrap();
    let one = records(&device)[0].2 - six;
    assert!((1..=circuit.zkey_bytes()).contains(&(six - 6 * one)), "{six} and {one}");
}

#[test]
fn strictness_names_the_operation_and_the_variable() {
    let strict = |partner: Partner| partner.registry().strict(true).open(Some(NAME)).unwrap();
    let refusal = |error: Error, what: &str| {
        let expected = format!(
            "partner does not support {what}, and LOCKSTEP_STRICT forbids delegating it to cpu"
        );
        assert_eq!(error.to_string(), expected);
    };
    let device = strict(Partner::lacking(|it, _| matches!(it, Operation::Ntt | Operation::Msm)));
    let work = [Operation::Powers, Operation::Ntt].map(|it| Work::new(it, FIELD, ROWS, 1));
    refusal(device.plan(&work).unwrap_err(), "ntt on babybear");
    let queue = device.queue().unwrap();
    refusal(queue.ntt(powers(&queue).view(), forward()).unwrap_err(), "ntt on babybear");
    let points = queue.alloc(Group::G1(Curve::Bn254), 0, 1, "points").unwrap();
    refusal(queue.bases(points, 0).unwrap_err(), "msm on bn254-g1");
    assert_eq!(records(&device), []);

    let queue = strict(Partner::without_small_fields()).queue().unwrap();
    refusal(queue.alloc(FIELD, 1, 1, "a cell").unwrap_err(), "transfer on babybear");
}

#[test]
fn what_cpu_lacks_too_stays_unsupported() {
    let work = Work::new(Operation::Fold, Field::Bn254Fr, ROWS, 1);
    let error = Partner::idle().device().plan(&[work]).unwrap_err();
    assert_eq!(error.to_string(), "partner does not support fold on bn254-fr");
}

#[test]
fn the_registry_tells_what_a_device_would_delegate() {
    let survey = |partner: Partner| partner.registry().delegations(NAME).unwrap();
    assert_eq!(survey(Partner::sound()), []);
    let lacks = survey(Partner::lacking(|it, element| it == Operation::Lde && element == FIELD));
    assert_eq!(lacks, [(Operation::Lde, FIELD)]);
    let lacks = survey(Partner::without_small_fields());
    for operation in [Operation::Transfer, Operation::Merkle, Operation::Ntt] {
        assert!(lacks.contains(&(operation, FIELD)), "{operation}");
    }
}

#[test]
#[ignore = "slow"]
fn slow_the_quick_suite_passes_through_both_wrappers() {
    let pair = patchy().registry().open(Some("partner+cpu")).unwrap();
    for device in [Partner::without_small_fields().device(), secretive().device(), pair] {
        conforms(&device, &Suite::new(Level::Quick));
    }
}
