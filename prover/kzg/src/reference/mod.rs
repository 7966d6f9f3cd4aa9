//! Reference strings on the host.

pub(crate) mod check;
mod file;

use std::fmt;

use ark_ec::AffineRepr;
use ark_ff::{Field, Zero};
use lockstep_backend_api::{Device, Encoding, Group, Operation, Work};

use crate::cells::{Values, download};
use crate::error::ensure;
use crate::{ArkCurve, ArkField, Error, Point, Result, Size, VerifyingKey};

/// What errors call a reference string that came from memory.
const NAME: &str = "the reference string";

/// The points that the insecure set-up makes at a time.
const SET_UP_POINTS: usize = 1 << 20;

/// The points `x^i y^j G` of a set-up with the secret `(x, y)`, checked, in host memory.
/// [`CommitKey::load`](crate::CommitKey::load) puts them on a device.
#[derive(Clone, PartialEq, Eq)]
pub struct ReferenceString<E: ArkCurve> {
    size: Size,
    points: Vec<E::G1Affine>,
    verifying_key: VerifyingKey<E>,
    insecure: bool,
}

impl<E: ArkCurve> ReferenceString<E> {
    /// Takes `x^i y^j G` at `i * size.y + j`, and `[H, x * H, y * H]` in G2. The point in G2 of a
    /// variable whose size is 1 is ignored.
    ///
    /// Every point must be on its curve, in the subgroup and not infinity, and `x * G` and `y * G`
    /// must agree with G2. The secrets must differ from 1 and from each other. That the higher
    /// powers come from an honest set-up is not checked.
    pub fn new(
        size: impl Into<Size>,
        points: Vec<E::G1Affine>,
        g2: [E::G2Affine; 3],
    ) -> Result<Self> {
        Self::assemble(NAME, size.into(), points, g2)?.checked(NAME)
    }

    /// The reference string of ordinary KZG, with one column: `x^i G`, and `[H, x * H]`.
    pub fn univariate(points: Vec<E::G1Affine>, [h, x]: [E::G2Affine; 2]) -> Result<Self> {
        Self::new((points.len(), 1), points, [h, x, E::G2Affine::zero()])
    }

    /// For tests and benchmarks only: computes the points on a device from a known secret.
    /// **Whoever knows `trapdoor` can prove any value.** The string stays marked, in its file too.
    pub fn insecure(
        device: &Device,
        size: impl Into<Size>,
        trapdoor @ (x, y): Point<E::ScalarField>,
    ) -> Result<Self> {
        let size = size.into();
        check_size(NAME, size)?;
        ensure!(!x.is_zero() && !y.is_zero(), NAME, "its trapdoor has a 0");
        let h = E::G2Affine::generator();
        let (points, g2) =
            (Self::set_up(device, size, trapdoor)?, [h, (h * x).into(), (h * y).into()]);
        let string = Self::assemble(NAME, size, points, g2)?;
        string.verifying_key.check(NAME)?;
        Ok(ReferenceString { insecure: true, ..string })
    }

