//! Copies that pass by the processor's caches.

/// Copies each run of bytes to one of the same length, which a device is to read next.
///
/// An ordinary store first reads the line that it overwrites, which is a third of the traffic of a
/// large copy. These do not, on processors that have such stores.
///
/// # Panics
/// If the lengths of a pair differ.
pub fn stream_runs<'a>(runs: impl IntoIterator<Item = (&'a [u8], &'a mut [u8])>) {
    let _fence = system::Fence;
    for (from, to) in runs {
        assert_eq!(from.len(), to.len());
        let head = to.as_ptr().align_offset(LINE_BYTES).min(to.len());
        let (to_head, to) = to.split_at_mut(head);
        let ((lines, tail), (to_lines, to_tail)) = (from[head..].as_chunks(), to.as_chunks_mut());
        to_head.copy_from_slice(&from[..head]);
        for (line, to) in lines.iter().zip(to_lines) {
            // SAFETY: the line is aligned, and stays borrowed until the fence.
            unsafe { system::store(line, to) };
        }
        to_tail.copy_from_slice(tail);
    }
}

const LINE_BYTES: usize = 64;

type Line = [u8; LINE_BYTES];

#[cfg(target_arch = "x86_64")]
mod system {
    use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    /// Orders the stores before all later accesses, when it is dropped.
    pub struct Fence;

    impl Drop for Fence {
        fn drop(&mut self) {
            // SAFETY: SSE is part of x86-64.
            unsafe { _mm_sfence() }
        }
    }

    /// # Safety
    /// `to` is aligned, and is not used again before a [`Fence`].
    #[inline(always)]
    pub unsafe fn store(from: &super::Line, to: &mut super::Line) {
        let (from, to) = (from.as_ptr().cast::<__m128i>(), to.as_mut_ptr().cast::<__m128i>());
        for part in 0..4 {
            // SAFETY: SSE2 is part of x86-64, and a line has four parts.
            unsafe { _mm_stream_si128(to.add(part), _mm_loadu_si128(from.add(part))) };
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod system {
    pub struct Fence;

    pub unsafe fn store(from: &super::Line, to: &mut super::Line) {
        *to = *from;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_any_length_and_alignment_are_copied_and_nothing_else() {
        let from: Vec<u8> = (1..=200).collect();
        for (start, len) in (0..70).flat_map(|start| (0..200).map(move |len| (start, len))) {
            let (mut found, mut expected) = ([0; 300], [0; 300]);
            stream_runs([(&from[..len], &mut found[start..start + len])]);
            expected[start..start + len].copy_from_slice(&from[..len]);
            assert_eq!(found, expected);
        }
    }
}
