//! A failure at each allocation, and a wrong bit in each operation.

use lockstep_backend_api::{self as api, Device, Operation};
use lockstep_conformance::faults::{Fault, each_allocation, each_wrong_bit};
use lockstep_stark::{Error, Prover, Result, prove};
use p3_air::symbolic::BaseEntry;
use p3_field::PrimeField64;
use p3_matrix::dense::RowMajorMatrix;
use p3_uni_stark::verify_with_preprocessed;

use crate::airs;
use crate::bad_input::refused;
use crate::configs::{Knobs, bytes, own_device};
use crate::sketch::{As, Table, cell, variable};

const KNOBS: Knobs = Knobs { work: [2; 5], queries: 3, log_final: 1, ..Knobs::PLAIN };

/// Column 0 equals a preprocessed one. A second of those is in no constraint.
fn with_preprocessed<F: PrimeField64>() -> Table<F> {
    let mut table = airs::power::<F>(4, 3);
    let cells = table.trace.values.iter().enumerate();
    let cells = cells.map(|(at, &cell)| if at % 2 == 0 { cell } else { F::from_usize(at) });
    table.air.preprocessed = Some(RowMajorMatrix::new(cells.collect(), 2));
    table.air.constrain(&[cell::<F>(0) - variable(BaseEntry::Preprocessed { offset: 0 }, 0)]);
    table
}

/// The proof as a verifier gets it.
fn received<T: serde::Serialize + serde::de::DeserializeOwned>(proof: &T) -> T {
    postcard::from_bytes(&bytes(proof)).unwrap()
}

fn sweep(job: &dyn Fn(&Device) -> Result<()>) {
    let device = own_device();
    let errors = each_allocation(&device, job);
    assert!(errors.len() > 30, "only {} allocations were tried", errors.len());
    for error in errors.into_iter().flatten() {
        assert!(matches!(error, Error::Device(api::Error::OutOfMemory { .. })), "{error}");
    }

    let trials = each_wrong_bit(&device, job);
    for error in trials.iter().filter_map(|(_, error)| error.as_ref()) {
        // A wrong bit in a trace is a trace that breaks a constraint or a lookup.
        let blames_trace = matches!(error, Error::Constraint { .. } | Error::Unbalanced { .. });
        assert!(blames_trace || error.to_string().contains("is faulty"), "{error}");
        assert!(!error.to_string().contains("parameters"), "{error}");
    }
    use Operation::*;
    for operation in [Transfer, Lde, Merkle, MapRows, Barycentric, Deep, Fold, Grind, Gather] {
        let caught = |(at, error): &(_, Option<_>)| *at == operation && error.is_some();
        assert!(trials.iter().any(caught), "no wrong bit in {operation} was noticed");
    }
}

macro_rules! sweeps {
    ($($name:ident),+) => {$(
        mod $name {
            use super::*;
            use crate::configs::$name::{F, airs as batch_airs, config, data, prepare};

            #[test]
            fn a_batch_is_an_error_or_valid() {
                let tables = [airs::squares(3, 2), vec![with_preprocessed()]].concat();
                let (config, public) = (config(&KNOBS).0, vec![Vec::new(); tables.len()]);
                let (airs, common) = (batch_airs(&tables), data(&config, &tables).common);
                sweep(&|device| {
                    let traces = tables.iter().map(|table| &table.trace);
                    let proof = received(&prepare(device, &KNOBS, &tables)?.prove(traces, &public)?);
                    p3_batch_stark::verify_batch(&config, &airs, &proof, &public, &common).unwrap();
                    Ok(())
                });
            }

            /// The verifier has a key that Plonky3 made.
            #[test]
            fn one_table_is_an_error_or_valid() {
                let ((config, parameters), table) = (config(&KNOBS), with_preprocessed());
                let air = As::<F, false>(&table.air);
                let keys = p3_uni_stark::setup_preprocessed(&config, &air, table.log_height());
                let key = keys.unwrap().unwrap().1;
                sweep(&|device| {
                    let proof = prove(device, &config, &parameters, &air, &table.trace, &[])?;
                    let proof = received(&proof);
                    verify_with_preprocessed(&config, &air, &proof, &[], Some(&key)).unwrap();
                    Ok(())
                });
            }
        }
    )+};
}
sweeps!(goldilocks3_keccak256, babybear_poseidon2);

#[test]
fn a_device_that_always_errs_is_named_as_a_cause() {
    let (config, parameters) = crate::configs::goldilocks3_keccak256::config(&KNOBS);
    for operation in [Operation::Merkle, Operation::Grind, Operation::Fold] {
        let fault = Fault::in_submit(move |sound, op| {
            sound.submit(op)?;
            let mut outputs = op.outputs().into_iter().filter(|_| op.operation() == operation);
            outputs.try_for_each(|view| sound.edit(view, |bytes| bytes.fill(1)))
        });
        let prover = Prover::new(&fault.over(own_device()), &config, &parameters);
        refused(prover, "the device is faulty");
    }
}
