//! Bringing traces to the device, and extending them.

use std::ops::Range;

use lockstep_backend_api::{self as api, Buffer, Element, Queue, Source, View};

use super::SMALL_CELLS;
use super::commitment::{Held, extend, extend_into, group_width, groups};
use super::protocol::Protocol;
use crate::error::ensure;
use crate::{Expansion, Result};

const LABEL: &str = "a trace";
const LDE_LABEL: &str = "a trace's extension";

/// A row-major matrix in Plonky3's memory.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub bytes: &'a [u8],
    pub cells: usize,
    pub width: usize,
}

impl Rows<'_> {
    fn upload(
        &self,
        queue: &Queue,
        protocol: &Protocol,
        of: Range<usize>,
        to: View<'_>,
    ) -> Result<()> {
        let cell = protocol.field().bytes();
        let (stride, run) = (self.width * cell, of.len() * cell);
        let group = Group { bytes: self.bytes, first: of.start * cell, run, stride };
        Ok(queue.upload_rows(to, &group, protocol.host_encoding())?)
    }
}

/// The same run of bytes from each row.
struct Group<'a> {
    bytes: &'a [u8],
    first: usize,
    run: usize,
    stride: usize,
}

/// Starts loading a run. Each is on a page of its own, which the processor would not foresee.
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn prefetch(bytes: &[u8], run: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in bytes.chunks(64).take(run.div_ceil(64).min(8)) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it reads nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
    }
}

impl<'a> Group<'a> {
    /// The parts of `into`, each with the bytes that belong there.
    fn runs(
        &self,
        offset: u64,
        into: &'a mut [u8],
    ) -> api::Result<impl Iterator<Item = (&'a [u8], &'a mut [u8])> + use<'a>> {
        let Group { bytes, first, run, stride } = *self;
        if offset.saturating_add(into.len() as u64) > self.size() {
            return Err(api::Error::InvalidArgument("a read ends beyond the trace".into()));
        }
        let (row, skip) = (offset as usize / run, offset as usize % run);
        let head = if run == stride { into.len() } else { into.len().min(run - skip) };
        let (head, rest) = into.split_at_mut(head);
        let starts = (row + 1..).map(move |row| row * stride + first);
        let runs = [(row * stride + first + skip, head)]
            .into_iter()
            .chain(starts.zip(rest.chunks_mut(run)));
        Ok(runs.filter(|(_, to)| !to.is_empty()).map(move |(start, to)| {
            prefetch(bytes.get(start + 2 * stride..).unwrap_or_default(), run);
            (&bytes[start..start + to.len()], to)
        }))
    }
}

impl Source for Group<'_> {
    fn size(&self) -> u64 {
        (self.bytes.len() / self.stride * self.run) as u64
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> api::Result<()> {
        self.runs(offset, into)?.for_each(|(from, to)| to.copy_from_slice(from));
        Ok(())
    }

    fn stream_at(&self, offset: u64, into: &mut [u8]) -> api::Result<()> {
        self.runs(offset, into).map(api::raw::stream_runs)
    }
}

#[derive(Clone)]
pub enum Origin<'a> {
    Host(Rows<'a>),
    Device(View<'a>),
    Expanded(&'a Expansion, Box<Origin<'a>>),
}

impl<'a> Origin<'a> {
    /// The rows and the columns, unless they make no trace.
    pub fn shape(&self, table: usize, role: &str) -> Result<(usize, usize)> {
        let (height, width) = match self {
            Origin::Host(Rows { cells, width, .. }) => {
                ensure!(*width > 0, table, "its {role} has no columns");
                ensure!(
                    cells.is_multiple_of(*width),
                    table,
                    "its {role} is ragged: {cells} values do not fill rows of {width}"
                );
                (cells / width, *width)
            }
            Origin::Device(view) => (view.height(), view.width()),
            Origin::Expanded(Expansion { widths: (read, written), .. }, compact) => {
                let (height, width) = compact.shape(table, "compact trace")?;
                ensure!(
                    width >= *read,
                    table,
                    "its compact trace has {width} columns, but the expansion reads {read}"
                );
                (height, *written)
            }
        };
        ensure!(
            height.is_power_of_two(),
            table,
            "its {role} has {height} rows, which is no power of two"
        );
        Ok((height, width))
    }

    /// The logarithm of a main trace's height, unless its shape suits no table of that width.
    pub fn log_height(&self, table: usize, width: usize) -> Result<usize> {
        let (rows, columns) = self.shape(table, "trace")?;
        ensure!(columns == width, table, "its trace has {columns} columns, but its AIR {width}");
        Ok(rows.ilog2() as usize)
    }

    /// Checks that this is a matrix of that shape, in the protocol's field.
    pub fn expect(
        &self,
        protocol: &Protocol,
        table: usize,
        role: &str,
        (height, width): (usize, usize),
    ) -> Result<()> {
        let (rows, columns) = self.shape(table, role)?;
        ensure!(columns == width, table, "its {role} has {columns} columns, but its AIR {width}");
        ensure!(rows == height, table, "its {role} has {rows} rows, but the table {height}");
        let (field, mut origin) = (Element::from(protocol.field()), Some(self));
        while let Some(stage) = origin {
            let found;
            (found, origin) = match stage {
                Origin::Host(_) => (field, None),
                Origin::Device(view) => (view.element(), None),
                Origin::Expanded(expansion, compact) => (expansion.field.into(), Some(&**compact)),
            };
            ensure!(found == field, table, "its {role} is in {found}, not in {field}");
        }
        Ok(())
    }

    /// The columns that the device holds for this trace until it is extended.
    pub fn staged_columns(&self, protocol: &Protocol, height: usize, whole: bool) -> usize {
        match self {
            Origin::Host(rows) if whole => rows.width,
            // One group is extended while the next arrives.
            Origin::Host(rows) => rows.width.min(2 * group_width(protocol, height, rows.width)),
            Origin::Device(_) => 0,
            Origin::Expanded(expansion, compact) => {
                expansion.widths.1 + compact.staged_columns(protocol, height, true)
            }
        }
    }

    /// The whole trace on the device.
    fn fetch(&self, queue: &Queue, protocol: &Protocol, height: usize) -> Result<Held<'a>> {
        let alloc = |width| queue.alloc(protocol.field(), height, width, LABEL);
        Ok(match self {
            Origin::Device(view) => Held::Borrowed(*view),
            Origin::Host(rows) => {
                let trace = alloc(rows.width)?;
                rows.upload(queue, protocol, 0..rows.width, trace.view())?;
                Held::Own(trace)
            }
            Origin::Expanded(expansion, compact) => {
                let compact = compact.fetch(queue, protocol, height)?;
                let trace = alloc(expansion.widths.1)?;
                queue.map_rows(&expansion.program, &[compact.view()], None, &[trace.view()])?;
                Held::Own(trace)
            }
        })
    }
}

