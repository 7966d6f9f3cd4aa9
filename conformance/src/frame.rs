//! An argument on the device, surrounded by sentinels, and its comparison with what it must hold.

use std::cell::Cell;
use std::ops::Range;

use lockstep_backend_api::raw::Layout;
use lockstep_backend_api::{Buffer, Encoding, Error, Meter, Queue, Result, Source, View};
use rayon::prelude::*;

use crate::call::Argument;
use crate::digest;

/// Sentinel cells on each side. The number is odd, so that no view is better aligned than a cell.
const MARGIN: usize = 37;
/// Bytes in one task of a comparison.
const BLOCK_BYTES: usize = 1 << 16;
/// The most bytes in one download, which bounds the host's memory for a huge argument.
const DOWNLOAD_BYTES: usize = 1 << 26;

thread_local! {
    /// Where downloads land. Faulting in fresh pages for each would take longer than a GPU's work.
    static LANDING: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Where a matrix lies in its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// Column follows column.
    Dense,
    /// With sentinels between the columns, and another stride in each argument.
    Strided,
    /// With the last column more than 4 GiB into the buffer.
    Far,
}

impl Placement {
    fn layout(self, argument: &Argument, index: usize) -> Layout {
        let (rows, columns) = (argument.rows, argument.columns);
        let far = usize::try_from(1u64 << 32).unwrap_or(usize::MAX / 2) / argument.element.bytes();
        let (offset, gap) = match self {
            Placement::Dense => (0, 0),
            Placement::Strided => (index, 3 + index),
            Placement::Far if columns <= 1 => (far, 0),
            Placement::Far => (0, far.div_ceil(columns - 1)),
        };
        Layout { offset: MARGIN + offset, rows, columns, stride: rows + gap }
    }
}

pub(crate) struct Frame<'a> {
    argument: &'a Argument,
    buffer: Buffer,
    layout: Layout,
    /// The positions that are filled and compared.
    watched: Vec<Range<usize>>,
    /// The byte of all sentinels. Arguments differ in it, so that a copy that runs over shows.
    sentinel: u8,
}

impl<'a> Frame<'a> {
    pub fn new(
        queue: &Queue,
        argument: &'a Argument,
        placement: Placement,
        index: usize,
    ) -> Result<Self> {
        let layout = placement.layout(argument, index);
        let len = layout.offset + layout.columns * layout.stride + MARGIN;
        let buffer = queue.alloc(argument.element, len, 1, &argument.name)?;
        let watched = if placement == Placement::Far {
            let columns = (0..layout.columns).map(|column| layout.column(column));
            columns.map(|cells| cells.start - MARGIN..cells.end + MARGIN).collect()
        } else {
            Vec::from([Range { start: 0, end: len }])
        };
        let frame =
            Frame { argument, buffer, layout, watched, sentinel: 0x11 + (index % 31) as u8 };
        for range in &frame.watched {
            let cells = argument.before.as_ref().map(|cells| cells.as_slice());
            let image = Image { frame: &frame, range: range.clone(), cells };
            queue.upload_from(
                frame.buffer.view().rows(range.clone())?,
                &image,
                Encoding::Stored,
            )?;
        }
        Ok(frame)
    }

