//! Backends that compute the wrong thing, or write it to the wrong place.

use std::sync::atomic::{AtomicUsize, Ordering};

use ark_bn254::Fr;
use ark_ff::{BigInteger, Field as _, PrimeField};
use lockstep_backend_api::Scalar;
use lockstep_backend_api::ark::{Stored, from_stored, to_stored};
use lockstep_backend_api::raw::{Layout, Op, View};
use lockstep_conformance::{Level, Suite};

use crate::wrapper::{Fault, OnCpu};
use crate::{fails, passes};

/// A backend that spoils the first output of each operation.
fn spoiling(spoil: fn(&mut [u8])) -> Fault {
    Fault::in_submit(move |sound, op| {
        sound.submit(op)?;
        sound.edit(op.outputs()[0], spoil)
    })
}

#[test]
fn one_wrong_bit_fails_every_operation() {
    let device = spoiling(|bytes| bytes[0] ^= 1).device();
    let families = "clear copy powers inverse ntt lde sparse_mul map_rows fixed_base msm";
    for family in families.split(' ') {
        for curve in ["bn254", "bls12-381"] {
            let suite = Suite::new(Level::Tiny).filter(format!("^{family}/{curve}"));
            for case in suite.run(&device, &mut |_| {}).cases {
                // An operation with an empty output never reaches the backend.
                let empty = ["/0", "/0x", "x0"].iter().any(|part| case.name.contains(part));
                assert!(empty || case.outcome.name() == "failed", "{case}");
            }
        }
    }
}

#[test]
fn a_failure_names_the_first_differing_element_and_repeats_with_its_seed() {
    let device =
        spoiling(|bytes| [300, 700].into_iter().for_each(|cell| bytes[32 * cell] ^= 1)).device();
    let case = "inverse/bn254-fr/apart/257x3";
    fails(
        &device,
        case,
        &["the output differs at row 43, column 1 of 257 x 3: expected 0x", "found 0x"],
    );
    let message = |suite: Suite| {
        let report = suite.filter(case).run(&device, &mut |_| {});
        report.cases.last().unwrap().outcome.reason().unwrap().to_owned()
    };
    let seeded = |seed| Suite::new(Level::Tiny).seed(seed);
    assert_eq!(message(seeded(7)), message(seeded(7).filter("^transfer/u32/stored/1x1$")));
    assert_ne!(message(seeded(7)), message(seeded(8)));
}

#[test]
fn a_root_of_the_backends_own_fails_although_it_round_trips() {
    let device = Fault::in_submit(|sound, op| {
        let Op::Ntt(mut ntt) = op.clone() else { return sound.submit(op) };
        let generator = Scalar::from_u64(ntt.options.root.field(), 7);
        ntt.options.root = generator.root_of_unity(ntt.data.layout.rows.ilog2())?;
        sound.submit(&Op::Ntt(ntt))
    })
    .device();
    let parts =
        ["the root of snarkjs: Forward, Natural to Natural: the data differs at row 1, column 0"];
    fails(&device, "ntt/bls12-381-fr/roots/64", &parts);
}

#[test]
fn a_write_past_the_end_hits_a_sentinel() {
    let device = Fault::in_submit(|sound, op| {
        let Op::Powers(mut powers) = op.clone() else { return sound.submit(op) };
        powers.output.layout =
            Layout { offset: powers.output.layout.offset, ..Layout::dense(256, 1) };
        sound.submit(&Op::Powers(powers))
    })
    .device();
    fails(
        &device,
        "powers/bn254-fr/size/255",
        &["a write outside the output hit the sentinel 1 past the end"],
    );
}

#[test]
fn a_write_before_the_start_hits_a_sentinel() {
    let device = Fault::in_submit(|sound, op| {
        let output = op.outputs()[0];
        let layout = Layout { offset: output.layout.offset - 2, ..Layout::dense(1, 1) };
        sound.submit(&Op::Clear(View { layout, ..output }))?;
        sound.submit(op)
    })
    .device();
    fails(&device, "msm/bn254-g2/size/2", &["bn254-g2 sums hit the sentinel 2 before the start"]);
}

#[test]
fn an_ignored_stride_fails_the_strided_run() {
    let device = Fault::in_submit(|sound, op| {
        let Op::Clear(mut view) = op.clone() else { return sound.submit(op) };
        view.layout.stride = view.layout.rows;
        sound.submit(&Op::Clear(view))
    })
    .device();
    fails(
        &device,
        "clear/u32/shape/257x3",
        &["strided: a write outside", "1 past the end of column 0"],
    );
}

#[test]
fn an_overwritten_input_fails() {
    let device = Fault::in_submit(|sound, op| {
        sound.submit(op)?;
        let Op::Lde(lde) = op else { return Ok(()) };
        sound.submit(&Op::Clear(lde.input))
    })
    .device();
    fails(
        &device,
        "lde/bn254-fr/batch/8x5-by-4",
        &["apart, Natural: the input differs at row 0, column 0"],
    );
}

