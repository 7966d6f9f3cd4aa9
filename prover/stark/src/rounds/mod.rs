//! The rounds of a proof, on a device. Fields and hashes are run-time values here, so all of this
//! is compiled once, whatever the configurations and the AIRs.
//!
//! Columns stay in natural order throughout; the trees commit to them bit-reversed.

pub mod budget;
pub mod commitment;
mod coset;
mod diagnosis;
pub mod fri;
pub mod graph;
pub mod job;
pub mod key;
mod logup;
mod lowering;
pub mod opening;
pub mod protocol;
mod quotient;
pub mod table;
pub mod trace;
pub mod uniforms;

use lockstep_backend_api::Queue;

use crate::Result;

/// Work on fewer cells than this does not fill a large device.
const SMALL_CELLS: usize = 1 << 21;

/// Runs `work` on every item: the large ones in turn, which frees each one's temporaries before
/// the next, and then the small ones side by side. The results are in the items' order.
fn for_each<T, U>(
    queue: &Queue,
    items: impl IntoIterator<Item = T>,
    cells: impl Fn(&T) -> usize,
    mut work: impl FnMut(T) -> Result<U>,
) -> Result<Vec<U>> {
    let (small, large): (Vec<_>, Vec<_>) =
        items.into_iter().enumerate().partition(|(_, item)| cells(item) < SMALL_CELLS);
    let mut numbered = |(index, item)| work(item).map(|result| (index, result));
    let mut results = large.into_iter().map(&mut numbered).collect::<Result<Vec<_>>>()?;
    match small.len() {
        0 | 1 => results.extend(small.into_iter().next().map(numbered).transpose()?),
        _ => results.extend(queue.side_by_side(small, numbered)?),
    }
    results.sort_by_key(|result| result.0);
    Ok(results.into_iter().map(|result| result.1).collect())
}
