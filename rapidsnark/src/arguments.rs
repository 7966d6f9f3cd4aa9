//! From the caller's pointers to Rust values. Each function is sound under the crate's contract,
//! while its result is used within the call.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;

use crate::Size;
use crate::failure::Failure;

/// The caller's bytes, for readers that want to own theirs. It must not outlive the call.
#[derive(Clone, Copy)]
pub(crate) struct Borrowed(&'static [u8]);

impl Borrowed {
    pub unsafe fn new(start: *const c_void, size: Size, name: &str) -> Result<Self, Failure> {
        if start.is_null() {
            return Err(Failure::null(name));
        }
        let Ok(size) = isize::try_from(size) else {
            return Err(Failure::Other(format!("{name} cannot be {size} bytes long")));
        };
        // SAFETY: the pointer is valid for this size, which a slice can have.
        Ok(Borrowed(unsafe { std::slice::from_raw_parts(start.cast(), size as usize) }))
    }

    pub fn to_vec(self) -> Result<Vec<u8>, Failure> {
        let (mut copy, size) = (Vec::new(), self.0.len());
        copy.try_reserve_exact(size)
            .map_err(|_| Failure::Other(format!("too little host memory to copy {size} bytes")))?;
        copy.extend_from_slice(self.0);
        Ok(copy)
    }
}

impl AsRef<[u8]> for Borrowed {
    fn as_ref(&self) -> &[u8] {
        self.0
    }
}

/// Where a result goes.
pub(crate) unsafe fn place<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut T, Failure> {
    // SAFETY: the pointer is null or valid.
    unsafe { pointer.as_mut() }.ok_or_else(|| Failure::null(name))
}

pub(crate) unsafe fn text<'a>(start: *const c_char, name: &str) -> Result<&'a [u8], Failure> {
    if start.is_null() {
        return Err(Failure::null(name));
    }
    // SAFETY: the string ends in a NUL.
    Ok(unsafe { CStr::from_ptr(start) }.to_bytes())
}

pub(crate) unsafe fn path<'a>(start: *const c_char, name: &str) -> Result<&'a Path, Failure> {
    // SAFETY: a path is a string.
    let bytes = unsafe { text(start, name) }?;
    #[cfg(unix)]
    let path = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes);
    #[cfg(not(unix))]
    let path = str::from_utf8(bytes).map_err(|_| Failure::Other(format!("{name} is not UTF-8")))?;
    Ok(Path::new(path))
}

/// Writes `text` and a NUL, for which `buffer` must have room.
pub(crate) unsafe fn write_text(buffer: *mut c_char, text: &str) {
    // SAFETY: the buffer has room, and is not ours, so it does not overlap the text.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr().cast(), text.len());
        buffer.add(text.len()).write(0);
    }
}
