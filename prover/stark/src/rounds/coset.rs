//! The columns that constraints read beside the committed ones, on one coset.

use lockstep_backend_api::{Buffer, Encoding, LdeOptions, NttOptions, Queue, Scalar, SharedBuffer};

use super::protocol::Protocol;
use super::table::Table;
use super::uniforms::plain_bytes;
use crate::Result;

/// The points `shift * w^i`, with [`Table::chunks_per_coset`] of them for each of the `n` rows.
/// `Z(x)` is `x^n - 1`.
#[derive(Clone, Debug)]
pub struct Coset {
    /// `Z(x) / (x - 1)`, and `x`.
    pub selectors: SharedBuffer,
    /// One period of `1 / Z(x)`, with 1 where `Z` vanishes.
    pub vanishing: SharedBuffer,
    /// One period of the periodic columns.
    pub periodic: Option<SharedBuffer>,
}

impl Coset {
    /// `like` is the same coset for another table of the same height and chunks.
    pub fn new(
        queue: &Queue,
        protocol: &Protocol,
        table: &Table,
        shift: Scalar,
        like: Option<&Coset>,
    ) -> Result<Self> {
        let (height, per_row) = (table.height, table.chunks_per_coset(protocol));
        let periodic = periodic_columns(queue, protocol, table)?.map(|columns| -> Result<_> {
            let (period, width) = (table.period(), table.periodic.len());
            let extended =
                queue.alloc(protocol.field(), period * per_row, width, "periodic columns")?;
            let shift = shift.pow((height / period) as u64);
            let options = LdeOptions::new(protocol.root(period * per_row), shift);
            queue.lde(columns.view(), extended.view(), options)?;
            Ok(queue.share(extended)?)
        });
        let periodic = periodic.transpose()?;
        if let Some(like) = like {
            return Ok(Coset { periodic, ..like.clone() });
        }

        let (one, root) = (protocol.scalar(1), protocol.root(height * per_row));
        let selectors = queue.alloc(protocol.field(), height * per_row, 2, "selectors")?;
        // Z(x) / (x - 1) has n coefficients, all 1.
        let first = selectors.view().column(0)?;
        queue.powers(one, one, first.rows(..height)?)?;
        queue.clear(first.rows(height..)?)?;
        queue.ntt(first, NttOptions::forward(root).coset(shift))?;
        queue.powers(shift, root, selectors.view().column(1)?)?;

        let inverse = |point: usize| {
            let power = (shift * root.pow(point as u64)).pow(height as u64);
            if power.is_one() { one } else { protocol.scalar(power.low_u64() - 1).inverse() }
        };
        let inverses: Vec<_> = (0..per_row).map(inverse).collect();
        let vanishing = queue.upload_scalars(protocol.field(), &inverses, "selectors")?;
        Ok(Coset {
            selectors: queue.share(selectors)?,
            vanishing: queue.share(vanishing)?,
            periodic,
        })
    }
}

/// A table's periodic columns on its first rows, up to the longest period.
pub fn periodic_columns(
    queue: &Queue,
    protocol: &Protocol,
    table: &Table,
) -> Result<Option<Buffer>> {
    let (period, width) = (table.period(), table.periodic.len());
    if width == 0 {
        return Ok(None);
    }
    let words = table.periodic.iter().flat_map(|column| column.iter().cycle().take(period));
    let columns = queue.alloc(protocol.field(), period, width, "periodic columns")?;
    queue.upload(columns.view(), &plain_bytes(protocol, words.copied()), Encoding::Canonical)?;
    Ok(Some(columns))
}
