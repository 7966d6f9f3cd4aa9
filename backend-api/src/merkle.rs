//! Merkle trees over matrices of mixed height, with caps and pruned openings, as in Plonky3.

use std::cmp::Reverse;

use crate::error::require;
use crate::raw::{Merkle, Op};
use crate::{
    Buffer, Digest, Element, Encoding, Hash, Order, Pick, Queue, Result, SharedBuffer, View,
};

/// The shape of a tree.
///
/// A matrix is a sequence of items, which are its rows in the given order, and each of its leaves
/// is `rows_per_leaf` consecutive items. Matrices of one height share their leaves: a leaf is the
/// first matrix's items, then the second's, and so on. The tallest give the lowest level. A node
/// above is `H(left, right)`; on a level as long as a shorter matrix's leaves it is
/// `H(H(left, right), H(leaf))`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MerkleOptions {
    /// The hash.
    pub hash: Hash,
    /// Where item `i` of a matrix is. With `BitReversed`, values in natural order are committed as
    /// Plonky3 commits them, without being moved.
    pub order: Order,
    /// The items of a matrix in a leaf, a power of two.
    pub rows_per_leaf: usize,
    /// The nodes of the top level, a power of two.
    pub cap_len: usize,
}

impl MerkleOptions {
    /// A tree with one root, whose leaf `i` is row `i`.
    pub fn new(hash: Hash) -> Self {
        MerkleOptions { hash, order: Order::Natural, rows_per_leaf: 1, cap_len: 1 }
    }

    /// The same with another order of the rows.
    pub fn order(self, order: Order) -> Self {
        MerkleOptions { order, ..self }
    }

    /// The same with several rows to a leaf.
    pub fn rows_per_leaf(self, rows_per_leaf: usize) -> Self {
        MerkleOptions { rows_per_leaf, ..self }
    }

    /// The same with a cap of that many nodes.
    pub fn cap_len(self, cap_len: usize) -> Self {
        MerkleOptions { cap_len, ..self }
    }

    /// Checks the matrices, and returns the leaves of the tallest.
    fn check(&self, matrices: &[View<'_>]) -> Result<usize> {
        let (role, per_leaf, cap) = ("a matrix of a Merkle tree", self.rows_per_leaf, self.cap_len);
        require!(!matrices.is_empty(), "a Merkle tree needs a matrix");
        require!(
            per_leaf.is_power_of_two(),
            "a leaf has {per_leaf} rows, which is no power of two"
        );
        require!(cap.is_power_of_two(), "a cap has {cap} nodes, which is no power of two");
        let field = matrices[0].field(role)?;
        require!(self.hash.takes(field), "this {} does not hash {field}", self.hash.name());
        for matrix in matrices {
            let height = matrix.height();
            matrix.expect(role, field, height, matrix.width().max(1))?;
            require!(
                height.is_power_of_two() && height <= 1 << 31,
                "{role} has {height} rows, which is no power of two up to 2^31"
            );
            require!(
                height / per_leaf >= cap,
                "a cap of {cap} nodes is wider than {role} with {height} rows, {per_leaf} to a leaf"
            );
        }
        Ok(matrices.iter().map(View::height).max().unwrap_or(0) / per_leaf)
    }
}

#[derive(Debug)]
enum Nodes {
    Own(Buffer),
    Shared(SharedBuffer),
}

/// The digests of a tree, on a device. It does not hold its matrices.
#[derive(Debug)]
pub struct MerkleTree {
    nodes: Nodes,
    options: MerkleOptions,
    leaves: usize,
}

impl MerkleTree {
    /// The length of the lowest level.
    pub fn leaves(&self) -> usize {
        self.leaves
    }

    /// All digests, the cap first: the level of `n` nodes starts at row `n - cap_len`. Each level
    /// is in the order of the matrices' rows. So in a bit-reversed tree, the children of position
    /// `p` on a level of `n` are at `p` and `p + n` below, and neighbours read neighbours.
    pub fn nodes(&self) -> View<'_> {
        match &self.nodes {
            Nodes::Own(buffer) => buffer.view(),
            Nodes::Shared(buffer) => buffer.view(),
        }
    }

    /// The rows of `nodes` that prove some leaves.
    fn siblings(&self, leaves: &[usize]) -> Vec<u32> {
        let (mut known, mut rows, mut len) = (leaves.to_vec(), Vec::new(), self.leaves);
        known.sort_unstable();
        while len > self.options.cap_len {
            known.dedup();
            let alone = known.chunk_by(|a, b| a / 2 == b / 2).filter(|pair| pair.len() == 1);
            let start = len - self.options.cap_len;
            rows.extend(
                alone.map(|node| (start + self.options.order.position(node[0] ^ 1, len)) as u32),
            );
            known.iter_mut().for_each(|node| *node /= 2);
            len /= 2;
        }
        rows
    }
}