    pub fn view(&self) -> Result<View<'_>> {
        let Layout { offset, rows, columns, stride } = self.layout;
        let padded = self.buffer.view().rows(offset..offset + stride * columns)?;
        padded.reshape(stride, columns)?.rows(..rows)
    }

    /// The row and column at a position of the buffer. The row may be in the gap below a column.
    fn locate(&self, position: usize) -> Option<(usize, usize)> {
        let Layout { offset, columns, stride, .. } = self.layout;
        let inside = position.checked_sub(offset).filter(|&inside| inside < stride * columns)?;
        Some((inside % stride, inside / stride))
    }

    /// Writes what the buffer holds from `position` on when the matrix holds `cells`.
    fn render(&self, cells: Option<&[u8]>, mut position: usize, mut into: &mut [u8]) {
        let Layout { offset, rows, stride, .. } = self.layout;
        let size = self.argument.element.bytes();
        while !into.is_empty() {
            let room = into.len() / size;
            let (run, from) = match (self.locate(position), cells) {
                (Some((row, column)), Some(cells)) if row < rows => {
                    let from = &cells[(column * rows + row) * size % cells.len()..];
                    ((rows - row).min(from.len() / size), Some(from))
                }
                (Some((row, _)), _) => (stride - row, None),
                (None, _) if position < offset => (offset - position, None),
                (None, _) => (room, None),
            };
            let (head, tail) = into.split_at_mut(run.min(room) * size);
            match from {
                Some(from) => head.copy_from_slice(&from[..head.len()]),
                None => head.fill(self.sentinel),
            }
            (position, into) = (position + run, tail);
        }
    }

    /// Records a result in the digest, and describes the first cell or sentinel that is wrong.
    pub fn compare(&self, queue: &Queue) -> Result<Option<String>> {
        let size = self.argument.element.bytes();
        let (step, block) = (DOWNLOAD_BYTES / size, BLOCK_BYTES / size);
        let (mut landing, mut first) = (LANDING.take(), None);
        for range in &self.watched {
            for start in range.clone().step_by(step) {
                let view = self.buffer.view().rows(start..range.end.min(start + step))?;
                if landing.len() < view.bytes() {
                    landing = vec![0; view.bytes().next_power_of_two()];
                }
                let found = &mut landing[..view.bytes()];
                queue.download_into(view, found, Encoding::Stored)?;
                if self.argument.is_result() {
                    self.record(start, found);
                }
                let blocks = found.par_chunks_mut(block * size).enumerate();
                let difference = blocks.find_map_first(|(index, found)| {
                    let difference = self.first_difference(start + index * block, found);
                    // The next download may expect the same bytes, and must not find them here.
                    found.fill(0xEE);
                    difference
                });
                first = first.or(difference);
            }
        }
        LANDING.set(landing);
        Ok(first)
    }

    /// Records the cells, but not the sentinels, among the bytes of the positions from `start` on.
    fn record(&self, start: usize, found: &[u8]) {
        let Layout { offset, rows, columns, stride } = self.layout;
        // Columns without gaps are one run.
        let (rows, columns) = if stride == rows { (rows * columns, 1) } else { (rows, columns) };
        let size = self.argument.element.bytes();
        let end = start + found.len() / size;
        let passed = if columns > 1 { start.saturating_sub(offset) / stride } else { 0 };
        let tops = (passed..columns).map(|column| offset + column * stride);
        for top in tops.take_while(|&top| top < end) {
            let [from, to] = [top, top + rows].map(|at| (at.clamp(start, end) - start) * size);
            digest::record(&found[from..to]);
        }
    }

    fn first_difference(&self, start: usize, found: &[u8]) -> Option<String> {
        let mut expected = vec![0; found.len()];
        self.render(Some(&self.argument.after), start, &mut expected);
        if expected == found {
            return None;
        }
        let size = self.argument.element.bytes();
        let mut pairs = expected.chunks(size).zip(found.chunks(size)).enumerate();
        let (index, (expected, found)) = pairs.find(|(_, (expected, found))| expected != found)?;
        Some(self.describe(start + index, expected, found))
    }

    fn describe(&self, position: usize, expected: &[u8], found: &[u8]) -> String {
        let (name, Layout { offset, rows, columns, stride }) = (&self.argument.name, self.layout);
        let filled = |byte| found.iter().all(|&found| found == byte);
        let shown = match found {
            _ if filled(self.sentinel) => "a cell that was never written".to_owned(),
            _ if filled(Meter::POISON) => "poison from unwritten memory".to_owned(),
            _ => hex(found),
        };
        let place = match self.locate(position) {
            Some((row, column)) if row < rows => {
                let cell = format!("row {row}, column {column} of {rows} x {columns}");
                return format!(
                    "{name} differs at {cell}: expected {}, found {shown}",
                    hex(expected)
                );
            }
            Some((row, column)) => format!("{} past the end of column {column}", row - rows + 1),
            None if position < offset => format!("{} before the start", offset - position),
            None => format!("{} past the end", position - offset - stride * columns + 1),
        };
        format!("a write outside {name} hit the sentinel {place}: found {shown}")
    }
}

/// Stored bytes as one little-endian number.
fn hex(bytes: &[u8]) -> String {
    bytes.iter().rev().fold("0x".to_owned(), |text, byte| text + &format!("{byte:02x}"))
}

/// Some positions of a frame, made up as the backend reads them.
struct Image<'a> {
    frame: &'a Frame<'a>,
    range: Range<usize>,
    cells: Option<&'a [u8]>,
}

impl Source for Image<'_> {
    fn size(&self) -> u64 {
        (self.range.len() * self.frame.argument.element.bytes()) as u64
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        let (size, start, len) = (self.frame.argument.element.bytes(), offset as usize, into.len());
        if start % size != 0 || len % size != 0 || offset + len as u64 > self.size() {
            return Err(Error::Io(format!(
                "an upload read {len} bytes at {offset} from {} bytes in cells of {size}",
                self.size()
            )));
        }
        self.frame.render(self.cells, self.range.start + start / size, into);
        Ok(())
    }
}
