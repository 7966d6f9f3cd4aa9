//! Serial sums of points, in Jacobian coordinates: the last few hundred steps of an MSM.

use super::Point;
use crate::arithmetic::Lanes;
use crate::arithmetic::value::Value;

/// The point `(x / z^2, y / z^3)`, or infinity if `z` is 0.
struct Jacobian<F> {
    x: Value<F>,
    y: Value<F>,
    z: Value<F>,
}

impl<F: Lanes> Jacobian<F> {
    fn double(&mut self, times: u32) {
        for _ in 0..times {
            let Jacobian { x, y, z } = *self;
            let (xx, yy2) = (x * x, (y * y).twice());
            let (slope, scaled_x) = (xx.twice() + xx, (x * yy2).twice());
            self.x = slope * slope - scaled_x.twice();
            self.y = slope * (scaled_x - self.x) - (yy2 * yy2).twice();
            self.z = (y * z).twice();
        }
    }

    fn add_affine(&mut self, other_x: Value<F>, other_y: Value<F>) {
        let Jacobian { x, y, z } = *self;
        if other_x.is_zero() && other_y.is_zero() {
            return;
        }
        if z.is_zero() {
            *self = Jacobian { x: other_x, y: other_y, z: Value::one() };
            return;
        }
        let zz = z * z;
        let (run, rise) = (other_x * zz - x, other_y * zz * z - y);
        if run.is_zero() && rise.is_zero() {
            return self.double(1);
        }
        // Opposite points have no run, which makes `z` 0.
        let square = run * run;
        let (cube, scaled_x) = (square * run, square * x);
        self.x = rise * rise - cube - scaled_x.twice();
        self.y = rise * (scaled_x - self.x) - y * cube;
        self.z = z * run;
    }
}

/// See [`GroupKernels::horner`](super::GroupKernels::horner). `F` has one lane.
///
/// # Safety
/// The points are readable, and `output` is writable.
pub unsafe fn horner<F: Lanes>(
    terms: &mut dyn Iterator<Item = (u32, Point)>,
    output: *mut [F::Cell; 2],
) {
    let zero = Value(F::zeroed());
    let (mut sum, mut pending) = (Jacobian { x: zero, y: zero, z: zero }, 0);
    for (exponent, point) in terms {
        if !sum.z.is_zero() {
            sum.double(pending - exponent);
        }
        pending = exponent;
        // SAFETY: the point is readable.
        let cells = unsafe { *point.words().cast::<[F::Cell; 2]>() };
        let [x, y] = cells.map(|cell| Value(F::splat(&cell)));
        sum.add_affine(x, if point.is_negated() { zero - y } else { y });
    }
    sum.double(pending);
    // With one lane the inverse of 0 is 0, which gives infinity its stored form.
    let scale = Value(sum.z.0.invert());
    let square = scale * scale;
    // SAFETY: the output is writable.
    unsafe { *output = [sum.x * square, sum.y * square * scale].map(|value| value.0.first()) };
}
