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

//CUDA
fn build(_: &str, context: &Context) -> Result<()> {
    context.registry().open(Some("cuda"))?;
    anyhow::bail!("this build has no CUDA kernels")
}
