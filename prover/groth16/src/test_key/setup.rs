//! The Groth16 setup from a known trapdoor, on a device.
//!
//! With the Lagrange basis `L` of the domain at `tau`, wire `i` has `A_i = sum_j A[j][i] L_j`,
//! likewise `B_i` and `C_i`, and `K_i = beta A_i + alpha B_i + C_i`. `H_i` is `L'_(2i+1) / delta`
//! for the basis `L'` of the domain of twice the size. Every point is a multiple of a generator.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use ark_ec::short_weierstrass::Affine;
use ark_ec::{AffineRepr, CurveGroup};
use ark_ff::Field;
use lockstep_backend_api::ark::{ArkCurve, ArkField, ArkGroup, Stored, from_stored, to_stored};
use lockstep_backend_api::{
    self as api, Device, Encoding, Group, Operation, Queue, Scalar, Source, View, Work,
};

use super::{A, B, C, Coefficient, Random, TestCircuit};
use crate::budget::{scalars, sparse_bytes};
use crate::curve::{SCALAR_BYTES, coefficient_factor, root_of_unity};
use crate::format::container::{ZKEY, write_section_header};
use crate::format::matrices::{record, sort_by_row};
use crate::format::zkey::{GROTH16, Shape, section};
use crate::quotient::row_program;
use crate::verifier::Prepared;
use crate::{Error, Observer, Phases, Result, VerifyingKey};

/// The points that the device holds at once.
const BATCH_POINTS: usize = 1 << 22;
/// The points that the host holds at once.
const DOWNLOAD_POINTS: usize = 1 << 17;
/// A contributions section that lists none: a hash and a count.
const NO_CONTRIBUTIONS: [u8; 68] = [0; 68];

/// The header section up to its points.
fn header_start(shape: &Shape) -> Vec<u8> {
    let counts = [shape.wires, shape.public, shape.domain()].map(|n| (n as u32).to_le_bytes());
    [Shape::primes(shape.curve).concat(), counts.concat()].concat()
}

pub(super) fn file_bytes(shape: &Shape) -> u64 {
    let header = header_start(shape).len() + shape.header_point_bytes();
    let fixed = [size_of_val(&GROTH16), header, NO_CONTRIBUTIONS.len()].map(|len| len as u64);
    ZKEY.file_bytes(&[&fixed[..], &shape.section_bytes().map(|(_, len)| len)].concat())
}

fn unwritable(error: io::Error) -> Error {
    api::Error::Io(error.to_string()).into()
}

pub(super) fn write<E: ArkCurve>(
    circuit: &TestCircuit,
    device: &Device,
    out: &mut dyn Write,
    observer: Option<&dyn Observer>,
) -> Result<VerifyingKey> {
    let shape = circuit.shape();
    let mut random = Random(0x7472_6170_646f_6f72);
    let [tau, alpha, beta, gamma, delta] = [(); 5].map(|()| random.scalar::<E::ScalarField>());
    let g1 = [alpha, beta, delta].map(|scalar| (E::G1Affine::generator() * scalar).into_affine());
    let g2 = [beta, gamma, delta].map(|scalar| (E::G2Affine::generator() * scalar).into_affine());
    let points =
        [to_stored(&g1[..2]), to_stored(&g2[..2]), to_stored(&g1[2..]), to_stored(&g2[2..])];

    let queue = device.queue()?;
    let phases = Phases::new(&queue, observer, 8);
    phases.run("plan", |_| Ok(plan(device, &shape)?))?;
    let (field, size) = (shape.curve.scalar_field(), shape.wires);
    let columns = queue.alloc(field, size, 3, "the wires' polynomials at tau")?;
    let [a, b, k] = [A, B, C].map(|matrix| columns.view().column(matrix as usize));
    let (a, b, k) = (a?, b?, k?);
    phases.run("evaluate", |queue| {
        let basis = queue.alloc(field, size, 1, "the Lagrange basis")?;
        lagrange(queue, &shape, tau, Basis::Domain, E::ScalarField::ONE, basis.view())?;
        for (matrix, output) in [(A, a), (B, b), (C, k)] {
            transposed_product::<E::ScalarField>(queue, circuit, matrix, basis.view(), output)?;
            // The queue holds on to the matrix until it has been waited for.
            queue.finish()?;
        }
        let weights = [beta, alpha, E::ScalarField::ONE];
        combine(queue, columns.view().rows(..=shape.public)?, weights.map(|w| w / gamma))?;
        combine(queue, columns.view().rows(shape.public + 1..)?, weights.map(|w| w / delta))
    })?;

    let mut file = KeyWriter { out: BufWriter::with_capacity(1 << 20, out) };
    let inputs = phases.run("matrices", |queue| {
        let inputs = queue.download(k.rows(..=shape.public)?, Encoding::Stored)?;
        let inputs = from_stored::<E::ScalarField>(&inputs).into_iter();
        let inputs: Vec<_> = inputs.map(|k| (E::G1Affine::generator() * k).into_affine()).collect();
        ZKEY.write_header(&mut file.out, 10).map_err(unwritable)?;
        file.bytes(section::PROTOCOL, &GROTH16.to_le_bytes())?;
        file.bytes(section::HEADER, &[header_start(&shape), points.concat()].concat())?;
        file.bytes(section::PUBLIC_QUERY, &to_stored(&inputs))?;
        file.matrices::<E::ScalarField>(circuit).map_err(unwritable)?;
        Ok(inputs)
    })?;
    phases.run("A points", |queue| file.multiples::<E::G1Config>(queue, section::A_QUERY, a))?;
    phases.run("B1 points", |queue| file.multiples::<E::G1Config>(queue, section::B1_QUERY, b))?;
    phases.run("B2 points", |queue| file.multiples::<E::G2Config>(queue, section::B2_QUERY, b))?;
    phases.run("C points", |queue| {
        file.multiples::<E::G1Config>(queue, section::C_QUERY, k.rows(shape.public + 1..)?)
    })?;
    phases.run("H points", |queue| {
        lagrange(queue, &shape, tau, Basis::OddHalf, delta, a)?;
        file.multiples::<E::G1Config>(queue, section::H_QUERY, a)
    })?;
    file.bytes(section::CONTRIBUTIONS, &NO_CONTRIBUTIONS)?;
    file.out.flush().map_err(unwritable)?;
    Ok(VerifyingKey(Arc::new(Prepared::<E>::new("the test key", g1[0], g2, inputs)?)))
}

