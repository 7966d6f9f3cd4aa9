//! The `lockstep` command.

mod cli;

fn main() -> std::process::ExitCode {
    // Without a desktop, Mesa's layer that orders Vulkan devices only prints errors about Wayland.
    let is_unset = |name| std::env::var_os(name).is_none();
    if cfg!(target_os = "linux")
        && ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT"].into_iter().all(is_unset)
    {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    limit_arenas();
    cli::main()
}

/// The allocator reserves 64 MiB of addresses for each thread, so on many cores it would use up a
/// limit such as `ulimit -v`. This leaves it a sixteenth.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn limit_arenas() {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    if limit.rlim_cur != libc::RLIM_INFINITY {
        // SAFETY: it takes no pointers, and no other thread exists yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, (limit.rlim_cur >> 30).clamp(1, 1024) as i32) };
    }
}
