//! Every operation on polynomials, and commitments and openings, as conformance cases. Each result
//! goes into the digest, and is judged by its value at a random point.

use ark_serialize::CanonicalSerialize;
use lockstep_backend_api::ark::to_stored;
use lockstep_backend_api::{Device, Group};
use lockstep_backend_cpu::CpuBackend;
use lockstep_conformance::sample::Rng;
use lockstep_conformance::{Answer, Level, Suite};
use lockstep_kzg::{
    ArkCurve, ArkField, CommitKey, Error, Expression, Grid, LoadOptions, Point, Polynomial,
    Quotients, ReferenceString, Result, Ring, Size,
};

use super::host::vanishing;
use super::{Host, device_error};

type Case = fn(&Device, &mut Rng, Size) -> Result<Answer>;

pub(crate) fn add(suite: Suite) -> Suite {
    add_on::<ark_bls12_381::Bls12_381>(add_on::<ark_bn254::Bn254>(suite))
}

fn add_on<E: ArkCurve>(mut suite: Suite) -> Suite {
    let cases: [(&str, Case); 5] = [
        ("shapes", shapes::<E::ScalarField>),
        ("evaluations", evaluations::<E::ScalarField>),
        ("arithmetic", arithmetic::<E::ScalarField>),
        ("divisions", divisions::<E::ScalarField>),
        ("openings", openings::<E>),
    ];
    for (level, x, y) in [
        (Level::Quick, 21, 10),
        (Level::Default, 1, 1000),
        (Level::Default, 1000, 1),
        (Level::Default, 301, 70),
        (Level::Large, 4097, 257),
    ] {
        for (name, case) in cases {
            suite = suite.case(
                level,
                format!("kzg/{}/{name}/{x}x{y}", E::CURVE),
                move |device, rng| case(device, rng, Size::new(x, y)).map_err(device_error),
            );
        }
    }
    suite
}

/// Collects results, and the first that is wrong.
struct Judge<F> {
    ring: Ring<F>,
    point: Point<F>,
    bytes: Vec<u8>,
    verdict: Result<(), String>,
}

impl<F: ArkField> Judge<F> {
    fn new(device: &Device, rng: &mut Rng) -> Result<Self> {
        let point = (rng.element(), rng.element());
        Ok(Judge { ring: Ring::new(device)?, point, bytes: Vec::new(), verdict: Ok(()) })
    }

    fn random(&self, rng: &mut Rng, size: impl Into<Size>) -> Result<(Host<F>, Polynomial<F>)> {
        let host = Host::random(rng, size);
        host.upload(&self.ring).map(|polynomial| (host, polynomial))
    }

    fn holds(&mut self, what: &str, condition: bool) {
        if !condition && self.verdict.is_ok() {
            self.verdict = Err(format!("{what} is wrong"));
        }
    }

    fn record(&mut self, value: &impl CanonicalSerialize) {
        value.serialize_uncompressed(&mut self.bytes).expect("serialising to memory does not fail");
    }

    fn download(&mut self, polynomial: &Polynomial<F>) -> Result<Host<F>> {
        let (size, cells) = (polynomial.size(), polynomial.to_coefficients()?);
        self.record(&(size.x, size.y));
        self.bytes.extend(to_stored(&cells));
        Ok(Host { size, cells })
    }

    fn value(&mut self, polynomial: &Polynomial<F>) -> Result<F> {
        Ok(self.download(polynomial)?.evaluate(self.point))
    }

    fn expect(&mut self, what: &str, result: impl Into<Expression<F>>, value: F) -> Result<()> {
        let found = self.value(&result.into().compute()?)?;
        self.holds(what, found == value);
        Ok(())
    }

    fn answer(self) -> Result<Answer> {
        Ok(Answer::new(self.bytes, self.verdict))
    }
}

