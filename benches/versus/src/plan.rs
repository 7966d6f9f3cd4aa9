//! The suites, and the rows that a choice of them runs.

use std::collections::{BTreeMap, BTreeSet};

use clap::ValueEnum;

use crate::work::{Air, Curve, Field, Group, Hash, Msm, Peer, Scalars, Side, Witness, Work};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Suite {
    Msm,
    Ntt,
    Lde,
    Merkle,
    Fold,
    Upload,
    Stark,
    Groth16,
    Prove,
    Cold,
    Budget,
    Scaling,
    Growth,
}

/// What the user chose. An empty list of suites, sizes or words leaves out nothing.
pub struct Choice<'a> {
    pub suites: &'a [Suite],
    pub log_sizes: &'a [u32],
    pub max_log_size: Option<u32>,
    pub only: &'a [String],
    pub circuits: &'a [String],
    pub peers: &'a [Peer],
    pub threads: usize,
}

/// The sides of each work and size.
pub type Plan = BTreeMap<(Work, u32), BTreeSet<Side>>;

pub fn is_cpu(backend: &str) -> bool {
    backend == "cpu"
}

pub fn is_cuda(backend: &str) -> bool {
    backend.split(':').next() == Some("cuda")
}

pub const fn msm(curve: Curve, group: Group) -> Msm {
    Msm { curve, group, scalars: Scalars::Uniform, batch: 1, tables: true }
}

pub const DENSE: Work = Work::Groth16 { witness: Witness::Dense };

type Rows = Vec<(Work, &'static [u32])>;

fn msm_rows(cpu: bool) -> Rows {
    let sizes: &[u32] = if cpu { &[16, 18, 20, 22] } else { &[16, 20, 22, 24] };
    let usual = msm(Curve::Bn254, Group::G1);
    let shapes = [
        (usual, sizes),
        (msm(Curve::Bls12381, Group::G1), sizes),
        (msm(Curve::Bn254, Group::G2), &[20]),
        (msm(Curve::Bls12381, Group::G2), &[20]),
        (Msm { scalars: Scalars::Bits, ..usual }, &[20]),
        (Msm { batch: 6, ..usual }, &[16]),
    ];
    // The CPU backend builds no tables.
    let settings: &[bool] = if cpu { &[false] } else { &[true, false] };
    let rows = |(msm, sizes)| {
        settings.iter().map(move |&tables| (Work::Msm(Msm { tables, ..msm }), sizes))
    };
    shapes.into_iter().flat_map(rows).collect()
}

fn lde_rows(cpu: bool) -> Rows {
    let mut rows = Rows::new();
    for (columns, sizes) in [(64, &[16]), (20, &[20])] {
        // Plonky3 leaves an extension bit-reversed, and sppark in natural order.
        let lde = |field, transfers| Work::Lde { field, columns, reversed: cpu, transfers };
        rows.push((lde(Field::Goldilocks, false), sizes));
        rows.push((lde(Field::BabyBear, false), sizes));
        if !cpu {
            rows.push((lde(Field::Goldilocks, true), sizes));
        }
    }
    rows
}

impl Suite {
    fn rows(self, backend: &str) -> Rows {
        let cpu = is_cpu(backend);
        let ntt = |field| Work::Ntt { field, columns: 1 };
        let stark = |air| Work::Stark { air };
        let merkle = |hash| Work::Merkle { hash, columns: 20 };
        let each = |works: &[Work], sizes: &'static [u32]| -> Rows {
            works.iter().map(|work| (work.clone(), sizes)).collect()
        };
        let witnesses = [Witness::Dense, Witness::Bits];
        match self {
            Suite::Msm => msm_rows(cpu),
            Suite::Lde => lde_rows(cpu),
            Suite::Ntt if !cpu => {
                let single = [Field::Bn254Fr, Field::Goldilocks, Field::BabyBear].map(ntt);
                let batch = Work::Ntt { field: Field::Bn254Fr, columns: 256 };
                [each(&single, &[20, 22, 24]), each(&[batch], &[8])].concat()
            }
            Suite::Merkle if cpu => {
                each(&[Hash::Keccak, Hash::Sponge, Hash::Poseidon2].map(merkle), &[22])
            }
            Suite::Merkle => each(&[merkle(Hash::Keccak)], &[22]),
            Suite::Fold if !cpu => each(&[Work::Fold], &[24]),
            Suite::Upload if !cpu => each(&[Work::Upload], &[27]),
            Suite::Stark => {
                let wide = each(&[Air::Keccak, Air::Poseidon2].map(stark), &[17]);
                [each(&[Air::Fibonacci, Air::Lookup].map(stark), &[22]), wide].concat()
            }
            Suite::Groth16 => {
                let both = each(&witnesses.map(|witness| Work::Groth16 { witness }), &[20]);
                if cpu { both } else { [both, each(&[DENSE], &[24])].concat() }
            }
            Suite::Prove if cpu => {
                each(&witnesses.map(|witness| Work::Prove { witness }), &[17, 20])
            }
            Suite::Prove => each(&[Work::Prove { witness: Witness::Dense }], &[20]),
            Suite::Cold if is_cuda(backend) => each(&[Work::Cold], &[20]),
            Suite::Budget if !cpu => each(&[DENSE], &[24]),
            Suite::Scaling if cpu => each(&[DENSE], &[20]),
            Suite::Growth => {
                let msm = Work::Msm(Msm { tables: !cpu, ..msm(Curve::Bn254, Group::G1) });
                each(
                    &[msm, ntt(Field::Bn254Fr), stark(Air::Fibonacci), DENSE],
                    &[16, 18, 20, 22, 24],
                )
            }
            _ => Rows::new(),
        }
    }

    /// Those beside Lockstep itself.
    fn sides(self, work: &Work, log_size: u32, cpu: bool, choice: &Choice) -> Vec<Side> {
        match self {
            Suite::Growth => Vec::new(),
            Suite::Budget => vec![Side::Budget(8)],
            Suite::Scaling => {
                let powers = (0..).map(|log| 1 << log);
                powers.take_while(|&threads| threads < choice.threads).map(Side::Threads).collect()
            }
            Suite::Groth16 if !cpu && log_size <= 20 && choice.peers.contains(&Peer::Icicle) => {
                vec![Side::OnIcicle]
            }
            _ => {
                let chosen = peers(work, cpu).iter().filter(|peer| choice.peers.contains(peer));
                chosen.copied().map(Side::Peer).collect()
            }
        }
    }
}

