//! The checked layer refuses each kind of bad argument with an error that names the cause, and
//! does nothing.

#[path = "arguments/algebra.rs"]
mod algebra;
#[path = "arguments/stark.rs"]
mod stark;

use std::fmt::Debug;

use lockstep_backend_api::{
    Buffer, Curve, Device, Element, Encoding, Error, Field, Group, LdeOptions, MsmTask, NttOptions,
    Program, ProgramBuilder, Queue, Result, Scalar,
};
use lockstep_backend_cpu::CpuBackend;

const FIELD: Field = Field::Bn254Fr;
const OTHER_FIELD: Field = Field::Bls12381Fr;
const G1: Group = Group::G1(Curve::Bn254);
const G2: Group = Group::G2(Curve::Bn254);

fn queue() -> Queue {
    Device::new(CpuBackend::new().unwrap()).queue().unwrap()
}

fn zeros(queue: &Queue, element: impl Into<Element>, rows: usize, columns: usize) -> Buffer {
    let buffer = queue.alloc(element, rows, columns, "a test").unwrap();
    queue.clear(buffer.view()).unwrap();
    buffer
}

fn scalar(value: u64) -> Scalar {
    Scalar::from_u64(FIELD, value)
}

fn root(log_order: u32) -> Scalar {
    scalar(5).root_of_unity(log_order).unwrap()
}

#[track_caller]
fn refused<T: Debug>(result: Result<T>, cause: &str) {
    match result {
        Err(Error::InvalidArgument(message)) if message.contains(cause) => {}
        other => panic!("expected a refusal with {cause:?}, got {other:?}"),
    }
}

#[test]
fn views_stay_inside_their_buffer() -> Result<()> {
    let buffer = zeros(&queue(), FIELD, 4, 3);
    let (view, backwards) = (buffer.view(), std::ops::Range { start: 3, end: 2 });
    refused(view.rows(2..5), "rows 2..5 of a view that has 4");
    refused(view.rows(backwards), "rows 3..2");
    refused(view.rows(1..)?.rows(..4), "rows 0..4 of a view that has 3");
    refused(view.column(3), "columns 3..4 of a view that has 3");
    refused(view.column(usize::MAX), "of a view that has 3");
    refused(view.reshape(5, 2), "12 cells cannot be reshaped to 5 x 2");
    refused(view.reshape(usize::MAX / 2 + 7, 2), "cannot be reshaped");
    refused(view.rows(..2)?.reshape(6, 1), "gaps between its columns");
    Ok(())
}

#[test]
fn a_size_that_overflows_is_out_of_memory() {
    let queue = queue();
    for (rows, columns) in [(usize::MAX, usize::MAX), (usize::MAX / 32 + 1, 1), (1 << 20, 1 << 30)]
    {
        let error = queue.alloc(FIELD, rows, columns, "the trace").unwrap_err();
        assert!(error.to_string().starts_with("too little device memory for the trace"), "{error}");
    }
}

#[test]
fn transfers_match_their_view() {
    let queue = queue();
    let (cells, points) = (zeros(&queue, FIELD, 2, 1), zeros(&queue, G1, 1, 1));
    let (cells, points) = (cells.view(), points.view());
    refused(queue.upload(cells, &[1; 63], Encoding::Stored), "63 bytes for a view of 64");
    refused(
        queue.download_into(cells, &mut [0; 65], Encoding::Stored),
        "65 bytes for a view of 64",
    );
    refused(queue.upload(points, &[1; 64], Encoding::Canonical), "field elements, not bn254-g1");
    refused(queue.download(points, Encoding::Canonical), "field elements, not bn254-g1");
    refused(queue.download_scalars(points), "field elements, not bn254-g1");
    refused(
        queue.upload_scalars(OTHER_FIELD, &[scalar(1)], "wires"),
        "wires must all be in bls12-381-fr",
    );
    assert_eq!(queue.download_scalars(cells).unwrap(), [scalar(0); 2]);
}

#[test]
fn buffers_belong_to_one_queue_until_shared() -> Result<()> {
    let (owner, cause) = (queue(), "belongs to another queue");
    let other = owner.device().queue()?;
    let (theirs, mine) = (zeros(&owner, FIELD, 2, 1), zeros(&other, FIELD, 2, 1));
    refused(other.clear(theirs.view()), cause);
    refused(other.copy(theirs.view(), mine.view()), cause);
    refused(other.upload(theirs.view(), &[0; 64], Encoding::Stored), cause);
    refused(other.download(theirs.view(), Encoding::Stored), cause);
    refused(other.share(zeros(&owner, FIELD, 1, 1)), cause);
    refused(other.bases(zeros(&owner, G1, 1, 1), 0), cause);
    refused(other.sparse_matrix(1, &[0, 1], &[0], zeros(&owner, FIELD, 1, 1)), cause);

    let shared = owner.share(theirs)?;
    other.copy(shared.view(), mine.view())?;
    refused(owner.clear(shared.view()), "read-only");
    refused(other.ntt(shared.view(), NttOptions::forward(root(1))), "read-only");
    refused(other.upload(shared.view(), &[0; 64], Encoding::Stored), "read-only");
    Ok(())
}

