//! The resident reference string, and commitments.

use std::ops::Range;

use lockstep_backend_api::{
    Bases, Buffer, Device, DeviceKind, Encoding, Group, MsmTask, Operation, Queue, View, Work,
};

use crate::cells::{Cells, Values, check_len, download, flat};
use crate::{
    ArkCurve, Commitment, Error, Polynomial, ReferenceString, Result, Ring, Size, VerifyingKey,
};

/// The polynomials of the reference string's size that the default tables leave room for.
const SPARE_POLYNOMIALS: u64 = 32;

/// How [`CommitKey::load_with`] makes a reference string resident.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    table_bytes: Option<u64>,
    skip_verification: bool,
}

impl LoadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most device memory to spend on precomputed multiples of the points, which make loading
    /// slower and each commitment faster. 0 means none.
    ///
    /// On a GPU the default is half of what is free after the points and 32 polynomials of their
    /// size. On the CPU, whose memory other programs share, it is 0.
    pub fn table_bytes(self, bytes: u64) -> Self {
        LoadOptions { table_bytes: Some(bytes), ..self }
    }

    /// Whether the key verifies each opening before it returns it, which is the default and takes
    /// three pairings. Nothing else notices a faulty device.
    pub fn verify(self, verify: bool) -> Self {
        LoadOptions { skip_verification: !verify, ..self }
    }

    /// Checks that the device can commit to `len` points. Returns the bytes that tables may take.
    fn plan(&self, device: &Device, group: Group, len: usize) -> Result<u64> {
        let workspace = device.plan(&[Work::new(Operation::Msm, group, len, 1)])?;
        let polynomial = len as u64 * group.curve().scalar_field().bytes() as u64;
        let least = len as u64 * group.point_bytes() as u64 + workspace;
        device.require_room(least, "a reference string")?;
        let spare =
            |count: u64| device.meter().available().saturating_sub(least + count * polynomial);
        Ok(match (self.table_bytes, device.info().kind) {
            (Some(bytes), _) => bytes.min(spare(2)),
            (None, DeviceKind::Cpu | DeviceKind::Software) => 0,
            (None, _) => spare(SPARE_POLYNOMIALS) / 2,
        })
    }
}

/// A reference string on a device. Clones share it, and it serves every [`Ring`] of that device,
/// from any number of threads.
#[derive(Clone, Debug)]
pub struct CommitKey<E: ArkCurve> {
    bases: Bases,
    size: Size,
    verifying_key: VerifyingKey<E>,
    pub(crate) verifies: bool,
}

impl<E: ArkCurve> CommitKey<E> {
    /// Uploads a reference string with the default options.
    pub fn load(device: &Device, reference: &ReferenceString<E>) -> Result<Self> {
        Self::load_with(device, reference, &LoadOptions::new())
    }

    /// Uploads a reference string.
    pub fn load_with(
        device: &Device,
        reference: &ReferenceString<E>,
        options: &LoadOptions,
    ) -> Result<Self> {
        let (group, size) = (Group::G1(E::CURVE), reference.size());
        let table_bytes = options.plan(device, group, size.len())?;
        let queue = device.queue()?;
        let points = queue.alloc(group, size.len(), 1, "a reference string")?;
        queue.upload_from(points.view(), &Values(reference.points()), Encoding::Stored)?;
        let bases = queue.bases(points, table_bytes)?;
        let (verifying_key, verifies) = (*reference.verifying_key(), !options.skip_verification);
        Ok(CommitKey { bases, size, verifying_key, verifies })
    }

    /// The greatest polynomial that it commits to.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The key that verifies its openings.
    pub fn verifying_key(&self) -> &VerifyingKey<E> {
        &self.verifying_key
    }

    /// Waits, then returns the commitment to a polynomial. Its degrees must fit the reference
    /// string, though its size need not.
    pub fn commit(&self, polynomial: &Polynomial<E::ScalarField>) -> Result<Commitment<E>> {
        Ok(self.commit_batch(&[polynomial])?[0])
    }

    /// Waits once, then returns the commitments to polynomials of any sizes. Nothing is padded.
    pub fn commit_batch(
        &self,
        polynomials: &[&Polynomial<E::ScalarField>],
    ) -> Result<Vec<Commitment<E>>> {
        let Some(Polynomial { ring, .. }) = polynomials.first() else { return Ok(Vec::new()) };
        let sums = self.sums(ring, polynomials.len())?;
        self.enqueue(ring, polynomials.iter().copied(), sums.view())?;
        download(ring.queue(), sums.view())
    }

