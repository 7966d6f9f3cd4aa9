//! A table's expressions as a flat graph, in which operands come before their uses.

use lockstep_backend_api::ExtScalar;

/// A node of a [`Graph`].
pub type Id = usize;

/// A matrix that expressions read. Its number is its input of a row program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Columns {
    Main,
    Preprocessed,
    Periodic,
    /// The columns of LogUp, each in the extension.
    Permutation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaf {
    Cell {
        of: Columns,
        column: usize,
        next: bool,
    },
    Public(usize),
    Constant(ExtScalar),
    IsFirst,
    IsLast,
    IsTransition,
    /// A positive power of the challenge that combines a tuple.
    Beta(usize),
    /// The challenge of a lookup's bus.
    Prefix(usize),
    /// The sum of all the table's fractions.
    Terminal,
}

#[derive(Clone, Copy, Debug)]
pub enum Node<T = Id> {
    Leaf(Leaf),
    Add(T, T),
    Sub(T, T),
    Mul(T, T),
}

#[derive(Debug, Default)]
pub struct Graph(Vec<Node>);

impl Graph {
    pub fn push(&mut self, node: Node) -> Id {
        self.0.push(node);
        self.0.len() - 1
    }

    pub fn nodes(&self) -> usize {
        self.0.len()
    }

    pub fn leaf(&mut self, leaf: Leaf) -> Id {
        self.push(Node::Leaf(leaf))
    }

    /// The nodes that `roots` depend on, in order.
    fn needed(&self, roots: &[Id]) -> impl Iterator<Item = Id> + use<> {
        let mut needed = vec![false; self.0.len()];
        roots.iter().for_each(|&root| needed[root] = true);
        for (id, node) in self.0.iter().enumerate().rev() {
            if let Node::Add(a, b) | Node::Sub(a, b) | Node::Mul(a, b) = *node
                && needed[id]
            {
                (needed[a], needed[b]) = (true, true);
            }
        }
        needed.into_iter().enumerate().filter_map(|(id, needed)| needed.then_some(id))
    }

    /// The leaves that `roots` depend on.
    pub fn leaves<'a>(&'a self, roots: &[Id]) -> impl Iterator<Item = Leaf> + use<'a> {
        self.needed(roots).filter_map(|id| match self.0[id] {
            Node::Leaf(leaf) => Some(leaf),
            _ => None,
        })
    }

    /// The values of `roots`, given the value of a node from those of its operands.
    pub fn evaluate<T: Copy>(&self, roots: &[Id], mut value: impl FnMut(Node<T>) -> T) -> Vec<T> {
        let (mut values, mut places) = (Vec::new(), vec![0; self.0.len()]);
        for id in self.needed(roots) {
            let of = |operand: Id| values[places[operand]];
            let node = match self.0[id] {
                Node::Leaf(leaf) => Node::Leaf(leaf),
                Node::Add(a, b) => Node::Add(of(a), of(b)),
                Node::Sub(a, b) => Node::Sub(of(a), of(b)),
                Node::Mul(a, b) => Node::Mul(of(a), of(b)),
            };
            places[id] = values.len();
            values.push(value(node));
        }
        roots.iter().map(|&root| values[places[root]]).collect()
    }
}