#[test]
fn residents_belong_to_one_device() -> Result<()> {
    let (home, away, cause) = (queue(), queue(), "a resource of another device");
    let [input, output] = [(); 2].map(|()| zeros(&away, FIELD, 1, 1));
    let (input, output, sum) = (input.view(), output.view(), zeros(&away, G1, 1, 1));
    refused(away.copy(home.share(zeros(&home, FIELD, 1, 1))?.view(), output), cause);
    let bases = home.bases(zeros(&home, G1, 1, 1), 0)?;
    refused(away.msm(&[MsmTask::new(input, &bases, sum.view())]), cause);
    let matrix = home.sparse_matrix(1, &[0, 1], &[0], zeros(&home, FIELD, 1, 1))?;
    refused(away.sparse_mul(&matrix, input, output), cause);
    let program = home.row_program(copy_program(0, 0))?;
    refused(away.map_rows(&program, &[input], None, &[output]), cause);
    Ok(())
}

#[test]
fn cellwise_operations_check_shapes_and_overlaps() -> Result<()> {
    let queue = queue();
    let (buffer, points) = (zeros(&queue, FIELD, 4, 2), zeros(&queue, G1, 4, 2));
    let (view, points) = (buffer.view(), points.view());
    let (top, middle) = (view.rows(..2)?, view.rows(1..3)?);
    refused(queue.copy(view, points), "must be 4 x 2 of bn254-fr, not 4 x 2 of bn254-g1");
    refused(queue.copy(top, view.rows(3..)?), "must be 2 x 2 of bn254-fr, not 1 x 2");
    refused(queue.copy(view, view), "overlaps");
    refused(queue.copy(top, middle), "overlaps");
    refused(queue.inverse(points, points), "field elements, not bn254-g1");
    refused(queue.inverse(top, view), "must be 2 x 2");
    refused(queue.inverse(top, middle), "overlaps");
    refused(queue.inverse(top, view.column(0)?.reshape(2, 2)?), "overlaps");
    refused(queue.powers(scalar(1), scalar(2), view), "must be 4 x 1");
    let foreign = Scalar::from_u64(OTHER_FIELD, 2);
    refused(queue.powers(scalar(1), foreign, view.column(0)?), "differ in field");
    refused(queue.powers(foreign, foreign, view.column(0)?), "of bls12-381-fr, not");
    assert_eq!(queue.download_scalars(view)?, [scalar(0); 8]);
    Ok(())
}

#[test]
fn roots_of_unity_exist() {
    refused(scalar(5).root_of_unity(29), "bn254-fr has no root of unity of order 2^29");
    for residue in [0, 1, 4] {
        refused(scalar(residue).root_of_unity(3), "non-residue");
    }
    refused("secp256k1".parse::<Curve>(), "unknown curve \"secp256k1\" (known: bn254, bls12-381)");
}

#[test]
fn transforms_check_their_domain() -> Result<()> {
    let queue = queue();
    let (buffer, points) = (zeros(&queue, FIELD, 8, 2), zeros(&queue, G1, 8, 1));
    let (view, forward) = (buffer.view(), NttOptions::forward);
    refused(queue.ntt(points.view(), forward(root(3))), "field elements");
    refused(queue.ntt(view.rows(..6)?, forward(root(3))), "6 rows, which is no power of two");
    refused(queue.ntt(view.rows(..0)?, forward(root(0))), "0 rows, which is no power of two");
    for wrong in [root(2), root(4), scalar(0), scalar(1), scalar(5)] {
        refused(queue.ntt(view, forward(wrong)), "must have order exactly 8");
    }
    refused(queue.ntt(view.rows(..1)?, forward(root(1))), "must have order exactly 1");
    refused(queue.ntt(view, forward(root(3)).coset(scalar(0))), "the shift for an NTT is 0");
    let foreign = Scalar::from_u64(OTHER_FIELD, 5);
    refused(queue.ntt(view, forward(root(3)).coset(foreign)), "must be in bn254-fr");
    refused(queue.ntt(view, forward(foreign.root_of_unity(3)?)), "must be in bn254-fr");

    let (left, right) = (view.column(0)?, view.column(1)?);
    let lde = |log_order| LdeOptions::new(root(log_order), scalar(5));
    refused(queue.lde(left, right.rows(..4)?, lde(2)), "cannot take 8 rows to 4");
    refused(queue.lde(left.rows(..3)?, right, lde(3)), "cannot take 3 rows to 8");
    refused(queue.lde(left.rows(..0)?, right, lde(3)), "cannot take 0 rows to 8");
    refused(queue.lde(left.rows(..4)?, right, lde(2)), "must have order exactly 8");
    refused(queue.lde(left, right, LdeOptions::new(root(3), scalar(0))), "is 0");
    refused(queue.lde(left.rows(..4)?, left, lde(3)), "overlaps");
    refused(queue.lde(left, view, lde(3)), "must be 8 x 1");
    refused(queue.lde(points.view(), right, lde(3)), "of bn254-g1, not");
    Ok(())
}

