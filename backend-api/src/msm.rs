//! Scalar multiplication: many bases to one sum, and one base to many multiples.

use std::collections::HashSet;
use std::sync::Arc;

use crate::buffer::Shared;
use crate::error::require;
use crate::raw::{self, FixedBase, Op, Resident};
use crate::{Buffer, Element, Error, Group, Queue, Result, View};

/// Points that stay on a device for any number of MSMs, on any queue. Clones share them.
#[derive(Clone, Debug)]
pub struct Bases {
    shared: Arc<Shared>,
    group: Group,
    len: usize,
}

impl Bases {
    /// The group of the points.
    pub fn group(&self) -> Group {
        self.group
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

/// One sum of scalars times a window of resident bases.
#[derive(Clone, Copy, Debug)]
pub struct MsmTask<'a> {
    scalars: View<'a>,
    bases: &'a Bases,
    output: View<'a>,
    first: usize,
    stride: usize,
}

impl<'a> MsmTask<'a> {
    /// Multiplies the scalars, column after column, with the leading bases, and writes the sum to
    /// the one cell of `output`. No scalars give infinity.
    pub fn new(scalars: View<'a>, bases: &'a Bases, output: View<'a>) -> Self {
        MsmTask { scalars, bases, output, first: 0, stride: scalars.height() }
    }

    /// Pairs scalar `(row, column)` with base `first + column * stride + row` instead. With
    /// several columns, `stride` is at least the height.
    pub fn window(self, first: usize, stride: usize) -> Self {
        MsmTask { first, stride, ..self }
    }

    fn check(&self) -> Result<()> {
        let MsmTask { scalars, bases, output, first, stride } = *self;
        let (rows, columns) = (scalars.height(), scalars.width());
        let field = bases.group.curve().scalar_field();
        scalars.expect("the scalars of an MSM", field, rows, columns)?;
        output.expect("the output of an MSM", bases.group, 1, 1)?;
        require!(
            columns <= 1 || stride >= rows,
            "an MSM's stride {stride} is below its {rows} rows"
        );
        let span = match scalars.bytes() {
            0 => 0,
            _ => (columns - 1) as u128 * stride as u128 + rows as u128,
        };
        let end = first as u128 + span;
        require!(end <= bases.len as u128, "an MSM needs {end} bases, but there are {}", bases.len);
        Ok(())
    }
}

fn group_of(role: &str, view: View<'_>) -> Result<Group> {
    match view.element() {
        Element::Point(group) => Ok(group),
        other => Err(Error::InvalidArgument(format!("{role} must hold points, not {other}"))),
    }
}

impl Queue {
    /// Makes points of the prime-order subgroup, column after column, resident as MSM bases.
    ///
    /// The backend may spend up to `table_bytes` more on precomputed multiples, which take the
    /// time of some twenty MSMs to build and make each later one faster. Pass 0 for a one-off job.
    pub fn bases(&self, points: Buffer, table_bytes: u64) -> Result<Bases> {
        let group = group_of("the bases of an MSM", points.view())?;
        let len = self.writable(points.view())?.layout.len();
        let resident = Resident::Bases { points: points.storage, group, len, table_bytes };
        self.join_strands()?;
        // SAFETY: the storage is this queue's, and holds exactly `len` points of `group`.
        let handle = unsafe { self.raw.prepare(resident) }?;
        Ok(Bases { shared: self.publish(handle)?, group, len })
    }

    /// Runs a ragged batch of MSMs, in any mix of groups. A batch is faster than its tasks one by
    /// one, above all where tasks have the same view of scalars.
    pub fn msm(&self, tasks: &[MsmTask<'_>]) -> Result<()> {
        let mut written = HashSet::new();
        let mut checked = Vec::with_capacity(tasks.len());
        for task in tasks {
            task.check()?;
            let output = self.writable(task.output)?;
            let cell = (std::ptr::from_ref(output.storage).addr(), output.layout.offset);
            require!(written.insert(cell), "two MSMs of a batch have the same output");
            checked.push(raw::MsmTask {
                scalars: self.readable(task.scalars)?,
                bases: self.retain(&task.bases.shared)?,
                group: task.bases.group,
                first: task.first,
                stride: if task.scalars.width() > 1 { task.stride } else { task.scalars.height() },
                output,
            });
        }
        self.submit(Op::Msm(checked))
    }

    /// Sets row `i` of `output` to `scalars[i]` times the one point in `base`.
    pub fn fixed_base(&self, base: View<'_>, scalars: View<'_>, output: View<'_>) -> Result<()> {
        let (group, rows) = (group_of("a fixed base", base)?, scalars.height());
        let role = "the multiples of a fixed base";
        base.expect("a fixed base", group, 1, 1)?;
        scalars.expect("the scalars of a fixed base", group.curve().scalar_field(), rows, 1)?;
        output.expect(role, group, rows, 1)?;
        output.expect_apart(role, &base)?;
        self.submit(Op::FixedBase(FixedBase {
            base: self.readable(base)?,
            scalars: self.readable(scalars)?,
            output: self.writable(output)?,
        }))
    }
}
