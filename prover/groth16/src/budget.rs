//! What a proof asks of a device: operations, memory and arithmetic.

use lockstep_backend_api::{Device, DeviceKind, Element, Error, Group, Operation, Result, Work};

use crate::Witness;
use crate::curve::SCALAR_BYTES;
use crate::format::zkey::Shape;

/// The proofs at once that a resident key's default tables leave room for.
const CONCURRENT_PROOFS: u64 = 4;

/// The most pieces in which a key's points are streamed.
const MAX_PIECES: u64 = 64;

/// The device memory of a resident key and of its proofs. See [`Zkey::plan`](crate::Zkey::plan).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryPlan {
    /// The key without tables.
    pub key_bytes: u64,
    /// The [`table_bytes`](crate::LoadOptions::table_bytes) beyond which proofs get no faster; 0 on
    /// the CPU.
    pub table_bytes: u64,
    /// Each proof, with the backend's workspace.
    pub proof_bytes: u64,
    /// Whether the key and a proof exceed the device's whole budget, so that these are the sizes of
    /// a [streamed](crate::ProvingKey::is_streamed) key. Each of its proofs takes a second queue.
    pub streamed: bool,
}

/// Where a key's points go.
#[derive(Clone, Copy)]
pub(crate) enum Placement {
    Resident { table_bytes: u64 },
    Streamed,
}

pub(crate) fn scalars(count: usize) -> u64 {
    count as u64 * SCALAR_BYTES as u64
}

pub(crate) fn sparse_bytes(rows: usize, entries: usize) -> u64 {
    scalars(entries) + 4 * (entries as u64 + rows as u64 + 1)
}

fn matrix_bytes(shape: &Shape) -> u64 {
    sparse_bytes(2 * shape.domain(), shape.entries)
}

/// A, B1 and C in G1, B2 at twice their size, and H.
pub(crate) fn query_bytes(shape: &Shape) -> u64 {
    (5 * shape.wires as u64 + shape.domain() as u64) * Group::G1(shape.curve).point_bytes() as u64
}

/// The witness, the quotient, and the sums: four in G1 and one of twice their size.
fn msm_bytes(shape: &Shape) -> u64 {
    scalars(shape.wires) + scalars(shape.domain()) + 6 * Group::G1(shape.curve).point_bytes() as u64
}

/// Those, and the three columns.
fn proof_bytes(shape: &Shape) -> u64 {
    msm_bytes(shape) + 3 * scalars(shape.domain())
}

/// The pieces in which the points are streamed: so many that two fit where the three columns were.
pub(crate) fn pieces(shape: &Shape) -> usize {
    (2 * query_bytes(shape)).div_ceil(3 * scalars(shape.domain())).min(MAX_PIECES) as usize
}

/// What a proof holds while it sums streamed points: two pieces, and a partial result for each.
fn streaming_bytes(shape: &Shape) -> u64 {
    let count = pieces(shape);
    let piece = 5 * shape.wires.div_ceil(count) + shape.domain().div_ceil(count);
    let points = (2 * piece + 6 * count) as u64 * Group::G1(shape.curve).point_bytes() as u64;
    msm_bytes(shape) + with_bitmaps(points) + scalars(count)
}

/// Points, and a backend's bitmaps of those that are finite.
fn with_bitmaps(point_bytes: u64) -> u64 {
    point_bytes + point_bytes / 512
}

/// A one-off proof never holds the matrices and the points together.
pub(crate) fn one_off_bytes(shape: &Shape) -> u64 {
    streaming_bytes(shape).min(whole_bytes(shape)).max(matrix_bytes(shape) + proof_bytes(shape))
}

/// What a one-off proof holds while it sums all points at once.
fn whole_bytes(shape: &Shape) -> u64 {
    with_bitmaps(query_bytes(shape)) + msm_bytes(shape)
}

/// Checks that the device supports a whole proof. Returns the size of its workspace.
fn workspace(device: &Device, shape: &Shape) -> Result<u64> {
    let field = Element::Field(shape.curve.scalar_field());
    let (g1, g2, domain) = (Group::G1(shape.curve), Group::G2(shape.curve), shape.domain());
    device.plan(&[
        Work::new(Operation::Clear, g1, shape.public + 1, 1),
        Work::new(Operation::SparseMul, field, 2 * domain, 1),
        Work::new(Operation::MapRows, field, domain.max(shape.entries), 1),
        Work::new(Operation::Lde, field, domain, 3),
        Work::new(Operation::Msm, g2, shape.wires, 1),
        Work::new(Operation::Msm, g1, shape.wires.max(domain), 4),
    ])
}