/// A checked trace that is to be committed.
pub struct Request<'a> {
    pub origin: Origin<'a>,
    pub height: usize,
    pub width: usize,
    /// Whether LogUp reads the trace later.
    pub keep: bool,
}

/// A trace's extension, and the trace if it was to be kept.
pub type Extended<'a> = (Buffer, Option<Held<'a>>);

impl<'a> Request<'a> {
    fn is_small(&self, protocol: &Protocol) -> bool {
        self.height * protocol.blowup() * self.width < SMALL_CELLS
    }

    fn extend(&self, queue: &Queue, protocol: &Protocol, trace: Held<'a>) -> Result<Extended<'a>> {
        Ok((extend(queue, protocol, trace.view(), LDE_LABEL)?, self.keep.then_some(trace)))
    }

    /// Uploads a group of columns at a time, with each one's extension enqueued behind it.
    fn stream(&self, queue: &Queue, protocol: &Protocol) -> Result<Extended<'a>> {
        let Request { height, width, .. } = *self;
        let Origin::Host(rows) = &self.origin else {
            return self.extend(queue, protocol, self.origin.fetch(queue, protocol, height)?);
        };
        let alloc = |width| queue.alloc(protocol.field(), height, width, LABEL);
        let lde = queue.alloc(protocol.field(), height * protocol.blowup(), width, LDE_LABEL)?;
        let kept = self.keep.then(|| alloc(width)).transpose()?;
        for group in groups(protocol, height, width) {
            let staged;
            let input = match &kept {
                Some(trace) => trace.view().columns(group.clone())?,
                None => {
                    staged = alloc(group.len())?;
                    staged.view()
                }
            };
            rows.upload(queue, protocol, group.clone(), input)?;
            extend_into(queue, protocol, input, lde.view().columns(group)?, protocol.generator)?;
        }
        Ok((lde, kept.map(Held::Own)))
    }
}

/// Extends traces to the committed coset. The small ones are uploaded while the device works on
/// the large ones, and then extended side by side.
pub fn extend_all<'a>(
    queue: &Queue,
    protocol: &Protocol,
    requests: &[Request<'a>],
) -> Result<Vec<Extended<'a>>> {
    let (small, large): (Vec<_>, Vec<_>) =
        requests.iter().enumerate().partition(|(_, request)| request.is_small(protocol));
    let mut extended = Vec::with_capacity(requests.len());
    for (index, request) in large {
        extended.push((index, request.stream(queue, protocol)?));
    }
    let fetch = |(index, request): (usize, &Request<'a>)| {
        Ok((index, request.origin.fetch(queue, protocol, request.height)?))
    };
    let fetched = small.into_iter().map(fetch).collect::<Result<Vec<_>>>()?;
    extended.extend(queue.side_by_side(fetched, |(index, trace)| {
        requests[index].extend(queue, protocol, trace).map(|result| (index, result))
    })?);
    extended.sort_by_key(|result| result.0);
    Ok(extended.into_iter().map(|result| result.1).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_read_from_any_offset_to_any_other() {
        let bytes: Vec<u8> = (0..28).collect();
        let group = Group { bytes: &bytes, first: 2, run: 3, stride: 7 };
        let expected = [2, 3, 4, 9, 10, 11, 16, 17, 18, 23, 24, 25];
        assert_eq!(group.size(), 12);
        for (start, end) in (0..12).flat_map(|start| (start..=12).map(move |end| (start, end))) {
            for read in [Group::read_at, Group::stream_at] {
                let mut found = vec![0; end - start];
                read(&group, start as u64, &mut found).unwrap();
                assert_eq!(found, expected[start..end]);
            }
        }
        assert!(group.read_at(12, &mut [0]).is_err());
    }
}
