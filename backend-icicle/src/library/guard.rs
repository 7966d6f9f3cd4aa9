//! Calls a C function, and catches the C++ exception that it may throw.
//!
//! Rust aborts on a foreign exception, and a C++ shim would need a C++ compiler to build and its
//! runtime to start. So the `try` block is written in assembly, with the tables of the Itanium ABI.
//! They point at two slots, which are filled from the C++ runtime that ICICLE brings along.

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Whether this platform has the assembly.
pub const AVAILABLE: bool = cfg!(all(target_arch = "x86_64", target_os = "linux"));

/// The most arguments of a call. All are integers or pointers.
pub const MAX_ARGUMENTS: usize = 8;

static PERSONALITY: AtomicUsize = AtomicUsize::new(0);
static EXCEPTION_TYPE: AtomicUsize = AtomicUsize::new(0);
static BEGIN_CATCH: AtomicUsize = AtomicUsize::new(0);
static END_CATCH: AtomicUsize = AtomicUsize::new(0);

/// Takes the C++ runtime from `find`, which looks up a symbol.
pub fn bind<E>(find: impl Fn(&str) -> Result<usize, E>) -> Result<(), E> {
    for (slot, name) in [
        (&PERSONALITY, "__gxx_personality_v0"),
        (&EXCEPTION_TYPE, "_ZTISt9exception"),
        (&BEGIN_CATCH, "__cxa_begin_catch"),
        (&END_CATCH, "__cxa_end_catch"),
    ] {
        slot.store(find(name)?, Ordering::SeqCst);
    }
    Ok(())
}

#[repr(C)]
struct Outcome {
    /// The result, or the exception.
    value: usize,
    /// 0 after a return, 1 for a `std::exception`, and 2 for anything else.
    clause: i32,
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
// SAFETY: the body keeps to the System V convention, and its unwind tables describe it.
#[unsafe(naked)]
unsafe extern "C" fn attempt(function: usize, arguments: &[usize; MAX_ARGUMENTS]) -> Outcome {
    std::arch::naked_asm!(
        "2: .cfi_startproc",
        ".cfi_personality 0x9b, {personality}",
        ".cfi_lsda 0x1b, .Llockstep_icicle_catch",
        "movq %rdi, %rax",
        "movq %rsi, %r10",
        // A word that aligns the stack, then the eighth argument and the seventh.
        "pushq %rax",
        ".cfi_adjust_cfa_offset 8",
        "pushq 56(%r10)",
        ".cfi_adjust_cfa_offset 8",
        "pushq 48(%r10)",
        ".cfi_adjust_cfa_offset 8",
        "movq (%r10), %rdi",
        "movq 8(%r10), %rsi",
        "movq 16(%r10), %rdx",
        "movq 24(%r10), %rcx",
        "movq 32(%r10), %r8",
        "movq 40(%r10), %r9",
        "3: callq *%rax",
        "xorl %edx, %edx",
        // The unwinder lands here, with the exception and the clause where an `Outcome` is returned.
        "4: addq $24, %rsp",
        ".cfi_adjust_cfa_offset -24",
        "retq",
        ".cfi_endproc",
        ".pushsection .gcc_except_table.lockstep_icicle, \"a\", @progbits",
        ".p2align 2",
        // The header: types are indirect and relative, and call sites are LEB128.
        ".Llockstep_icicle_catch: .byte 0xff, 0x9b",
        ".uleb128 9f - 6f",
        "6: .byte 1",
        ".uleb128 8f - 7f",
        // The one call site: its start, length, landing pad and first action.
        "7: .uleb128 3b - 2b",
        ".uleb128 4b - 3b",
        ".uleb128 4b - 2b",
        ".byte 1",
        // Try clause 1, then clause 2. Their types follow, the last first.
        "8: .byte 1, 1, 2, 0",
        ".p2align 2",
        ".long 0",
        ".long {exception_type} - .",
        "9: .popsection",
        personality = sym PERSONALITY,
        exception_type = sym EXCEPTION_TYPE,
        options(att_syntax),
    )
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
unsafe fn attempt(_: usize, _: &[usize; MAX_ARGUMENTS]) -> Outcome {
    unreachable!("ICICLE is not loaded on this platform")
}

/// Returns the function's result register, or the message of what it threw.
///
/// # Safety
/// [`bind`] has succeeded, and `function` may be called with `arguments`.
pub unsafe fn call(function: usize, arguments: &[usize]) -> Result<usize, String> {
    let mut padded = [0; MAX_ARGUMENTS];
    padded[..arguments.len()].copy_from_slice(arguments);
    // SAFETY: the caller's promise. A callee ignores further arguments.
    let Outcome { value, clause } = unsafe { attempt(function, &padded) };
    if clause == 0 {
        return Ok(value);
    }
    type What = unsafe extern "C" fn(*const *const usize) -> *const c_char;
    type Begin = unsafe extern "C" fn(usize) -> *const *const usize;
    // SAFETY: this is what a `catch` block does. `what` follows the two destructors in the table
    // of a `std::exception`, which lives until the catch ends.
    unsafe {
        let object = transmute::<usize, Begin>(BEGIN_CATCH.load(Ordering::SeqCst))(value);
        let message = match clause {
            1 => CStr::from_ptr(transmute::<usize, What>(*(*object).add(2))(object)),
            _ => c"an exception with no message",
        };
        let message = message.to_string_lossy().split_whitespace().collect::<Vec<_>>().join(" ");
        transmute::<usize, unsafe extern "C" fn()>(END_CATCH.load(Ordering::SeqCst))();
        Err(message)
    }
}