/// The peers that can do some work, on the processor or beside a card.
pub fn peers(work: &Work, cpu: bool) -> &'static [Peer] {
    use Peer::*;
    match (work, cpu) {
        (Work::Msm(Msm { curve: Curve::Bn254, .. }), true) => &[Arkworks, Halo2curves],
        (Work::Msm(_), true) => &[Arkworks, Halo2curves, Blst],
        (Work::Msm(_) | Work::Ntt { field: Field::Bn254Fr, .. }, false) => &[Sppark, Icicle],
        (Work::Ntt { .. } | Work::Lde { .. }, false) => &[Sppark],
        (Work::Lde { .. } | Work::Merkle { .. }, true) | (Work::Stark { .. }, _) => &[Plonky3],
        (Work::Prove { .. } | Work::Circuit { .. }, _) => &[Rapidsnark],
        _ => &[],
    }
}

/// A row that several suites hold runs once.
pub fn plan(backend: &str, choice: &Choice) -> Plan {
    let mut plan = Plan::new();
    let mut add = |suite: Suite, work: &Work, log_size: u32| {
        let label = work.label(log_size);
        let has_all = |words: &String| {
            words.split_whitespace().all(|word| label.split(' ').any(|found| found == word))
        };
        if choice.max_log_size.is_none_or(|most| log_size <= most)
            && (choice.only.is_empty() || choice.only.iter().any(has_all))
        {
            let sides = plan.entry((work.clone(), log_size)).or_default();
            sides.insert(Side::Lockstep);
            sides.extend(suite.sides(work, log_size, is_cpu(backend), choice));
        }
    };
    let everything = choice.suites.is_empty() && choice.circuits.is_empty();
    for &suite in if everything { Suite::value_variants() } else { choice.suites } {
        for (work, usual) in suite.rows(backend) {
            let sizes = if choice.log_sizes.is_empty() { usual } else { choice.log_sizes };
            sizes.iter().for_each(|&log_size| add(suite, &work, log_size));
        }
    }
    for folder in choice.circuits {
        add(Suite::Prove, &Work::Circuit { folder: folder.clone() }, 0);
    }
    plan
}
