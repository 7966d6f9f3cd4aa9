//! Finding out what a configuration is, by comparing it with the device on tiny inputs.

use std::cell::OnceCell;
use std::fmt;

use lockstep_backend_api::{Device, Hash, Poseidon2, Queue};
use p3_challenger::CanObserve;
use p3_commit::Pcs;
use p3_field::PrimeCharacteristicRing;
use p3_matrix::Matrix as _;
use p3_matrix::dense::RowMajorMatrix;
use p3_uni_stark::{Com, Val};

use super::challenger::{Grinder, grind};
use super::config::Config;
use super::opening::{Sponge, open};
use super::words::{Word, extension_of, from_scalar};
use crate::rounds::commitment::{Commitment, Matrix};
use crate::rounds::protocol::Protocol;
use crate::rounds::trace::{Origin, Request, extend_all};
use crate::{Error, Parameters, Phases, Result, Trace};

/// The widest cap that is looked for.
const MOST_LOG_CAP: usize = 20;
/// A device that always errs in the same way cannot be told from a wrong parameter.
const OR_THE_DEVICE: &str = " (if the `cpu` backend accepts it, the device is faulty)";

/// A configuration that is known to work on a device. It prepares AIRs, with
/// [`prepare`](Self::prepare) or [`prepare_batch`](Self::prepare_batch).
#[derive(Clone)]
pub struct Prover<SC> {
    pub(super) device: Device,
    pub(super) config: SC,
    pub(super) protocol: Protocol,
}

impl<SC: Config> Prover<SC> {
    /// Finds the configuration's field, hashes and cap, and checks `parameters` against it with an
    /// opening proof of a few rows.
    pub fn new(device: &Device, config: &SC, parameters: impl Into<Parameters>) -> Result<Self> {
        let parameters = &parameters.into();
        let first = match Self::probe(device, config, parameters) {
            Err(error @ (Error::Input(_) | Error::Unsupported(_))) => error,
            outcome => return outcome,
        };
        // A wrong bit looks like a wrong parameter, but it does not come again.
        Err(match Self::probe(device, config, parameters) {
            Err(second) if second.to_string() == first.to_string() => first,
            Err(error @ Error::Device(_)) => error,
            _ => Error::Faulty(device.info().id.clone()),
        })
    }

    fn probe(device: &Device, config: &SC, parameters: &Parameters) -> Result<Self> {
        if config.is_zk() != 0 {
            let reason = "it is in hiding mode, but Lockstep's STARKs are not zero-knowledge";
            return Err(Error::Unsupported(reason.into()));
        }
        let protocol =
            Protocol::new(extension_of::<Val<SC>, SC::Challenge>()?, parameters.fri.clone());
        protocol.check([config.lookup_proof_of_work_bits(), config.ood_proof_of_work_bits()])?;
        let permutations = parameters.permutations(protocol.field())?;
        let mut prover = Prover { device: device.clone(), config: config.clone(), protocol };
        let queue = &device.queue()?;
        prover.protocol.cap_len = prover.cap_len()?;
        prover.protocol.hash = prover.hash(queue, &permutations)?;
        prover.protocol.duplex = prover.duplex(queue, &permutations)?;
        prover.check_fri(queue)?;
        Ok(prover)
    }

    /// The device that proves.
    pub fn device(&self) -> &Device {
        &self.device
    }

