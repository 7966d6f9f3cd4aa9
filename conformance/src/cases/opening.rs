//! Barycentric evaluations and DEEP combinations.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{DeepInput, Domain, ExtScalar, Extension, Operation, Work};

use super::ntt::any_root;
use crate::call::{Argument, Call};
use crate::case::List;
use crate::oracle::{Ext, Quotients};
use crate::sample::{Rng, largest, stored};
use crate::{Level, oracle};

/// Where the points of an opening lie.
#[derive(Clone, Copy, PartialEq)]
enum Points {
    One,
    /// A point, and the one for the next row.
    Neighbours,
    /// Two unrelated points, off a domain without a shift.
    OffSubgroup,
    Equal,
    /// 0 and another.
    InBase,
}

#[derive(Clone)]
struct Opening {
    extension: Extension,
    rows: usize,
    widths: Vec<usize>,
    points: Points,
    /// Whether every cell and challenge has the largest stored form, so that lazy sums overflow.
    largest: bool,
}

impl Opening {
    fn new(extension: Extension, rows: usize, widths: &[usize], points: Points) -> Self {
        Opening { extension, rows, widths: widths.to_vec(), points, largest: false }
    }

    fn domain_and_points<F: ArkField>(&self, rng: &mut Rng) -> ((F, F), Vec<Ext<F>>) {
        let (root, point) = (any_root(rng, self.rows), rng.ext::<F>(self.extension));
        let shift = if self.points == Points::OffSubgroup { F::ONE } else { rng.element() };
        let points = match self.points {
            Points::One => vec![point],
            Points::Neighbours => vec![point, point.scale(root)],
            Points::OffSubgroup => vec![point, rng.ext(self.extension)],
            Points::Equal => vec![point; 2],
            Points::InBase => {
                [F::ZERO, shift * F::GENERATOR].map(|x| Ext::from_base(self.extension, x)).to_vec()
            }
        };
        ((root, shift), points)
    }

    fn matrices<F: ArkField>(&self, rng: &mut Rng, rows: usize) -> (Vec<Vec<F>>, Vec<Argument>) {
        let matrix = |(index, &width): (usize, &usize)| {
            let cells = if self.largest {
                vec![largest(); rows * width]
            } else {
                rng.elements(rows * width)
            };
            let argument =
                Argument::input(format!("matrix {index}"), F::FIELD, (rows, width), stored(&cells));
            (cells, argument)
        };
        self.widths.iter().enumerate().map(matrix).unzip()
    }

    fn challenge<F: ArkField>(&self, rng: &mut Rng) -> Ext<F> {
        if self.largest {
            Ext::from_fn(self.extension, |_| largest())
        } else {
            rng.ext(self.extension)
        }
    }

    fn barycentric<F: ArkField>(&self, rng: &mut Rng, step: usize) -> Call {
        let (coset @ (root, shift), points) = self.domain_and_points::<F>(rng);
        let (matrices, mut arguments) = self.matrices::<F>(rng, self.rows * step);
        let on_domain: Vec<F> = matrices.iter().flatten().step_by(step).copied().collect();
        let values = oracle::evaluate_columns(&on_domain, self.rows, coset, &points);
        let (width, count) = (self.widths.iter().sum(), matrices.len());
        let shape = (width, points.len() * self.extension.degree());
        arguments.push(Argument::output(
            "the values",
            F::FIELD,
            shape,
            stored(&Ext::to_cells(&values, width)),
        ));
        let domain = Domain { root: root.into(), shift: shift.into() };
        let points: Vec<_> = points.into_iter().map(ExtScalar::from).collect();
        let work = vec![Work::new(Operation::Barycentric, F::FIELD, self.rows * step, width)];
        Call::new(work, arguments, move |queue, views| {
            queue.barycentric(&views[..count], step, domain, &points, views[count])
        })
    }

    fn deep<F: ArkField>(&self, rng: &mut Rng) -> Call {
        let (coset @ (root, shift), points) = self.domain_and_points::<F>(rng);
        let (matrices, mut arguments) = self.matrices::<F>(rng, self.rows);
        let zero = Ext::from_base(self.extension, F::ZERO);
        // Of every four matrices, one is not opened at the last point and one not at the first.
        let weighted = |(index, cells): (usize, Vec<F>)| {
            let unopened = [None, Some(points.len() - 1), None, Some(0)][index % 4];
            let weight = |claim| if unopened == Some(claim) { zero } else { self.challenge(rng) };
            (cells, (0..points.len()).map(weight).collect())
        };
        let quotients = Quotients {
            inputs: matrices.into_iter().enumerate().map(weighted).collect(),
            domain: coset,
            alpha: self.challenge(rng),
            claims: points.iter().map(|&point| (point, self.challenge(rng))).collect(),
        };
        let sum = stored(&Ext::to_cells(&quotients.sum(self.rows), self.rows));
        arguments.push(Argument::output(
            "the output",
            F::FIELD,
            (self.rows, self.extension.degree()),
            sum,
        ));

        let scalars =
            |values: &[Ext<F>]| values.iter().map(|&value| value.into()).collect::<Vec<_>>();
        let weights: Vec<_> =
            quotients.inputs.iter().map(|(_, weights)| scalars(weights)).collect();
        let claims: Vec<_> = quotients.claims.iter().map(|&(z, y)| (z.into(), y.into())).collect();
        let (domain, alpha) =
            (Domain { root: root.into(), shift: shift.into() }, quotients.alpha.into());
        let work = vec![Work::new(Operation::Deep, F::FIELD, self.rows, self.widths.iter().sum())];
        Call::new(work, arguments, move |queue, views| {
            let inputs =
                views.iter().zip(&weights).map(|(&view, weights)| DeepInput::new(view, weights));
            queue.deep(&inputs.collect::<Vec<_>>(), domain, alpha, &claims, views[weights.len()])
        })
    }
}

