//! The structures and the status codes of ICICLE's C interface.

/// An address in ICICLE's memory, or one of its handles.
pub type Address = usize;

/// A pointer as the argument of a call.
pub fn pointer<T: ?Sized>(value: &T) -> usize {
    std::ptr::from_ref(value).cast::<u8>().expose_provenance()
}

/// A pointer through which a call writes.
pub fn pointer_mut<T: ?Sized>(value: &mut T) -> usize {
    std::ptr::from_mut(value).cast::<u8>().expose_provenance()
}

pub mod status {
    pub const INVALID_DEVICE: i32 = 1;
    pub const OUT_OF_MEMORY: i32 = 2;
    pub const ALLOCATION_FAILED: i32 = 4;
    pub const NOT_IMPLEMENTED: i32 = 10;
    pub const INVALID_ARGUMENT: i32 = 11;
    pub const LICENCE: i32 = 13;

    pub fn name(status: i32) -> &'static str {
        match status {
            INVALID_DEVICE => "invalid device",
            OUT_OF_MEMORY => "out of memory",
            3 => "invalid pointer",
            ALLOCATION_FAILED => "allocation failed",
            5 => "deallocation failed",
            6 => "copy failed",
            7 => "synchronisation failed",
            8 | 9 => "stream failed",
            NOT_IMPLEMENTED => "not implemented",
            INVALID_ARGUMENT => "invalid argument",
            12 => "backend not loaded",
            LICENCE => "licence check failed",
            _ => "unknown error",
        }
    }
}

#[repr(C)]
pub struct DeviceId {
    kind: [u8; 64],
    ordinal: i32,
}

impl DeviceId {
    pub fn new(name: &str, ordinal: i32) -> Self {
        let mut kind = [0; 64];
        kind[..name.len()].copy_from_slice(name.as_bytes());
        DeviceId { kind, ordinal }
    }
}

/// The integer of one field element, on the host.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Integer(pub [u8; 32]);

impl Integer {
    pub fn new(bytes: &[u8]) -> Self {
        let mut integer = Integer::default();
        integer.0[..bytes.len()].copy_from_slice(bytes);
        integer
    }
}

#[repr(C)]
pub struct VectorConfig {
    pub stream: Address,
    pub left_on_device: bool,
    pub right_on_device: bool,
    pub result_on_device: bool,
    pub asynchronous: bool,
    pub batch: i32,
    /// Whether the members of a batch are interleaved.
    pub interleaved: bool,
    pub extension: Address,
}

#[repr(C)]
pub struct ProductConfig {
    stream: Address,
    /// Of the left factor, the right one and the result.
    on_device: [bool; 3],
    transposed: [bool; 3],
    asynchronous: bool,
    extension: Address,
}

impl ProductConfig {
    /// An asynchronous product of resident matrices.
    pub fn new(stream: Address, transposes_left: bool, extension: Address) -> Self {
        let transposed = [transposes_left, false, false];
        ProductConfig { stream, on_device: [true; 3], transposed, asynchronous: true, extension }
    }
}

#[repr(C)]
pub struct DomainConfig {
    pub stream: Address,
    pub asynchronous: bool,
    pub extension: Address,
}

/// The orders of a transform's input and output. A mixed order is whichever is fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Ordering {
    NaturalToNatural,
    NaturalToReversed,
    ReversedToNatural,
    ReversedToReversed,
    NaturalToMixed,
    MixedToNatural,
}

/// For a field of `WORDS` 32-bit words.
#[repr(C)]
pub struct NttConfig<const WORDS: usize> {
    stream: Address,
    coset: [u32; WORDS],
    batch: i32,
    interleaved: bool,
    ordering: Ordering,
    input_on_device: bool,
    output_on_device: bool,
    asynchronous: bool,
    extension: Address,
}

impl<const WORDS: usize> NttConfig<WORDS> {
    /// Asynchronous transforms of resident columns, on no coset.
    pub fn new(stream: Address, batch: usize, ordering: Ordering, extension: Address) -> Self {
        NttConfig {
            stream,
            coset: std::array::from_fn(|word| u32::from(word == 0)),
            batch: batch as i32,
            interleaved: false,
            ordering,
            input_on_device: true,
            output_on_device: true,
            asynchronous: true,
            extension,
        }
    }
}

#[derive(Default)]
#[repr(C)]
pub struct MsmConfig {
    pub stream: Address,
    pub multiples: i32,
    pub width: i32,
    pub scalar_bits: i32,
    pub batch: i32,
    pub shared_points: bool,
    pub scalars_on_device: bool,
    pub scalars_montgomery: bool,
    pub points_on_device: bool,
    pub points_montgomery: bool,
    pub results_on_device: bool,
    pub asynchronous: bool,
    pub extension: Address,
}

#[repr(C)]
pub struct HashConfig {
    pub stream: Address,
    pub batch: u64,
    pub input_on_device: bool,
    pub output_on_device: bool,
    pub asynchronous: bool,
    pub extension: Address,
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(
    size_of::<DeviceId>() == 68
        && size_of::<VectorConfig>() == 32
        && size_of::<ProductConfig>() == 24
        && size_of::<DomainConfig>() == 24
        && size_of::<NttConfig<8>>() == 64
        && size_of::<MsmConfig>() == 40
        && size_of::<HashConfig>() == 32
);
