//! Merkle trees: every node, the cap, and pruned openings.

use lockstep_backend_api::ark::{ArkField, BabyBear};
use lockstep_backend_api::{
    Device, Element, Encoding, Field, Hash, LdeOptions, MerkleOptions, MerkleQuery, Operation,
    Order, Work,
};

use super::GIB;
use super::ntt::{ORDERS, any_root, evaluations};
use crate::call::{Argument, Call, Cells};
use crate::case::{List, Verdict, ensure};
use crate::frame::Placement;
use crate::oracle::{Matrix, Tree};
use crate::sample::{Rng, stored};
use crate::{Level, digest};

/// A hash of one field. Poseidon2 gets new constants in every case.
#[derive(Clone, Copy)]
pub(super) struct Scheme {
    pub name: &'static str,
    pub field: Field,
    /// The elements that one permutation absorbs.
    rate: usize,
    hash: fn(&mut Rng, Field) -> Hash,
}

type Shapes = [(usize, usize)];

impl Scheme {
    pub fn all(field: Field) -> Vec<Scheme> {
        let keccak = |name, hash| Scheme { name, field, rate: 136 / field.bytes(), hash };
        let mut all = vec![
            keccak("keccak256", |_, _| Hash::Keccak256),
            keccak("keccak256-big-endian", |_, _| Hash::Keccak256BigEndian),
            keccak("keccak-sponge", |_, _| Hash::KeccakSponge),
        ];
        if field.bytes() == 4 {
            all.extend([
                Scheme {
                    name: "poseidon2-16",
                    field,
                    rate: 8,
                    hash: |rng, field| rng.poseidon2_hash(field, 16),
                },
                Scheme {
                    name: "poseidon2-24",
                    field,
                    rate: 16,
                    hash: |rng, field| rng.poseidon2_hash(field, 24),
                },
            ]);
        }
        all
    }

    fn options(self, rng: &mut Rng) -> MerkleOptions {
        MerkleOptions::new((self.hash)(rng, self.field))
    }

    /// Adds a case that builds and opens a tree in both orders.
    fn add(self, list: &mut List, kind: &str, shapes: &Shapes, (per_leaf, cap): (usize, usize)) {
        let permutations = |&(rows, columns): &(usize, usize)| {
            rows / per_leaf * (1 + (columns * per_leaf).div_ceil(self.rate))
        };
        let permutations = shapes.iter().map(permutations).sum();
        let tiny = if self.name.starts_with("poseidon2") { 150 } else { 2500 };
        let level = Level::admitting(permutations, [tiny, 10_000, 1 << 23]);
        let level = level.max(Level::admitting(shapes.len(), [40, 40, usize::MAX]));
        let (name, shapes) =
            (format!("merkle/{}/{}/{kind}", self.field, self.name), shapes.to_vec());
        list.add(level, name, move |device, rng| {
            let options = self.options(rng).rows_per_leaf(per_leaf).cap_len(cap);
            Commitment::new(rng, self.field, &shapes).check(device, rng, &options)
        });
    }
}

/// The matrices of a tree.
struct Commitment {
    field: Field,
    inputs: Vec<Argument>,
}

impl Commitment {
    fn new(rng: &mut Rng, field: Field, shapes: &Shapes) -> Self {
        let input = |(index, &shape): (usize, &(usize, usize))| {
            let cells = rng.cells(field, shape.0 * shape.1);
            Argument::input(format!("matrix {index}"), field, shape, cells)
        };
        Commitment { field, inputs: shapes.iter().enumerate().map(input).collect() }
    }

