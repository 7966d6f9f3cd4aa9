//! Each workload runs, reports its bytes, and notices a wrong result.

#[path = "../../conformance/tests/broken/wrapper.rs"]
mod wrapper;

use std::sync::atomic::{AtomicUsize, Ordering};

use lockstep_backend_api::raw::{Op, View};
use lockstep_backend_api::{Curve, Device, Direction, Extension, Field, Operation, Order};
use lockstep_backend_cpu::{CpuBackend, CpuOptions, Isa};
use lockstep_benches::{
    AirKind, Bench, HashKind, Measurement, Scalars, Setting, Shape, Tables, WitnessKind, Workload,
    with_proofs,
};
use lockstep_conformance::faults::Sound;
use lockstep_conformance::{Comparison, Level, Suite};
use serde_json::{Value, json};
use wrapper::{Fault, OnCpu};

fn measure(device: &Device, setting: &Setting) -> Measurement {
    Bench::new(device).measure(setting, Some(3)).unwrap()
}

/// The workloads that are one operation on a small field.
const SMALL: [Workload; 11] = {
    use Workload::*;
    [Ntt, Lde, Inverse, Merkle, Fold, Scan, Barycentric, Deep, Grind, Rows, Upload]
};

fn small_variants(workload: Workload) -> Vec<Setting> {
    let changes: [fn(&mut Setting); 5] = [
        |_| {},
        |s| (s.log_size, s.transfers, s.blowup) = (1, true, 1),
        |s| {
            (s.extension, s.batch, s.product, s.transfers) =
                (Some(Extension::Goldilocks2), 3, true, true)
        },
        |s| {
            (s.field, s.hash) = (Some(Field::BabyBear), HashKind::Poseidon2Width24);
            (s.order.1, s.product, s.arity, s.blowup) = (Order::BitReversed, true, 64, 4);
        },
        |s| {
            (s.field, s.extension) = (Some(Field::KoalaBear), Some(Extension::KoalaBear4));
            (s.batch, s.by_rows, s.rows_per_leaf, s.arity) = (5, true, 4, 4);
        },
    ];
    let vary = |change: fn(&mut Setting)| {
        let mut setting = Setting::new(workload, 6);
        setting.field = Some(Field::Goldilocks);
        change(&mut setting);
        setting
    };
    changes.map(vary).to_vec()
}

fn variants(workload: Workload) -> Vec<Setting> {
    let changes: [fn(&mut Setting); 7] = [
        |_| {},
        |s| s.log_size = if s.workload == Workload::Groth16 { 2 } else { 0 },
        |s| (s.scalars, s.batch, s.witness) = (Scalars::Bits, 3, WitnessKind::Bits),
        |s| (s.tables, s.coset, s.blowup) = (Tables::Off, true, 1),
        |s| (s.curve, s.g2, s.order.1) = (Curve::Bls12381, true, Order::BitReversed),
        |s| (s.direction, s.coset, s.blowup) = (Direction::Inverse, true, 8),
        |s| match s.workload {
            Workload::Ntt => (s.log_size, s.order.0) = (13, Order::BitReversed),
            _ => s.tables = Tables::Bytes(10_000),
        },
    ];
    let vary = |change: fn(&mut Setting)| {
        let mut setting = Setting::new(workload, 6);
        change(&mut setting);
        setting
    };
    changes.map(vary).to_vec()
}

#[test]
fn every_variant_is_checked_in_one_sweep() {
    let mut bench = Bench::new(&Fault::default().device());
    let on_curves = Workload::ALL[..5].iter().flat_map(|&workload| variants(workload));
    for setting in on_curves.chain(SMALL.into_iter().flat_map(small_variants)) {
        let measurement = bench.measure(&setting, Some(2)).unwrap();
        assert!(measurement.checked(), "{measurement}");
        assert_eq!(measurement.samples.len(), 2);
    }
}

