//! Reading scattered rows in one transfer.

use crate::error::require;
use crate::raw::{self, Gather, Op};
use crate::{Element, Encoding, Queue, Result, View};

/// Some rows of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Pick<'a> {
    input: View<'a>,
    rows: &'a [u32],
}

impl<'a> Pick<'a> {
    /// Those rows of `input`, in any order and with repeats.
    pub fn new(input: View<'a>, rows: &'a [u32]) -> Self {
        Pick { input, rows }
    }

    /// The bytes of all the rows.
    pub fn bytes(&self) -> usize {
        self.rows.len().saturating_mul(self.input.width() * self.input.element().bytes())
    }
}

impl Queue {
    /// Waits for all work on this queue, then returns the stored bytes of each pick's rows in turn,
    /// row after row.
    pub fn gather(&self, picks: &[Pick<'_>]) -> Result<Vec<u8>> {
        let mut checked = Vec::with_capacity(picks.len());
        for &Pick { input, rows } in picks {
            let (height, needed) =
                (input.height(), rows.iter().max().map_or(0, |&r| r as usize + 1));
            require!(needed <= height, "row {} of a view that has {height}", needed - 1);
            checked.push(raw::Pick { input: self.readable(input)?, rows });
        }
        let bytes = picks.iter().map(Pick::bytes).fold(0, usize::saturating_add);
        let packed = self.alloc(Element::U32, bytes / 4, 1, "gathered rows")?;
        self.submit(Op::Gather(Gather { picks: checked, output: self.writable(packed.view())? }))?;
        self.download(packed.view(), Encoding::Stored)
    }
}