pub(super) fn add<F: ArkField>(list: &mut List, extension: Extension) {
    let opening = |rows, widths: &[usize], points| Opening::new(extension, rows, widths, points);
    let level = |cells: usize| Level::admitting(cells, [2700, 40_000, usize::MAX]);
    let mut openings = Vec::new();
    let top =
        if matches!(extension, Extension::Goldilocks3 | Extension::BabyBear4) { 21 } else { 17 };
    for log in (0..=top).filter(|log| *log <= 17 || log % 2 == 1) {
        let points = if log % 3 == 2 { Points::One } else { Points::Neighbours };
        openings.push((format!("size/2^{log}"), opening(1 << log, &[1 + log % 2], points)));
    }
    let many = |count| (0..count).map(|index| index % 4).collect::<Vec<_>>();
    for (kind, rows, widths) in [
        ("matrices", 32, vec![3, 1, 0, 9, 2]),
        ("matrices", 2048, vec![3, 1, 0, 9, 2]),
        ("matrices", 1 << 15, vec![20, 33, 3]),
        ("40-matrices", 8, many(40)),
        ("1100-matrices", 8, many(1100)),
        ("no-columns", 16, vec![0]),
        ("67-columns", 16, vec![67]),
        ("2633-columns", 1, vec![2633]),
        ("2633-columns", 512, vec![2633]),
        ("70001-columns", 2, vec![70_001]),
    ] {
        openings.push((format!("{kind}/{rows}"), opening(rows, &widths, Points::Neighbours)));
    }
    for (kind, points) in [
        ("one", Points::One),
        ("off-subgroup", Points::OffSubgroup),
        ("equal", Points::Equal),
        ("in-base", Points::InBase),
    ] {
        for rows in [1, 64, 4096] {
            openings.push((format!("points/{kind}/{rows}"), opening(rows, &[2, 1], points)));
        }
    }
    for (rows, width) in [(512, 1), (1, 1100), (1 << 17, 2), (4, 70_001)] {
        let largest = Opening { largest: true, ..opening(rows, &[width], Points::Neighbours) };
        openings.push((format!("largest/{rows}x{width}"), largest));
    }
    for (kind, opening) in openings {
        // The inverses of a row cost about as much as four cells.
        let level = level(opening.rows * (4 + opening.widths.iter().sum::<usize>()));
        let level = level.max(Level::admitting(opening.widths.len(), [40, 40, usize::MAX]));
        let same = opening.clone();
        list.matrix_call(level, format!("barycentric/{extension}/{kind}"), move |rng| {
            same.barycentric::<F>(rng, 1)
        });
        list.matrix_call(level, format!("deep/{extension}/{kind}"), move |rng| {
            opening.deep::<F>(rng)
        });
    }
    for (rows, step) in [(1, 8), (32, 2), (16, 16), (2048, 4), (1 << 16, 2), (1 << 14, 16)] {
        let opening = opening(rows, &[2, 3], Points::Neighbours);
        list.matrix_call(
            level(4 * rows * step),
            format!("barycentric/{extension}/step/{rows}-by-{step}"),
            move |rng| opening.barycentric::<F>(rng, step),
        );
    }
    let bare = opening(16, &[], Points::Neighbours);
    list.matrix_call(Level::Tiny, format!("deep/{extension}/no-inputs"), move |rng| {
        bare.deep::<F>(rng)
    });
}

pub(super) fn typical_barycentric<F: ArkField>(
    rng: &mut Rng,
    extension: Extension,
    rows: usize,
) -> Call {
    Opening::new(extension, rows / 2, &[3, 2], Points::Neighbours).barycentric::<F>(rng, 2)
}

pub(super) fn typical_deep<F: ArkField>(rng: &mut Rng, extension: Extension, rows: usize) -> Call {
    Opening::new(extension, rows, &[3, 2], Points::Neighbours).deep::<F>(rng)
}
