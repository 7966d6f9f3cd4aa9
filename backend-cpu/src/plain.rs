//! Every operation in arkworks arithmetic.

use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ec::{CurveGroup, ScalarMul, VariableBaseMSM};
use lockstep_backend_api::ark::{ArkField, ArkGroup, Stored, from_stored, to_stored};
use lockstep_backend_api::raw::{FixedBase, Instruction, Layout, MsmTask, Op, View};
use lockstep_backend_api::{Curve, Direction, Element, Field, Group, Order, Result, Scalar};

use crate::backend::NAME;
use crate::memory::Matrix;

pub fn bytes(view: &View<'_>) -> Result<Vec<u8>> {
    let cells = Matrix::<u8>::of(view)?;
    let mut all = Vec::new();
    for column in 0..cells.columns {
        // SAFETY: an operation reads and writes on one thread, never at once.
        all.extend_from_slice(unsafe { cells.read(column, 0..cells.rows) });
    }
    Ok(all)
}

fn put(view: &View<'_>, bytes: &[u8]) -> Result<()> {
    let cells = Matrix::<u8>::of(view)?;
    for (column, bytes) in bytes.chunks(cells.rows).enumerate() {
        // SAFETY: as in `bytes`.
        unsafe { cells.write(column, 0..cells.rows) }.copy_from_slice(bytes);
    }
    Ok(())
}

fn read<T: Stored>(view: &View<'_>) -> Result<Vec<T>> {
    Ok(from_stored(&bytes(view)?))
}

fn write<T: Stored>(view: &View<'_>, values: &[T]) -> Result<()> {
    put(view, &to_stored(values))
}

pub fn convert(element: Element, bytes: &mut [u8], to_stored: bool) {
    fn each<F: ArkField>(bytes: &mut [u8], to_stored: bool) {
        use ark_ff::BigInteger;
        for cell in bytes.chunks_exact_mut(F::BYTES) {
            if to_stored {
                F::from_le_bytes_mod_order(cell).write_stored(cell);
            } else {
                cell.copy_from_slice(&F::read_stored(cell).into_bigint().to_bytes_le());
            }
        }
    }
    match element {
        Element::Field(Field::Bn254Fr) => each::<ark_bn254::Fr>(bytes, to_stored),
        _ => each::<ark_bls12_381::Fr>(bytes, to_stored),
    }
}

macro_rules! by_group {
    ($group:expr, $function:ident($argument:expr)) => {
        match $group {
            Element::Point(Group::G1(Curve::Bn254)) => {
                $function::<ark_bn254::g1::Config>($argument)
            }
            Element::Point(Group::G2(Curve::Bn254)) => {
                $function::<ark_bn254::g2::Config>($argument)
            }
            Element::Point(Group::G1(_)) => $function::<ark_bls12_381::g1::Config>($argument),
            _ => $function::<ark_bls12_381::g2::Config>($argument),
        }
    };
}

pub fn run(op: &Op<'_>) -> Result<()> {
    match op {
        Op::Clear(view) => put(view, &vec![0; view.layout.len() * view.element.bytes()]),
        Op::Copy { input, output } => put(output, &bytes(input)?),
        Op::Msm(tasks) => tasks.iter().try_for_each(|t| by_group!(t.output.element, msm(t))),
        Op::FixedBase(args) => by_group!(args.output.element, fixed_base(args)),
        _ => match op.outputs()[0].element {
            Element::Field(Field::Bn254Fr) => field_op::<ark_bn254::Fr>(op),
            _ => field_op::<ark_bls12_381::Fr>(op),
        },
    }
}

fn msm<G: ArkGroup>(task: &MsmTask<'_>) -> Result<()> {
    let layout = Layout { offset: task.first, stride: task.stride, ..task.scalars.layout };
    let bases = read::<Affine<G>>(&View { storage: task.bases, layout, ..task.output })?;
    let sum = Projective::<G>::msm_unchecked(&bases, &read(&task.scalars)?);
    write(&task.output, &[sum.into_affine()])
}

fn fixed_base<G: ArkGroup>(args: &FixedBase<'_>) -> Result<()> {
    let base = Projective::from(read::<Affine<G>>(&args.base)?[0]);
    write(&args.output, &base.batch_mul(&read(&args.scalars)?))
}

fn reverse<F>(values: &mut [F]) {
    let bits = values.len().ilog2();
    for i in 1..values.len() {
        let j = i.reverse_bits() >> (usize::BITS - bits);
        if i < j {
            values.swap(i, j);
        }
    }
}

fn scale<F: ArkField>(values: &mut [F], mut factor: F, ratio: F) {
    for value in values {
        *value *= factor;
        factor *= ratio;
    }
}

