//! Rows: Lockstep against the best peer, the ceiling and the target.

use std::fmt;

use crate::card;
use crate::plan::{is_cpu, is_cuda};
use crate::results::{Machine, Record, Timing};
use crate::work::{Air, Hash, Msm, Side, Witness, Work};

/// A peer's recorded figure stays beside its measured one if that is this much slower.
const SUSPICIOUS: f64 = 1.05;

/// The records of one work at one size on one machine. There is at least one.
#[derive(Clone, Copy)]
pub struct Row<'a>(pub &'a [Record]);

pub struct Rival<'a> {
    pub name: String,
    pub ms: f64,
    pub same_run: bool,
    pub timing: Option<&'a Timing>,
}

impl Rival<'_> {
    pub fn mark(&self) -> &'static str {
        if self.same_run { "" } else { "*" }
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At least so many times as fast as the best peer.
    Ratio(f64),
    /// At least this share of the ceiling.
    Share(f64),
    /// At most so many milliseconds.
    Time(f64),
    /// At least so many GB a second.
    Rate(f64),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Target::Ratio(ratio) => write!(f, "{ratio}x"),
            Target::Share(share) => write!(f, "{:.0}%", share * 100.0),
            Target::Time(ms) => write!(f, "{ms} ms"),
            Target::Rate(rate) => write!(f, "{rate} GB/s"),
        }
    }
}

/// The rows of each machine.
pub fn by_machine(records: &[Record]) -> impl Iterator<Item = (&Machine, Vec<Row<'_>>)> {
    records.chunk_by(|a, b| a.machine == b.machine).map(|records| {
        let rows = records.chunk_by(|a, b| (&a.work, a.log_size) == (&b.work, b.log_size));
        (&records[0].machine, rows.map(Row).collect())
    })
}

/// Each work that Lockstep did, with its sizes in rising order.
pub fn by_work<'a>(rows: &[Row<'a>]) -> Vec<Vec<(Row<'a>, &'a Timing)>> {
    let timed: Vec<_> = rows.iter().filter_map(|&row| Some((row, row.ours()?))).collect();
    timed.chunk_by(|a, b| a.0.work() == b.0.work()).map(<[_]>::to_vec).collect()
}

impl<'a> Row<'a> {
    pub fn work(self) -> &'a Work {
        &self.0[0].work
    }

    pub fn log_size(self) -> u32 {
        self.0[0].log_size
    }

    pub fn label(self) -> String {
        self.work().label(self.log_size())
    }

    fn machine(self) -> &'a Machine {
        &self.0[0].machine
    }

    pub fn lockstep(self) -> Option<&'a Record> {
        self.0.iter().find(|record| record.side == Side::Lockstep)
    }

    pub fn ours(self) -> Option<&'a Timing> {
        self.lockstep()?.timing()
    }

    /// Every checked side but Lockstep as it is.
    pub fn others(self) -> impl Iterator<Item = (Side, Rival<'a>)> {
        let run = self.lockstep().map(|record| &record.run);
        self.0.iter().filter(|record| record.side != Side::Lockstep).filter_map(move |record| {
            let (name, timing) = (record.side.to_string(), record.timing());
            let same_run = run == Some(&record.run);
            Some((record.side, Rival { name, ms: timing?.median_ms, same_run, timing }))
        })
    }

    /// The peers, the fastest first.
    pub fn rivals(self) -> Vec<Rival<'a>> {
        let peers = self.others().filter(|(side, _)| matches!(side, Side::Peer(_)));
        let mut rivals: Vec<_> = peers.map(|(_, rival)| rival).collect();
        for (name, ms) in card::recorded(self.machine(), self.work(), self.log_size()) {
            if !rivals.iter().any(|rival| rival.name == name && rival.ms < ms * SUSPICIOUS) {
                rivals.push(Rival { name: name.into(), ms, same_run: false, timing: None });
            }
        }
        rivals.sort_by(|one, other| one.ms.total_cmp(&other.ms));
        rivals
    }

    /// How many times as fast as the best peer Lockstep is, and that peer.
    pub fn ratio(self) -> Option<(f64, Rival<'a>)> {
        let best = self.rivals().into_iter().next()?;
        Some((best.ms / self.ours()?.median_ms, best))
    }

    pub fn share(self) -> Option<(f64, &'static str)> {
        let (floor, name) = card::floor(self.machine(), self.work(), self.log_size())?;
        Some((floor / self.ours()?.median_ms, name))
    }

    /// Whether the targets for a card apply.
    pub fn is_on_target_card(self) -> bool {
        is_cuda(&self.machine().backend) && card::is_h100(self.machine())
    }

    pub fn target(self) -> Option<Target> {
        use Target::*;
        if is_cpu(&self.machine().backend) {
            return Some(match self.work() {
                Work::Msm(_) => Ratio(1.0),
                Work::Stark { .. } | Work::Lde { .. } | Work::Merkle { .. } => Ratio(1.3),
                Work::Prove { .. } if self.machine().processor.ends_with("ifma") => Ratio(4.0),
                Work::Prove { .. } => Ratio(2.0),
                _ => return None,
            });
        }
        Some(match (self.work(), self.log_size()) {
            _ if !self.is_on_target_card() => return None,
            (Work::Msm(Msm { tables: true, .. }) | Work::Ntt { .. }, _) => Ratio(1.0),
            (Work::Lde { .. }, _) => Ratio(1.5),
            (Work::Merkle { hash: Hash::Keccak, .. }, 22) => Share(0.8),
            (Work::Fold, 24) => Share(0.6),
            (Work::Upload, 27) => Rate(25.0),
            (Work::Groth16 { witness: Witness::Dense }, 20) => Time(35.0),
            (Work::Groth16 { witness: Witness::Bits }, 20) => Time(18.0),
            (Work::Prove { .. }, 20) => Time(1e3),
            (Work::Stark { air: Air::Fibonacci | Air::Lookup }, 22) => Ratio(60.0),
            (Work::Stark { air: Air::Keccak }, 17) => Ratio(30.0),
            (Work::Cold, 20) => Time(30e3),
            _ => return None,
        })
    }

    /// `None` if a figure that the target needs is missing.
    pub fn meets(self, target: Target) -> Option<bool> {
        let ours = self.ours()?;
        Some(match target {
            Target::Ratio(least) => self.ratio()?.0 >= least,
            Target::Share(least) => self.share()?.0 >= least,
            Target::Time(most) => ours.median_ms <= most,
            Target::Rate(least) => ours.figure("h2d_bytes")? / ours.median_ms / 1e6 >= least,
        })
    }
}
