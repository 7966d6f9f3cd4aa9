//! The whole backend on every instruction set. Tests that need one of the processor's have
//! `native_` in their names.

use ark_std::rand::RngCore;
use lockstep_backend_api::{
    Buffer, Device, Element, Encoding, Field, Group, LdeOptions, MsmTask, NttOptions, Operation,
    ProgramBuilder, Queue, RecurrenceOptions, Result, Scalar, Term, Work,
};
use lockstep_conformance::{Level, Suite};

use crate::kernels::Kernels;
use crate::{CpuBackend, CpuOptions, Isa};

fn device(isa: Isa, threads: usize) -> Device {
    Device::new(CpuBackend::with_options(CpuOptions::default().isa(isa).threads(threads)).unwrap())
}

fn emulated(threads: usize) -> Device {
    Device::new(CpuBackend::with_kernels(threads, Isa::Portable, Kernels::emulated()).unwrap())
}

fn conforms(device: &Device, suite: Suite) {
    let report = suite.run(device, &mut |_| {});
    assert!(report.all_passed(), "{report}");
}

/// Random bytes, all ones, or cells made of a modulus: an unreduced 0, on which a careless
/// division never ends.
fn garbage(queue: &Queue, element: Element, rows: usize, kind: usize) -> Result<Buffer> {
    let prime = match element {
        Element::Point(group) => group.curve().base_modulus().prime,
        Element::Field(field) => field.modulus().prime,
        _ => unreachable!("only arithmetic is tested"),
    };
    let mut bytes = vec![0xFF; rows * element.bytes()];
    if kind > 0 {
        ark_std::test_rng().fill_bytes(&mut bytes);
    }
    if kind > 1 {
        let cells = bytes.chunks_exact_mut(8 * prime.len()).step_by(kind - 1);
        cells.for_each(|cell| cell.copy_from_slice(bytemuck::cast_slice(&prime)));
    }
    let buffer = queue.alloc(element, rows, 1, "garbage")?;
    queue.upload(buffer.view(), &bytes, Encoding::Stored)?;
    Ok(buffer)
}

/// Every operation must succeed on garbage, and give back all its memory.
fn survives_garbage(device: &Device) -> Result<()> {
    const ROWS: usize = 64;
    let queue = device.queue()?;
    for kind in 0..5 {
        for &group in Group::ALL {
            let field = group.curve().scalar_field();
            let scalars = garbage(&queue, field.into(), ROWS, (kind + 1) % 5)?;
            let bases = queue.bases(garbage(&queue, group.into(), ROWS, kind)?, 0)?;
            let points = garbage(&queue, group.into(), ROWS, kind)?;
            let base = points.view().rows(..1)?;
            queue.fixed_base(base, scalars.view().rows(1..9)?, points.view().rows(1..9)?)?;
            queue.msm(&[MsmTask::new(scalars.view(), &bases, base)])?;
        }
        for &field in Field::ALL.iter().filter(|field| !field.is_small()) {
            let fresh = || garbage(&queue, field.into(), ROWS, kind);
            let five = Scalar::from_u64(field, 5);
            let root = five.root_of_unity(ROWS.ilog2())?;
            let mut builder = ProgramBuilder::new(field);
            let x = builder.load(0, 0);
            let square = builder.mul(x, x);
            let result = builder.sub(square, x);
            builder.store(0, 0, result);
            let program = queue.row_program(builder.build()?)?;
            let matrix = queue.sparse_matrix(ROWS, &[0, ROWS as u32], &[1; ROWS], fresh()?)?;
            let (input, output) = (fresh()?, fresh()?);
            let (input, output) = (input.view(), output.view());
            queue.ntt(output, NttOptions::inverse(root))?;
            queue.lde(input, output, LdeOptions::new(root, five))?;
            queue.inverse(input, output)?;
            queue.map_rows(&program, &[input], None, &[output])?;
            queue.sparse_mul(&matrix, input, output.rows(..1)?)?;
            queue.mat_mul(input.reshape(1, ROWS)?, input, output.rows(..1)?)?;
            queue.combine(&[Term::new(output), Term::new(input).row_factors(input)], output)?;
            queue.recurrence(input, output, RecurrenceOptions::along_columns(five))?;
            queue.download(input, Encoding::Canonical)?;
        }
    }
    crate::small::tests::run_on_garbage(&queue)?;
    queue.finish()?;
    assert_eq!(device.meter().counters().device_bytes, 0);
    Ok(())
}

