//! Limb arithmetic in x86-64 assembly, with BMI2's `mulx` and ADX's two carry chains.
//!
//! A product runs as in [`portable`](super::portable): for each limb of `b`, add a row of `a`,
//! then the row of the prime that clears the lowest limb. The cleared register becomes the new
//! top limb, so the names rotate and nothing moves.

use std::arch::asm;

use super::prime::{Limbs, Modulus};

pub struct Adx;

/// `$first` on the lowest register and `$next` on the others, with the limbs at `$source` or else
/// with the register that follows each.
macro_rules! chain {
    ($first:literal $next:literal;) => { "" };
    ($first:literal $next:literal; $limb:ident $other:ident $($rest:ident)*) => {
        concat!(
            $first, " {", stringify!($limb), "}, {", stringify!($other), "}\n",
            chain!($next $next; $($rest)*),
        )
    };
    ($first:literal $next:literal $source:expr;) => { "" };
    ($first:literal $next:literal $source:expr; $limb:ident $($rest:ident)*) => {
        concat!(
            $first, " {", stringify!($limb), "}, qword ptr [", $source, "]\n",
            chain!($next $next concat!($source, " + 8"); $($rest)*),
        )
    };
}

/// Adds `rdx` times the limbs at `$source` to the registers: low halves on the overflow flag,
/// high halves on the carry flag.
macro_rules! row {
    (@ $source:expr; $top:ident) => {
        concat!("mov {lo:e}, 0\n", "adox {", stringify!($top), "}, {lo}\n")
    };
    (@ $source:expr; $limb:ident $next:ident $($rest:ident)*) => {
        concat!(
            "mulx {hi}, {lo}, qword ptr [", $source, "]\n",
            "adox {", stringify!($limb), "}, {lo}\n",
            "adcx {", stringify!($next), "}, {hi}\n",
            row!(@ concat!($source, " + 8"); $next $($rest)*),
        )
    };
    ($source:expr; $($limb:ident)*) => {
        concat!("xor {lo:e}, {lo:e}\n", row!(@ $source; $($limb)*))
    };
}

/// Sets the registers to `rdx` times the limbs at `$source`.
macro_rules! first_row {
    (@ $source:expr; $top:ident) => { concat!("adc {", stringify!($top), "}, 0\n") };
    (@ $source:expr; $limb:ident $next:ident $($rest:ident)*) => {
        concat!(
            "mulx {", stringify!($next), "}, {lo}, qword ptr [", $source, "]\n",
            "adc {", stringify!($limb), "}, {lo}\n",
            first_row!(@ concat!($source, " + 8"); $next $($rest)*),
        )
    };
    ($source:expr; $limb:ident $next:ident $($rest:ident)*) => {
        concat!(
            "xor {lo:e}, {lo:e}\n",
            "mulx {", stringify!($next), "}, {", stringify!($limb), "}, qword ptr [", $source, "]\n",
            first_row!(@ concat!($source, " + 8"); $next $($rest)*),
        )
    };
}

/// One round for each byte offset into `b`. A second term lies `$second` bytes on in `a` and `b`.
macro_rules! rounds {
    ($row:ident [] [$($second:literal)?] $($limb:ident)*) => { "" };
    ($row:ident [$at:literal $($later:literal)*] [$($second:literal)?] $low:ident $($high:ident)*) => {
        concat!(
            "mov rdx, qword ptr [{b} + ", $at, "]\n",
            $row!("{a}"; $low $($high)*),
            rounds!(@ $at [$($second)?] $low $($high)*),
            "mov rdx, qword ptr [{p} + {bytes}]\n",
            "imul rdx, {", stringify!($low), "}\n",
            row!("{p}"; $low $($high)*),
            rounds!(row [$($later)*] [$($second)?] $($high)* $low),
        )
    };
    (@ $at:literal [] $($limb:ident)*) => { "" };
    (@ $at:literal [$second:literal] $($limb:ident)*) => {
        concat!(
            "mov rdx, qword ptr [{b} + ", $second, " + ", $at, "]\n",
            row!(concat!("{a} + ", $second); $($limb)*),
        )
    };
}