    pub(super) fn sponge<'a>(
        &'a self,
        queue: &'a Queue,
        failure: &'a OnceCell<Error>,
    ) -> Sponge<'a, SC> {
        Grinder {
            challenger: self.config.initialise_challenger(),
            queue,
            protocol: &self.protocol,
            failure,
        }
    }

    fn sample(height: usize, width: usize) -> RowMajorMatrix<Val<SC>> {
        let cell = |index: usize| Val::<SC>::from_usize(index + 2).exp_u64(0x9E37_79B9);
        RowMajorMatrix::new((0..height * width).map(cell).collect(), width)
    }

    /// The configuration's own commitment.
    fn stock_cap(&self, matrices: &[RowMajorMatrix<Val<SC>>]) -> Result<Com<SC>> {
        let pcs = self.config.pcs();
        let inputs =
            matrices.iter().map(|m| (pcs.natural_domain_for_degree(m.height()), m.clone()));
        let committed = pcs.commit(inputs.collect::<Vec<_>>());
        Ok(committed.map_err(|error| Error::Unsupported(format!("it cannot commit: {error:?}")))?.0)
    }

    /// A cap grows with its tree until it has its full width.
    fn cap_len(&self) -> Result<usize> {
        let mut previous = 0;
        for log_height in 0..=MOST_LOG_CAP {
            let (len, _) = SC::cap_bytes(&self.stock_cap(&[Self::sample(1 << log_height, 1)])?);
            if std::mem::replace(&mut previous, len) == len {
                return Ok(len);
            }
        }
        Err(Error::Unsupported(format!("its Merkle caps have more than 2^{MOST_LOG_CAP} nodes")))
    }

    fn hash(&self, queue: &Queue, permutations: &[Poseidon2]) -> Result<Hash> {
        // Two heights, and a row that ends in the middle of a sponge's second block.
        let cap_len = self.protocol.cap_len;
        let matrices = [Self::sample(4 * cap_len, 2), Self::sample(cap_len, 45)];
        let origins = matrices.each_ref().map(|matrix| Trace::from(matrix).origin);
        let expected = self.stock_cap(&matrices)?;
        find_hash(
            queue,
            &self.protocol,
            SC::word(),
            permutations,
            &origins,
            SC::cap_bytes(&expected).1,
        )
    }

    /// The permutation of the challenger, unless that uses Keccak-256.
    fn duplex(&self, queue: &Queue, permutations: &[Poseidon2]) -> Result<Option<Poseidon2>> {
        'candidates: for duplex in [None].into_iter().chain(permutations.iter().map(Some)) {
            let mut challenger = self.config.initialise_challenger();
            // Another hash passes all of these once in 2^30 times.
            for _ in 0..5 {
                challenger.observe(Val::<SC>::ONE);
                if grind(&mut challenger, queue, (self.protocol.field(), duplex), 6)?.is_none() {
                    continue 'candidates;
                }
            }
            return Ok(duplex.cloned());
        }
        Err(Error::Unsupported(format!(
            "its challenger uses neither Keccak-256 nor Poseidon2 with constants that `Parameters` \
             was given{OR_THE_DEVICE}"
        )))
    }

    /// Every parameter of FRI seeds its transcript, so the configuration accepts an opening only if
    /// all are its own.
    fn check_fri(&self, queue: &Queue) -> Result<()> {
        let (protocol, fri, pcs) = (&self.protocol, &self.protocol.fri, self.config.pcs());
        // The first layer's tree must be taller than its cap.
        let log_height = (protocol.cap_len.ilog2() as usize + fri.max_log_arity.min(8))
            .max(fri.log_final_poly_len + 1)
            .min(protocol.most_log_rows() - fri.log_blowup);
        let column = Self::sample(1 << log_height, 1);
        let commitment = commit(queue, protocol, &[Trace::from(&column).origin])?;
        let zeta = from_scalar::<Val<SC>, SC::Challenge>(protocol.basis(1) + protocol.number(3));
        let (failure, phases) = (OnceCell::new(), Phases::new(queue, None, 0));
        let (values, proof) =
            open::<SC>(&mut self.sponge(queue, &failure), &phases, &[&commitment], zeta)?;
        let values = values.into_iter().flatten().flatten().map(|row| (zeta, row)).collect();
        let domain = pcs.natural_domain_for_degree(1 << log_height);
        let claims = vec![(SC::cap(&commitment.cap)?, vec![(domain, values)]).into()];
        pcs.verify(claims, &proof, &mut self.config.initialise_challenger()).map_err(|error| {
            Error::Input(format!(
                "the FRI parameters are not those of the configuration, or its FRI trees have \
                 another hash or cap than its other trees: it rejects a trial proof with \
                 {error:?}{OR_THE_DEVICE}"
            ))
        })
    }
}

impl<SC> fmt::Debug for Prover<SC> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prover")
            .field("device", &self.device)
            .field("extension", &self.protocol.extension)
            .field("hash", &self.protocol.hash.name())
            .finish_non_exhaustive()
    }
}

fn commit(queue: &Queue, protocol: &Protocol, matrices: &[Origin<'_>]) -> Result<Commitment> {
    let mut requests = Vec::new();
    for origin in matrices {
        let (height, width) = origin.shape(0, "sample")?;
        if height.ilog2() as usize + protocol.fri.log_blowup > protocol.most_log_rows() {
            let reason = "its blowup and its Merkle cap leave no room for a table";
            return Err(Error::Unsupported(reason.into()));
        }
        requests.push(Request { origin: origin.clone(), height, width, keep: false });
    }
    let ldes = extend_all(queue, protocol, &requests)?.into_iter().enumerate();
    Commitment::new(
        queue,
        protocol,
        ldes.map(|(table, lde)| Matrix::new(lde.0, table, false)).collect(),
    )
}

/// The hash with which `matrices` have the `expected` cap.
fn find_hash(
    queue: &Queue,
    protocol: &Protocol,
    word: Option<Word>,
    permutations: &[Poseidon2],
    matrices: &[Origin<'_>],
    expected: &[u8],
) -> Result<Hash> {
    let compressions = permutations.iter().filter(|permutation| permutation.width() == 16);
    let pairs = compressions.flat_map(|compression| {
        permutations.iter().map(|sponge| Hash::poseidon2(sponge.clone(), compression.clone()))
    });
    let candidates = match word {
        Some(Word::Byte) => vec![Hash::Keccak256],
        Some(Word::Lane) => vec![Hash::KeccakSponge],
        Some(Word::Element(_)) => pairs.collect::<Result<_, _>>()?,
        None => Vec::new(),
    };
    // Other blowups are tried only to tell a wrong parameter from an unknown hash.
    let (mut trial, given) = (protocol.clone(), protocol.fri.log_blowup);
    for log_blowup in [given].into_iter().chain((1..=6).filter(|&other| other != given)) {
        for hash in &candidates {
            (trial.fri.log_blowup, trial.hash) = (log_blowup, hash.clone());
            if commit(queue, &trial, matrices)?.cap.as_flattened() != expected {
                continue;
            }
            if log_blowup == given {
                return Ok(trial.hash);
            }
            return Err(Error::Input(format!(
                "the FRI parameters have a `log_blowup` of {given}, but the configuration has \
                 {log_blowup}"
            )));
        }
    }
    Err(Error::Unsupported(format!(
        "its Merkle trees are not binary and unsalted over Keccak-256, the Keccak sponge, or (for \
         BabyBear and KoalaBear) Poseidon2 with constants that `Parameters` was given{OR_THE_DEVICE}"
    )))
}
