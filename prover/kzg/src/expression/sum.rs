//! The normal form of an expression: linear pieces, and products that wait for a transform.

use std::rc::Rc;

use lockstep_backend_api::{Scalar, Term, View};

use super::{kronecker, thin};
use crate::cells::Cells;
use crate::ring::Context;
use crate::{Result, Size};

/// The most factors that wait for one transform. Each takes the memory of the whole result, and
/// the limit also bounds the depth of an expression.
const MAX_FACTORS: usize = 32;
/// The most monomials that are multiplied out piece by piece.
const MAX_MONOMIALS: usize = 32;
/// The most pieces that multiplying out may give; beyond that, adding them up first reads less.
const MAX_PIECES: usize = 8;

/// `coefficient * X^shift.x * Y^shift.y * source(scale[0] * X, scale[1] * Y)`.
#[derive(Clone, PartialEq)]
pub(super) struct Piece {
    pub coefficient: Scalar,
    shift: Size,
    /// `None` is the constant 1.
    source: Option<Cells>,
    scale: [Scalar; 2],
}

#[derive(Clone)]
pub(super) struct Product {
    pub coefficient: Scalar,
    pub factors: Rc<[Sum; 2]>,
    pub size: Size,
}

/// Every piece and every product fits in `size`, and none is empty.
#[derive(Clone)]
pub(super) struct Sum {
    pub size: Size,
    pub pieces: Vec<Piece>,
    pub products: Vec<Product>,
}

impl Piece {
    fn new(context: &Context, source: Option<Cells>, shift: Size) -> Self {
        Piece { coefficient: context.one, shift, source, scale: [context.one; 2] }
    }

    fn is_like(&self, other: &Piece) -> bool {
        self.shift == other.shift && self.source == other.source && self.scale == other.scale
    }
}

impl Sum {
    pub fn zero(size: Size) -> Self {
        Sum { size, pieces: Vec::new(), products: Vec::new() }
    }

    pub fn of(context: &Context, cells: Cells) -> Self {
        let mut sum = Sum::zero(cells.size);
        if !cells.size.is_empty() {
            sum.pieces.push(Piece::new(context, Some(cells), Size::ZERO));
        }
        sum
    }

    pub fn monomial(context: &Context, powers: Size) -> Result<Self> {
        let pieces = vec![Piece::new(context, None, powers)];
        Ok(Sum { pieces, ..Sum::zero(powers.plus(Size::ONE)?) })
    }

    fn push(&mut self, piece: Piece) {
        match self.pieces.iter_mut().find(|old| old.is_like(&piece)) {
            Some(old) => old.coefficient = old.coefficient + piece.coefficient,
            None => self.pieces.push(piece),
        }
    }

    /// The factors in all of its products, counted with their repeats.
    fn factors(&self) -> usize {
        let factors = self.products.iter().flat_map(|product| product.factors.iter());
        factors.map(|factor| factor.factors() + usize::from(!factor.pieces.is_empty())).sum()
    }

    fn is_zero(&self) -> bool {
        self.pieces.is_empty() && self.products.is_empty()
    }

    /// Whether it is a few monomials, whose coefficients the host knows.
    fn is_sparse(&self) -> bool {
        self.products.is_empty()
            && self.pieces.len() <= MAX_MONOMIALS
            && self.pieces.iter().all(|piece| piece.source.is_none())
    }

    /// The same as one piece if `condition` holds.
    fn computed_if(self, context: &Context, condition: bool) -> Result<Sum> {
        Ok(if condition { Sum::of(context, self.compute(context)?) } else { self })
    }

    fn linear(self, context: &Context) -> Result<Sum> {
        let has_products = !self.products.is_empty();
        self.computed_if(context, has_products)
    }

    /// Computes the operands that have more than their share, if together they have too many factors.
    fn bounded(self, context: &Context, other: Sum) -> Result<[Sum; 2]> {
        let (mine, others) = (self.factors(), other.factors());
        let is_large = |own: usize| mine + others + 2 > MAX_FACTORS && 2 * own + 2 > MAX_FACTORS;
        Ok([
            self.computed_if(context, is_large(mine))?,
            other.computed_if(context, is_large(others))?,
        ])
    }

    pub fn times(mut self, scalar: Scalar) -> Sum {
        let pieces = self.pieces.iter_mut().map(|piece| &mut piece.coefficient);
        let products = self.products.iter_mut().map(|product| &mut product.coefficient);
        pieces.chain(products).for_each(|coefficient| *coefficient = *coefficient * scalar);
        self
    }

