//! The sums of a key whose points do not fit the device.
//!
//! Every proof reads the points anew, a piece at a time. A second queue loads the next piece while
//! the proof's own sums this one, so the device holds two.

use lockstep_backend_api::{Group, MsmTask, Queue, Scalar, View};

use crate::queries::{G1_SUMS, Piece, Queries, Sums};
use crate::{Result, Zkey, budget};

pub(crate) fn sums(
    queue: &Queue,
    zkey: &Zkey,
    wires: View<'_>,
    quotient: View<'_>,
) -> Result<Sums> {
    let (curve, count) = (zkey.curve(), budget::pieces(&zkey.shape));
    let g1 = queue.alloc(Group::G1(curve), count, G1_SUMS, "partial sums in G1")?;
    let g2 = queue.alloc(Group::G2(curve), count, 1, "partial sums in G2")?;
    let loader = queue.device().queue()?;
    for index in 0..count {
        let queries = Queries::load(&loader, zkey, Piece { index, count }, 0)?;
        // The queue holds on to the piece before until it has been waited for.
        queue.finish()?;
        let outputs = [g1.view().rows(index..=index)?, g2.view().rows(index..=index)?];
        queries.enqueue(queue, [wires, quotient], outputs)?;
    }

    let field = curve.scalar_field();
    let ones = queue.upload_scalars(field, &vec![Scalar::from_u64(field, 1); count], "ones")?;
    let (g1, g2) = (queue.bases(g1, 0)?, queue.bases(g2, 0)?);
    Sums::collect(queue, curve, |[in_g1, in_g2]| {
        let mut tasks = vec![MsmTask::new(ones.view(), &g2, in_g2)];
        for sum in 0..G1_SUMS {
            let task = MsmTask::new(ones.view(), &g1, in_g1.column(sum)?);
            tasks.push(task.window(sum * count, count));
        }
        Ok(queue.msm(&tasks)?)
    })
}
