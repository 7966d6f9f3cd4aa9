//! ICICLE's C interface, with nothing of the backend's in between.

use std::ffi::CString;
use std::path::PathBuf;

use ark_ff::{BigInteger, Field, PrimeField};
use libloading::Library;

use crate::Result;

pub fn address<T: ?Sized>(value: &T) -> usize {
    std::ptr::from_ref(value).cast::<u8>().expose_provenance()
}

pub fn address_mut(bytes: &mut [u8]) -> usize {
    bytes.as_mut_ptr().expose_provenance()
}

/// A structure of up to 64 bytes, from its fields at their offsets.
#[repr(align(16))]
pub struct Config([u8; 64]);

impl Config {
    pub fn new(fields: &[(usize, &[u8])]) -> Self {
        let mut config = Config([0; 64]);
        for (offset, bytes) in fields {
            config.0[*offset..][..bytes.len()].copy_from_slice(bytes);
        }
        config
    }
}

/// Field elements as ICICLE holds them.
pub fn plain<F: Field>(values: impl IntoIterator<Item = F>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for value in values {
        let parts = value.to_base_prime_field_elements();
        parts.for_each(|part| bytes.extend(part.into_bigint().to_bytes_le()));
    }
    bytes
}

pub struct Icicle(Vec<&'static Library>);

impl Icicle {
    pub fn open(device: &str) -> Result<Self> {
        let named = std::env::var_os("LOCKSTEP_ICICLE_DIR").unwrap_or("/opt/icicle".into());
        let named = PathBuf::from(named);
        let folder = if named.join("lib").is_dir() { named.join("lib") } else { named };
        let mut icicle = Icicle(Vec::new());
        let names = "device hash field_bn254 curve_bn254 field_bls12_381 curve_bls12_381";
        let paths = names.split(' ').map(|name| folder.join(format!("libicicle_{name}.so")));
        for path in paths.filter(|path| path.exists()) {
            #[cfg(unix)]
            // SAFETY: the user installed the library to be run.
            let library = unsafe {
                use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
                let scope = if icicle.0.is_empty() { RTLD_GLOBAL } else { 0 };
                Library::open(Some(&path), RTLD_NOW | scope)?.into()
            };
            #[cfg(not(unix))]
            // SAFETY: as above.
            let library = unsafe { Library::new(&path)? };
            icicle.0.push(Box::leak(Box::new(library)));
        }
        let backends = std::env::var_os("ICICLE_BACKEND_INSTALL_DIR");
        let backends = backends.unwrap_or(folder.join("backend").into());
        let backends = CString::new(backends.into_encoded_bytes())?;
        let mut id = [0u32; 17];
        id[0] = u32::from_ne_bytes(if device == "cuda" { *b"CUDA" } else { *b"CPU\0" });
        // SAFETY: a path and a flag; then 64 characters and a number.
        unsafe {
            icicle.call("icicle_load_backend", &[address(&*backends), 1])?;
            icicle.call("icicle_set_device", &[address(&id)])?;
        }
        Ok(icicle)
    }

    /// # Safety
    /// The function takes these integers and pointers.
    pub unsafe fn evaluate(&self, name: &str, arguments: &[usize]) -> Result<usize> {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> usize;
        let [a, b, c, d, e] = std::array::from_fn(|i| arguments.get(i).copied().unwrap_or(0));
        // SAFETY: the caller's promise. A callee ignores further arguments.
        unsafe {
            let found = self.0.iter().find_map(|library| library.get::<Function>(name).ok());
            Ok(found.ok_or_else(|| format!("ICICLE has no {name}"))?(a, b, c, d, e))
        }
    }

    /// # Safety
    /// The function takes these integers and pointers, and returns a status.
    pub unsafe fn call(&self, name: &str, arguments: &[usize]) -> Result<()> {
        // SAFETY: the caller's promise.
        match unsafe { self.evaluate(name, arguments) }? as i32 {
            0 => Ok(()),
            status => Err(format!("{name} returned {status}").into()),
        }
    }

    pub fn allocate(&self, bytes: usize) -> Result<Memory<'_>> {
        let mut start = [0; 8];
        // SAFETY: the function writes an address.
        unsafe { self.call("icicle_malloc", &[address_mut(&mut start), bytes]) }?;
        Ok(Memory { icicle: self, start: u64::from_ne_bytes(start) as usize, bytes })
    }

    pub fn upload(&self, bytes: &[u8]) -> Result<Memory<'_>> {
        let memory = self.allocate(bytes.len())?;
        // SAFETY: both sides have that many bytes.
        unsafe {
            self.call("icicle_copy_to_device", &[memory.start, address(bytes), bytes.len()])
        }?;
        Ok(memory)
    }
}

pub struct Memory<'a> {
    icicle: &'a Icicle,
    pub start: usize,
    bytes: usize,
}

impl Memory<'_> {
    pub fn download(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.bytes];
        let arguments = [address_mut(&mut bytes), self.start, self.bytes];
        // SAFETY: both sides have that many bytes.
        unsafe { self.icicle.call("icicle_copy_to_host", &arguments) }.map(|()| bytes)
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory is ours.
        let _ = unsafe { self.icicle.call("icicle_free", &[self.start]) };
    }
}