fn shapes<F: ArkField>(device: &Device, rng: &mut Rng, size: Size) -> Result<Answer> {
    let mut judge = Judge::<F>::new(device, rng)?;
    let ((host, p), at @ (x, y), factor) = (judge.random(rng, size)?, judge.point, rng.element());
    let (value, half) = (host.evaluate(at), Size::new(size.x.div_ceil(2), size.y.div_ceil(2)));
    let padded = p.resize((size.x + 3, size.y + 2))?;
    judge.expect("a padded polynomial", &padded, value)?;
    judge.holds("a degree", padded.degrees()? == Some((size.x - 1, size.y - 1)));
    judge.expect("a shrunk polynomial", padded.shrink()?, value)?;
    let cut = Host::from_fn(half, |i, j| host.at(i, j)).evaluate(at);
    judge.expect("a cut polynomial", p.resize(half)?, cut)?;
    judge.expect("a transpose", p.transpose()?, host.evaluate((y, x)))?;
    judge.expect("a multiple by a monomial", p.mul_monomial(2, 1), x * x * y * value)?;
    judge.expect("a scaled X", p.scale_x(factor), host.evaluate((factor * x, y)))?;
    judge.expect("a scaled Y", p.scale_y(factor), host.evaluate((x, factor * y)))?;
    let zero = Polynomial::zero(&judge.ring, size)?;
    judge.holds("the degree of 0", zero.degrees()?.is_none());

    let (right, matrix) = judge.random(rng, (size.y, 19))?;
    let rows = right.cells.chunks(right.size.y);
    let in_y: Vec<_> = rows.map(|row| lockstep_conformance::oracle::evaluate(row, y)).collect();
    let product =
        Host::from_fn((size.x, 1), |i, _| (0..size.y).map(|k| host.at(i, k) * in_y[k]).sum());
    let found = p.to_matrix().mat_mul(&matrix.to_matrix())?.to_polynomial();
    judge.expect("a matrix product", found, product.evaluate(at))?;
    judge.answer()
}

fn evaluations<F: ArkField>(device: &Device, rng: &mut Rng, size: Size) -> Result<Answer> {
    let mut judge = Judge::<F>::new(device, rng)?;
    let ((host, p), at @ (x, y), other) = (judge.random(rng, size)?, judge.point, rng.element());
    judge.expect("an evaluation in X", p.evaluate_x(other)?, host.evaluate((other, y)))?;
    judge.expect("an evaluation in Y", p.evaluate_y(other)?, host.evaluate((x, other)))?;
    let value = p.evaluate(at)?;
    judge.record(&value);
    judge.holds("an evaluation", value == host.evaluate(at));

    let whole = (size.x.next_power_of_two(), size.y.next_power_of_two());
    let coset = Grid::from_generator(whole, 7)?.coset(rng.element(), rng.element())?;
    for grid in [Grid::from_generator(whole, 5)?, coset] {
        let values = p.to_evaluations(&grid)?;
        let found = judge.download(&values.to_polynomial())?.interpolate(&grid).evaluate(at);
        judge.holds("a transform", found == value);
        judge.expect("an interpolation", Polynomial::from_evaluations(&values, &grid)?, value)?;
    }
    let mut small = Grid::from_generator((4, 2), 5)?.coset(other, other)?;
    small.x = small.x.bit_reversed();
    let expected =
        Host::from_fn(small.size(), |i, j| host.evaluate((small.x.point(i), small.y.point(j))));
    let found = p.to_evaluations(&small)?.to_polynomial();
    judge.expect("a transform to a smaller grid", found, expected.evaluate(at))?;
    judge.answer()
}

fn arithmetic<F: ArkField>(device: &Device, rng: &mut Rng, size: Size) -> Result<Answer> {
    let mut judge = Judge::<F>::new(device, rng)?;
    let (at @ (x, y), c, ring) = (judge.point, rng.element::<F>(), judge.ring.clone());
    let mut operand = |size: (usize, usize)| {
        judge.random(rng, size).map(|(host, polynomial)| (host.evaluate(at), polynomial))
    };
    let ((u, pu), (v, pv)) = (operand((size.x, size.y))?, operand((size.x / 2 + 1, size.y))?);
    let ((w, pw), (few, pfew)) = (operand((size.x + 2, size.y / 2 + 1))?, operand((2, 3))?);
    let ((in_x, px), (in_y, py)) = (operand((17, 1))?, operand((1, 12))?);
    for (what, expression, value) in [
        ("a sum", &pu + &pv - &pw, u + v - w),
        ("a scalar operation", -&pu * c + c, c - u * c),
        ("a linear combination", ring.linear_combination([(c, &pu), (-c, &pw)]), c * (u - w)),
        ("a sparse product", (ring.x() * ring.y() - c) * &pu, (x * y - c) * u),
        ("a product", &pu * &pv, u * v),
        (
            "an expression",
            (&pu * &pv * c - &pw) * (&pv + c) - &pw * &pw + &pu,
            (u * v * c - w) * (v + c) - w * w + u,
        ),
        ("a product with few terms", &pu * &pfew, u * few),
        ("a product with a polynomial in X", &px * &pu, in_x * u),
        ("a product with a polynomial in Y", &pu * &py, u * in_y),
        ("an outer product", &px * &py, in_x * in_y),
    ] {
        judge.expect(what, expression, value)?;
    }
    judge.answer()
}

