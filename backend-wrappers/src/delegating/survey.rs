//! Finding out what a backend would delegate.

use lockstep_backend_api::{Device, Element, Field, Group, Operation, Result, Work};

use super::supported;

/// The size at which a backend is asked.
const ROWS: usize = 1 << 10;

/// The elements that an operation is defined on.
fn elements(operation: Operation) -> Vec<Element> {
    use Operation::*;
    let fields = |fields: &[Field]| fields.iter().copied().map(Element::Field).collect();
    let points = Group::ALL.iter().copied().map(Element::Point).collect();
    match operation {
        Transfer | Clear | Copy => {
            [fields(Field::ALL), points, vec![Element::U32, Element::Digest]].concat()
        }
        Gather => vec![Element::U32],
        Msm | FixedBase => points,
        InverseExtension | Merkle | Fold | Barycentric | Deep | Grind => fields(Field::SMALL),
        _ => fields(Field::ALL),
    }
}

/// What an unwrapped device lacks, and [`Delegating`](super::Delegating) would run on `cpu`.
/// [`Operation::Transfer`] stands for an element that it cannot hold.
///
/// This asks the device to plan each operation, which may compile kernels. A plan does not show
/// what a backend lacks only for some hash, option or size.
pub fn lacking(device: &Device) -> Result<Vec<(Operation, Element)>> {
    let (queue, mut lacking) = (device.queue()?, Vec::new());
    for &operation in [Operation::Transfer].iter().chain(Operation::ALL) {
        for element in elements(operation) {
            let answer = match operation {
                Operation::Transfer => queue.alloc(element, 1, 1, "a probe").map(drop),
                _ => device.plan(&[Work::new(operation, element, ROWS, 1)]).map(drop),
            };
            if supported(answer)?.is_none() {
                lacking.push((operation, element));
            }
        }
    }
    Ok(lacking)
}