    /// Uploads polynomials, each a size and its coefficients, and commits to them. Later ones cross
    /// the bus while the device works on earlier ones.
    #[expect(clippy::type_complexity, reason = "an alias would hide what the two lists hold")]
    pub fn commit_coefficients(
        &self,
        ring: &Ring<E::ScalarField>,
        batch: &[(Size, &[E::ScalarField])],
    ) -> Result<(Vec<Polynomial<E::ScalarField>>, Vec<Commitment<E>>)> {
        batch.iter().try_for_each(|(size, coefficients)| check_len(*size, coefficients.len()))?;
        let (sums, mut polynomials) = (self.sums(ring, batch.len())?, Vec::new());
        let groups = upload_groups(batch.iter().map(|(size, _)| size.len()));
        ring.queue().side_by_side(groups, |group| {
            for &(size, coefficients) in &batch[group.clone()] {
                polynomials.push(Polynomial::from_coefficients(ring, size, coefficients)?);
            }
            self.enqueue(ring, polynomials[group.clone()].iter(), sums.view().rows(group)?)
        })?;
        Ok((polynomials, download(ring.queue(), sums.view())?))
    }

    /// The polynomial at a size that fits the reference string. Only a greater size costs a wait.
    pub(crate) fn fit(
        &self,
        polynomial: &Polynomial<E::ScalarField>,
    ) -> Result<Polynomial<E::ScalarField>> {
        if polynomial.size().fits_in(self.size) {
            return Ok(polynomial.clone());
        }
        let needed = polynomial.ring.context.extent(&polynomial.cells)?;
        if !needed.fits_in(self.size) {
            return Err(Error::TooLarge { needed, available: self.size });
        }
        Ok(polynomial.with(polynomial.cells.take(needed)))
    }

    fn sums(&self, ring: &Ring<E::ScalarField>, count: usize) -> Result<Buffer> {
        Ok(ring.queue().alloc(self.bases.group(), count, 1, "commitments")?)
    }

    fn enqueue<'a>(
        &self,
        ring: &Ring<E::ScalarField>,
        polynomials: impl Iterator<Item = &'a Polynomial<E::ScalarField>>,
        sums: View<'_>,
    ) -> Result<()> {
        let fitted = polynomials.map(|polynomial| {
            ring.expect_same(&polynomial.ring)?;
            Ok(self.fit(polynomial)?.cells)
        });
        msm(ring.queue(), &self.bases, self.size.y, &fitted.collect::<Result<Vec<_>>>()?, sums)
    }
}

/// One batch, in which each polynomial meets the window of the bases that has its size.
fn msm(queue: &Queue, bases: &Bases, stride: usize, all: &[Cells], sums: View<'_>) -> Result<()> {
    let mut order: Vec<_> = all.iter().enumerate().collect();
    // A short task is mostly a chain of dependent additions, which the long ones then hide.
    order.sort_by_key(|(_, cells)| cells.size.len());
    let tasks = order.into_iter().map(|(index, cells)| {
        let (scalars, sum) = (cells.view()?, sums.rows(index..=index)?);
        let is_one_run = cells.size.y == stride && !cells.has_gaps();
        let scalars = if is_one_run { flat(scalars)? } else { scalars };
        Ok(MsmTask::new(scalars, bases, sum).window(0, stride))
    });
    Ok(queue.msm(&tasks.collect::<Result<Vec<_>>>()?)?)
}

/// Cuts polynomials of these lengths into the groups that are uploaded and then committed together.
/// A group ends as soon as it can keep a device busy while the next one is uploaded.
fn upload_groups(lens: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    const FULL: usize = 1 << 16;
    let (mut groups, mut total) = (Vec::<Range<usize>>::new(), 0);
    for (index, len) in lens.enumerate() {
        match groups.last_mut() {
            Some(group) if total < FULL => (group.end, total) = (index + 1, total + len),
            _ => {
                groups.push(index..index + 1);
                total = len;
            }
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::upload_groups;

    #[test]
    fn small_polynomials_share_a_group() {
        assert_eq!(upload_groups([].into_iter()), []);
        assert_eq!(upload_groups([1 << 16; 3].into_iter()), [0..1, 1..2, 2..3]);
        assert_eq!(upload_groups([1 << 12; 40].into_iter()), [0..16, 16..32, 32..40]);
        assert_eq!(upload_groups([1, 1 << 20, 1 << 20, 0, 1].into_iter()), [0..2, 2..3, 3..5]);
    }
}
