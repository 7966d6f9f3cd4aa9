//! No scalar, in its stored form or as MSM digits, is left in memory that the heap takes back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use lockstep_backend_api::{Curve, Device, Field, Group, MsmTask, NttOptions, Result, Scalar};
use lockstep_backend_cpu::{CpuBackend, CpuOptions};

const SECRET: u64 = 0x1357_9BDF_0246_8ACE;

/// The low word of the secret's stored form, once that is known.
static STORED: AtomicUsize = AtomicUsize::new(SECRET as usize);
static LEAKS: AtomicUsize = AtomicUsize::new(0);

struct Watcher;

// SAFETY: allocation is the system's.
unsafe impl GlobalAlloc for Watcher {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise. Zeros keep an earlier block's words out of this one.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // Only aligned blocks are the backend's; the others hold this test's own copies.
        if layout.align() >= 64 {
            // SAFETY: the block is still allocated, and was initialised.
            let words = unsafe { std::slice::from_raw_parts(block.cast(), layout.size() / 8) };
            let forms = [STORED.load(SeqCst) as u64, SECRET, SECRET << 1];
            LEAKS.fetch_add(usize::from(words.iter().any(|word| forms.contains(word))), SeqCst);
        }
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watcher = Watcher;

#[test]
fn buffers_and_workspace_are_wiped() -> Result<()> {
    #[repr(align(64))]
    struct Unwiped(#[expect(dead_code, reason = "the allocator reads it")] [u64; 8]);
    drop(std::hint::black_box(Box::new(Unwiped([SECRET; 8]))));
    assert_eq!(LEAKS.swap(0, SeqCst), 1, "the watcher must notice a leak");

    let (field, group) = (Field::Bn254Fr, Group::G1(Curve::Bn254));
    let secret = Scalar::from_u64(field, SECRET);
    STORED.store(bytemuck::pod_read_unaligned(&secret.stored()[..8]), SeqCst);
    let queue = Device::new(CpuBackend::with_options(CpuOptions::default().threads(2))?).queue()?;
    let scalars = queue.upload_scalars(field, &[secret; 64], "witness")?;
    let (points, sum) = (queue.alloc(group, 64, 1, "bases")?, queue.alloc(group, 1, 1, "sum")?);
    queue.clear(sum.view())?;
    queue.fixed_base(sum.view(), scalars.view(), points.view())?;
    queue.msm(&[MsmTask::new(scalars.view(), &queue.bases(points, 0)?, sum.view())])?;
    let root = Scalar::from_u64(field, 5).root_of_unity(6)?;
    queue.ntt(scalars.view(), NttOptions::inverse(root))?;
    drop(scalars);
    assert_eq!(LEAKS.load(SeqCst), 0);
    Ok(())
}
