//! sppark, through the libraries that `build.rs` makes of `cuda/`.

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::ptr;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use ark_ec::short_weierstrass::SWCurveConfig;
use ark_ff::PrimeField;
use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::Job;
use super::points::Inputs;
use super::series::{BabyBear, Goldilocks, Series};
use crate::results::Timing;
use crate::work::{Field, Msm, WARM_UP};

static LIBRARIES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

pub fn is_built() -> bool {
    !LIBRARIES.is_empty()
}

/// It is never unloaded, since sppark's threads outlive every call.
struct Library(ManuallyDrop<libloading::Library>);

/// Calls an entry point, whose parameters must have those types.
macro_rules! call {
    ($library:expr, $name:literal $(, $argument:expr => $type:ty)*) => {{
        let entry = $library.0.get::<unsafe extern "C" fn($($type),*) -> *const c_char>($name)?;
        let error = entry($($argument),*);
        if !error.is_null() {
            bail!("{}", CStr::from_ptr(error).to_string_lossy());
        }
    }};
}

impl Library {
    fn open(name: &str) -> Result<Self> {
        let entry = LIBRARIES.iter().find(|entry| entry.0 == name);
        let (_, bytes) = entry.context("this program was built without nvcc")?;
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        // SAFETY: the library is our own, and its initialisers only register its kernels.
        Ok(Library(ManuallyDrop::new(unsafe { libloading::Library::new(file.path()) }?)))
    }
}

pub fn msm<C: SWCurveConfig>(job: &Job, shape: Msm, inputs: &Inputs<C>) -> Result<Timing> {
    let library = Library::open(&format!("msm-{}-{}", shape.curve, shape.group))?;
    let (bases, scalars) = (inputs.stored_bases(), inputs.scalar_words(ark_ff::Field::ONE));
    // SAFETY: there are that many bases of the library's group, and scalars for the whole batch.
    unsafe {
        call!(library, "msm_open", bases.as_ptr() => *const u64, scalars.as_ptr() => *const u64,
            inputs.bases.len() => usize, shape.batch => usize);
    }
    let each = 3 * Inputs::<C>::COORDINATE_WORDS;
    job.time("resident", &mut |clock| {
        let mut sums = vec![0u64; each * shape.batch];
        clock.time(|| {
            // SAFETY: there is room for a Jacobian point for each member of the batch.
            unsafe { call!(library, "msm_run", sums.as_mut_ptr() => *mut u64) };
            Ok(())
        })?;
        Ok(inputs.is_right(sums.chunks(each).map(|sum| Inputs::read(cast_slice(sum)))))
    })
}

/// A forward NTT with a blowup of 1, and else an LDE.
pub fn transform(
    job: &Job,
    field: Field,
    columns: usize,
    log_blowup: u32,
    transfers: bool,
) -> Result<Timing> {
    let on = match field {
        Field::Bn254Fr => transform_on::<ark_bn254::Fr>,
        Field::Goldilocks => transform_on::<Goldilocks>,
        Field::BabyBear => transform_on::<BabyBear>,
    };
    on(job, field, columns, log_blowup as usize, transfers)
}

fn read<F: PrimeField>(words: &[u32]) -> Option<F> {
    let mut integer = F::BigInt::default();
    cast_slice_mut(integer.as_mut())[..words.len()].copy_from_slice(words);
    F::from_bigint(integer)
}

/// A transform is linear, so the cells pass as plain integers whatever form sppark takes them for.
fn transform_on<F: PrimeField>(
    job: &Job,
    field: Field,
    columns: usize,
    log_blowup: usize,
    transfers: bool,
) -> Result<Timing> {
    let library = Library::open(&format!("ntt-{field}"))?;
    let (each, log_rows) = (field.bytes() / 4, job.log_size as usize);
    let mut constants = vec![0u32; 3 * each];
    // SAFETY: there is room for three elements.
    unsafe {
        call!(library, "ntt_domain", log_rows + log_blowup => usize,
            constants.as_mut_ptr() => *mut u32);
    }
    let series = || {
        let stored = |index: usize| read::<F>(&constants[index * each..][..each]);
        let shift = if log_blowup == 0 { F::ONE } else { stored(2)? / stored(0)? };
        Series::new(1 << log_rows, 1 << log_blowup, columns, stored(1)? / stored(0)?, shift)
    };
    let series = series().context("its root of unity has the wrong order")?;
    let mut input = vec![0u32; (each * columns) << log_rows];
    input.par_chunks_mut(each).zip(series.input()).for_each(|(words, cell)| {
        words.copy_from_slice(&cast_slice(cell.into_bigint().as_ref())[..each]);
    });
    // SAFETY: the input has that many rows and columns.
    unsafe {
        call!(library, "ntt_open", input.as_ptr() => *const u32, log_rows => usize,
            log_blowup => usize, columns => usize);
    }
    let mut found = vec![0u32; input.len() << log_blowup];
    job.time(if columns > 1 { "3 streams" } else { "in place" }, &mut |clock| {
        found.par_chunks_mut(1 << 16).for_each(|words| words.fill(1));
        let (from, to) = match transfers {
            true => (input.as_ptr(), found.as_mut_ptr()),
            false => (ptr::null(), ptr::null_mut()),
        };
        // SAFETY: the job is open, and `found` has room for its whole result.
        unsafe {
            let start = Instant::now();
            while !transfers && start.elapsed() < WARM_UP {
                call!(library, "ntt_run", from => *const u32, to => *mut u32);
            }
            call!(library, "ntt_reset");
            clock.time(|| {
                call!(library, "ntt_run", from => *const u32, to => *mut u32);
                Ok(())
            })?;
            if !transfers {
                call!(library, "ntt_download", found.as_mut_ptr() => *mut u32);
            }
        }
        let start = |row: usize, column: usize| ((column << (log_rows + log_blowup)) + row) * each;
        Ok(series.is_right(&|row, column| read(&found[start(row, column)..][..each])))
    })
}