/// Three columns, and beside them either the basis with one matrix, which has at most two entries
/// a wire, or a batch of points with their generator.
pub(super) fn device_bytes(shape: &Shape) -> u64 {
    let evaluating = scalars(shape.wires) + sparse_bytes(shape.wires, 2 * shape.wires);
    let points = (shape.wires.min(BATCH_POINTS) + 1) * Group::G2(shape.curve).point_bytes();
    3 * scalars(shape.wires) + evaluating.max(points as u64)
}

pub(super) fn plan(device: &Device, shape: &Shape) -> api::Result<()> {
    use Operation::{FixedBase, Inverse, MapRows, Powers, SparseMul};
    let (field, batch) = (shape.curve.scalar_field(), shape.wires.min(BATCH_POINTS));
    let on_scalars =
        [Powers, MapRows, Inverse, SparseMul].map(|op| Work::new(op, field, shape.wires, 1));
    let groups = [Group::G1(shape.curve), Group::G2(shape.curve)];
    let on_points = groups.map(|group| Work::new(FixedBase, group, batch, 1));
    let workspace = device.plan(&[&on_scalars[..], &on_points].concat())?;
    device.require_room(device_bytes(shape).saturating_add(workspace), "a test key")
}

/// A set of Lagrange polynomials.
enum Basis {
    /// Those of the domain.
    Domain,
    /// Those of the odd points of the domain of twice the size.
    OddHalf,
}

/// Writes the basis at `tau`, over `divisor`. For the point `x` of a domain of size `n` that is
/// `1 / (scale * tau / x - scale)`, where `scale = n * divisor / (tau^n - 1)`.
fn lagrange<F: ArkField>(
    queue: &Queue,
    shape: &Shape,
    tau: F,
    basis: Basis,
    divisor: F,
    output: View<'_>,
) -> Result<()> {
    let half_step = root_of_unity(shape.curve, shape.log_domain + 1)?.inverse();
    let (n, first) = match basis {
        Basis::Domain => (shape.domain() as u64, F::ONE),
        Basis::OddHalf => (2 * shape.domain() as u64, F::read_stored(half_step.stored())),
    };
    let scale = F::from(n) * divisor / (tau.pow([n]) - F::ONE);
    queue.powers((scale * tau * first).into(), half_step.pow(2), output)?;
    let subtract = row_program(queue, F::FIELD, |p, [power]| {
        let scale = p.constant(scale.into());
        p.sub(power, scale)
    })?;
    queue.map_rows(&subtract, &[output], None, &[output])?;
    Ok(queue.inverse(output, output)?)
}