fn transform<F: ArkField>(values: &mut [F], root: F) {
    reverse(values);
    for half in (0..values.len().ilog2()).map(|level| 1 << level) {
        let mut twiddles = vec![F::ONE; half];
        scale(&mut twiddles, F::ONE, root.pow([(values.len() / (2 * half)) as u64]));
        for block in values.chunks_mut(2 * half) {
            for (i, twiddle) in twiddles.iter().enumerate() {
                let (a, b) = (block[i], block[i + half] * twiddle);
                (block[i], block[i + half]) = (a + b, a - b);
            }
        }
    }
}

fn field_op<F: ArkField>(op: &Op<'_>) -> Result<()> {
    let ark = |scalar: &Scalar| F::read_stored(scalar.stored());
    let inverse = |value: F| value.inverse().unwrap_or_default();
    match op {
        Op::Powers(args) => {
            let mut values = vec![F::ONE; args.output.layout.rows];
            scale(&mut values, ark(&args.first), ark(&args.ratio));
            write(&args.output, &values)
        }
        Op::Inverse { input, output } => {
            let mut values = read::<F>(input)?;
            ark_ff::batch_inversion(&mut values);
            write(output, &values)
        }
        Op::Ntt(args) => {
            let (mut values, options) = (read::<F>(&args.data)?, args.options);
            let (root, shift) = (ark(&options.root), ark(&options.shift));
            for column in values.chunks_mut(args.data.layout.rows) {
                if options.input == Order::BitReversed {
                    reverse(column);
                }
                if options.direction == Direction::Forward {
                    scale(column, F::ONE, shift);
                    transform(column, root);
                } else {
                    transform(column, inverse(root));
                    scale(column, inverse(F::from(column.len() as u64)), inverse(shift));
                }
                if options.output == Order::BitReversed {
                    reverse(column);
                }
            }
            write(&args.data, &values)
        }
        Op::Lde(args) => {
            let (n, m) = (args.input.layout.rows, args.output.layout.rows);
            let (root, mut all) = (ark(&args.options.root), Vec::new());
            for column in read::<F>(&args.input)?.chunks(n) {
                let mut column = column.to_vec();
                transform(&mut column, inverse(root.pow([(m / n) as u64])));
                scale(&mut column, inverse(F::from(n as u64)), ark(&args.options.shift));
                column.resize(m, F::ZERO);
                transform(&mut column, root);
                if args.options.output == Order::BitReversed {
                    reverse(&mut column);
                }
                all.extend(column);
            }
            write(&args.output, &all)
        }
        Op::SparseMul(args) => {
            let indices = |view| bytes(view).map(|b| bytemuck::pod_collect_to_vec::<u8, u32>(&b));
            let (offsets, columns) = (indices(&args.row_offsets)?, indices(&args.columns)?);
            let (values, vector) = (read::<F>(&args.values)?, read::<F>(&args.vector)?);
            let term = |i: u32| values[i as usize] * vector[columns[i as usize] as usize];
            let rows = offsets.windows(2).map(|ends| (ends[0]..ends[1]).map(term).sum());
            write(&args.output, &rows.collect::<Vec<F>>())
        }
        Op::MapRows(args) => {
            let rows = args.outputs[0].layout.rows;
            let inputs = args.inputs.iter().map(read::<F>).collect::<Result<Vec<_>>>()?;
            let uniforms = args.uniforms.as_ref().map_or(Ok(Vec::new()), read::<F>)?;
            let mut outputs: Vec<_> =
                args.outputs.iter().map(|view| vec![F::ZERO; view.layout.len()]).collect();
            let mut registers = vec![F::ZERO; args.program.registers()];
            for row in 0..rows {
                for &instruction in args.program.instructions() {
                    let get = |register: u32| registers[register as usize];
                    let (to, value) = match instruction {
                        Instruction::Load { to, input, column, rotation } => {
                            let cell = column as usize * rows + (row + rotation as usize) % rows;
                            (to, inputs[input as usize][cell])
                        }
                        Instruction::Constant { to, index } => {
                            (to, ark(&args.program.constants()[index as usize]))
                        }
                        Instruction::Uniform { to, index } => (to, uniforms[index as usize]),
                        Instruction::Add { to, left, right } => (to, get(left) + get(right)),
                        Instruction::Sub { to, left, right } => (to, get(left) - get(right)),
                        Instruction::Mul { to, left, right } => (to, get(left) * get(right)),
                        Instruction::Store { from, output, column } => {
                            outputs[output as usize][column as usize * rows + row] = get(from);
                            continue;
                        }
                        _ => return Err(op.operation().unsupported(NAME, "this instruction")),
                    };
                    registers[to as usize] = value;
                }
            }
            args.outputs.iter().zip(&outputs).try_for_each(|(view, values)| write(view, values))
        }
        _ => Err(op.operation().unsupported(NAME, F::FIELD)),
    }
}
