//! `lockstep kernels`.

use anyhow::Result;

use super::Context;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Compile every kernel into the cache. This needs NVRTC but no GPU
    Build {
        /// The architectures, such as sm_90 or sm_86,sm_89
        #[arg(long, required = true, value_delimiter = ',')]
        arch: Vec<String>,
    },
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let Command::Build { arch } = args.command;
    arch.iter().try_for_each(|arch| build(arch, context))
}

/// The CUDA backend, which shows its compiling on the bar.
#[cfg(feature = "cuda")]
pub fn provider(progress: &super::progress::Progress) -> lockstep::cuda::CudaProvider {
    let progress = progress.clone();
    let tell = move |done, total| progress.set("compiling kernels", done, total);
    lockstep::cuda::CudaProvider::new().on_compile(tell)
}

#[cfg(feature = "cuda")]
fn build(arch: &str, context: &Context) -> Result<()> {
    let provider = provider(context.progress());
    let build = context.phase("compile kernels", || provider.build_kernels(arch))?;
    let (compiled, cached, directory) = (build.compiled, build.cached, build.directory.display());
    context
        .print(format_args!("{arch}: {compiled} compiled, {cached} already cached, in {directory}"))
}

#[cfg(not(feature = "cuda"))]
fn build(_: &str, _: &Context) -> Result<()> {
    anyhow::bail!("this build leaves out cuda; build with the `cuda` feature")
}
