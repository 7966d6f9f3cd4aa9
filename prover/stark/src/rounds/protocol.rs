//! A configuration as run-time values.

use lockstep_backend_api::{
    Domain, Encoding, ExtScalar, Extension, Field, Hash, MerkleOptions, Order, Poseidon2, Scalar,
};
use p3_field::{PrimeField64, TwoAdicField};
use p3_fri::FriParameters;

use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Protocol {
    pub extension: Extension,
    pub fri: FriParameters<()>,
    pub hash: Hash,
    pub cap_len: usize,
    /// The permutation of a duplex challenger.
    pub duplex: Option<Poseidon2>,
    /// The shift of every committed coset.
    pub generator: Scalar,
    /// Plonky3's root of unity of each order `2^k`.
    roots: Vec<Scalar>,
}

impl Protocol {
    /// With Keccak-256 and one root, until probes tell otherwise.
    pub fn new(extension: Extension, fri: FriParameters<()>) -> Self {
        fn constants<F: TwoAdicField + PrimeField64>(field: Field) -> (Scalar, Vec<Scalar>) {
            let scalar = |value: F| Scalar::from_u64(field, value.as_canonical_u64());
            let roots = (0..=F::TWO_ADICITY).map(F::two_adic_generator);
            (scalar(F::GENERATOR), roots.map(scalar).collect())
        }
        let (generator, roots) = match extension.base() {
            field @ Field::BabyBear => constants::<p3_baby_bear::BabyBear>(field),
            field @ Field::KoalaBear => constants::<p3_koala_bear::KoalaBear>(field),
            field => constants::<p3_goldilocks::Goldilocks>(field),
        };
        let (hash, cap_len, duplex) = (Hash::Keccak256, 1, None);
        Protocol { extension, fri, hash, cap_len, duplex, generator, roots }
    }

    /// Refuses FRI parameters, and the STARK's own bits of work, with which there is no proof.
    pub fn check(&self, work: [usize; 2]) -> Result<()> {
        let (fri, field, most) = (&self.fri, self.field(), self.most_log_rows());
        let least_one = [
            ("log_blowup", fri.log_blowup),
            ("max_log_arity", fri.max_log_arity),
            ("num_queries", fri.num_queries),
        ];
        let fri_work = [
            fri.batch_proof_of_work_bits,
            fri.commit_proof_of_work_bits,
            fri.query_proof_of_work_bits,
        ];
        let bits = work.into_iter().chain(fri_work).max().unwrap_or(0);
        Err(Error::Input(if let Some((name, _)) = least_one.iter().find(|named| named.1 == 0) {
            format!("FRI's `{name}` must be at least 1")
        } else if fri.log_blowup.saturating_add(fri.log_final_poly_len.max(2)) >= most {
            format!(
                "FRI's blowup and final polynomial leave no room in the 2^{most} points of a domain in {field}"
            )
        } else if bits >= field.modulus().bits as usize {
            format!("{field} is too small for {bits} bits of work")
        } else {
            return Ok(());
        }))
    }

    pub fn field(&self) -> Field {
        self.extension.base()
    }

    /// The columns that an element of the extension takes.
    pub fn degree(&self) -> usize {
        self.extension.degree()
    }

    pub fn blowup(&self) -> usize {
        self.fri.blowup()
    }

    /// The logarithm of the most points that a domain may have.
    pub fn most_log_rows(&self) -> usize {
        (self.roots.len() - 1).min(31)
    }

    /// How Plonky3 holds elements in memory. Its Goldilocks words may be unreduced.
    pub fn host_encoding(&self) -> Encoding {
        if self.field() == Field::Goldilocks { Encoding::Canonical } else { Encoding::Stored }
    }

    /// The root of unity whose order is a power of two.
    pub fn root(&self, order: usize) -> Scalar {
        self.roots[order.ilog2() as usize]
    }

    /// The points at which a committed matrix of that many rows holds values.
    pub fn domain(&self, rows: usize) -> Domain {
        Domain { root: self.root(rows), shift: self.generator }
    }

    pub fn scalar(&self, value: u64) -> Scalar {
        Scalar::from_u64(self.field(), value)
    }

    pub fn number(&self, value: u64) -> ExtScalar {
        ExtScalar::from_u64(self.extension, value)
    }

    /// `x^j`, a member of the extension's basis.
    pub fn basis(&self, j: usize) -> ExtScalar {
        ExtScalar::from_fn(self.extension, |i| u64::from(i == j))
    }

    /// The element with these coefficients.
    pub fn element(&self, coefficients: &[Scalar]) -> ExtScalar {
        ExtScalar::from_fn(self.extension, |j| coefficients[j].low_u64())
    }

    /// A tree's shape. A cap is never wider than the leaves.
    pub fn tree(&self, rows: usize, rows_per_leaf: usize) -> MerkleOptions {
        MerkleOptions::new(self.hash.clone())
            .order(Order::BitReversed)
            .rows_per_leaf(rows_per_leaf)
            .cap_len(self.cap_len.min(rows / rows_per_leaf))
    }
}
