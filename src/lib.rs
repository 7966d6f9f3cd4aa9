//! Fast zero-knowledge provers on CPUs and GPUs, behind one trait.
//!
//! [`init`] opens a device, and the provers run on whichever it is.
//!
//! ```
//! use lockstep::groth16::{ProvingKey, Witness, Zkey};
//!
//! let device = lockstep::init(None)?;
//! let key = ProvingKey::load(&device, &Zkey::open("examples/sudoku/circuit.zkey")?)?;
//! let (proof, public) = key.prove(&Witness::open("examples/sudoku/witness.wtns")?)?;
//! key.verifying_key().verify(&public, &proof)?;
//! println!("{}", proof.to_json());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! | Feature | Default | What it adds |
//! |---|---|---|
//! | `cuda` | yes | the backend for NVIDIA GPUs; building it needs no CUDA |
//! | `wgpu` | yes | the backend for any GPU with Vulkan, Metal or DX12 |
//! | `icicle` | yes | the backend on ICICLE's libraries; building it needs no ICICLE |
//! | `stark` | yes | the STARK prover, for AIRs of Plonky3 0.8.0 |
//! | `kzg` | yes | bivariate polynomials and KZG commitments |
//! | `engine` | yes | the pipeline that keeps devices full of jobs |
//! | `circom` | yes | witnesses from circom's generators |
//! | `server` | yes | the proving server and its workers |
//! | `cli` | yes | the `lockstep` command |

mod registry;

pub use lockstep_backend_api as backend;
pub use lockstep_backend_api::{Curve, Device, Error, Result};
pub use lockstep_backend_cpu as cpu;
#[cfg(feature = "cuda")]
pub use lockstep_backend_cuda as cuda;
#[cfg(feature = "icicle")]
pub use lockstep_backend_icicle as icicle;
#[cfg(feature = "wgpu")]
pub use lockstep_backend_wgpu as wgpu;
pub use lockstep_backend_wrappers as wrappers;
#[cfg(feature = "circom")]
pub use lockstep_circom as circom;
#[cfg(feature = "engine")]
pub use lockstep_engine as engine;
pub use lockstep_groth16 as groth16;
#[cfg(feature = "kzg")]
pub use lockstep_kzg as kzg;
#[cfg(feature = "server")]
pub use lockstep_server as server;
#[cfg(feature = "stark")]
pub use lockstep_stark as stark;
pub use registry::{Choice, Job, Registry};

/// Opens the device that `backend` names, such as `cpu`, `cuda:1`, `wgpu`, `icicle:cuda`, `auto`,
/// or a pair that runs in step, such as `cuda+cpu`.
///
/// `None` takes the name from `LOCKSTEP_BACKEND`, and without that `auto`, the fastest usable
/// device. A [`Registry`] gives more control, and takes backends of other crates.
pub fn init(backend: Option<&str>) -> Result<Device> {
    Registry::new().open(backend)
}