    fn set_up(
        device: &Device,
        size: Size,
        (x, y): Point<E::ScalarField>,
    ) -> Result<Vec<E::G1Affine>> {
        let (field, group) = (E::ScalarField::FIELD, Group::G1(E::CURVE));
        device
            .require_room(size.len() as u128 * group.point_bytes() as u128, "a reference string")?;
        let step = (SET_UP_POINTS / size.y).clamp(1, size.x);
        device.plan(&[
            Work::new(Operation::Powers, field, step.max(size.y), 1),
            Work::new(Operation::MatMul, field, size.y, step),
            Work::new(Operation::FixedBase, group, size.y * step, 1),
        ])?;
        let (mut points, queue) = (reserve(NAME, size.len())?, device.queue()?);
        let column = |len| queue.alloc(field, len, 1, "the powers of a trapdoor");
        let (generator, of_y) = (queue.alloc(group, 1, 1, "a generator")?, column(size.y)?);
        let value = Values(&[E::G1Affine::generator()]);
        queue.upload_from(generator.view(), &value, Encoding::Stored)?;
        queue.powers(E::ScalarField::ONE.into(), y.into(), of_y.view())?;
        for first in (0..size.x).step_by(step) {
            let count = step.min(size.x - first);
            let (of_x, scalars) = (column(count)?, column(count * size.y)?);
            queue.powers(x.pow([first as u64]).into(), x.into(), of_x.view())?;
            let (row, table) =
                (of_x.view().reshape(1, count)?, scalars.view().reshape(size.y, count)?);
            queue.mat_mul(of_y.view(), row, table)?;
            let multiples = queue.alloc(group, count * size.y, 1, "a reference string")?;
            queue.fixed_base(generator.view(), scalars.view(), multiples.view())?;
            points.extend(download::<E::G1Affine>(&queue, multiples.view())?);
        }
        Ok(points)
    }

    fn assemble(
        name: &str,
        size: Size,
        points: Vec<E::G1Affine>,
        [h, x, y]: [E::G2Affine; 3],
    ) -> Result<Self> {
        check_size(name, size)?;
        let (len, found) = (size.len(), points.len());
        ensure!(len == found, name, "a size of {size} takes {len} points, not {found}");
        // No point of G1 vouches for such a secret, so it may be a placeholder that all know.
        let if_used = |len, point| if len > 1 { point } else { E::G2Affine::zero() };
        let g2 = [h, if_used(size.x, x), if_used(size.y, y)];
        let verifying_key = VerifyingKey { g1: points[0], g2 };
        Ok(ReferenceString { size, points, verifying_key, insecure: false })
    }

    fn checked(self, name: &str) -> Result<Self> {
        if let Some((index, fault)) = check::find_fault(&self.points)? {
            return Err(point_error(name, self.size, index, fault));
        }
        self.verifying_key.check(name)?;
        let VerifyingKey { g1, g2: [h, x, y] } = self.verifying_key;
        let Size { x: x_len, y: y_len } = self.size;
        for (variable, len, index, secret) in [("x", x_len, y_len, x), ("y", y_len, 1, y)] {
            ensure!(
                len == 1 || E::multi_pairing([self.points[index], -g1], [h, secret]).is_zero(),
                name,
                "point {index} and {variable} * H are not of the same {variable}; the point for \
                 X^i Y^j belongs at i * {y_len} + j"
            );
        }
        Ok(self)
    }

    /// The numbers of powers.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The points in G1. That for `X^i Y^j` is at `i * size().y + j`.
    pub fn points(&self) -> &[E::G1Affine] {
        &self.points
    }

    /// The key that verifies openings.
    pub fn verifying_key(&self) -> &VerifyingKey<E> {
        &self.verifying_key
    }

    /// Whether it comes from [`insecure`](Self::insecure).
    pub fn is_insecure(&self) -> bool {
        self.insecure
    }
}

impl<E: ArkCurve> fmt::Debug for ReferenceString<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.insecure { ", INSECURE" } else { "" };
        write!(f, "ReferenceString({} on {}{mark})", self.size, E::CURVE)
    }
}

fn check_size(name: &str, size: Size) -> Result<()> {
    ensure!(!size.is_empty(), name, "a size of {size} has no points");
    Ok(())
}

fn reserve<T>(name: &str, len: usize) -> Result<Vec<T>> {
    let mut points = Vec::new();
    ensure!(points.try_reserve_exact(len).is_ok(), name, "too little host memory for {len} points");
    Ok(points)
}

fn point_error(name: &str, size: Size, index: usize, fault: &str) -> Error {
    let (i, j) = (index / size.y, index % size.y);
    Error::input(name, format_args!("point {index}, for X^{i} Y^{j}, {fault}"))
}