    pub fn scale(self, context: &Context, [x, y]: [Scalar; 2]) -> Result<Sum> {
        let mut sum = self.linear(context)?;
        for Piece { coefficient, shift, source, scale } in &mut sum.pieces {
            *coefficient = *coefficient * x.pow(shift.x as u64) * y.pow(shift.y as u64);
            if source.is_some() {
                *scale = [scale[0] * x, scale[1] * y];
            }
        }
        Ok(sum)
    }

    pub fn add(self, context: &Context, other: Sum) -> Result<Sum> {
        let [mut sum, other] = self.bounded(context, other)?;
        sum.size = sum.size.union(other.size);
        sum.products.extend(other.products);
        other.pieces.into_iter().for_each(|piece| sum.push(piece));
        Ok(sum)
    }

    pub fn sub(self, context: &Context, other: Sum) -> Result<Sum> {
        self.add(context, other.times(-context.one))
    }

    pub fn mul(self, context: &Context, other: Sum) -> Result<Sum> {
        let size = self.size.times(other.size)?;
        if self.is_zero() || other.is_zero() {
            return Ok(Sum::zero(size));
        }
        let simplicity = |sum: &Sum| (!sum.is_sparse(), sum.size.len());
        let (large, small) =
            if simplicity(&self) < simplicity(&other) { (other, self) } else { (self, other) };
        if small.is_sparse() {
            return large.mul_sparse(context, &small.pieces, size);
        }
        if let Some(multiply) = thin::method(large.size, small.size) {
            let (large, small) = (large.compute(context)?, small.compute(context)?);
            return Ok(Sum::of(context, multiply(context, &large, &small)?));
        }
        let factors = Rc::new(large.bounded(context, small)?);
        let products = vec![Product { coefficient: context.one, factors, size }];
        Ok(Sum { products, ..Sum::zero(size) })
    }

    fn mul_sparse(self, context: &Context, monomials: &[Piece], size: Size) -> Result<Sum> {
        if let [Piece { coefficient, shift: Size::ZERO, .. }] = *monomials {
            return Ok(Sum { size, ..self.times(coefficient) });
        }
        let sum = self.linear(context)?;
        let (own, others) = (sum.pieces.len(), monomials.len());
        let too_many = own.min(others) > 1 && own * others > MAX_PIECES && !sum.is_sparse();
        let mut product = Sum::zero(size);
        for piece in sum.computed_if(context, too_many)?.pieces {
            for monomial in monomials {
                let coefficient = piece.coefficient * monomial.coefficient;
                let shift = piece.shift.plus(monomial.shift)?;
                product.push(Piece { coefficient, shift, ..piece.clone() });
            }
        }
        Ok(product)
    }

    pub fn compute(self, context: &Context) -> Result<Cells> {
        let Sum { size, mut pieces, products } = self;
        if !products.is_empty() {
            let cells = kronecker::sum_of_products(context, &products)?;
            pieces.push(Piece::new(context, Some(cells), Size::ZERO));
        }
        if let [piece @ Piece { source: Some(cells), .. }] = &pieces[..]
            && cells.size == size
            && *piece == Piece::new(context, Some(cells.clone()), Size::ZERO)
        {
            return Ok(cells.clone());
        }
        let output = context.alloc(size, "a sum of polynomials")?;
        combine(context, &pieces, output.view()?)?;
        Ok(output)
    }
}

/// Sets `output` to the sum of the pieces, in one pass.
pub(super) fn combine(context: &Context, pieces: &[Piece], output: View<'_>) -> Result<()> {
    let powers = |base: Scalar, len| (base != context.one).then(|| context.powers(base, len));
    let mut factors = Vec::new();
    for Piece { source, scale: [x, y], .. } in pieces {
        let size = source.as_ref().map_or(Size::ONE, |cells| cells.size);
        factors.push((powers(*x, size.x).transpose()?, powers(*y, size.y).transpose()?));
    }
    let mut terms = Vec::new();
    for (Piece { coefficient, shift, source, .. }, (of_x, of_y)) in pieces.iter().zip(&factors) {
        let input = source.as_ref().map_or(Ok(context.unit.view()), Cells::view)?;
        let term = Term::new(input).at(shift.y, shift.x).times(*coefficient);
        let term = of_x.iter().fold(term, |term, powers| term.column_factors(powers.view()));
        terms.push(of_y.iter().fold(term, |term, powers| term.row_factors(powers.view())));
    }
    Ok(context.queue.combine(&terms, output)?)
}