#[test]
fn msms_check_their_windows_and_outputs() -> Result<()> {
    let queue = queue();
    refused(queue.bases(zeros(&queue, FIELD, 8, 1), 0), "must hold points, not bn254-fr");
    let bases = queue.bases(zeros(&queue, G1, 8, 1), 0)?;
    let (scalars, sums) = (zeros(&queue, FIELD, 3, 3), zeros(&queue, G1, 2, 1));
    let (pair, sum) = (scalars.view().columns(..2)?, sums.view().rows(..1)?);
    let task = |scalars, output| MsmTask::new(scalars, &bases, output);
    let run = |task| queue.msm(&[task]);

    run(task(pair, sum).window(1, 4))?;
    refused(run(task(pair, sum).window(2, 4)), "needs 9 bases, but there are 8");
    refused(run(task(scalars.view(), sum)), "needs 9 bases, but there are 8");
    refused(run(task(pair.rows(..0)?, sum).window(9, 0)), "needs 9 bases");
    refused(run(task(pair, sum).window(usize::MAX, usize::MAX)), "but there are 8");
    refused(run(task(pair, sum).window(0, 2)), "stride 2 is below its 3 rows");
    refused(run(task(pair, sums.view())), "must be 1 x 1 of bn254-g1, not 2 x 1");
    let (foreign, g2) = (zeros(&queue, OTHER_FIELD, 1, 1), zeros(&queue, G2, 1, 1));
    refused(run(task(pair, g2.view())), "not 1 x 1 of bn254-g2");
    refused(run(task(foreign.view(), sum)), "of bn254-fr, not 1 x 1 of bls12-381-fr");
    refused(queue.msm(&[task(pair, sum), task(pair, sum)]), "the same output");

    // A batch is refused whole.
    queue.upload(sum, &[1; 64], Encoding::Stored)?;
    refused(queue.msm(&[task(pair, sum), task(pair, g2.view())]), "bn254-g2");
    assert_eq!(queue.download(sum, Encoding::Stored)?, [1; 64]);
    Ok(())
}

#[test]
fn fixed_bases_check_their_shapes() -> Result<()> {
    let queue = queue();
    let (scalars, points) = (zeros(&queue, FIELD, 2, 2), zeros(&queue, G1, 3, 1));
    let (column, points) = (scalars.view().column(0)?, points.view());
    let (base, output) = (points.rows(..1)?, points.rows(1..)?);
    refused(queue.fixed_base(column, column, output), "must hold points");
    refused(queue.fixed_base(output, column, output), "a fixed base must be 1 x 1");
    refused(queue.fixed_base(base, scalars.view(), output), "must be 2 x 1 of bn254-fr, not 2 x 2");
    refused(
        queue.fixed_base(base, column, zeros(&queue, G2, 2, 1).view()),
        "not 2 x 1 of bn254-g2",
    );
    refused(queue.fixed_base(base, column, points.rows(..2)?), "overlaps");
    Ok(())
}

