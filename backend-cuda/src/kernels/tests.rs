//! Compiling, and the cache as processes share it.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::*;

fn compiler(arch: u32, folder: &Path) -> Compiler {
    Compiler { cache: Cache::under(folder), ..Compiler::new(Arch(arch), u32::MAX, None) }
}

fn compiles_every_module(arch: u32) {
    let (folder, modules) = (tempfile::tempdir().unwrap(), Module::all());
    let build = compiler(arch, folder.path()).fill_cache().unwrap();
    assert_eq!((build.compiled, build.cached), (modules.len(), 0));

    let without_nvrtc = compiler(arch, folder.path());
    assert!(without_nvrtc.nvrtc.set(Err(Error::Io("no NVRTC".into()))).is_ok());
    without_nvrtc.check().unwrap();
    let cubins = without_nvrtc.cubins(&modules).unwrap();
    assert_eq!(cubins.iter().filter(|c| c.starts_with(b"\x7fELF")).count(), modules.len());
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_module_for_sm_75() {
    compiles_every_module(75);
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_module_for_sm_120() {
    compiles_every_module(120);
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_errors_name_their_cause() {
    let folder = tempfile::tempdir().unwrap();
    let unknown = compiler(999, folder.path()).fill_cache().unwrap_err().to_string();
    assert!(unknown.contains("does not know sm_999"), "{unknown}");

    let compiler = compiler(90, folder.path());
    let broken = compiler.nvrtc().unwrap().compile("x", "int a = b;", &compiler.options());
    assert!(broken.unwrap_err().to_string().contains("\"b\" is undefined"));
}

#[test]
fn a_cache_from_a_later_nvrtc_does_not_serve_an_earlier_driver() {
    let folder = tempfile::tempdir().unwrap();
    let check = |newest_major| {
        let compiler = Compiler { newest_major, ..compiler(90, folder.path()) };
        assert!(compiler.nvrtc.set(Err(Error::Io("install NVRTC".into()))).is_ok());
        for module in Module::all() {
            compiler.cache.put(&compiler.file(&stem(module), 13), b"cubin").unwrap();
        }
        compiler.check().map_err(|error| error.to_string())
    };
    assert_eq!([12, 13, 14].map(check), [Err("install NVRTC".into()), Ok(()), Ok(())]);
}

#[test]
fn architectures_parse() {
    assert_eq!("sm_120".parse::<Arch>().unwrap(), Arch(120));
    for bad in ["", "90", "sm_", "sm_70", "sm_90x", "sm_-1"] {
        assert!(bad.parse::<Arch>().unwrap_err().to_string().contains("sm_75 or later"));
    }
}

/// Two that compile quickly.
const SMALL: [Module; 2] = [Module::Copy, Module::Sort(Curve::Bn254.scalar_field())];
const CHILD: &str = "LOCKSTEP_TEST_CHILD";

/// Starts the calling test again, in a process whose cache is under `folder` by that variable.
fn child(variable: &str, folder: &Path) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
    command.env_remove("LOCKSTEP_CACHE_DIR").env_remove("XDG_CACHE_HOME");
    command.env(CHILD, "1").env(variable, folder).stdout(Stdio::piped()).spawn().unwrap()
}

/// In a [`child`], gets the cubins as a device does, and returns true.
fn served_as_child() -> bool {
    let serve = |_| {
        let cubins = Compiler::new(Arch(90), u32::MAX, None).cubins(&SMALL).unwrap();
        assert_eq!(
            cubins.iter().filter(|cubin| cubin.starts_with(b"\x7fELF")).count(),
            SMALL.len()
        );
    };
    std::env::var_os(CHILD).map(serve).is_some()
}

fn succeeds(child: Child) {
    let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

/// The cubins that the cache under `folder` holds.
fn cached(folder: &Path) -> [Option<Vec<u8>>; 2] {
    SMALL.map(|module| compiler(90, folder).cached(module, u32::MAX))
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_rebuilds_a_damaged_cache() {
    let folder = tempfile::tempdir().unwrap();
    let whole = compiler(90, folder.path()).cubins(&SMALL).unwrap();
    for (index, file) in folder.path().join("cuda").read_dir().unwrap().enumerate() {
        let path = file.unwrap().path();
        let mut bytes = std::fs::read(&path).unwrap();
        if index == 0 {
            bytes.truncate(1000)
        } else {
            bytes[1000] ^= 1
        }
        std::fs::write(path, bytes).unwrap();
    }
    assert_eq!(cached(folder.path()), [None, None]);
    assert!(compiler(90, folder.path()).cubins(&SMALL).unwrap() == whole);
    assert!(cached(folder.path()).into_iter().eq(whole.into_iter().map(Some)));
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_in_several_processes_fills_one_cache_at_once() {
    if served_as_child() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("not yet there");
    [(); 3].map(|()| child("LOCKSTEP_CACHE_DIR", &root)).into_iter().for_each(succeeds);
    assert!(cached(&root).iter().all(Option::is_some));
    assert_eq!(root.join("cuda").read_dir().unwrap().count(), SMALL.len());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs NVRTC"]
fn nvrtc_serves_a_home_that_is_read_only_or_missing() {
    if served_as_child() {
        return;
    }
    // Not even root can make a folder in either.
    let file = tempfile::NamedTempFile::new().unwrap();
    for home in [Path::new("/proc"), &file.path().join("home")] {
        succeeds(child("HOME", home));
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs NVRTC"]
fn nvrtc_leaves_the_limits_of_the_process_alone() {
    let limits = || std::fs::read_to_string("/proc/self/limits").unwrap();
    let (folder, before) = (tempfile::tempdir().unwrap(), limits());
    std::thread::scope(|scope| {
        let compiling = scope.spawn(|| compiler(90, folder.path()).cubins(&SMALL).unwrap());
        while !compiling.is_finished() {
            assert_eq!(limits(), before);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    });
}
