//! Uploads and downloads.

use std::sync::Arc;

use ark_ff::BigInteger;
use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Device, Element, Encoding, Error, Field, Queue, Result, Source, View};
use rayon::prelude::*;

use crate::call::{Argument, Call, Cells};
use crate::case::{List, Verdict, ensure};
use crate::sample::{Rng, stored};
use crate::{Level, digest};

const SHAPES: [(usize, usize); 7] =
    [(0, 3), (3, 0), (1, 1), (1, 67), (257, 3), (9001, 2), (3, 2001)];

/// Shapes of some 100 MB, which no staging buffer holds at once: few long columns, and many short.
fn long_shapes(element: Element) -> [(usize, usize); 2] {
    let cells = 100_000_000 / element.bytes();
    [(cells / 2 + 1, 2), (1001, cells / 1001)]
}

pub(super) fn add(list: &mut List, element: Element) {
    let long = (element == Element::U32 || element.bytes() == 96).then(|| long_shapes(element));
    for shape @ (rows, columns) in SHAPES.into_iter().chain(long.into_iter().flatten()) {
        let level = Level::admitting(rows * columns, [1000, 20_000, usize::MAX]);
        list.matrix_call(
            level,
            format!("transfer/{element}/stored/{rows}x{columns}"),
            move |rng| {
                let bytes = Cells::from(rng.bytes(rows * columns * element.bytes()));
                round_trip(element, shape, Encoding::Stored, [bytes.clone(), bytes.clone(), bytes])
            },
        );
    }
    for (level, len) in [(Level::Tiny, 100), (Level::Default, 40_000_000 / element.bytes())] {
        list.add(level, format!("transfer/{element}/failing-source/{len}"), move |device, rng| {
            failing_source(device, rng, element, len, |queue, to, source| {
                queue.upload_from(to, source, Encoding::Stored)
            })
        });
    }
}

pub(super) fn add_canonical<F: ArkField>(list: &mut List) {
    let long = long_shapes(F::FIELD.into());
    let long = match F::FIELD {
        Field::BabyBear => &long[..1],
        Field::KoalaBear => &long[1..],
        _ => &long,
    };
    for shape @ (rows, columns) in SHAPES.iter().chain(long).copied() {
        let level = Level::admitting(rows * columns, [1000, 20_000, usize::MAX]);
        let name = format!("transfer/{}/canonical/{rows}x{columns}", F::FIELD);
        list.matrix_call(level, name, move |rng| canonical::<F>(rng, shape));
    }
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    canonical::<F>(rng, (rows, 3))
}

fn canonical<F: ArkField>(rng: &mut Rng, shape: (usize, usize)) -> Call {
    round_trip(F::FIELD.into(), shape, Encoding::Canonical, unreduced::<F>(rng, shape.0 * shape.1))
}

/// Integers `value + k * p`, up to the largest that the bytes can hold; the stored values; and the
/// values as integers.
pub(super) fn unreduced<F: ArkField>(rng: &mut Rng, len: usize) -> [Cells; 3] {
    let mut values = rng.elements::<F>(len);
    let largest = F::from_le_bytes_mod_order(&vec![0xFF; F::BYTES]);
    for (cell, value) in values.iter_mut().zip([largest, F::ZERO, F::ZERO, F::ZERO, -F::ONE]) {
        *cell = value;
    }
    let encode = |multiples: &(dyn Fn(usize) -> usize + Sync)| {
        let mut bytes = vec![0; values.len() * F::BYTES];
        bytes.par_chunks_mut(F::BYTES).enumerate().for_each(|(index, cell)| {
            let mut integer = values[index].into_bigint();
            for _ in 0..multiples(index) {
                let mut sum = integer;
                if !sum.add_with_carry(&F::MODULUS) && sum.num_bits() as usize <= 8 * F::BYTES {
                    integer = sum;
                }
            }
            for (bytes, limb) in cell.chunks_mut(8).zip(integer.as_ref()) {
                bytes.copy_from_slice(&limb.to_le_bytes()[..F::BYTES.min(8)]);
            }
        });
        Arc::new(bytes)
    };
    [encode(&|index| [8, 1, 0, 8, 0, 2, 3][index % 7]), stored(&values).into(), encode(&|_| 0)]
}

/// Uploads `sent`, which must become `held`, and downloads `held`, which must give `received`.
fn round_trip(
    element: Element,
    shape: (usize, usize),
    encoding: Encoding,
    [sent, held, received]: [Cells; 3],
) -> Call {
    let arguments = vec![
        Argument::output("the upload", element, shape, held.clone()),
        Argument::input("the source of the download", element, shape, held),
        Argument::output("the download", element, shape, received),
    ];
    Call::new(Vec::new(), arguments, move |queue, views| {
        let mut bytes = sent.to_vec();
        queue.upload(views[0], &bytes, encoding)?;
        // An upload that has not consumed its source on return sends these bytes instead.
        bytes.fill(0xEE);
        queue.download_into(views[1], &mut bytes, encoding)?;
        queue.upload(views[2], &bytes, Encoding::Stored)
    })
}

/// A source whose last byte cannot be read.
struct Truncated<'a>(&'a [u8]);

impl Source for Truncated<'_> {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        if offset + into.len() as u64 == self.size() {
            return Err(Error::Io("the source is truncated".into()));
        }
        self.0.read_at(offset, into)
    }
}

pub(super) fn failing_source(
    device: &Device,
    rng: &mut Rng,
    element: Element,
    len: usize,
    upload: fn(&Queue, View<'_>, &dyn Source) -> Result<()>,
) -> Verdict {
    let (queue, bytes) = (device.queue()?, rng.bytes(len * element.bytes()));
    let buffer = queue.alloc(element, len, 1, "the upload")?;
    match upload(&queue, buffer.view(), &Truncated(&bytes)) {
        Err(Error::Io(_)) => {}
        Err(other) => return Err(other.into()),
        Ok(()) => ensure!(false, "an upload hid the error of its source"),
    }
    let before = device.meter().counters();
    upload(&queue, buffer.view(), &bytes.as_slice())?;
    let found = queue.download(buffer.view(), Encoding::Stored)?;
    digest::record(&found);
    if let Some(index) = found.iter().zip(&bytes).position(|(found, sent)| found != sent) {
        ensure!(false, "the upload after a failed one differs at row {}", index / element.bytes());
    }
    let (after, size) = (device.meter().counters(), bytes.len() as u64);
    let counted = (after.h2d_bytes - before.h2d_bytes, after.d2h_bytes - before.d2h_bytes);
    ensure!(counted == (size, size), "{size} bytes went each way, but the meter has {counted:?}");
    Ok(())
}