#[test]
fn sparse_matrices_check_their_indices() -> Result<()> {
    let queue = queue();
    let make = |offsets: &[u32], columns: &[u32]| {
        queue.sparse_matrix(3, offsets, columns, zeros(&queue, FIELD, 2, 1))
    };
    for offsets in [&[][..], &[1, 2], &[0, 2, 1, 2], &[0, 1], &[0, 3]] {
        refused(make(offsets, &[0, 1]), "must ascend from 0 to its 2 entries");
    }
    refused(make(&[0, 2], &[0, 3]), "of 3 columns uses column 3");
    refused(make(&[0, 2], &[u32::MAX, 0]), "uses column 4294967295");
    refused(make(&[0, 1], &[0]), "must be 1 x 1 of bn254-fr, not 2 x 1");
    refused(queue.sparse_matrix(1, &[0, 1], &[0], zeros(&queue, G1, 1, 1)), "field elements");

    let (matrix, buffer) = (make(&[0, 1, 2], &[0, 2])?, zeros(&queue, FIELD, 6, 1));
    let rows = |range| buffer.view().rows(range);
    refused(
        queue.sparse_mul(&matrix, rows(0..2)?, rows(4..6)?),
        "vector of a sparse product must be 3 x 1",
    );
    refused(
        queue.sparse_mul(&matrix, rows(0..3)?, rows(3..6)?),
        "output of a sparse product must be 2 x 1",
    );
    refused(queue.sparse_mul(&matrix, rows(0..3)?, rows(2..4)?), "overlaps");
    Ok(())
}

/// Stores one column of input 0.
fn copy_program(column: u32, rotation: u32) -> Program {
    let mut builder = ProgramBuilder::new(FIELD);
    let value = builder.load_rotated(0, column, rotation);
    builder.store(0, 0, value);
    builder.build().unwrap()
}

#[test]
fn programs_are_checked_when_built() {
    let build = |input, stores: &[(u32, u32)]| {
        let mut builder = ProgramBuilder::new(FIELD);
        let value = builder.load(input, 0);
        stores.iter().for_each(|&(output, column)| builder.store(output, column, value));
        builder.build()
    };
    refused(build(0, &[]), "stores nothing");
    refused(build(16, &[(0, 0)]), "at most 16 inputs");
    refused(build(0, &(0..17).map(|output| (output, 0)).collect::<Vec<_>>()), "at most 16 outputs");
    refused(build(0, &[(1, 0)]), "a gap before column 0 of output 1");
    refused(build(0, &[(0, 0), (0, 2)]), "a gap before column 2 of output 0");

    let mut builder = ProgramBuilder::new(FIELD);
    let foreign = builder.constant(Scalar::from_u64(OTHER_FIELD, 1));
    builder.store(0, 0, foreign);
    refused(builder.build(), "a constant is not in bn254-fr");
    let mut other = ProgramBuilder::new(FIELD);
    other.store(0, 0, foreign);
    refused(other.build(), "an expression of another builder");
}

#[test]
fn programs_are_checked_when_run() -> Result<()> {
    let queue = queue();
    let buffer = zeros(&queue, FIELD, 4, 3);
    let (view, foreign) = (buffer.view(), zeros(&queue, OTHER_FIELD, 4, 1));
    let (a, b, c) = (view.column(0)?, view.column(1)?, view.column(2)?);
    let run = |program, inputs: &[_], uniforms, outputs: &[_]| {
        queue.map_rows(&queue.row_program(program)?, inputs, uniforms, outputs)
    };
    let plain = || copy_program(0, 0);
    run(plain(), &[a], None, &[a])?;
    refused(run(plain(), &[], None, &[b]), "needs 1 inputs, not 0");
    refused(run(plain(), &[a], None, &[]), "has 1 outputs, not 0");
    refused(run(plain(), &[a], None, &[b, c]), "has 1 outputs, not 2");
    refused(run(plain(), &[a.rows(1..)?], None, &[b]), "an input of a row program must be 4 x 1");
    refused(run(plain(), &[foreign.view()], None, &[b]), "of bls12-381-fr");
    refused(run(copy_program(1, 0), &[a], None, &[b]), "must be 4 x 2");
    refused(
        run(plain(), &[a], None, &[view.columns(1..)?]),
        "an output of a row program must be 4 x 1",
    );
    refused(run(plain(), &[a.rows(1..)?], None, &[a.rows(..3)?]), "overlaps");
    refused(run(copy_program(0, 1), &[a], None, &[a]), "overlaps");

    let mut builder = ProgramBuilder::new(FIELD);
    let uniform = builder.uniform(1);
    (0..2).for_each(|output| builder.store(output, 0, uniform));
    refused(run(builder.build()?, &[], None, &[b, c]), "needs 2 uniforms, not 0");
    refused(run(builder.build()?, &[], Some(a.rows(..1)?), &[b, c]), "needs 2 uniforms, not 1");
    refused(
        run(builder.build()?, &[], Some(foreign.view()), &[b, c]),
        "the uniforms of a row program must be",
    );
    refused(run(builder.build()?, &[], Some(b), &[b, c]), "overlaps");
    refused(run(builder.build()?, &[], Some(a), &[b, b]), "overlaps");
    Ok(())
}
