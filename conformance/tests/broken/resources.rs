//! Backends that misuse memory, lack operations or die.

use std::sync::{Arc, Mutex};

use lockstep_backend_api::raw::Op;
use lockstep_backend_api::{Error, Operation};
use lockstep_conformance::{Level, Outcome, Suite};

use crate::wrapper::{Fault, OnCpu};
use crate::{fails, passes, run};

#[test]
fn workspace_that_leaks_when_a_later_allocation_fails_is_found() {
    let device = Fault::in_submit(|sound, op| {
        let first = sound.meter.reserve(4096, "the first workspace")?;
        if let Err(error) = sound.meter.reserve(4096, "the second workspace") {
            std::mem::forget(first);
            return Err(error);
        }
        sound.submit(op)
    })
    .device();
    passes(&device, "^copy/bn254-fr");
    fails(
        &device,
        "memory/failure/copy/bn254-fr/64",
        &["with allocation 1 failing: 4.00 KiB leaked"],
    );
}

#[test]
fn a_failed_allocation_that_is_swallowed_is_found() {
    let device = Fault::in_submit(|sound, op| match sound.meter.reserve(1, "workspace") {
        Ok(_) => sound.submit(op),
        Err(_) => Ok(()),
    })
    .device();
    fails(
        &device,
        "memory/failure/powers/bn254-fr/64",
        &["with allocation 0 failing", "never written"],
    );
}

#[test]
fn workspace_beyond_the_plan_is_found() {
    let fault = Fault::in_submit(|sound, op| {
        let _workspace = sound.meter.reserve(1 << 20, "workspace")?;
        sound.submit(op)
    });
    let device = Fault { plan: |_| 1000, ..fault }.device();
    fails(
        &device,
        "memory/plan/copy/bn254-fr/256",
        &["plan gave 1000 bytes, but the call took 1048576"],
    );
}

#[test]
fn a_backend_that_does_not_poison_is_found() {
    let fault = Fault {
        allocated: Box::new(|sound, view| sound.edit(view, |bytes| bytes.fill(0))),
        ..Fault::default()
    };
    fails(&fault.device(), "memory/poison/100", &["byte 0 of new memory is not poisoned"]);
}

#[test]
fn memory_that_is_recycled_without_wiping_is_found() {
    let pool = Arc::new(Mutex::new(Vec::new()));
    let (freed, recycled) = (pool.clone(), pool);
    let fault = Fault {
        uploaded: Box::new(move |sound, view| {
            sound.read(view).map(|bytes| *freed.lock().unwrap() = bytes)
        }),
        allocated: Box::new(move |sound, view| {
            let old = recycled.lock().unwrap();
            sound.edit(view, |bytes| {
                bytes.iter_mut().zip(&*old).for_each(|(byte, old)| *byte = *old)
            })
        }),
        ..Fault::default()
    };
    fails(&fault.device(), "memory/wiped/100", &["row 0 of a new buffer holds another job's data"]);
}

#[test]
fn a_missing_operation_is_unsupported_and_neither_passed_nor_failed() {
    let device = Fault::in_submit(|sound, op| match op {
        Op::Inverse { input, .. } => Err(Operation::Inverse.unsupported("toy", input.element)),
        _ => sound.submit(op),
    })
    .device();
    let report = run(&device, "inverse/bn254-fr/apart/257x3");
    let reason = "toy does not support inverse on bn254-fr";
    assert_eq!(report.cases[0].outcome, Outcome::Unsupported(reason.into()));
    assert_eq!(
        (report.totals().unsupported, report.totals().failed, report.all_passed()),
        (1, 0, false)
    );
}

#[test]
fn a_case_that_does_not_fit_is_skipped() {
    let device = Fault::default().device();
    device.meter().set_limit(1 << 20);
    let suite = Suite::new(Level::Large)
        .filter("^ntt/bn254-fr/beyond-4-gib")
        .filter("^copy/u32/shape/2x70001");
    let report = suite.run(&device, &mut |_| {});
    assert_eq!((report.totals().skipped, report.cases.len()), (2, 2), "{report}");
    assert!(
        report.to_string().contains("it needs 9.00 GiB of device memory, and 1.00 MiB is free")
    );
}

#[test]
fn a_small_case_that_runs_out_of_ample_memory_fails() {
    let device =
        Fault::in_submit(|sound, _| sound.meter.reserve(u64::MAX, "buckets").map(drop)).device();
    fails(&device, "msm/bn254-g1/size/1", &["too little device memory for buckets"]);
}

#[test]
fn a_panic_fails_its_case_and_the_run_goes_on() {
    let device = Fault::in_submit(|_, _| panic!("index out of range")).device();
    fails(&device, "powers/bn254-fr/size/2", &["panicked: index out of range"]);
    let totals = run(&device, "^powers/bn254-fr/ratio").totals();
    assert_eq!((totals.failed, totals.not_run), (3, 0));
}

#[test]
fn a_lost_device_ends_the_run() {
    let device = Fault::in_submit(|_, _| Err(Error::DeviceLost("illegal address".into()))).device();
    let text = run(&device, "^powers/bn254-fr/ratio").to_string();
    assert!(
        text.starts_with("FAILED powers/bn254-fr/ratio/0 (seed 1): device lost: illegal address")
    );
    assert!(
        text.ends_with("1 failed, 0 unsupported, 0 skipped, 2 not run because the device was lost")
    );
}