    fn matrices(&self) -> Vec<Matrix<'_>> {
        let inputs = self.inputs.iter();
        inputs
            .map(|input| Matrix { cells: &input.after, rows: input.rows, columns: input.columns })
            .collect()
    }

    fn height(&self) -> usize {
        self.inputs.iter().map(|input| input.rows).max().unwrap_or(0)
    }

    /// Builds the tree, and opens it at each set of leaves in one transfer. Without any, it never waits.
    fn call(&self, options: MerkleOptions, queries: Vec<Vec<usize>>) -> Call {
        let (field, matrices, mut arguments) = (self.field, self.matrices(), self.inputs.clone());
        let tree = Tree::new(field, &matrices, &options);
        let column = |name, element: Element, cells: Vec<u8>| {
            Argument::output(name, element, (cells.len() / element.bytes(), 1), cells)
        };
        arguments.push(column("the nodes", Element::Digest, tree.nodes().into_flattened()));
        let (count, nodes) = (matrices.len(), arguments[matrices.len()].rows);
        if !queries.is_empty() {
            let rows: Vec<_> = queries.iter().flat_map(|leaves| tree.opened_rows(leaves)).collect();
            let siblings: Vec<_> =
                queries.iter().flat_map(|leaves| tree.siblings(leaves)).collect();
            arguments.extend([
                column("the cap", Element::Digest, tree.cap().concat()),
                column("the opened rows", field.into(), rows.concat()),
                column("the siblings", Element::Digest, siblings.concat()),
            ]);
        }
        let width = matrices.iter().map(|matrix| matrix.columns).sum();
        let work = vec![Work::new(Operation::Merkle, field, self.height(), width)];
        let call = Call::new(work, arguments, move |queue, views| {
            let (matrices, outputs) = views.split_at(count);
            let tree = queue.merkle_commit(matrices, &options)?;
            queue.copy(tree.nodes(), outputs[0])?;
            let &[_, cap, rows, siblings] = outputs else { return Ok(()) };
            queue.upload(cap, queue.merkle_cap(&tree)?.as_flattened(), Encoding::Stored)?;
            let queries: Vec<_> =
                queries.iter().map(|leaves| MerkleQuery::new(&tree, matrices, leaves)).collect();
            let openings = queue.merkle_open(&queries)?;
            let opened: Vec<_> = openings.iter().map(|opening| opening.rows.concat()).collect();
            queue.upload(rows, &opened.concat(), Encoding::Stored)?;
            let opened: Vec<_> = openings.iter().map(|opening| opening.siblings.concat()).collect();
            queue.upload(siblings, &opened.concat(), Encoding::Stored)
        });
        call.allocating(Element::Digest, nodes)
    }

    fn check(&self, device: &Device, rng: &mut Rng, options: &MerkleOptions) -> Verdict {
        let leaves = self.height() / options.rows_per_leaf;
        let mut placements = [Placement::Dense, Placement::Strided];
        placements.rotate_left(rng.below(2));
        for (order, placement) in ORDERS.into_iter().zip(placements) {
            let [one, other] = [(); 2].map(|()| rng.below(leaves));
            let repeats = vec![one, leaves - 1, other, one, 0, (one ^ 1) % leaves, other];
            let queries =
                vec![repeats, vec![other], Vec::new(), (0..leaves.min(8)).rev().collect()];
            let verdict = self.call(options.clone().order(order), queries).check(device, placement);
            verdict.map_err(|stop| stop.during(format!("{order:?}")))?;
        }
        Ok(())
    }
}

pub(super) fn add(list: &mut List, field: Field) {
    for (turn, scheme) in Scheme::all(field).into_iter().enumerate() {
        let (rate, plain) = (scheme.rate, (1, 1));
        let boundaries = [rate, 2 * rate, 3 * rate].into_iter().flat_map(|end| end - 2..=end + 2);
        for width in [1, 2, 3].into_iter().chain(boundaries).chain([2633]) {
            scheme.add(list, &format!("width/{width}"), &[(4, width)], plain);
        }
        // Above 2^16 the hashes take turns.
        for log in (0..=21usize).filter(|log| *log <= 16 || log % 5 == (turn + field.bytes()) % 5) {
            scheme.add(list, &format!("size/2^{log}"), &[(1 << log, 1 + log % 3)], plain);
        }
        for top in [16, 1024, 1 << 16] {
            let mut add = |kind, shapes: &Shapes, leaf_and_cap| {
                scheme.add(list, &format!("{kind}/{top}"), shapes, leaf_and_cap);
            };
            // A block, and a lane of two words, may straddle matrices.
            add("one-height", &[(top, 1), (top, rate - 2), (top, 3), (top, rate + 1)], plain);
            let every: Vec<_> =
                (0..=top.ilog2()).map(|log| (1 << log, 1 + log as usize % 3)).collect();
            add("every-height", &every, plain);
            let mixed = [(top / 4, rate), (top, 3), (top / 8, 2), (top / 4, 1), (top, 2)];
            add("mixed-heights", &mixed, plain);
            add("mixed-heights-to-cap", &mixed, (1, top / 8));
            add("mixed-heights-2-to-a-leaf", &mixed, (2, 1));
            add("far-apart-heights", &[(2, 5), (top, 1)], (1, 2));
            add("cap-of-4", &[(top, 2)], (1, 4));
            add("cap-of-all", &[(top, 2)], (1, top));
            add("4-to-a-leaf", &[(top, 3)], (4, 2));
            add("8-to-a-leaf", &[(top, 3), (top, rate / 8)], (8, 1));
        }
        scheme.add(list, "one-leaf/64", &[(64, 3), (64, 1)], (64, 1));
        scheme.add(list, "wide/1024x2633", &[(1024, 2633)], plain);
        for count in [40, if turn % 3 == 0 { 1100 } else { 130 }] {
            let many: Vec<_> = (0..count).map(|index| (4 >> (index % 3), 1 + index % 2)).collect();
            scheme.add(list, &format!("matrices/{count}"), &many, plain);
        }
    }
    if field.bytes() == 4 {
        for rounds @ (full, partial) in [(6, 0), (6, 1), (10, 7), (12, 64)] {
            let name = format!("merkle/{field}/poseidon2-rounds/{full}-and-{partial}");
            list.add(Level::Tiny, name, move |device, rng| {
                [16, 24].into_iter().try_for_each(|width| {
                    let sponge = rng.poseidon2(field, width, rounds);
                    let options = MerkleOptions::new(Hash::poseidon2(
                        sponge,
                        rng.poseidon2(field, 16, rounds),
                    )?);
                    Commitment::new(rng, field, &[(4, 19)]).check(device, rng, &options)
                })
            });
        }
    }
    list.add(Level::Tiny, format!("merkle/{field}/keccak256/shared"), move |device, rng| {
        shared(device, rng, field)
    });
    if field == Field::BabyBear {
        list.call(
            Level::Large,
            format!("merkle/{field}/keccak256/after-lde/beyond-2^32-cells"),
            beyond_32_bits::<BabyBear>,
        )
        .needs(24 * GIB, GIB);
    }
}

