//! Makes a doctest of each Rust block in the manual, with the code that `contexts.md` puts first.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// A fenced block of Rust.
struct Block<'a> {
    line: usize,
    /// The last heading of the second level before it.
    heading: &'a str,
    /// What follows `rust` on its fence.
    flags: &'a str,
    code: String,
}

fn blocks(text: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut heading, mut lines) = (Vec::new(), "", text.lines().zip(1..));
    while let Some((text, line)) = lines.next() {
        heading = text.strip_prefix("## ").unwrap_or(heading);
        if let Some(flags) = text.trim().strip_prefix("```rust") {
            let inside = lines.by_ref().take_while(|(text, _)| text.trim() != "```");
            let code = inside.flat_map(|(text, _)| [text, "\n"]).collect();
            blocks.push(Block { line, heading, flags, code });
        }
    }
    blocks
}

fn applies(context: &Block<'_>, page: &str, block: &Block<'_>) -> bool {
    let (pages, phrase) = context.heading.split_once(": ").unwrap_or((context.heading, ""));
    pages.split(", ").any(|name| name == page) && block.code.contains(phrase.trim_matches('`'))
}

fn doctest(block: &Block<'_>, contexts: &[&Block<'_>], root: &Path) -> String {
    let flags = contexts.iter().map(|context| match context.flags.strip_prefix(",needs=") {
        Some(variable) => {
            println!("cargo::rerun-if-env-changed={variable}");
            if env::var_os(variable).is_some() { "" } else { ",ignore" }
        }
        None => context.flags,
    });
    let before: String = contexts.iter().map(|context| &*context.code).collect();
    let before = before.replace("$ROOT", &root.display().to_string().escape_default().to_string());
    format!(
        "```rust{}\nfn main() -> Result<(), Box<dyn std::error::Error>> {{\n\
         let _folder = lockstep_manual::enter()?;\n{before}{{\n{}}}\nOk(())\n}}\n```",
        flags.collect::<String>(),
        block.code
    )
}

fn main() -> io::Result<()> {
    let variable = |name| PathBuf::from(env::var_os(name).expect("cargo sets it"));
    let (readme, root) = (variable("CARGO_PKG_README"), variable("CARGO_MANIFEST_DIR").join(".."));
    println!("cargo::rerun-if-changed=.\ncargo::rerun-if-changed={}", readme.display());
    let mut pages = vec![readme];
    for entry in fs::read_dir(".")? {
        pages.extend(Some(entry?.path()).filter(|path| path.extension() == Some("md".as_ref())));
    }
    // A package has the README among its pages.
    pages.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    pages.dedup_by(|a, b| a.file_name() == b.file_name());

    let (text, mut source) = (fs::read_to_string("doctests/contexts.md")?, String::new());
    let contexts = blocks(&text);
    for path in pages {
        let page = path.file_name().unwrap_or_default().to_string_lossy();
        let name = page.to_lowercase().replace(['.', '-'], "_");
        for block in blocks(&fs::read_to_string(&path)?) {
            let own: Vec<_> = contexts.iter().filter(|it| applies(it, &page, &block)).collect();
            let test = doctest(&block, &own, &root);
            source += &format!("#[doc = {test:?}]\nmod {name}_{} {{}}\n", block.line);
        }
    }
    fs::write(variable("OUT_DIR").join("blocks.rs"), source)
}
