//! The parameters of ICICLE's MSM.

use lockstep_backend_api::Group;

use crate::backend::cores;
use crate::library::Setting;

/// The widest digit. Wider ones gain little, and slow skewed scalars badly.
const MOST_WIDTH: u32 = 20;

/// On a card, one addition by one thread takes as long as this many at full rate.
const LATENCY: f64 = 20_000.0;

/// How scalars are cut into digits, and how many digits of a scalar share one set of buckets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    bits: u32,
    /// ICICLE's `c`.
    pub width: u32,
    /// The points that each base has in its table, itself included.
    pub multiples: u32,
}

impl Plan {
    pub fn new(group: Group, width: u32, multiples: u32) -> Self {
        Plan { bits: group.curve().scalar_field().modulus().bits, width, multiples }
    }

    fn digits(self) -> u32 {
        self.bits.div_ceil(self.width)
    }

    fn sets(self) -> u32 {
        self.digits().div_ceil(self.multiples)
    }

    /// The doublings from each multiple to the next. Plans that agree on it share a table.
    fn shift(self) -> u32 {
        self.width * self.sets()
    }

    pub fn buckets(self) -> usize {
        (self.sets() as usize) << self.width
    }

    /// A generous bound on what the CUDA backend allocates: its lists of digits, its buckets in the
    /// course of their reduction, and the parts of large ones.
    pub fn card_bytes(self, point_bytes: usize, len: usize, batch: usize) -> u64 {
        let entries = len * self.digits() as usize * batch;
        let parts = entries / ((len >> self.width) * self.multiples as usize).max(1);
        (32 * entries + point_bytes * (4 * self.buckets() * batch + parts) + (64 << 20)) as u64
    }

    fn widths(self) -> impl Iterator<Item = Plan> {
        (4..=MOST_WIDTH).map(move |width| Plan { width, ..self })
    }

    /// The fastest plan for all of `len` bases, with at most that many multiples of each.
    pub fn for_table(group: Group, is_cpu: bool, len: usize, most: u64) -> Plan {
        let widths = Plan::new(group, 0, 1).widths();
        let plans = widths.flat_map(|plan| {
            let most = most.min(plan.digits().into()) as u32;
            (1..=most).map(move |multiples| Plan { multiples, ..plan })
        });
        fastest(plans, is_cpu, len)
    }

    /// The fastest plan for a window of `len` bases of this plan's table.
    pub fn for_window(self, is_cpu: bool, len: usize) -> Plan {
        let fits = |plan: &Plan| self.multiples == 1 || plan.shift() == self.shift();
        fastest(self.widths().filter(fits), is_cpu, len)
    }

    /// Roughly the time of a sum, in mixed additions.
    fn cost(self, is_cpu: bool, len: usize) -> f64 {
        let (additions, buckets) = (len as f64 * f64::from(self.digits()), self.buckets() as f64);
        if is_cpu {
            // Digits are signed, and each thread has its own buckets.
            return additions + 0.7 * buckets * (self.threads(len) + 1) as f64;
        }
        // A thread adds up a bucket, unless that is large. The top digit may have few values.
        let ordinary = additions / buckets;
        let top = (len >> (self.bits - (self.digits() - 1) * self.width - 1)) as f64;
        let large = (len >> self.width) as f64 * f64::from(self.multiples * self.large_factor());
        let longest = ordinary + if large > 0.0 && top > large { 100.0 } else { top };
        // With more buckets than scalars, no bucket counts as large, however skewed they are.
        let risk = if large == 0.0 { len as f64 / 64.0 } else { 0.0 };
        let doublings = 2.5 * f64::from(self.shift());
        additions.max(LATENCY * longest) + 3.0 * buckets + LATENCY * (doublings + risk)
    }

    /// The CPU backend miscounts its segments unless each thread has 16 buckets.
    fn threads(self, len: usize) -> usize {
        (len / 256).min(self.buckets() / 128).clamp(1, cores())
    }

    /// How many times the average a bucket must hold to be split among threads.
    ///
    /// The CUDA backend packs the number of such a bucket and that of its part into 32 bits, and
    /// adds the wrong points if they do not fit. This is the least factor, from ICICLE's default
    /// on, at which they fit for any scalars.
    fn large_factor_for(self, batch: usize) -> u32 {
        // The average is rounded down, so just under two scalars to a bucket is the worst case.
        let (len, average) = ((2u64 << self.width) - 1, u64::from(self.multiples));
        let entries = len * u64::from(self.digits()) * batch as u64;
        let fits = |factor: &u32| {
            (1..32).all(|bucket_bits| {
                let others = (u64::from(*factor) * average + 1) << (bucket_bits - 1);
                let largest = entries.saturating_sub(others).min(len * average);
                others >= entries || largest.div_ceil(average) + 1 < 1 << (32 - bucket_bits)
            })
        };
        (0..24).map(|doublings| 10 << doublings).find(fits).unwrap_or(10 << 24)
    }

    fn large_factor(self) -> u32 {
        self.large_factor_for(1)
    }

    pub fn setting(self, is_cpu: bool, len: usize, batch: usize) -> Setting {
        match is_cpu {
            true => Setting::Threads(self.threads(len)),
            false => Setting::LargeBucketFactor(self.large_factor_for(batch)),
        }
    }
}

fn fastest(plans: impl Iterator<Item = Plan>, is_cpu: bool, len: usize) -> Plan {
    // The CPU backend needs 16 buckets in all, of which signed digits use half.
    let plans = plans.filter(|plan| !is_cpu || plan.buckets() >= 64);
    let costs = plans.map(|plan| (plan.cost(is_cpu, len), plan));
    costs.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a table suits its own plan").1
}

#[cfg(test)]
mod tests {
    use lockstep_backend_api::Curve;

    use super::*;

    const GROUP: Group = Group::G1(Curve::Bn254);

    #[test]
    fn every_window_of_a_table_keeps_its_shift() {
        for (is_cpu, most) in [(false, 2), (false, 7), (false, 99), (true, 3), (true, 99)] {
            for len in (0..=26).map(|log| 1 << log) {
                let table = Plan::for_table(GROUP, is_cpu, len, most);
                assert!(u64::from(table.multiples) <= most);
                for window in [1, len / 3 + 1, len] {
                    let plan = table.for_window(is_cpu, window);
                    assert_eq!(plan.multiples, table.multiples);
                    assert!(plan.multiples == 1 || plan.shift() == table.shift());
                }
            }
        }
    }

    #[test]
    fn the_parts_of_large_buckets_can_be_numbered() {
        // Half of 2^24 scalars are 1. The top digits of the rest fill 12,388 buckets with 677 each,
        // so by default 14 bits of buckets meet 19 bits of parts.
        let average = 16;
        assert!(Plan::new(GROUP, 20, 1).large_factor() * average > 677);
        assert_eq!(Plan::new(GROUP, 12, 1).large_factor(), 10);
    }
}
