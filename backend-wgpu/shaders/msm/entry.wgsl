// A term of a sum: `base`, with its sign on top, goes into the bucket `key`.
struct Entry {
    @align(8) key: u32,
    base: u32,
}

const NEGATED = 0x80000000u;
// As a key or a base.
const NONE = 0xffffffffu;
