//! Products with a factor that is in one variable or has few coefficients, which need no transform
//! of the whole result.

use lockstep_backend_api::{NttOptions, Order, Term};

use crate::cells::Cells;
use crate::ring::Context;
use crate::{Result, Size};

/// Up to this many coefficients, a shifted copy for each costs less than transforms.
const FEW: usize = 8;

type Method = fn(&Context, &Cells, &Cells) -> Result<Cells>;

/// How to multiply a polynomial by one with no more coefficients, if there is a short way.
pub(super) fn method(large: Size, small: Size) -> Option<Method> {
    let is_wide = large.x > 1 && large.y > 1;
    Some(match (large, small) {
        (Size { y: 1, .. }, Size { x: 1, .. }) => Context::mat_mul,
        (Size { x: 1, .. }, Size { y: 1, .. }) => |context, in_y, in_x| context.mat_mul(in_x, in_y),
        _ if small.len() <= FEW => shift_and_add,
        (_, Size { x: 1, .. }) if is_wide => convolve_in_y,
        (_, Size { y: 1, .. }) if is_wide => convolve_in_x,
        _ => return None,
    })
}

fn shift_and_add(context: &Context, large: &Cells, small: &Cells) -> Result<Cells> {
    let (queue, height, count) = (&context.queue, large.size.y, small.size.len());
    // A term takes factors from the device only as a column, so each coefficient fills one.
    let ones = context.powers(context.one, height)?;
    let factors = queue.alloc(context.field, height, count, "the coefficients of a factor")?;
    let coefficients = context.without_gaps(small)?;
    queue.mat_mul(ones.view(), coefficients.view()?.reshape(1, count)?, factors.view())?;
    let term = |index: usize| {
        let shifted = Term::new(large.view()?).at(index % small.size.y, index / small.size.y);
        Ok(shifted.row_factors(factors.view().column(index)?))
    };
    let output = context.alloc(large.size.times(small.size)?, "a product of polynomials")?;
    queue.combine(&(0..count).map(term).collect::<Result<Vec<_>>>()?, output.view()?)?;
    Ok(output)
}

/// Multiplies the coefficient of each power of `X` by `in_y`.
fn convolve_in_y(context: &Context, large: &Cells, in_y: &Cells) -> Result<Cells> {
    let (queue, size) = (&context.queue, large.size.times(in_y.size)?);
    let (len, root) = context.transform_for(size.y)?;
    let both = context.alloc(Size::new(size.x + 1, len), "a product of polynomials")?;
    let all = both.view()?;
    queue.combine(&[Term::new(large.view()?), Term::new(in_y.view()?).at(0, size.x)], all)?;
    queue.ntt(all, NttOptions::forward(root).orders(Order::Natural, Order::BitReversed))?;
    let (product, factors) = (all.columns(..size.x)?, all.column(size.x)?);
    queue.combine(&[Term::new(product).row_factors(factors)], product)?;
    queue.ntt(product, NttOptions::inverse(root).orders(Order::BitReversed, Order::Natural))?;
    Ok(both.take(size))
}

fn convolve_in_x(context: &Context, large: &Cells, in_x: &Cells) -> Result<Cells> {
    let turned = convolve_in_y(context, &context.transpose(large)?, &context.transpose(in_x)?)?;
    context.transpose(&turned)
}