pub(super) fn typical(rng: &mut Rng, scheme: Scheme, rows: usize) -> Call {
    let options = scheme.options(rng).order(Order::BitReversed).cap_len(2);
    Commitment::new(rng, scheme.field, &[(rows / 4, 2), (rows, 3)]).call(options, Vec::new())
}

/// A tree outlives its queue, and another opens one of its matrices.
fn shared(device: &Device, rng: &mut Rng, field: Field) -> Verdict {
    let commitment = Commitment::new(rng, field, &[(32, 2), (8, 3)]);
    let (matrices, options) =
        (commitment.matrices(), MerkleOptions::new(Hash::Keccak256).cap_len(2));
    let (expected, queue, mut buffers) =
        (Tree::new(field, &matrices, &options), device.queue()?, Vec::new());
    for matrix in &matrices {
        let buffer = queue.alloc(field, matrix.rows, matrix.columns, "a matrix")?;
        queue.upload(buffer.view(), matrix.cells, Encoding::Stored)?;
        buffers.push(queue.share(buffer)?);
    }
    let views = [buffers[0].view(), buffers[1].view()];
    let tree = queue.share_tree(queue.merkle_commit(&views, &options)?)?;
    drop(queue);
    let (queue, leaves) = (device.queue()?, [30, 5]);
    let cap = queue.merkle_cap(&tree)?;
    let opening = queue.merkle_open(&[MerkleQuery::new(&tree, &views[1..], &leaves)])?.remove(0);
    digest::record(&[cap.concat(), opening.rows.concat(), opening.siblings.concat()].concat());
    ensure!(cap == expected.cap(), "the cap differs");
    ensure!(opening.rows == expected.opened_rows(&leaves)[1..], "the opened rows differ");
    ensure!(opening.siblings == expected.siblings(&leaves), "the siblings differ");
    Ok(())
}

/// Extends and commits a matrix whose columns repeat with a prime period, so that an index that
/// wraps reads another column. Only its tree and some rows leave the device.
fn beyond_32_bits<F: ArkField>(rng: &mut Rng) -> Call {
    let (rows, len, period, columns) = (1 << 17, 1 << 20, 7, 4133);
    let (coefficients, root) = (rng.elements::<F>(rows * period), any_root::<F>(rng, len));
    let input = evaluations(&coefficients, rows, (root.pow([(len / rows) as u64]), F::ONE), rows);
    let cells = Cells::new(stored(&evaluations(&coefficients, rows, (root, F::GENERATOR), len)));
    let options = MerkleOptions::new(Hash::Keccak256).order(Order::BitReversed);
    let (matrices, leaves) = ([Matrix { cells: &cells, rows: len, columns }], [len - 1, 12_345]);
    let tree = Tree::new(F::FIELD, &matrices, &options);
    let arguments = vec![
        Argument::input("the input", F::FIELD, (rows, columns), stored(&input)),
        Argument::output(
            "the nodes",
            Element::Digest,
            (2 * len - 1, 1),
            tree.nodes().into_flattened(),
        ),
        Argument::output(
            "the opened rows",
            F::FIELD,
            (columns, 2),
            tree.opened_rows(&leaves).concat(),
        ),
    ];
    let work = [Operation::Lde, Operation::Merkle]
        .map(|operation| Work::new(operation, F::FIELD, len, columns));
    Call::new(work.to_vec(), arguments, move |queue, views| {
        let extended = queue.alloc(F::FIELD, len, columns, "the extension")?;
        queue.lde(views[0], extended.view(), LdeOptions::new(root.into(), F::GENERATOR.into()))?;
        let matrices = [extended.view()];
        let tree = queue.merkle_commit(&matrices, &options)?;
        queue.copy(tree.nodes(), views[1])?;
        let opening = queue.merkle_open(&[MerkleQuery::new(&tree, &matrices, &leaves)])?.remove(0);
        queue.upload(views[2], &opening.rows.concat(), Encoding::Stored)
    })
}