#[test]
fn empty_rows_that_are_left_unwritten_fail() {
    let device = Fault::in_submit(|sound, op| {
        let output = op.outputs()[0];
        let stale = sound.read(output)?;
        sound.submit(op)?;
        sound.edit(output, |bytes| {
            let cells = bytes.chunks_mut(32).zip(stale.chunks(32));
            cells
                .filter(|(cell, _)| **cell == [0; 32])
                .for_each(|(cell, old)| cell.copy_from_slice(old));
        })
    })
    .device();
    passes(&device, "sparse_mul/bn254-fr/one-a-row/600");
    fails(&device, "sparse_mul/bn254-fr/long-last-row/600", &["row 0, column 0", "never written"]);
}

#[test]
fn memory_that_is_assumed_to_be_zero_shows_as_poison() {
    let device = Fault::in_submit(|sound, op| {
        let Op::Clear(output) = *op else { return sound.submit(op) };
        let Layout { rows, columns, .. } = output.layout;
        let fresh = sound.queue.alloc(output.element, rows * columns, "zeros")?;
        let input = View { storage: &*fresh, layout: Layout::dense(rows, columns), ..output };
        sound.submit(&Op::Copy { input, output })
    })
    .device();
    fails(&device, "clear/bn254-g1/shape/1x1", &["found poison from unwritten memory"]);
    assert!(!device.meter().poisons(), "the suite leaves the device as it found it");
}

#[test]
fn a_dropped_digit_carry_passes_uniform_scalars_and_fails_the_patterns() {
    // A 16-bit digit of exactly 2^15 becomes -2^15, and the carry is lost.
    let dropping = |scalar: Fr| {
        let bytes = scalar.into_bigint().to_bytes_le();
        let lost = (1..).zip(bytes.chunks(2)).filter(|(_, digit)| *digit == [0, 0x80]);
        scalar - lost.map(|(next, _)| Fr::from(2).pow([16 * next])).sum::<Fr>()
    };
    let device = Fault::in_submit(move |sound, op| {
        let Op::Msm(tasks) = op else { return sound.submit(op) };
        let scalars = sound.read(tasks[0].scalars)?;
        let recoded: Vec<Fr> = from_stored(&scalars).into_iter().map(dropping).collect();
        sound.write(tasks[0].scalars, &to_stored(&recoded))?;
        sound.submit(op)?;
        sound.write(tasks[0].scalars, &scalars)
    })
    .device();
    passes(&device, "^msm/bn254-g1/size/513$");
    fails(
        &device,
        "msm/bn254-g1/scalars/carries/1600",
        &["bn254-g1 sums differs at row 0, column 0"],
    );
}

#[test]
fn a_zero_that_is_left_as_the_modulus_fails() {
    let device = spoiling(|bytes| {
        let zeros = bytes.chunks_mut(Fr::BYTES).filter(|cell| **cell == [0; 32]);
        zeros.for_each(|cell| cell.copy_from_slice(&Fr::MODULUS.to_bytes_le()));
    })
    .device();
    let modulus = "found 0x30644e72e131a029b85045b68181585d2833e84879b9709143e1f593f0000001";
    fails(
        &device,
        "map_rows/bn254-fr/edge-pairs",
        &["output 0 differs at row 0, column 0", modulus],
    );
}

#[test]
fn tasks_that_wrongly_share_their_scalars_fail() {
    let device = Fault::in_submit(|sound, op| {
        let Op::Msm(mut tasks) = op.clone() else { return sound.submit(op) };
        for index in 1..tasks.len() {
            let (last, this) = (tasks[index - 1].scalars, tasks[index].scalars);
            if std::ptr::addr_eq(last.storage, this.storage)
                && last.layout.len() == this.layout.len()
            {
                tasks[index].scalars = last;
            }
        }
        sound.submit(&Op::Msm(tasks))
    })
    .device();
    passes(&device, "^msm/bn254/groth16/14$");
    fails(&device, "msm/bn254-g1/batch/shared/24", &["differs at row 4, column 0 of 5 x 1"]);
}

#[test]
fn a_result_that_is_wrong_now_and_then_fails_when_calls_repeat() {
    let calls = AtomicUsize::new(0);
    let device =
        Fault::in_submit(move |sound, op| match calls.fetch_add(1, Ordering::Relaxed) % 3 {
            2 => Ok(()),
            _ => sound.submit(op),
        })
        .device();
    fails(&device, "queues/repeat/ntt/bn254-fr/2048", &["call 2 (ntt): the data differs"]);
    fails(&device, "queues/threads/3x256", &["thread "]);
}
