//! Nothing of a job is left in the device's or the pinned memory that the next job gets.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use lockstep_backend_api::{Device, Encoding, Error, Field, Result, Source};
use lockstep_conformance::faults::each_allocation;

use super::HostDriver;
use super::tests::open;
use crate::backend::CudaBackend;
use crate::driver::{Card, CudaDriver};
use crate::kernels::Compiler;
use crate::lock;

const FIELD: Field = Field::Bn254Fr;
const CELL: [u8; 32] = [0x17; 32];

/// The secret in every cell. A read beyond `readable` fails once it has written.
struct Secret {
    cells: usize,
    readable: u64,
}

impl Source for Secret {
    fn size(&self) -> u64 {
        (self.cells * CELL.len()) as u64
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        into.fill(CELL[0]);
        if offset < self.readable { Ok(()) } else { Err(Error::Io("it is cut short".into())) }
    }
}

/// The blocks that the backend holds, pinned ones among them, with a byte other than 0.
fn dirty(driver: &HostDriver) -> usize {
    let memory = lock(&driver.memory);
    memory.values().filter(|block| block.contents().unwrap().iter().any(|&byte| byte != 0)).count()
}

/// Heights whose transfers take one of the harness's slots, a few and many.
const ROWS: [usize; 3] = [4, 60, 700];

/// Transfers two columns of each height in each way.
fn job(device: &Device, heights: [usize; 3], readable: u64) -> Result<()> {
    let queue = device.queue()?;
    for rows in heights {
        let (buffer, secret) =
            (queue.alloc(FIELD, rows + 1, 2, "a witness")?, Secret { cells: 2 * rows, readable });
        let with_gaps = buffer.view().rows(..rows)?;
        let dense = buffer.view().reshape(2 * rows + 2, 1)?.rows(..2 * rows)?;
        for (view, encoding) in [(with_gaps, Encoding::Canonical), (dense, Encoding::Stored)] {
            queue.upload_rows(view, &secret, encoding)?;
            queue.side_by_side([view], |view| queue.upload_from(view, &secret, encoding))?;
            assert!(queue.download(view, encoding)? == CELL.repeat(2 * rows));
        }
    }
    Ok(())
}

/// What was freed had been wiped, and what is kept has.
#[track_caller]
fn assert_clean(driver: &HostDriver) {
    assert_eq!((dirty(driver), lock(&driver.faults).clone()), (0, vec![]));
}

#[test]
fn a_job_leaves_nothing_however_it_ends() {
    let driver = Arc::new(HostDriver::default());
    let device = open(&driver, None);
    job(&device, ROWS, u64::MAX).unwrap();
    assert!(!lock(&driver.memory).is_empty(), "the slots are kept for the next job");
    assert_clean(&driver);
    for readable in [0, 2000, 30_000] {
        assert_eq!(job(&device, ROWS, readable).unwrap_err().to_string(), "it is cut short");
        assert_clean(&driver);
    }
    let errors = each_allocation(&device, |device| {
        let outcome = job(device, ROWS, u64::MAX);
        assert_clean(&driver);
        outcome
    });
    assert!(errors.iter().flatten().count() > 10);
}

#[test]
fn pinned_memory_is_wiped_when_the_device_is_lost() {
    let driver = Arc::new(HostDriver::default());
    let queue = open(&driver, None).queue().unwrap();
    let buffer = queue.alloc(FIELD, 4, 1, "a witness").unwrap();
    queue.upload(buffer.view(), &CELL.repeat(4), Encoding::Stored).unwrap();
    assert_eq!(dirty(&driver), 2, "the buffer and a slot hold it");
    driver.lost.store(true, Ordering::Relaxed);
    drop((buffer, queue));
    assert_clean(&driver);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_gpus_pinned_memory_is_wiped_for_the_next_job() {
    let card = Card::all().unwrap().remove(0).unwrap();
    let compiler = Compiler::new(card.arch, card.driver_major, None);
    let driver = Arc::new(CudaDriver::open(&card, compiler).unwrap());
    let device = Device::new(CudaBackend::new(card.info, driver.clone()).unwrap());
    let is_clean = || {
        lock(&driver.pinned).iter().all(|&(address, len)| {
            // SAFETY: a sound device frees no slot until it is trimmed, and no copy writes to one.
            unsafe { std::slice::from_raw_parts(address as *const u8, len) }.iter().all(|&b| b == 0)
        })
    };
    let queue = device.queue().unwrap();
    let buffer = queue.alloc(FIELD, 4, 1, "a witness").unwrap();
    queue.upload(buffer.view(), &CELL.repeat(4), Encoding::Stored).unwrap();
    assert!(!is_clean(), "a slot holds the upload");
    drop((buffer, queue));
    for readable in [u64::MAX, 1 << 20, 20 << 20] {
        assert_eq!(
            job(&device, ROWS.map(|rows| rows << 10), readable).is_ok(),
            readable == u64::MAX
        );
        assert!(is_clean(), "with {readable} bytes readable");
    }
}
