//! How the crates of Lockstep read files, pipes and text. It is for them alone, and may change in
//! any release.
//!
//! ```
//! use lockstep_files::Text;
//!
//! let text = Text::decode(b"\xff\xfe[\x001\x00]\x00")?;
//! assert_eq!(&*text, "[1]");
//! assert!(text.check_json(1).is_ok());
//! # Ok::<(), String>(())
//! ```
//!
//! Any input may be secret, so buffers are wiped and no error quotes the contents. An error is a
//! cause that follows the input's name, such as "it is a folder, not a file".

mod reader;
mod text;

pub use reader::{Reader, read};
pub use text::{Text, digits, natural};

/// A value, or why an input gives none.
pub type Result<T> = std::result::Result<T, String>;

/// Says what a file that is not of the wanted kind seems to be, from its first bytes.
pub fn recognise(start: &[u8]) -> Option<&'static str> {
    // No text, such as a token, starts like these by chance.
    const WITNESS: &str = "a witness (.wtns); are the arguments swapped?";
    const MARKUP: &str = "HTML or XML, as a failed download leaves";
    const KINDS: &[(&[u8], &str)] = &[
        (b"zkey\x01", "a proving key (.zkey); are the arguments swapped?"),
        (b"wtns\x01", WITNESS),
        (b"wtns\x02", WITNESS),
        (b"r1cs\x01", "a constraint system (.r1cs)"),
        (b"ptau\x01", "a powers-of-tau file (.ptau)"),
        (b"\0asm", "a WebAssembly module"),
        (b"version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"),
        (b"\x1f\x8b", "compressed with gzip; unpack it first"),
        (b"PK\x03\x04", "a zip archive; unpack it first"),
        (b"<!doctype", MARKUP),
        (b"<html", MARKUP),
        (b"<?xml", MARKUP),
    ];
    if start.is_empty() {
        return Some("empty");
    }
    let matches =
        |magic: &[u8]| start.get(..magic.len()).is_some_and(|s| s.eq_ignore_ascii_case(magic));
    KINDS.iter().find(|(magic, _)| matches(magic)).map(|&(_, kind)| kind)
}
