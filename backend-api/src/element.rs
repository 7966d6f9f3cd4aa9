//! What buffers hold, and how it is written as bytes.

use std::fmt;

use crate::{Field, Group};

/// The type of a buffer's cells. All stored forms are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Element {
    /// A field element, fully reduced, in the form that its [`Field`] states.
    Field(Field),
    /// An affine point: `x` then `y` (in G2 `x.c0, x.c1, y.c0, y.c1`), each fully reduced in
    /// Montgomery form. Infinity is all zeros.
    Point(Group),
    /// An unsigned 32-bit integer.
    U32,
    /// The 32 bytes of a [`Hash`](enum@crate::Hash)'s output.
    Digest,
}

impl Element {
    /// Bytes in one cell.
    pub const fn bytes(self) -> usize {
        match self {
            Element::Field(field) => field.bytes(),
            Element::Point(group) => group.point_bytes(),
            Element::U32 => 4,
            Element::Digest => 32,
        }
    }
}

impl From<Field> for Element {
    fn from(field: Field) -> Self {
        Element::Field(field)
    }
}

impl From<Group> for Element {
    fn from(group: Group) -> Self {
        Element::Point(group)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Element::Field(field) => field.fmt(f),
            Element::Point(group) => group.fmt(f),
            Element::U32 => f.pad("u32"),
            Element::Digest => f.pad("digest"),
        }
    }
}

/// The form of the host's side of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// The [`Element`]'s stored form. Transfers and copies keep any bytes as they are. Arithmetic
    /// on unreduced values or on points off the curve gives unspecified values, but it is safe
    /// and it ends.
    Stored,
    /// Plain little-endian integers, for field elements only. An upload reduces them.
    Canonical,
}