#[test]
fn one_wrong_cell_is_noticed_in_every_variant() {
    let device = Fault::in_submit(|sound, op| {
        sound.submit(op)?;
        let output = *op.outputs().last().unwrap();
        match op {
            Op::Msm(_) | Op::Ntt(_) | Op::Lde(_) | Op::Inverse { .. } => {
                sound.edit(output, |bytes| bytes[bytes.len() - 32] ^= 1)
            }
            _ => Ok(()),
        }
    })
    .device();
    for setting in Workload::ALL[..4].iter().flat_map(|&workload| variants(workload)) {
        assert!(!measure(&device, &setting).checked(), "{setting}");
    }
}

#[test]
fn one_wrong_cell_is_noticed_on_the_small_fields() {
    let in_operations = Fault::in_submit(|sound, op| {
        sound.submit(op)?;
        sound.edit(op.outputs()[0], |bytes| bytes[0] ^= 1)
    });
    let uploaded =
        Box::new(|sound: &Sound, view: View<'_>| sound.edit(view, |bytes| bytes[0] ^= 1));
    let devices = [in_operations.device(), Fault { uploaded, ..Fault::default() }.device()];
    for setting in SMALL.into_iter().flat_map(small_variants) {
        let device = &devices[usize::from(setting.workload == Workload::Upload)];
        assert!(!measure(device, &setting).checked(), "{setting}");
    }
}

#[test]
fn openings_are_checked_and_a_wrong_row_or_sibling_is_noticed() {
    let sound = Fault::default().device();
    let faults: [fn(&mut [u8]); 2] = [|bytes| bytes[0] ^= 1, |bytes| bytes[bytes.len() - 1] ^= 1];
    let faulty = faults.map(|fault| {
        Fault::in_submit(move |sound, op| {
            sound.submit(op)?;
            if matches!(op, Op::Gather(_)) { sound.edit(op.outputs()[0], fault) } else { Ok(()) }
        })
        .device()
    });
    for mut setting in small_variants(Workload::Merkle) {
        setting.queries = 5;
        assert!(measure(&sound, &setting).checked(), "{setting}");
        assert!(faulty.iter().all(|device| !measure(device, &setting).checked()), "{setting}");
        setting.queries = usize::MAX;
        let error = Bench::new(&sound).measure(&setting, None).unwrap_err();
        assert!(error.to_string().starts_with("too little"), "{error}");
    }
}

#[test]
fn a_wrong_proof_is_noticed() {
    let device = Fault::in_submit(|sound, op| match op {
        Op::Lde(_) => Ok(()),
        _ => sound.submit(op),
    })
    .device();
    let measurement = measure(&device, &Setting::new(Workload::Groth16, 4));
    assert!(!measurement.checked() && measurement.to_string().contains("WRONG"));
}

#[test]
fn every_air_is_proved_and_a_wrong_stark_is_noticed() {
    let sound = Fault::default().device();
    // The prover's trial of the configuration has fewer rows.
    let faulty = Fault::in_submit(|sound, op| match op {
        Op::Fold(fold) if fold.input.layout.rows == 128 => Ok(()),
        _ => sound.submit(op),
    })
    .device();
    for (&air, columns) in AirKind::ALL.iter().zip([2, 2633, 180, 5]) {
        let mut setting = Setting::new(Workload::Stark, 5);
        (setting.air, setting.blowup) = (air, 4);
        let line: Value = serde_json::from_str(&measure(&sound, &setting).to_json()).unwrap();
        assert!(line["checked"] == true && line["trace_bytes"] == 32 * 8 * columns, "{line}");
        assert!(line["committed_bytes"].as_u64().unwrap() > 128 * 8 * columns, "{line}");
        assert!(line["proof_bytes"].is_u64() && line["phases"][0]["name"] == "trace", "{line}");
        assert!(!measure(&faulty, &setting).checked(), "{setting}");
    }
}

fn kzg(shape: Shape, curve: Curve, log_size: u32) -> Setting {
    let mut setting = Setting::new(Workload::Kzg, log_size);
    (setting.shape, setting.curve) = (shape, curve);
    setting
}

/// A device on which the last cell of each result of one operation is wrong.
fn spoiling(operation: Operation) -> Device {
    let fault = Fault::in_submit(move |sound, op| {
        sound.submit(op)?;
        match op.operation() == operation {
            true => sound.edit(op.outputs()[0], |bytes| bytes[bytes.len() - 32] ^= 1),
            false => Ok(()),
        }
    });
    fault.device()
}

#[test]
fn kzg_brings_back_only_commitments_degrees_and_values() {
    let device = Device::new(CpuBackend::new().unwrap());
    for (&curve, log_size) in Curve::ALL.iter().zip([9, 6]) {
        // A search for a degree or a remainder gives 16 bytes.
        for (shape, points, values, searches) in
            [(Shape::Vanishing, 8, 6, 1), (Shape::Tokamak, 19, 17, 6), (Shape::Commit, 6, 0, 0)]
        {
            let measurement = measure(&device, &kzg(shape, curve, log_size));
            let line: Value = serde_json::from_str(&measurement.to_json()).unwrap();
            let back = points * 2 * curve.base_bytes() + values * 32 + searches * 16;
            assert!(line["checked"] == true && line["d2h_bytes"] == back, "{line}");
            assert!(line["busy"].as_f64().is_some_and(|busy| busy > 0.0 && busy <= 1.0), "{line}");
            if shape == Shape::Commit {
                let cropped = (6 * (32 + 2 * curve.base_bytes())) << log_size;
                assert_eq!(line["h2d_bytes"], (6 * 32) << log_size, "{line}");
                assert!(line["baseline_h2d_bytes"] == cropped && line["baseline_ratio"].is_f64());
            }
        }
    }
}

#[test]
fn a_wrong_cell_of_any_operation_of_kzg_is_noticed() {
    use Operation::{Combine, MapRows, Msm, Ntt, Recurrence, Transpose};
    for operation in [Msm, Combine, MapRows, Ntt, Recurrence, Transpose] {
        let device = spoiling(operation);
        for &shape in Shape::ALL.iter().filter(|&&shape| shape != Shape::Commit || operation == Msm)
        {
            let measurement = Bench::new(&device).measure(&kzg(shape, Curve::Bn254, 6), Some(1));
            assert!(!measurement.unwrap().checked(), "{shape} with a wrong {operation}");
        }
        let suite = with_proofs(Suite::new(Level::Quick)).filter("^kzg/bn254");
        assert!(suite.run(&device, &mut |_| {}).totals().failed > 0, "{operation}");
    }
}

#[test]
fn a_later_run_that_does_nothing_is_noticed() {
    for workload in SMALL.into_iter().filter(|&w| w != Workload::Upload).chain([Workload::Msm]) {
        let runs = AtomicUsize::new(0);
        let device = Fault::in_submit(move |sound, op| {
            let timed = !matches!(op, Op::Clear(_) | Op::Copy { .. });
            if timed && runs.fetch_add(1, Ordering::Relaxed) == 2 {
                Ok(())
            } else {
                sound.submit(op)
            }
        })
        .device();
        let measurement = measure(&device, &Setting::new(workload, 4));
        let checked: Vec<_> = measurement.samples.iter().map(|sample| sample.checked).collect();
        assert_eq!(
            (checked, measurement.checked()),
            (vec![true, false, true], false),
            "{workload}"
        );
    }
}

#[test]
fn json_counts_the_bytes_of_one_run() {
    let device = Fault::default().device();
    let json = |workload| -> Value {
        serde_json::from_str(&measure(&device, &Setting::new(workload, 8)).to_json()).unwrap()
    };
    for (workload, h2d, d2h, resident) in [
        (Workload::Msm, 0, 64, 256 * 96),
        (Workload::Ntt, 0, 0, 256 * 32),
        (Workload::Lde, 0, 0, 256 * 96),
        (Workload::Merkle, 0, 0, 256 * 8 + 511 * 32),
        (Workload::Upload, 256 * 8, 0, 256 * 8),
        (Workload::Groth16, 256 * 32, 4 * 64 + 128, 256 * 384),
    ] {
        let line = json(workload);
        assert_eq!((&line["h2d_bytes"], &line["d2h_bytes"]), (&h2d.into(), &d2h.into()), "{line}");
        assert!(line["peak_device_bytes"].as_u64().unwrap() >= resident, "{line}");
        assert!(line["backend"] == "cpu" && line["checked"] == true, "{line}");
        assert!(line["median_ms"].as_f64().unwrap() > 0.0, "{line}");
    }
    let phases = json(Workload::Groth16)["phases"].as_array().unwrap().clone();
    assert_eq!(phases.iter().filter(|phase| phase["name"] == "msm").count(), 1);
}

#[test]
fn data_that_do_not_fit_are_refused_before_they_are_made() {
    let device = Fault::default().device();
    device.meter().set_limit(1 << 20);
    for &workload in Workload::ALL.iter().filter(|&&workload| workload != Workload::Grind) {
        let error = Bench::new(&device).measure(&Setting::new(workload, 27), None).unwrap_err();
        assert!(error.to_string().starts_with("too little device memory"), "{error}");
    }
}

#[test]
fn delegated_work_is_named_in_the_text_and_the_json() {
    let device = Fault::in_submit(|sound, op| {
        if let Op::Ntt(ntt) = op {
            sound.meter.count_delegated(Operation::Ntt, ntt.data.element, 1, 4096);
        }
        sound.submit(op)
    })
    .device();
    let [ntt, msm] =
        [Workload::Ntt, Workload::Msm].map(|of| measure(&device, &Setting::new(of, 6)));
    let said = "delegated to cpu: ntt on bn254-fr, 1 call, 4.00 KiB moved";
    assert!(ntt.to_string().contains(said) && !msm.to_string().contains("delegated"), "{ntt}");
    let [ntt, msm] = [ntt, msm].map(|of| serde_json::from_str::<Value>(&of.to_json()).unwrap());
    let entry = json!({ "operation": "ntt", "element": "bn254-fr", "calls": 1, "bytes": 4096 });
    assert_eq!((&ntt["delegated"], &msm["delegated"]), (&json!([entry]), &json!([])));
}

fn proofs() -> Suite {
    with_proofs(Suite::new(Level::Quick)).filter("^groth16/").filter("^stark/").filter("^kzg/")
}

#[test]
fn proofs_pass_with_the_same_digests_on_any_processor() {
    let plain = CpuBackend::with_options(CpuOptions::default().isa(Isa::Portable).threads(3));
    let devices = [Fault::default().device(), Device::new(plain.unwrap())];
    let [one, other] = devices.map(|device| proofs().run(&device, &mut |_| {}));
    assert!(one.all_passed() && other.all_passed(), "{one}\n{other}");
    let comparison = Comparison::new([("one", &one), ("other", &other)]);
    assert!(comparison.verdict().is_ok() && comparison.shared() == 19, "{comparison}");
}

#[test]
fn a_wrong_proof_fails_and_has_a_digest() {
    // A STARK prover first makes a short trial proof, which must get through.
    let device = Fault::in_submit(|sound, op| {
        sound.submit(op)?;
        let is_long = op.inputs().iter().any(|input| input.layout.rows >= 512);
        match op {
            Op::SparseMul(_) | Op::Barycentric(_) if is_long => {
                sound.edit(op.outputs()[0], |bytes| bytes[0] ^= 1)
            }
            _ => Ok(()),
        }
    })
    .device();
    let suite = with_proofs(Suite::new(Level::Quick)).filter("^groth16/*2^9");
    let report = suite.filter("^stark/*2^9").filter("^stark/*2^10").run(&device, &mut |_| {});
    assert_eq!(report.totals().failed, 4, "{report}");
    assert!(report.cases.iter().all(|case| case.digest.is_some()), "{report}");
}
