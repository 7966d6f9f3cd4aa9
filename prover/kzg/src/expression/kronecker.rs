//! Sums of products, by Kronecker substitution.
//!
//! If the result has `y` powers of `Y`, then `X = Y^y` makes every factor univariate, and the
//! result's coefficients come out in their usual order. One flat transform pads to less than twice
//! the size, where a 2-D one pads to nearly four times, and it needs no transpose.

use lockstep_backend_api::{Expr, NttOptions, Order, ProgramBuilder, Scalar};

use super::sum::{Piece, Product, Sum, combine};
use crate::cells::Cells;
use crate::ring::Context;
use crate::{Result, Size};

/// The row program of an expression. Its input has a column of values for each distinct factor.
/// Scalars are uniforms, so that the program serves again with other challenges.
struct Lowering {
    builder: ProgramBuilder,
    factors: Vec<Vec<Piece>>,
    uniforms: Vec<Scalar>,
}

impl Lowering {
    fn times(&mut self, value: Expr, scalar: Scalar) -> Expr {
        if scalar.is_one() {
            return value;
        }
        let uniform = self.builder.uniform(self.uniforms.len() as u32);
        self.uniforms.push(scalar);
        self.builder.mul(value, uniform)
    }

    fn load(&mut self, pieces: &[Piece]) -> Expr {
        let (mut pieces, one) =
            (pieces.to_vec(), Scalar::from_u64(pieces[0].coefficient.field(), 1));
        // Multiples of one polynomial share its transform.
        let multiple = match &mut pieces[..] {
            [only] => std::mem::replace(&mut only.coefficient, one),
            _ => one,
        };
        let column = self.factors.iter().position(|known| *known == pieces).unwrap_or_else(|| {
            self.factors.push(pieces);
            self.factors.len() - 1
        });
        let value = self.builder.load(0, column as u32);
        self.times(value, multiple)
    }

    fn sum(&mut self, pieces: &[Piece], products: &[Product]) -> Expr {
        let mut total = (!pieces.is_empty()).then(|| self.load(pieces));
        for &Product { coefficient, ref factors, .. } in products {
            let [left, right] =
                factors.each_ref().map(|Sum { pieces, products, .. }| self.sum(pieces, products));
            let product = self.builder.mul(left, right);
            total = Some(match total {
                None => self.times(product, coefficient),
                Some(total) if (-coefficient).is_one() => self.builder.sub(total, product),
                Some(total) => {
                    let term = self.times(product, coefficient);
                    self.builder.add(total, term)
                }
            });
        }
        total.expect("a product with an empty sum is never made")
    }
}

pub(super) fn sum_of_products(context: &Context, products: &[Product]) -> Result<Cells> {
    let (queue, field) = (&context.queue, context.field);
    let size = products.iter().fold(Size::ZERO, |size, product| size.union(product.size));
    let (len, root) = context.transform_for(size.len())?;

    let builder = ProgramBuilder::new(field);
    let mut lowering = Lowering { builder, factors: Vec::new(), uniforms: Vec::new() };
    let result = lowering.sum(&[], products);
    let Lowering { mut builder, factors, uniforms } = lowering;
    builder.store(0, 0, result);
    let program = context.resident(builder.build()?)?;
    let uniforms = queue.upload_scalars(field, &uniforms, "the scalars of an expression")?;

    let values = queue.alloc(field, len, factors.len(), "the factors of a product")?;
    let values = values.view();
    for (index, pieces) in factors.iter().enumerate() {
        let column = values.column(index)?.rows(..size.len())?;
        combine(context, pieces, column.reshape(size.y, size.x)?)?;
    }
    queue.clear(values.rows(size.len()..)?)?;
    queue.ntt(values, NttOptions::forward(root).orders(Order::Natural, Order::BitReversed))?;
    let output = queue.alloc(field, len, 1, "a product of polynomials")?;
    queue.map_rows(&program, &[values], Some(uniforms.view()), &[output.view()])?;
    queue
        .ntt(output.view(), NttOptions::inverse(root).orders(Order::BitReversed, Order::Natural))?;
    Ok(Cells::new(output, size))
}
