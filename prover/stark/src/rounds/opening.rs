//! Opening all committed columns at zeta, and reducing those claims to FRI's inputs.

use std::collections::BTreeMap;

use lockstep_backend_api::{Buffer, DeepInput, Encoding, ExtScalar, Queue, View};

use super::commitment::Commitment;
use super::for_each;
use super::protocol::Protocol;
use crate::Result;

/// A committed matrix, by its number among those of all commitments.
struct Member<'a> {
    index: usize,
    lde: View<'a>,
    points: usize,
}

/// The matrices of one height, in the order of the proof.
struct Level<'a> {
    rows: usize,
    members: Vec<Member<'a>>,
    /// Zeta, and the point of the next row if any member is opened there.
    points: Vec<ExtScalar>,
    width: usize,
}

/// The committed matrices and where they are opened.
pub struct Opening<'a> {
    protocol: &'a Protocol,
    /// From the shortest up.
    levels: Vec<Level<'a>>,
    matrices: usize,
}

impl<'a> Opening<'a> {
    pub fn new(protocol: &'a Protocol, commitments: &[&'a Commitment], zeta: ExtScalar) -> Self {
        let (mut heights, mut matrices) = (BTreeMap::<_, Vec<_>>::new(), 0);
        for matrix in commitments.iter().flat_map(|commitment| &commitment.matrices) {
            let member = Member { index: matrices, lde: matrix.lde.view(), points: matrix.points };
            heights.entry(member.lde.height()).or_default().push(member);
            matrices += 1;
        }
        let level = |(rows, members): (usize, Vec<Member<'a>>)| {
            let step = protocol.root(rows / protocol.blowup());
            let mut points = vec![zeta, zeta * ExtScalar::from_base(protocol.extension, step)];
            points.truncate(members.iter().map(|member| member.points).max().unwrap_or(1));
            let width = members.iter().map(|member| member.lde.width()).sum();
            Level { rows, members, points, width }
        };
        Opening { protocol, levels: heights.into_iter().map(level).collect(), matrices }
    }

    /// For each matrix and each of its points, the stored bytes of one extension element a column.
    pub fn evaluate(&self, queue: &Queue) -> Result<Vec<Vec<Vec<u8>>>> {
        let protocol = self.protocol;
        let (degree, cell, step) = (protocol.degree(), protocol.field().bytes(), protocol.blowup());
        let (mut spans, mut cells) = (Vec::new(), 0);
        for level in &self.levels {
            spans.push(cells..cells + level.width * level.points.len() * degree);
            cells += level.width * level.points.len() * degree;
        }
        let values = queue.alloc(protocol.field(), cells, 1, "opened values")?;
        let levels = self.levels.iter().zip(spans);
        for_each(
            queue,
            levels.clone(),
            |(level, _)| level.rows * level.width,
            |(level, span)| {
                let inputs: Vec<_> = level.members.iter().map(|member| member.lde).collect();
                let output =
                    values.view().rows(span)?.reshape(level.width, level.points.len() * degree)?;
                let domain = protocol.domain(level.rows / step);
                Ok(queue.barycentric(&inputs, step, domain, &level.points, output)?)
            },
        )?;

        let bytes = queue.download(values.view(), Encoding::Stored)?;
        let mut opened = vec![Vec::new(); self.matrices];
        for (level, span) in levels {
            let mut first = span.start;
            for member in &level.members {
                let at_point = |point: usize| {
                    let mut elements = Vec::with_capacity(member.lde.width() * degree * cell);
                    for column in first..first + member.lde.width() {
                        for j in point * degree..(point + 1) * degree {
                            let start = (column + j * level.width) * cell;
                            elements.extend_from_slice(&bytes[start..start + cell]);
                        }
                    }
                    elements
                };
                opened[member.index] = (0..member.points).map(at_point).collect();
                first += member.lde.width();
            }
        }
        Ok(opened)
    }

    /// One column for each height, from the shortest up. `sums` has, for each matrix and each of
    /// its points, the opened values combined by the rising powers of `alpha`.
    pub fn reduce(
        &self,
        queue: &Queue,
        alpha: ExtScalar,
        sums: &[Vec<ExtScalar>],
    ) -> Result<Vec<Buffer>> {
        let protocol = self.protocol;
        for_each(
            queue,
            &self.levels,
            |level| level.rows * level.width,
            |level| {
                let (zero, mut power) = (protocol.number(0), protocol.number(1));
                let mut claims: Vec<_> = level.points.iter().map(|&point| (point, zero)).collect();
                let mut weights = vec![vec![zero; claims.len()]; level.members.len()];
                for (member, weights) in level.members.iter().zip(&mut weights) {
                    let stride = alpha.pow(member.lde.width() as u64);
                    for (point, &sum) in sums[member.index].iter().enumerate() {
                        weights[point] = power;
                        claims[point].1 = claims[point].1 + power * sum;
                        power = power * stride;
                    }
                }
                let inputs = level.members.iter().zip(&weights);
                let inputs: Vec<_> =
                    inputs.map(|(member, w)| DeepInput::new(member.lde, w)).collect();
                let column =
                    queue.alloc(protocol.field(), level.rows, protocol.degree(), "a FRI layer")?;
                queue.deep(&inputs, protocol.domain(level.rows), alpha, &claims, column.view())?;
                Ok(column)
            },
        )
    }
}
