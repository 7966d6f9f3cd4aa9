//! Backends with faults in dense linear algebra, or that misreport when they worked.

use std::time::{Duration, Instant};

use lockstep_backend_api::raw::Op;
use lockstep_backend_api::{Operation, Span};

use crate::wrapper::{Fault, OnCpu};
use crate::{fails, passes};

#[test]
fn terms_beyond_the_sixteenth_that_are_dropped_are_found() {
    let device = Fault::in_submit(|sound, op| {
        let mut op = op.clone();
        if let Op::Combine(combine) = &mut op {
            combine.terms.truncate(16);
        }
        sound.submit(&op)
    })
    .device();
    passes(&device, "^combine/babybear/9x7/16-terms");
    fails(&device, "combine/babybear/9x7/17-terms", &["the output differs"]);
}

#[test]
fn a_recurrence_that_ignores_its_step_is_found() {
    let device = Fault::in_submit(|sound, op| {
        let mut op = op.clone();
        if let Op::Recurrence(recurrence) = &mut op {
            recurrence.options.step = 1;
        }
        sound.submit(&op)
    })
    .device();
    passes(&device, "^recurrence/bn254-fr/33x3/step-1$");
    fails(&device, "recurrence/bn254-fr/100x2/step-7", &["along columns: the output differs"]);
}

#[test]
fn spans_of_another_operation_or_time_are_found() {
    for (operation, late, cause) in [
        (Operation::Msm, Duration::ZERO, "ntt has a span of msm"),
        (Operation::Ntt, Duration::from_secs(3600), "outside the time of the work"),
    ] {
        let device = Fault::in_submit(move |sound, op| {
            let now = Instant::now();
            sound.meter.add_spans(&[Span::new(operation, u64::MAX, now, now + late)]);
            sound.submit(op)
        })
        .device();
        fails(&device, "timestamps/ntt/bn254-fr/16", &[cause]);
    }
}