pub(crate) fn plan_one_off(device: &Device, shape: &Shape) -> Result<Placement> {
    let workspace = workspace(device, shape)?;
    let fit = |bytes: u64| device.require_room(bytes.saturating_add(workspace), "a proof");
    fit(one_off_bytes(shape))?;
    match fit(whole_bytes(shape)) {
        Err(Error::OutOfMemory { .. }) => Ok(Placement::Streamed),
        other => other.map(|()| Placement::Resident { table_bytes: 0 }),
    }
}

impl MemoryPlan {
    fn least(&self) -> u64 {
        self.key_bytes.saturating_add(self.proof_bytes)
    }
}

/// With the points resident, and then in the least memory.
fn memory_plans(device: &Device, shape: &Shape) -> Result<[MemoryPlan; 2]> {
    // One table for each window of a scalar, at the narrowest width that suits so many points.
    let windows = 255u32.div_ceil(shape.log_domain.clamp(12, 24) - 4);
    let tables = match device.info().kind {
        DeviceKind::Cpu | DeviceKind::Software => 0,
        _ => u64::from(windows) - 1,
    };
    // The matrices come with row programs.
    let (constraints, workspace) = (matrix_bytes(shape) + 4096, workspace(device, shape)?);
    let resident = MemoryPlan {
        key_bytes: constraints + with_bitmaps(query_bytes(shape)),
        table_bytes: tables * query_bytes(shape),
        proof_bytes: proof_bytes(shape).saturating_add(workspace),
        streamed: false,
    };
    let streamed = MemoryPlan {
        key_bytes: constraints,
        table_bytes: 0,
        proof_bytes: proof_bytes(shape).max(streaming_bytes(shape)).saturating_add(workspace),
        streamed: true,
    };
    Ok([resident, if streamed.least() < resident.least() { streamed } else { resident }])
}

pub(crate) fn memory_plan(device: &Device, shape: &Shape) -> Result<MemoryPlan> {
    let [resident, smallest] = memory_plans(device, shape)?;
    Ok(if resident.least() <= device.meter().limit() { resident } else { smallest })
}

/// Checks that the key and one proof fit, and places the points.
pub(crate) fn plan_key(device: &Device, shape: &Shape, tables: Option<u64>) -> Result<Placement> {
    let [resident, smallest] = memory_plans(device, shape)?;
    let fit = |plan: MemoryPlan| device.require_room(plan.least(), "a key and a proof");
    match fit(resident) {
        Err(Error::OutOfMemory { .. }) => return fit(smallest).map(|()| Placement::Streamed),
        other => other?,
    }
    let MemoryPlan { key_bytes: key, proof_bytes: proof, .. } = resident;
    let spare = |proofs: u64| device.meter().available().saturating_sub(key + proofs * proof);
    let table_bytes = match (tables, device.info().kind) {
        (Some(bytes), _) => bytes.min(spare(1)),
        (None, DeviceKind::Cpu | DeviceKind::Software) => 0,
        (None, _) => spare(CONCURRENT_PROOFS) / 2,
    };
    Ok(Placement::Resident { table_bytes })
}

/// Roughly the 256-bit Montgomery products in a proof.
pub(crate) fn products(shape: &Shape, witness: &Witness) -> u64 {
    /// In a batched affine addition, with its share of the inversion.
    const PRODUCTS_PER_ADDITION: u64 = 7;
    // Small values cost an MSM one addition each, so only a sample's long ones count.
    let sample = witness.values().iter().step_by((shape.wires / 1024) | 1);
    let sampled = sample.len().max(1) as u64;
    let long = sample.filter(|value| value[2..] != [0; 30]).count() as u64;
    let long = shape.wires as u64 * long / sampled;

    let additions = |count: u64| count * 255 / u64::from(count.max(64).ilog2() - 3);
    // G2 costs three times G1, so the four sums over the witness count as six.
    let domain = shape.domain() as u64;
    let additions = 6 * (additions(long) + shape.wires as u64 / 2) + additions(domain);
    let limbs = shape.curve.base_bytes() as u64 / 8;
    let transforms = 3 * domain * u64::from(shape.log_domain);
    additions * PRODUCTS_PER_ADDITION * limbs * limbs / 16 + transforms + shape.entries as u64
}
