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
    cli::main()
}