/// Implements [`Limbs`] for `$n` limbs of `$bytes` bytes in all. Each limb has a byte offset, a
/// register, and a second register for the other operand.
macro_rules! limbs {
    ($n:literal, $bytes:literal, $($at:literal $limb:ident $spare:ident),*) => {
        impl Limbs<$n> for Adx {
            #[inline(always)]
            fn add(a: &[u64; $n], b: &[u64; $n], modulus: &Modulus<$n>) -> [u64; $n] {
                Self::reduce(limbs!(@add *a, *b; $($limb $spare)*), modulus)
            }

            #[inline(always)]
            fn sub(a: &[u64; $n], b: &[u64; $n], modulus: &Modulus<$n>) -> [u64; $n] {
                let ([$(mut $limb),*], [$($spare),*]) = (*a, *b);
                let borrow: u64;
                // SAFETY: baseline instructions on registers.
                unsafe {
                    asm!(
                        chain!("sub" "sbb"; $($limb $spare)*),
                        "sbb {borrow}, {borrow}",
                        borrow = lateout(reg) borrow,
                        $($limb = inout(reg) $limb, $spare = in(reg) $spare,)*
                        options(pure, nomem, nostack),
                    );
                }
                limbs!(@add [$($limb),*], modulus.prime.map(|limb| limb & borrow); $($limb $spare)*)
            }

            #[inline(always)]
            fn reduce([$(mut $limb),*]: [u64; $n], modulus: &Modulus<$n>) -> [u64; $n] {
                // SAFETY: reads the prime's limbs, with baseline instructions.
                unsafe {
                    asm!(
                        chain!("sub" "sbb" "{p}"; $($spare)*),
                        $(concat!("cmovnc {", stringify!($limb), "}, {", stringify!($spare), "}"),)*
                        p = in(reg) modulus,
                        $($spare = inout(reg) $limb => _, $limb = inout(reg) $limb,)*
                        options(pure, readonly, nostack),
                    );
                }
                [$($limb),*]
            }

            #[inline(always)]
            fn mul(a: &[u64; $n], b: &[u64; $n], modulus: &Modulus<$n>) -> [u64; $n] {
                limbs!(@product a b modulus $bytes [] $($at $limb)*)
            }

            #[inline(always)]
            fn dot(a: &[[u64; $n]; 2], b: &[[u64; $n]; 2], modulus: &Modulus<$n>) -> [u64; $n] {
                limbs!(@product a b modulus $bytes [$bytes] $($at $limb)*)
            }
        }
    };
    (@add $a:expr, $b:expr; $($limb:ident $spare:ident)*) => {{
        let ([$(mut $limb),*], [$($spare),*]) = ($a, $b);
        // SAFETY: baseline instructions on registers.
        unsafe {
            asm!(
                chain!("add" "adc"; $($limb $spare)*),
                $($limb = inout(reg) $limb, $spare = in(reg) $spare,)*
                options(pure, nomem, nostack),
            );
        }
        [$($limb),*]
    }};
    (@product $a:ident $b:ident $p:ident $bytes:literal $second:tt $($at:literal $limb:ident)*) => {{
        let ($($limb),*);
        // SAFETY: reads the limbs of both operands and the modulus. `Adx` is used only where the
        // processor has BMI2 and ADX.
        unsafe {
            asm!(
                limbs!(@rotated [$($at)*] $second $($limb)*),
                a = in(reg) $a,
                b = in(reg) $b,
                p = in(reg) $p,
                bytes = const $bytes,
                $($limb = out(reg) $limb,)*
                top = out(reg) _,
                lo = out(reg) _,
                hi = out(reg) _,
                out("rdx") _,
                options(pure, readonly, nostack),
            );
        }
        [$($limb),*]
    }};
    // Starting one rotation in leaves the result in order after the last round.
    (@rotated $offsets:tt $second:tt $low:ident $($high:ident)*) => {
        rounds!(first_row $offsets $second $($high)* top $low)
    };
}

limbs!(4, 32, 0 t0 s0, 8 t1 s1, 16 t2 s2, 24 t3 s3);
limbs!(6, 48, 0 t0 s0, 8 t1 s1, 16 t2 s2, 24 t3 s3, 32 t4 s4, 40 t5 s5);
