//! FRI: folding the reduced openings, and answering the queries.

use lockstep_backend_api::{
    Buffer, Digest, Encoding, ExtScalar, MerkleOpening, MerkleQuery, MerkleTree, NttOptions, Queue,
    View,
};

use super::commitment::Commitment;
use super::protocol::Protocol;
use crate::Result;

/// One layer's answer to all queries.
pub struct Step {
    /// For each query, the stored bytes of the other values in its leaf.
    pub siblings: Vec<Vec<u8>>,
    pub path: Vec<Digest>,
}

pub struct Fri<'a> {
    protocol: &'a Protocol,
    /// The inputs that the folds have yet to reach, from the shortest up.
    waiting: Vec<Buffer>,
    /// The tallest input, then the result of each fold.
    layers: Vec<Buffer>,
    trees: Vec<MerkleTree>,
}

impl<'a> Fri<'a> {
    /// Takes at least one column of the extension, from the shortest up.
    pub fn new(protocol: &'a Protocol, mut inputs: Vec<Buffer>) -> Self {
        let layers = inputs.pop().into_iter().collect();
        Fri { protocol, waiting: inputs, layers, trees: Vec::new() }
    }

    /// The logarithms of the heights that are still to be folded, from the tallest down.
    pub fn log_heights(&self) -> Vec<usize> {
        let columns = self.waiting.iter().chain(self.layers.last()).rev();
        columns.map(|column| column.view().height().ilog2() as usize).collect()
    }

    fn last(&self) -> View<'_> {
        self.layers[self.layers.len() - 1].view()
    }

    /// Commits to the last layer, with the values that fold into one in a leaf.
    pub fn commit(&mut self, queue: &Queue, log_arity: usize) -> Result<Vec<Digest>> {
        let options = self.protocol.tree(self.last().height(), 1 << log_arity);
        let tree = queue.merkle_commit(&[self.last()], &options)?;
        let cap = queue.merkle_cap(&tree)?;
        self.trees.push(tree);
        Ok(cap)
    }

    /// Folds the last layer, and adds the input of the new height if there is one.
    pub fn fold(&mut self, queue: &Queue, log_arity: usize, beta: ExtScalar) -> Result<()> {
        let (protocol, from) = (self.protocol, self.last().height());
        let to = from >> log_arity;
        let addend = self.waiting.pop_if(|input| input.view().height() == to);
        let folded = queue.alloc(protocol.field(), to, protocol.degree(), "a FRI layer")?;
        let added = addend.as_ref().map(Buffer::view);
        queue.fold(self.last(), protocol.root(from), beta, added, folded.view())?;
        self.layers.push(folded);
        Ok(())
    }

    /// The stored bytes of the last layer's coefficients, one column of the base field at a time.
    pub fn final_polynomial(&self, queue: &Queue) -> Result<Vec<u8>> {
        let (last, len) = (self.last(), self.protocol.fri.final_poly_len());
        if len > 1 {
            queue.ntt(last, NttOptions::inverse(self.protocol.root(last.height())))?;
        }
        Ok(queue.download(last.rows(..len)?, Encoding::Stored)?)
    }

    /// Opens the commitments and the layers at leaves of the tallest input, in one transfer.
    pub fn answer(
        self,
        queue: &Queue,
        commitments: &[&Commitment],
        queries: &[usize],
    ) -> Result<(Vec<MerkleOpening>, Vec<Step>)> {
        let inputs = commitments.iter().map(|commitment| {
            (&commitment.tree, commitment.matrices.iter().map(|m| m.lde.view()).collect())
        });
        let layers = self.trees.iter().zip(&self.layers).map(|(t, layer)| (t, vec![layer.view()]));
        let rows = self.layers[0].view().height();
        let places = |len: usize| queries.iter().map(move |query| query / (rows / len));
        let wanted: Vec<(_, Vec<_>, Vec<_>)> = inputs
            .chain(layers)
            .map(|(tree, views)| (tree, views, places(tree.leaves()).collect()))
            .collect();
        let wanted: Vec<_> =
            wanted.iter().map(|(tree, views, at)| MerkleQuery::new(tree, views, at)).collect();
        let mut inputs = queue.merkle_open(&wanted)?;

        let value = self.protocol.degree() * self.protocol.field().bytes();
        let step = |(opening, layer): (MerkleOpening, &Buffer)| {
            let leaves = opening.rows[0].chunks_exact(opening.rows[0].len() / queries.len());
            let others = |(leaf, place): (&[u8], usize)| {
                let own = place * value % leaf.len();
                [&leaf[..own], &leaf[own + value..]].concat()
            };
            let siblings = leaves.zip(places(layer.view().height())).map(others).collect();
            Step { siblings, path: opening.siblings }
        };
        let steps = inputs.drain(commitments.len()..).zip(&self.layers).map(step).collect();
        Ok((inputs, steps))
    }
}