/// Sets `output` to the transpose of one of the circuit's matrices times `vector`.
fn transposed_product<F: ArkField>(
    queue: &Queue,
    circuit: &TestCircuit,
    wanted: u32,
    vector: View<'_>,
    output: View<'_>,
) -> Result<()> {
    let (mut rows, mut wires, mut coefficients) = (Vec::new(), Vec::new(), Vec::new());
    circuit.entries(|matrix, row, wire, coefficient| {
        if matrix == wanted {
            rows.push(row);
            wires.push(wire);
            coefficients.push(coefficient);
        }
    });
    let (offsets, order) = sort_by_row(&wires, output.height())?;
    let columns: Vec<_> = order.iter().map(|&entry| rows[entry as usize]).collect();
    let coefficients = order.iter().map(|&entry| coefficients[entry as usize]).collect();
    let source = Lookup { table: Coefficient::values::<F>().map(Scalar::from), coefficients };
    let values = queue.alloc(F::FIELD, order.len(), 1, "the constraints' coefficients")?;
    queue.upload_from(values.view(), &source, Encoding::Stored)?;
    let matrix = queue.sparse_matrix(vector.height(), &offsets, &columns, values)?;
    Ok(queue.sparse_mul(&matrix, vector, output)?)
}

/// The values of a list of coefficients.
struct Lookup {
    table: [Scalar; 3],
    coefficients: Vec<Coefficient>,
}

impl Source for Lookup {
    fn size(&self) -> u64 {
        (self.coefficients.len() * SCALAR_BYTES) as u64
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> api::Result<()> {
        let coefficients = &self.coefficients[offset as usize / SCALAR_BYTES..];
        for (cell, &coefficient) in into.chunks_exact_mut(SCALAR_BYTES).zip(coefficients) {
            cell.copy_from_slice(self.table[coefficient as usize].stored());
        }
        Ok(())
    }
}

/// Replaces the last of three columns by their weighted sum.
fn combine<F: ArkField>(queue: &Queue, columns: View<'_>, weights: [F; 3]) -> Result<()> {
    let program = row_program(queue, F::FIELD, |p, columns: [_; 3]| {
        let [a, b, c] = std::array::from_fn(|index| {
            let weight = p.constant(weights[index].into());
            p.mul(columns[index], weight)
        });
        let partial = p.add(a, b);
        p.add(partial, c)
    })?;
    let sum = queue.alloc(F::FIELD, columns.height(), 1, "the wires' combinations")?;
    queue.map_rows(&program, &[columns], None, &[sum.view()])?;
    Ok(queue.copy(sum.view(), columns.column(2)?)?)
}

struct KeyWriter<'a> {
    out: BufWriter<&'a mut dyn Write>,
}

impl KeyWriter<'_> {
    fn bytes(&mut self, id: u32, bytes: &[u8]) -> Result<()> {
        write_section_header(&mut self.out, id, bytes.len() as u64)
            .and_then(|()| self.out.write_all(bytes))
            .map_err(unwritable)
    }

    fn matrices<F: ArkField>(&mut self, circuit: &TestCircuit) -> io::Result<()> {
        let shape = circuit.shape();
        let factor = F::read_stored(coefficient_factor(shape.curve).stored());
        let table = Coefficient::values::<F>().map(|value| Scalar::from(value * factor));
        write_section_header(&mut self.out, section::MATRICES, shape.matrices_bytes())?;
        let mut result = self.out.write_all(&(shape.entries as u32).to_le_bytes());
        circuit.entries(|matrix, row, wire, coefficient| {
            if matrix != C && result.is_ok() {
                let stored = table[coefficient as usize].stored();
                result = self.out.write_all(&record(matrix, row, wire, stored));
            }
        });
        result
    }

    /// Writes a section of the generator's multiples by `scalars`.
    fn multiples<G: ArkGroup>(&mut self, queue: &Queue, id: u32, scalars: View<'_>) -> Result<()> {
        let (count, point_bytes) = (scalars.height(), Affine::<G>::BYTES);
        write_section_header(&mut self.out, id, (count * point_bytes) as u64)
            .map_err(unwritable)?;
        let generator = queue.alloc(G::GROUP, 1, 1, "a generator")?;
        queue.upload(generator.view(), &to_stored(&[G::GENERATOR]), Encoding::Stored)?;
        let batch = queue.alloc(G::GROUP, count.min(BATCH_POINTS), 1, "the key's points")?;
        let mut bytes = vec![0; count.min(DOWNLOAD_POINTS) * point_bytes];
        for first in (0..count).step_by(BATCH_POINTS) {
            let len = BATCH_POINTS.min(count - first);
            let points = batch.view().rows(..len)?;
            queue.fixed_base(generator.view(), scalars.rows(first..first + len)?, points)?;
            for start in (0..len).step_by(DOWNLOAD_POINTS) {
                let piece = points.rows(start..len.min(start + DOWNLOAD_POINTS))?;
                let bytes = &mut bytes[..piece.bytes()];
                queue.download_into(piece, bytes, Encoding::Stored)?;
                self.out.write_all(bytes).map_err(unwritable)?;
            }
        }
        Ok(())
    }
}