macro_rules! suites {
    ($($(#[$attribute:meta])* $name:ident: $device:expr, $level:ident;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            $(#[$attribute])*
            fn conformance() {
                conforms(&$device, Suite::new(Level::$level));
            }

            #[test]
            $(#[$attribute])*
            fn garbage_is_safe() {
                survives_garbage(&$device).unwrap();
            }
        }
    )*};
}

// Thread counts differ, because they decide how work is cut.
suites! {
    portable: device(Isa::Portable, 1), Quick;
    #[cfg_attr(not(host_has_adx), ignore = "needs BMI2, ADX and AVX2")]
    native_adx: device(Isa::Adx, 16), Quick;
    #[cfg_attr(not(host_has_avx512), ignore = "needs AVX-512")]
    native_avx512: device(Isa::Avx512, 2), Quick;
    #[cfg_attr(not(host_has_ifma), ignore = "needs AVX-512 IFMA")]
    native_ifma: device(Isa::Ifma, 5), Quick;
    emulated_ifma: emulated(3), Tiny;
}

#[test]
fn emulated_avx512_passes_the_quick_suite_in_small_fields() {
    conforms(&emulated(3), Suite::new(Level::Quick).filter("goldilocks").filter("bear"));
}

/// The quick suite has no long columns side by side, whose passes overlap.
#[test]
fn threads_share_several_long_columns() {
    let cases = ["ntt/*/batch/65536x5$", "lde/*/batch/65536x5-by-4$", "lde/*/batch/32768x3-by-1$"];
    let names = ["goldilocks", "babybear"].map(|field| cases.map(|case| case.replace('*', field)));
    let suite = || names.iter().flatten().fold(Suite::new(Level::Default), Suite::filter);
    assert_eq!(suite().names().len(), 6);
    conforms(&emulated(2), suite());
    conforms(&device(Isa::Portable, 16), suite());
}

#[test]
#[ignore = "takes minutes"]
fn emulated_ifma_passes_the_quick_suite() {
    conforms(&emulated(3), Suite::new(Level::Quick));
}

#[test]
fn a_groth16_batch_plans_a_small_workspace() {
    let device = device(Isa::Portable, 16);
    for &group in Group::ALL {
        let bytes = device.plan(&[Work::new(Operation::Msm, group, 1 << 20, 5)]).unwrap();
        assert!((32 << 20..90 << 20).contains(&bytes), "{group}: {bytes}");
    }
}

#[test]
fn an_extension_by_a_large_blowup_keeps_to_its_plan() -> Result<()> {
    let (device, field) = (device(Isa::Portable, 16), Field::BabyBear);
    let queue = device.queue()?;
    let [input, output] = [10, 18].map(|log| queue.alloc(field, 1 << log, 16, "columns").unwrap());
    let workspace = device.plan(&[Work::new(Operation::Lde, field, 1 << 18, 16)])?;
    device.meter().set_limit(device.meter().counters().device_bytes + workspace);
    let shift = Scalar::from_u64(field, 31);
    queue.clear(input.view())?;
    queue.lde(input.view(), output.view(), LdeOptions::new(shift.root_of_unity(18)?, shift))?;
    device.meter().set_limit(u64::MAX);
    assert_eq!(queue.find_nonzero(output.view())?, None);
    Ok(())
}

/// The plan knows only the output's height.
#[test]
fn extensions_of_few_large_values_keep_to_their_plans() -> Result<()> {
    let (device, field) = (device(Isa::Portable, 1), Field::Bn254Fr);
    let (queue, [one, shift]) = (device.queue()?, [1, 5].map(|x| Scalar::from_u64(field, x)));
    device.meter().set_poison(true);
    for (from, to) in [(0, 0), (1, 1), (2, 2), (0, 12), (1, 11), (1, 17), (3, 17), (6, 17)] {
        let [input, output] = [from, to].map(|log| queue.alloc(field, 1 << log, 2, "x").unwrap());
        let expected = queue.alloc(field, 1 << to, 2, "expected")?;
        // These are the values of the polynomial x, or of 1 if there is one row.
        let root = shift.root_of_unity(to)?;
        let (first, ratio) = if from == 0 { (one, one) } else { (shift, root) };
        for column in 0..2 {
            queue.powers(one, root.pow(1 << (to - from)), input.view().column(column)?)?;
            queue.powers(first, ratio, expected.view().column(column)?)?;
        }
        let workspace = device.plan(&[Work::new(Operation::Lde, field, 1 << to, 2)])?;
        device.meter().set_limit(device.meter().counters().device_bytes + workspace);
        queue.lde(input.view(), output.view(), LdeOptions::new(root, shift))?;
        device.meter().set_limit(u64::MAX);
        let bytes = |buffer: &Buffer| queue.download(buffer.view(), Encoding::Stored);
        assert!(bytes(&output)? == bytes(&expected)?, "2^{from} to 2^{to}");
    }
    Ok(())
}

#[test]
fn plans_take_any_shape_and_refuse_the_wrong_element() {
    use Operation::*;
    let device = device(Isa::Portable, 2);
    let (field, point) = (Element::from(Field::Bn254Fr), Element::from(Group::ALL[0]));
    let algebra = [Transpose, MatMul, Combine, Recurrence];
    for operation in
        [Powers, Inverse, Ntt, Lde, SparseMul, MapRows, Msm, FixedBase].into_iter().chain(algebra)
    {
        let on_points = matches!(operation, Msm | FixedBase);
        let (right, wrong) = if on_points { (point, field) } else { (field, point) };
        for size in [0, 1, usize::MAX] {
            device.plan(&[Work::new(operation, right, size, size)]).unwrap();
        }
        let error = device.plan(&[Work::new(operation, wrong, 1, 1)]).unwrap_err().to_string();
        assert!(error.starts_with("cpu does not support"), "{error}");
    }
}
