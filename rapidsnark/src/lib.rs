//! rapidsnark's C interface, on any Lockstep backend. `include/lockstep_rapidsnark.h` declares it
//! and states its contract. Rust programs use `lockstep-zk` instead.
//!
//! ```
//! let mut capacity = 0;
//! // SAFETY: the pointer is to a size.
//! unsafe { lockstep_rapidsnark::groth16_proof_size(&mut capacity) };
//! assert!(capacity > 1000);
//! ```
//!
//! # Safety
//!
//! In every function, each pointer is null or valid for the size that goes with it, strings end in
//! a NUL, and nothing else writes to any of them during the call. A prover object is one that was
//! created and has not been destroyed.

#![allow(clippy::missing_safety_doc, reason = "all functions have the one contract above")]

mod arguments;
mod device;
mod failure;
mod outputs;

use std::ffi::{c_char, c_int, c_ulong, c_ulonglong as Size, c_void};
use std::ptr;

use lockstep::groth16::{
    self, Proof, ProveOptions, ProvingKey, PublicSignals, VerifyingKey, Witness, Zkey,
};

use arguments::{Borrowed, path, place, text};
use failure::{Failure, PROVER, VERIFIER};
use outputs::{Outputs, PROOF_CAPACITY, public_capacity};

/// Gives a capacity that holds any proof.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_proof_size(proof_size: *mut Size) {
    // SAFETY: by the crate's contract.
    if let Ok(size) = unsafe { place(proof_size, "proof_size") } {
        *size = PROOF_CAPACITY;
    }
}

/// Gives a capacity that holds the public signals of a key in memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_public_size_for_zkey_buf(
    zkey: *const c_void,
    zkey_size: Size,
    public_size: *mut Size,
    error_msg: *mut c_char,
    error_msg_maxsize: Size,
) -> c_int {
    // SAFETY: by the crate's contract. The key is dropped before the call returns.
    unsafe {
        PROVER.guard(error_msg, error_msg_maxsize, || {
            let zkey = Zkey::from_bytes(Borrowed::new(zkey, zkey_size, "zkey")?)?;
            *place(public_size, "public_size")? = public_capacity(&zkey);
            Ok(())
        })
    }
}

/// Gives a capacity that holds the public signals of a key in a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_public_size_for_zkey_file(
    zkey_path: *const c_char,
    public_size: *mut Size,
    error_msg: *mut c_char,
    error_msg_maxsize: Size,
) -> c_int {
    // SAFETY: by the crate's contract.
    unsafe {
        PROVER.guard(error_msg, error_msg_maxsize, || {
            let zkey = Zkey::open(path(zkey_path, "zkey_path")?)?;
            *place(public_size, "public_size")? = public_capacity(&zkey);
            Ok(())
        })
    }
}

/// Makes one proof with a key in memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover(
    zkey: *const c_void,
    zkey_size: Size,
    wtns: *const c_void,
    wtns_size: Size,
    proof: *mut c_char,
    proof_size: *mut Size,
    public_signals: *mut c_char,
    public_size: *mut Size,
    error_msg: *mut c_char,
    error_msg_maxsize: Size,
) -> c_int {
    // SAFETY: by the crate's contract. The key and the witness are dropped before the call returns.
    unsafe {
        PROVER.guard(error_msg, error_msg_maxsize, || {
            let outputs = Outputs::new(proof, proof_size, public_signals, public_size)?;
            let zkey = Zkey::from_bytes(Borrowed::new(zkey, zkey_size, "zkey")?)?;
            outputs.write(prove_once(&zkey, Borrowed::new(wtns, wtns_size, "wtns")?)?)
        })
    }
}

/// Makes one proof with a key in a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover_zkey_file(
    zkey_path: *const c_char,
    wtns: *const c_void,
    wtns_size: Size,
    proof: *mut c_char,
    proof_size: *mut Size,
    public_signals: *mut c_char,
    public_size: *mut Size,
    error_msg: *mut c_char,
    error_msg_maxsize: Size,
) -> c_int {
    // SAFETY: by the crate's contract. The witness is dropped before the call returns.
    unsafe {
        PROVER.guard(error_msg, error_msg_maxsize, || {
            let outputs = Outputs::new(proof, proof_size, public_signals, public_size)?;
            let zkey = Zkey::open(path(zkey_path, "zkey_path")?)?;
            outputs.write(prove_once(&zkey, Borrowed::new(wtns, wtns_size, "wtns")?)?)
        })
    }
}