/// Some leaves of a tree.
#[derive(Clone, Copy, Debug)]
pub struct MerkleQuery<'a> {
    tree: &'a MerkleTree,
    matrices: &'a [View<'a>],
    leaves: &'a [usize],
}

impl<'a> MerkleQuery<'a> {
    /// Leaves of the lowest level, in any order and with repeats. `matrices` are the tree's, or
    /// some of them; a shorter one is opened at the leaf on the path.
    pub fn new(tree: &'a MerkleTree, matrices: &'a [View<'a>], leaves: &'a [usize]) -> Self {
        MerkleQuery { tree, matrices, leaves }
    }

    /// The rows to read: of each matrix, then of the nodes.
    fn rows(&self) -> Result<Vec<Vec<u32>>> {
        let MerkleQuery { tree, matrices, leaves } = *self;
        let (options, len) = (&tree.options, tree.leaves);
        require!(options.check(matrices)? <= len, "a matrix is taller than its Merkle tree");
        require!(
            leaves.iter().all(|&leaf| leaf < len),
            "a query is beyond the tree's {len} leaves"
        );
        let of_matrix = |matrix: &View<'_>| {
            let (height, per_leaf) = (matrix.height(), options.rows_per_leaf);
            let firsts = leaves.iter().map(|leaf| leaf / (len * per_leaf / height) * per_leaf);
            let items = firsts.flat_map(|first| first..first + per_leaf);
            items.map(|item| options.order.position(item, height) as u32).collect()
        };
        Ok(matrices.iter().map(of_matrix).chain([tree.siblings(leaves)]).collect())
    }
}

/// The answer to a [`MerkleQuery`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MerkleOpening {
    /// For each matrix, the stored bytes of its items in each queried leaf, in the query's order.
    pub rows: Vec<Vec<u8>>,
    /// The nodes that the paths need and do not give, from the lowest level up and from the left.
    pub siblings: Vec<Digest>,
}

impl Queue {
    /// Builds the tree of matrices of one small field, each a power of two tall.
    pub fn merkle_commit(
        &self,
        matrices: &[View<'_>],
        options: &MerkleOptions,
    ) -> Result<MerkleTree> {
        let leaves = options.check(matrices)?;
        let mut inputs: Vec<_> =
            matrices.iter().map(|&m| self.readable(m)).collect::<Result<_>>()?;
        inputs.sort_by_key(|input| Reverse(input.layout.rows));
        let nodes =
            self.alloc(Element::Digest, 2 * leaves - options.cap_len, 1, "a Merkle tree")?;
        self.submit(Op::Merkle(Merkle { inputs, options, output: self.writable(nodes.view())? }))?;
        Ok(MerkleTree { nodes: Nodes::Own(nodes), options: options.clone(), leaves })
    }

    /// Waits for the tree, then makes it usable by every queue.
    pub fn share_tree(&self, tree: MerkleTree) -> Result<MerkleTree> {
        let Nodes::Own(nodes) = tree.nodes else { return Ok(tree) };
        Ok(MerkleTree { nodes: Nodes::Shared(self.share(nodes)?), ..tree })
    }

    /// Waits for all work on this queue, then returns the tree's top level from the left.
    pub fn merkle_cap(&self, tree: &MerkleTree) -> Result<Vec<Digest>> {
        let (options, len) = (&tree.options, tree.options.cap_len);
        let mut stored = vec![Digest::default(); len];
        self.download_into(tree.nodes().rows(..len)?, stored.as_flattened_mut(), Encoding::Stored)?;
        Ok((0..len).map(|node| stored[options.order.position(node, len)]).collect())
    }

    /// Waits for all work on this queue, then answers all queries in one transfer.
    pub fn merkle_open(&self, queries: &[MerkleQuery<'_>]) -> Result<Vec<MerkleOpening>> {
        let rows: Vec<_> = queries.iter().map(MerkleQuery::rows).collect::<Result<_>>()?;
        let views = queries.iter().flat_map(|q| q.matrices.iter().copied().chain([q.tree.nodes()]));
        let picks: Vec<_> =
            views.zip(rows.iter().flatten()).map(|(v, r)| Pick::new(v, r)).collect();
        let bytes = self.gather(&picks)?;
        let mut rest = &bytes[..];
        let mut parts = picks.iter().map(|pick| rest.split_off(..pick.bytes()).unwrap_or_default());
        let answer = |query: &MerkleQuery<'_>| MerkleOpening {
            rows: parts.by_ref().take(query.matrices.len()).map(<[u8]>::to_vec).collect(),
            siblings: bytemuck::cast_slice(parts.next().unwrap_or_default()).to_vec(),
        };
        Ok(queries.iter().map(answer).collect())
    }
}
