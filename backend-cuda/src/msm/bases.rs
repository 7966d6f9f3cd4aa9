//! Resident bases. See `multiples.cu`.

use lockstep_backend_api::raw::{Handle, downcast};
use lockstep_backend_api::{Group, Operation, Result};
use sha2::{Digest, Sha256};

use super::plan::Plan;
use crate::backend::Context;
use crate::driver::Address;
use crate::kernels::Module;
use crate::launch::{Arg, Args, args};
use crate::memory::{Allocation, Matrix};
use crate::queue::Queue;
use crate::transfer;

/// An entry has 31 bits for the number of its base, in all tables together.
const MAX_POINTS: usize = 1 << 31;

/// One bit for each point, clear where it is infinity. Real keys have many such points, and
/// dropping them in the sort saves their additions.
pub(super) struct Finite {
    pub bitmap: Allocation,
    /// Bases with equal digests can share a sort.
    pub digest: [u8; 32],
}

pub(crate) struct Bases {
    _storage: Box<Handle>,
    points: Address,
    pub(super) len: usize,
    pub(super) group: Group,
    /// The tables after the first, and the plan that they are for.
    tables: Option<(Plan, Allocation)>,
    pub(super) finite: Option<Finite>,
}

impl Bases {
    pub fn new(
        queue: &Queue,
        storage: Box<Handle>,
        group: Group,
        len: usize,
        table_bytes: u64,
    ) -> Result<Self> {
        if len > MAX_POINTS {
            return Err(queue.context.unsupported(Operation::Msm, "more than 2^31 bases"));
        }
        let points = downcast::<Allocation>(&*storage)?.address;
        let mut bases = Bases { _storage: storage, points, len, group, tables: None, finite: None };
        if len > 0 {
            bases.finite = bases.mark_finite(queue)?;
            bases.tables = bases.build_tables(queue, table_bytes)?;
        }
        Ok(bases)
    }

    /// The bitmap, if it saves more than a sort of its own costs.
    fn mark_finite(&self, queue: &Queue) -> Result<Option<Finite>> {
        let words = self.len.div_ceil(32);
        let bitmap = queue.allocate(4 * words, "the bitmap of MSM bases")?;
        let launch = queue.kernel(Module::Multiples(self.group), "mark_finite")?.over(self.len);
        launch.run(queue.stream(), args![self.points, bitmap.address, self.len])?;
        let mut bytes = vec![0; 4 * words];
        transfer::download(queue, Matrix::dense(bitmap.address, 4, words, 1), &mut bytes, None)?;
        let finite: usize = bytes.iter().map(|byte| byte.count_ones() as usize).sum();
        let worthwhile = self.len - finite > self.len / 8;
        Ok(worthwhile.then(|| Finite { bitmap, digest: Sha256::digest(&bytes).into() }))
    }

    fn build_tables(&self, queue: &Queue, budget: u64) -> Result<Option<(Plan, Allocation)>> {
        let (group, len, context) = (self.group, self.len, &*queue.context);
        let bytes = len * group.point_bytes();
        let affordable = (budget.min(context.meter.available()) / bytes as u64) as usize + 1;
        let field = group.curve().scalar_field();
        let plan = Plan::best(context, field, affordable.min(MAX_POINTS / len), len);
        if plan.tables() == 1 {
            return Ok(None);
        }
        let rest = queue.allocate((plan.tables() - 1) * bytes, "precomputed multiples")?;
        let (count, doublings) = (plan.tables() as u32, plan.terms() as u32);
        let kernel = queue.kernel(Module::Multiples(group), "build_tables")?;
        let args = args![self.points, rest.address, len, count, doublings];
        kernel.over(len * group.degree()).run(queue.stream(), args)?;
        Ok(Some((plan, rest)))
    }

    /// The plan for `len` of the bases. The tables' wide windows do not pay for a few, which cut
    /// them into narrower ones or use no tables.
    pub(super) fn plan(&self, context: &Context, len: usize) -> Plan {
        let field = self.group.curve().scalar_field();
        let plain = Plan::best(context, field, 1, len);
        let tabled = self.tables.iter().flat_map(|tables| tables.0.refinements(field));
        tabled.chain([plain]).min_by_key(|plan| plan.cost(context, len)).unwrap_or(plain)
    }
}

/// As `Tables` in `curve.cuh`.
impl Arg for Bases {
    fn append_to(&self, args: &mut Args) {
        let rest = self.tables.as_ref().map_or(0, |tables| tables.1.address);
        [self.points, rest, self.len as u64].append_to(args);
    }
}
