//! Runs the manual's shell blocks. Those of a page run in order, in one scratch folder that holds
//! the example both by itself and as `examples/sudoku`.

use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::sandbox::{EXAMPLE, Sandbox, generator, run};

/// Stands in for building the command, waits for a server to start, and ends one that is left.
const PREAMBLE: &str = r#"
    set -euxo pipefail
    trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
    cargo() {
        case "$*" in
            "run --release -- "*) lockstep "${@:4}" ;;
            "install --locked --path .") ;;
            *) return 1 ;;
        esac
    }
    curl() { command curl --fail --retry 9 --retry-connrefused "$@"; }
    export HOME=$PWD/home no_proxy='*' LOCKSTEP_BACKEND=cpu
    unset XDG_CACHE_HOME XDG_STATE_HOME LOCKSTEP_TOKEN
"#;

/// Each page, and a phrase from each block of it that does not run here.
const PAGES: &[(&str, &[&str])] = &[
    // That would be this test.
    ("README.md", &["scripts/test"]),
    ("examples/sudoku/README.md", &[]),
    ("docs/getting-started.md", &[]),
    // That takes minutes, and `slow_building_kernels_fills_the_cache_once` runs it.
    ("docs/cli.md", &["kernels build"]),
    ("docs/rapidsnark.md", &[]),
    ("docs/backends.md", &[]),
    ("docs/circom.md", &[]),
    // That listens on every interface.
    ("docs/server.md", &["0.0.0.0"]),
];

fn all_pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|end| end == "md"));
    pages.chain([root.join("README.md")]).collect()
}

fn blocks(page: impl AsRef<Path>) -> Vec<String> {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).unwrap();
    let starts = text.split("```sh\n").skip(1);
    starts.map(|rest| rest.split_once("```").unwrap().0.to_owned()).collect()
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for folder in ["bin", "home", "examples/sudoku"] {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
    }
    for name in
        ["circuit.circom", "circuit.zkey", "input.json", "verification_key.json", "witness.wtns"]
    {
        let bytes = fs::read(Path::new(EXAMPLE).join(name)).unwrap();
        sandbox.write(name, &bytes);
        sandbox.write(&format!("examples/sudoku/{name}"), &bytes);
    }
    sandbox.write("circuit.wasm", generator());
    symlink(env!("CARGO_BIN_EXE_lockstep"), sandbox.path("bin/lockstep")).unwrap();
    for (name, variable) in [("circom", "LOCKSTEP_CIRCOM"), ("snarkjs", "LOCKSTEP_SNARKJS")] {
        let tool = env::var_os(variable).unwrap_or_else(|| panic!("see scripts/tools.sh"));
        symlink(tool, sandbox.path("bin").join(name)).unwrap();
    }
    sandbox
}

#[test]
#[ignore = "needs circom, snarkjs and curl"]
fn the_shell_blocks_run_with_snarkjs_and_circom() {
    for (page, left) in PAGES {
        let (sandbox, mut blocks) = (sandbox(), blocks(page));
        for phrase in *left {
            let found = blocks.extract_if(.., |block| block.contains(phrase)).count();
            assert_eq!(found, 1, "{phrase:?} in {page}");
        }
        assert!(!blocks.is_empty(), "{page}");
        for block in blocks {
            assert!(
                !block.contains("lockstep serve") || block.contains("127.0.0.1:8080"),
                "{page}"
            );
            // The port in the manual may be taken, and the machine may have no card.
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let block = block.replace(":8080", &format!(":{port}")).replace("=cuda+", "=cpu+");
            let script = format!("{PREAMBLE}\nPATH=$PWD/bin:$PATH\n{block}");
            run(sandbox.program("bash", "-c").arg(script), 0);
        }
    }
}

/// The arguments of a line of the manual, shrunk to take a moment on `cpu`.
fn shrunk(line: &str) -> String {
    let mut words: Vec<_> = line.split('#').next().unwrap().split_whitespace().collect();
    let mut set = |option, value| match words.iter().position(|&word| word == option) {
        Some(at) => words[at + 1] = value,
        None => words.extend([option, value]),
    };
    if line.starts_with("bench") {
        set("--log-size", "6");
        set("--backend", "cpu");
        if !line.contains("pipeline") {
            set("--runs", "1");
        }
    } else if line.starts_with("conformance run") {
        set("--backend", "cpu");
        if !line.contains("--filter") {
            set("--filter", "^powers");
        }
        words.retain(|word| !["--quick", "--large"].contains(word));
        words.push("--quick");
    }
    words.join(" ")
}

#[test]
fn the_benchmarks_and_conformance_commands_run_at_a_small_size() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("conformance/support")).unwrap();
    sandbox
        .write("conformance/support/NAME.txt", include_str!("../../conformance/support/cpu.txt"));
    fs::remove_file(sandbox.path("verification_key.json")).unwrap();
    for name in ["cpu", "cuda", "wgpu"] {
        sandbox.succeeds(&shrunk(&format!("conformance run --report {name}.json")));
    }
    for page in ["benchmarks", "conformance", "cuda", "engine", "kzg", "stark"] {
        let text = blocks(format!("docs/{page}.md")).concat();
        let lines: Vec<_> =
            text.lines().filter_map(|line| line.strip_prefix("lockstep ")).collect();
        assert!(!lines.is_empty(), "{page}");
        for line in lines {
            let script = format!("\"$LOCKSTEP\" {}", shrunk(line));
            run(&mut sandbox.shell(&script), 0);
        }
    }
}

/// This holds the blocks that need a GPU, a cluster or minutes to the command's options at least.
#[test]
fn every_command_in_a_shell_block_parses() {
    let (sandbox, blocks) =
        (Sandbox::new(), all_pages().iter().flat_map(blocks).collect::<String>());
    let mut parsed = 0;
    for line in blocks.replace("\\\n", " ").lines() {
        let line = line.split(['#', '>', '&', '|']).next().unwrap().replace(['\'', '"'], "");
        let mut words = line.split_whitespace().skip_while(|&word| word != "lockstep");
        if words.next().is_some() {
            run(sandbox.lockstep("").args(words).arg("--help"), 0);
            parsed += 1;
        }
    }
    assert!(parsed > 40, "{parsed}");
}

#[test]
fn links_lead_to_files_and_headings() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for page in all_pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has =
                |text: String| text.lines().any(|l| l.starts_with('#') && anchor(l) == heading);
            if !target.exists() || !heading.is_empty() && !fs::read_to_string(target).is_ok_and(has)
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
