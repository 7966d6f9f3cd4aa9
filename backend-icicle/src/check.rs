//! The known-answer check. ICICLE tells neither its version nor what a device can do, so each kind
//! of call is tried once. A wrong answer refuses the whole installation.

use std::collections::HashSet;
use std::sync::Arc;

use lockstep_backend_api::{
    DeviceInfo, Element, Error, Field, Group, NttOptions, Order, Result, Scalar,
};

use crate::backend::Context;
use crate::library::{INSTALL, Target};
use crate::memory::{Allocation, Matrix};
use crate::merkle::Keccak;
use crate::queue::Queue;
use crate::vector::Vectors;
use crate::{inverse, lock, matrix, msm, ntt, transfer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ability {
    Vectors(Field),
    Transposes(Field),
    Products(Field),
    Transforms(Field),
    Trees(Field),
    Sums(Group),
}

pub type Abilities = HashSet<Ability>;

/// What a device can do. The check runs once in a process.
pub fn abilities(target: &'static Target, info: &DeviceInfo) -> Result<Abilities> {
    let mut known = lock(&target.abilities);
    if let Some(abilities) = &*known {
        return Ok(abilities.clone());
    }
    let queue = Queue::new(Arc::new(Context::new(target, info.clone(), info.memory_bytes, None)))?;
    let mut found = Abilities::new();
    let mut note = |ability, verdict: Result<()>| match verdict {
        Ok(()) => Ok(found.insert(ability)),
        Err(Error::Unsupported { .. }) => Ok(false),
        Err(error) => Err(error),
    };
    for &field in Field::ALL {
        let Ok(vectors) = queue.vectors(field) else { continue };
        // The columns here are short, but must reach the vector functions too.
        let (usual, vectors) = (vectors, Vectors { by_cell: false, ..vectors });
        let verdict = arithmetic(&vectors);
        let verdict =
            verdict.and_then(|()| if usual.by_cell { arithmetic(&usual) } else { Ok(()) });
        if !note(Ability::Vectors(field), verdict)? {
            continue;
        }
        note(Ability::Transposes(field), transposes(&vectors))?;
        note(Ability::Products(field), products(&vectors))?;
        note(Ability::Transforms(field), transforms(&vectors))?;
        if field.is_small() {
            note(Ability::Trees(field), trees(&vectors))?;
        }
        for &group in Group::ALL.iter().filter(|group| group.curve().scalar_field() == field) {
            note(Ability::Sums(group), sums(&vectors, group))?;
        }
    }
    if found.is_empty() {
        let remedy = format!("its backend has no library for a field of ours; {INSTALL}");
        return Err(Error::Unavailable { what: info.id.clone(), remedy });
    }
    Ok(known.insert(found).clone())
}

fn require(queue: &Queue, is_right: bool, what: &str, element: impl Into<Element>) -> Result<()> {
    if is_right {
        return Ok(());
    }
    let (directory, element) = (queue.context.target.library.directory.display(), element.into());
    let remedy = format!(
        "the library in {directory} gives a wrong answer for {what} on {element}, so it is \
         another version or a faulty build; {INSTALL}"
    );
    Err(Error::Unavailable { what: queue.context.info.id.clone(), remedy })
}

fn upload(queue: &Queue, element: Element, bytes: &[u8]) -> Result<(Allocation, Matrix)> {
    let (held, cells) = queue.allocate(element, bytes.len() / element.bytes(), "a check")?;
    transfer::write(queue, cells, bytes).map(|()| (held, cells))
}

fn download(queue: &Queue, cells: Matrix) -> Result<Vec<u8>> {
    let mut bytes = vec![0; cells.bytes()];
    transfer::read(queue, cells, &mut bytes).map(|()| bytes)
}

fn stored(values: impl IntoIterator<Item = Scalar>) -> Vec<u8> {
    values.into_iter().flat_map(|value| value.stored().to_vec()).collect()
}

fn expect(vectors: &Vectors<'_>, what: &str, cells: Matrix, values: &[Scalar]) -> Result<()> {
    let found = download(vectors.queue, cells)?;
    require(vectors.queue, found == stored(values.iter().copied()), what, vectors.field)
}

/// Values that fill all their bytes.
fn sample<const N: usize>(field: Field) -> [Scalar; N] {
    std::array::from_fn(|index| Scalar::from_u64(field, 3 + index as u64).inverse())
}

fn arithmetic(vectors: &Vectors<'_>) -> Result<()> {
    let (queue, field, radix) = (vectors.queue, vectors.field, vectors.radix);
    let [a, b, c, d] = sample(field);
    let (_held, cells) = upload(queue, field.into(), &stored([a, b, c, d, a, a]))?;
    let [left, right, output] = [0, 2, 4].map(|first| cells.rows(first, 2));
    let check = |what, values: [Scalar; 2]| expect(vectors, what, output, &values);
    vectors.add(left, right, output)?;
    check("a sum", [a + c, b + d])?;
    vectors.sub(left, right, output)?;
    check("a difference", [a - c, b - d])?;
    vectors.mul(left, right, output)?;
    check("a product", [a * c * radix, b * d * radix])?;
    vectors.offset(d * radix, left, output)?;
    vectors.sub_from(c * radix, output, output)?;
    vectors.scale(a, output, output)?;
    check("scalar operands", [a * (c - a - d), a * (c - b - d)])?;
    vectors.sample(cells, 3, output)?;
    vectors.product(right, output)?;
    check("a slice and a total", [c * d * radix, d])?;
    vectors.scale_by_cell(left.rows(1, 1), right, output)?;
    check("a resident scalar", [b * c * radix, b * d * radix])?;
    inverse::invert(vectors, left, output)?;
    check("an inverse", [a.inverse(), b.inverse()])?;
    queue.fill(output, 0xFF)?;
    vectors.reduce(output, output)?;
    let largest = Scalar::from_le_bytes(field, &vec![0xFF; field.bytes()]);
    check("a reduction", [largest * vectors.radix_inverse; 2])
}

fn transposes(vectors: &Vectors<'_>) -> Result<()> {
    let values: [_; 6] = sample(vectors.field);
    let (_held, cells) = upload(vectors.queue, vectors.field.into(), &stored(values.repeat(2)))?;
    let (input, output) = (cells.rows(0, 6), cells.rows(6, 6));
    vectors.transpose(input.shaped(3, 2), output)?;
    expect(vectors, "a transposition", output, &[0, 3, 1, 4, 2, 5].map(|i| values[i]))
}

fn products(vectors: &Vectors<'_>) -> Result<()> {
    let values: [_; 16] = sample(vectors.field);
    let (_held, cells) = upload(vectors.queue, vectors.field.into(), &stored(values))?;
    let left = cells.shaped(3, 2);
    let cell = |at: usize| [0, 1].map(|k| values[3 * k + at % 3] * values[6 + at / 3 * 2 + k]);
    (1..=2).try_for_each(|columns| {
        let (right, output) =
            (cells.rows(6, 4).shaped(2, columns), cells.rows(10, 6).shaped(3, columns));
        matrix::multiply(vectors, left, right, output)?;
        let expected: Vec<_> = (0..output.len()).map(cell).map(|[a, b]| a + b).collect();
        expect(vectors, "a matrix product", output, &expected)
    })
}

fn transforms(vectors: &Vectors<'_>) -> Result<()> {
    let field = vectors.field;
    let values: [_; 8] = sample(field);
    // The fifth power is a root that no library would pick by itself.
    let mut roots =
        (2..).filter_map(|number| Scalar::from_u64(field, number).root_of_unity(3).ok());
    let root = roots.next().expect("half of all numbers are non-residues").pow(5);
    let evaluate = |row: u8| {
        let point = root.pow((row.reverse_bits() >> 5).into());
        values.iter().rfold(Scalar::from_u64(field, 0), |sum, &value| sum * point + value)
    };
    let evaluations: Vec<_> = (0..16).map(|row| evaluate(row % 8)).collect();
    let (_held, cells) = upload(vectors.queue, field.into(), &stored(values.repeat(2)))?;
    let (cells, natural, reversed) = (cells.shaped(8, 2), Order::Natural, Order::BitReversed);
    ntt::transform(vectors, cells, &NttOptions::forward(root).orders(natural, reversed))?;
    expect(vectors, "an NTT", cells, &evaluations)?;
    ntt::transform(vectors, cells, &NttOptions::inverse(root).orders(reversed, natural))?;
    expect(vectors, "an inverse NTT", cells, &values.repeat(2))
}

fn trees(vectors: &Vectors<'_>) -> Result<()> {
    /// The start of the Keccak-256 of "abc".
    const DIGEST: [u8; 8] = [0x4e, 0x03, 0x65, 0x7a, 0xea, 0x45, 0xa9, 0x4f];
    let (queue, field) = (vectors.queue, vectors.field);
    let keccak = Keccak::new(queue)?;
    let (_held, text) = upload(queue, Element::U32, b"xyzabc..")?;
    let (_held, digests) = queue.allocate(Element::Digest, 2, "a check")?;
    keccak.hash(text.cast(1).rows(0, 6), digests)?;
    require(queue, download(queue, digests)?[32..40] == DIGEST, "Keccak-256", field)?;

    transposes(vectors)?;
    let values: [_; 8] = sample(field);
    let (_held, cells) = upload(queue, field.into(), &stored(values.repeat(2)))?;
    let (input, output) = (cells.rows(0, 8), cells.rows(8, 8));
    vectors.bit_reverse(input.cast(2 * field.bytes()), output.cast(2 * field.bytes()))?;
    expect(vectors, "a bit reversal", output, &[0, 1, 4, 5, 2, 3, 6, 7].map(|i| values[i]))
}

fn sums(vectors: &Vectors<'_>, group: Group) -> Result<()> {
    let (queue, field) = (vectors.queue, vectors.field);
    let (points, _) = upload(queue, group.into(), &msm::point::multiples(group, &[3, 0, -7, 3]))?;
    let bases = msm::Bases::for_check(queue, points, group)?;
    // 3 * 7x - 7 * 3x + 3 * 5 is 15.
    let ([x], number) = (sample(field), |value| Scalar::from_u64(field, value));
    let scalars = stored([number(7) * x * x, x, number(3) * x * x, number(5)]);
    let (_held, scalars) = upload(queue, field.into(), &scalars)?;
    let found = msm::single(queue, &bases, scalars)?;
    require(queue, found == msm::point::multiples(group, &[15]), "an MSM", group)
}