/// Loads a key from memory onto the device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover_create(
    prover_object: *mut *mut c_void,
    zkey: *const c_void,
    zkey_size: Size,
    error_msg: *mut c_char,
    error_msg_maxsize: Size,
) -> c_int {
    // SAFETY: by the crate's contract. Only a streamed key keeps its bytes, and that gets a copy.
    unsafe {
        PROVER.guard(error_msg, error_msg_maxsize, || {
            create(place(prover_object, "prover_object")?, || {
                let bytes = Borrowed::new(zkey, zkey_size, "zkey")?;
                let key = load(&Zkey::from_bytes(bytes)?)?;
                if !key.is_streamed() {
                    return Ok(key);
                }
                drop(key);
                load(&Zkey::from_bytes(bytes.to_vec()?)?)
            })
        })
    }
}

/// Loads a key from a file onto the device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover_create_zkey_file(
    prover_object: *mut *mut c_void,
    zkey_path: *const c_char,
    error_msg: *mut c_char,
    error_msg_maxsize: Size,
) -> c_int {
    // SAFETY: by the crate's contract.
    unsafe {
        PROVER.guard(error_msg, error_msg_maxsize, || {
            create(place(prover_object, "prover_object")?, || {
                load(&Zkey::open(path(zkey_path, "zkey_path")?)?)
            })
        })
    }
}

/// Makes a proof with a loaded key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover_prove(
    prover_object: *mut c_void,
    wtns: *const c_void,
    wtns_size: Size,
    proof: *mut c_char,
    proof_size: *mut Size,
    public_signals: *mut c_char,
    public_size: *mut Size,
    error_msg: *mut c_char,
    error_msg_maxsize: Size,
) -> c_int {
    // SAFETY: by the crate's contract. The witness is dropped before the call returns.
    unsafe {
        PROVER.guard(error_msg, error_msg_maxsize, || {
            let key = prover_object.cast::<ProvingKey>().as_ref();
            let key = key.ok_or_else(|| Failure::null("prover_object"))?;
            let outputs = Outputs::new(proof, proof_size, public_signals, public_size)?;
            let witness = Witness::from_owner(Borrowed::new(wtns, wtns_size, "wtns")?)?;
            outputs.write(device::in_turn(key.device(), || key.prove(&witness))?)
        })
    }
}

/// Frees a loaded key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover_destroy(prover_object: *mut c_void) {
    if prover_object.is_null() {
        return;
    }
    // SAFETY: by the crate's contract, the object is a box from `create`.
    unsafe {
        PROVER.guard(ptr::null_mut(), 0, || {
            drop(Box::from_raw(prover_object.cast::<ProvingKey>()));
            Ok(())
        });
    }
}

/// Checks a proof.
#[unsafe(no_mangle)]
#[allow(clippy::useless_conversion, reason = "a long has 32 bits on Windows")]
pub unsafe extern "C" fn groth16_verify(
    proof: *const c_char,
    public_signals: *const c_char,
    verification_key: *const c_char,
    error_msg: *mut c_char,
    error_msg_maxsize: c_ulong,
) -> c_int {
    // SAFETY: by the crate's contract.
    unsafe {
        VERIFIER.guard(error_msg, error_msg_maxsize.into(), || {
            let proof = Proof::from_json(text(proof, "proof")?)?;
            let public = PublicSignals::from_json(text(public_signals, "public_signals")?)?;
            let key = VerifyingKey::from_json(text(verification_key, "verification_key")?)?;
            Ok(key.verify(&public, &proof)?)
        })
    }
}

fn prove_once(zkey: &Zkey, wtns: Borrowed) -> groth16::Result<(Proof, PublicSignals)> {
    let witness = Witness::from_owner(wtns)?;
    zkey.check(&witness)?;
    let device = device::for_one_proof(zkey, &witness)?;
    device::in_turn(&device, || groth16::prove_once(&device, zkey, &witness, &ProveOptions::new()))
}

fn load(zkey: &Zkey) -> Result<ProvingKey, Failure> {
    let device = device::lasting()?;
    Ok(device::in_turn(&device, || ProvingKey::load(&device, zkey))?)
}

fn create(
    object: &mut *mut c_void,
    load: impl FnOnce() -> Result<ProvingKey, Failure>,
) -> Result<(), Failure> {
    *object = ptr::null_mut();
    *object = Box::into_raw(Box::new(load()?)).cast();
    Ok(())
}