fn divisions<F: ArkField>(device: &Device, rng: &mut Rng, size: Size) -> Result<Answer> {
    let mut judge = Judge::<F>::new(device, rng)?;
    let ((host, p), at @ (x, y)) = (judge.random(rng, size)?, judge.point);
    let (value, root @ (a, b)) = (host.evaluate(at), (rng.element(), rng.element()));
    let (q, remainder) = p.divide_by_linear(root)?;
    judge.record(&remainder);
    let found = (x - a) * judge.value(&q.x)? + (y - b) * judge.value(&q.y)? + remainder;
    judge.holds("a linear division", found == value && remainder == host.evaluate(root));

    for grid in [Size::new(size.x, size.y), Size::new(4, 3)] {
        let (ring, (t_x, t_y), c) = (&judge.ring, vanishing(grid, at), rng.element::<F>());
        let divisor = ring.monomial(grid.x, 0) - F::ONE + (ring.monomial(0, grid.y) - F::ONE) * c;
        let multiple = (divisor * &p).compute()?;
        let Quotients { x, y } = multiple.divide_by_vanishing(grid)?;
        let found = t_x * judge.value(&x)? + t_y * judge.value(&y)?;
        judge.holds("a division by vanishing polynomials", found == (t_x + c * t_y) * value);
        match (multiple + F::ONE).compute()?.divide_by_vanishing(grid) {
            Err(Error::Remainder { .. }) => {}
            other => other.map(|_| judge.holds("the search for a remainder", false))?,
        }
    }
    judge.answer()
}

fn openings<E: ArkCurve>(device: &Device, rng: &mut Rng, size: Size) -> Result<Answer> {
    let mut judge = Judge::<E::ScalarField>::new(device, rng)?;
    let (trapdoor, point) = (judge.point, (rng.element(), rng.element()));
    // The reference string is an input, so the device under test has no part in it.
    let (cpu, powers) = (Device::new(CpuBackend::new()?), (size.x + 2, size.y + 1));
    let reference = ReferenceString::<E>::insecure(&cpu, powers, trapdoor)?;
    let verifier = reference.verifying_key();
    let sizes = [(size.x, size.y), powers, (1, size.y), (0, 0), (size.x, 1)];
    let hosts = sizes.map(|size| Host::<E::ScalarField>::random(rng, size));
    let expected = hosts.each_ref().map(|host| verifier.g1() * host.evaluate(trapdoor));
    let batch = hosts.each_ref().map(|host| (host.size, &host.cells[..]));

    let tables = 8 * reference.points().len() * Group::G1(E::CURVE).point_bytes();
    for table_bytes in [0, (tables as u64).min(device.meter().available() / 3)] {
        let key =
            CommitKey::load_with(device, &reference, &LoadOptions::new().table_bytes(table_bytes))?;
        let (polynomials, commitments) = key.commit_coefficients(&judge.ring, &batch)?;
        judge.holds("a commitment", commitments == expected);
        let all: Vec<_> = polynomials.iter().collect();
        let (values, proof) = key.open_batch(&all, &commitments, point)?;
        let verdict = verifier.verify_batch(&commitments, point, &values, &proof);
        judge.holds("a batch opening", verdict.is_ok());
        let (value, single) = key.open(all[0], commitments[0], point)?;
        judge.holds("an opening", verifier.verify(commitments[0], point, value, &single).is_ok());
        judge.record(&(commitments, values, proof, value, single));
    }
    judge.answer()
}
