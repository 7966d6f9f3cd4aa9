//! What is measured, and by whom.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// Every LDE has a blowup of 4.
pub const LOG_BLOWUP: u32 = 2;

/// How long a card repeats a resident transform before each timed one. Checking a result leaves the
/// host's caches cold, which would add tens of microseconds to either side.
pub const WARM_UP: Duration = Duration::from_millis(2);

/// An enum whose names in JSON are those that `lockstep bench` takes.
macro_rules! names {
    ($name:ident { $($variant:ident = $text:literal),+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $name {
            $(#[serde(rename = $text)] $variant),+
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $text),+ })
            }
        }
    };
}

names!(Curve { Bn254 = "bn254", Bls12381 = "bls12-381" });
names!(Group { G1 = "g1", G2 = "g2" });
names!(Scalars { Uniform = "uniform", Bits = "bits" });
names!(Witness { Dense = "dense", Bits = "bits" });
names!(Field { Bn254Fr = "bn254-fr", Goldilocks = "goldilocks", BabyBear = "babybear" });
names!(Hash { Keccak = "keccak256", Sponge = "keccak-sponge", Poseidon2 = "poseidon2-16" });
names!(Air { Fibonacci = "fibonacci", Lookup = "lookup", Keccak = "keccak", Poseidon2 = "poseidon2" });

impl Field {
    pub fn bytes(self) -> usize {
        match self {
            Field::Bn254Fr => 32,
            Field::Goldilocks => 8,
            Field::BabyBear => 4,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Msm {
    pub curve: Curve,
    pub group: Group,
    pub scalars: Scalars,
    pub batch: usize,
    /// Whether precomputed multiples of the bases are allowed.
    pub tables: bool,
}

/// A row of the report, but for its size.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Work {
    Msm(Msm),
    Ntt {
        field: Field,
        columns: usize,
    },
    Lde {
        field: Field,
        columns: usize,
        reversed: bool,
        transfers: bool,
    },
    Merkle {
        hash: Hash,
        columns: usize,
    },
    Fold,
    Upload,
    Stark {
        air: Air,
    },
    /// A proof from a resident key.
    Groth16 {
        witness: Witness,
    },
    /// A whole process.
    Prove {
        witness: Witness,
    },
    /// The same on the user's files, which have no size.
    Circuit {
        folder: String,
    },
    /// A whole process that starts with an empty kernel cache.
    Cold,
}

impl Work {
    /// The arguments of `lockstep bench`, or `None` for a whole process.
    pub fn bench_arguments(&self) -> Option<String> {
        Some(match *self {
            Work::Msm(Msm { curve, group, scalars, batch, tables }) => format!(
                "msm --curve {curve} --group {group} --scalars {scalars} --batch {batch} --tables {}",
                if tables { "on" } else { "off" }
            ),
            Work::Ntt { field, columns } => format!("ntt --field {field} --columns {columns}"),
            Work::Lde { field, columns, reversed, transfers } => format!(
                "lde --field {field} --columns {columns} --blowup {}{}{}",
                1 << LOG_BLOWUP,
                when(reversed, " --order nr"),
                when(transfers, " --transfers")
            ),
            Work::Merkle { hash, columns } => {
                let field = when(hash == Hash::Poseidon2, " --field babybear");
                format!("merkle --hash {hash} --columns {columns}{field}")
            }
            Work::Fold => "fold".into(),
            Work::Upload => "upload".into(),
            Work::Stark { air } => format!("stark --air {air}"),
            Work::Groth16 { witness } => format!("groth16 --witness {witness}"),
            Work::Prove { .. } | Work::Circuit { .. } | Work::Cold => return None,
        })
    }

    /// The work with its size.
    pub fn label(&self, log_size: u32) -> String {
        match self {
            Work::Circuit { .. } => self.to_string(),
            _ => format!("{self} 2^{log_size}"),
        }
    }
}

fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let times = |count: usize| when(count > 1, &format!(" x{count}")).to_owned();
        f.pad(&match *self {
            Work::Msm(Msm { curve, group, scalars, batch, tables }) => {
                let tables = if tables { "tables" } else { "plain" };
                format!("msm {curve} {group} {scalars}{} {tables}", times(batch))
            }
            Work::Ntt { field, columns } => format!("ntt {field}{}", times(columns)),
            Work::Lde { field, columns, reversed, transfers } => {
                let (order, transfers) = (when(reversed, " nr"), when(transfers, " transfers"));
                format!("lde {field}{}{order}{transfers}", times(columns))
            }
            Work::Merkle { hash, columns } => format!("merkle {hash}{}", times(columns)),
            Work::Fold => "fold".into(),
            Work::Upload => "upload".into(),
            Work::Stark { air } => format!("stark {air}"),
            Work::Groth16 { witness } => format!("groth16 {witness}"),
            Work::Prove { witness } => format!("prove {witness}"),
            Work::Circuit { ref folder } => format!("prove {folder}"),
            Work::Cold => "cold".into(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Peer {
    Arkworks,
    Halo2curves,
    Blst,
    Plonky3,
    Sppark,
    Icicle,
    Rapidsnark,
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Peer::Arkworks => "arkworks",
            Peer::Halo2curves => "halo2curves",
            Peer::Blst => "blst",
            Peer::Plonky3 => "Plonky3",
            Peer::Sppark => "sppark",
            Peer::Icicle => "ICICLE",
            Peer::Rapidsnark => "rapidsnark",
        })
    }
}

/// Who does the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    Lockstep,
    /// Lockstep on fewer cores.
    Threads(usize),
    /// Lockstep under a device budget of so many GiB.
    Budget(u32),
    /// Lockstep on its `icicle:cuda` backend.
    OnIcicle,
    #[serde(untagged)]
    Peer(Peer),
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Side::Lockstep => f.write_str("Lockstep"),
            Side::Threads(1) => f.write_str("Lockstep on 1 thread"),
            Side::Threads(threads) => write!(f, "Lockstep on {threads} threads"),
            Side::Budget(gib) => write!(f, "Lockstep in {gib} GiB"),
            Side::OnIcicle => f.write_str("Lockstep on icicle:cuda"),
            Side::Peer(peer) => peer.fmt(f),
        }
    }
}
