//! The files of circom and snarkjs.

pub(crate) mod container;
pub(crate) mod json;
pub(crate) mod matrices;
pub(crate) mod points;
mod source;
pub(crate) mod witness;
pub(crate) mod zkey;

/// Says what a file that is not of the wanted kind seems to be, from its first bytes.
fn recognise(start: &[u8]) -> Option<&'static str> {
    const KINDS: &[(&[u8], &str)] = &[
        (b"zkey", "a proving key (.zkey); are the arguments swapped?"),
        (b"wtns", "a witness (.wtns); are the arguments swapped?"),
        (b"r1cs", "a constraint system (.r1cs)"),
        (b"ptau", "a powers-of-tau file (.ptau)"),
        (b"\0asm", "a WebAssembly module"),
        (b"version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"),
        (b"\x1f\x8b", "compressed with gzip; unpack it first"),
        (b"PK\x03\x04", "a zip archive; unpack it first"),
        (b"<", "HTML or XML, as a failed download leaves"),
    ];
    if start.is_empty() {
        return Some("empty");
    }
    KINDS.iter().find(|(magic, _)| start.starts_with(magic)).map(|&(_, kind)| kind)
}
