//! MSMs over known multiples of the generator, from resident scalars to results on the host.

use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ec::{CurveGroup, PrimeGroup};
use ark_ff::{Field, PrimeField};
use lockstep_backend_api::ark::{ArkField, ArkGroup, to_stored};
use lockstep_backend_api::{Encoding, MsmTask};

use crate::direct::{Config, address, address_mut, plain};
use crate::{Case, Result, Side, report};

/// The bases repeat after this many.
const PERIOD: usize = 1 << 14;

pub fn scalars<F: PrimeField>(len: usize, skewed: bool) -> Vec<F> {
    let mut value = F::from(3).inverse().unwrap_or_default();
    let next = |_| {
        value = value.square() + F::ONE;
        let low = if skewed { value.into_bigint().as_ref()[0] % 20 } else { 20 };
        if low < 18 { F::from(low % 2) } else { value }
    };
    (0..len).map(next).collect()
}

pub fn measure<G: ArkGroup>(side: &Side, case: &Case) -> Result<()> {
    let (len, generator) = (1usize << case.log_len, Projective::<G>::generator());
    let multiples = std::iter::successors(Some(generator), |point| Some(*point + generator));
    let points = Projective::normalize_batch(&multiples.take(PERIOD.min(len)).collect::<Vec<_>>());
    let factors: Vec<_> = (1..=points.len() as u64).map(G::ScalarField::from).collect();
    let (repeats, scalars) = (len / points.len(), scalars(len * case.batch, case.skewed));
    let sum = |column: &[G::ScalarField]| {
        let terms = column.iter().zip(factors.iter().cycle()).map(|(a, b)| *a * b);
        (generator * terms.sum::<G::ScalarField>()).into_affine()
    };
    let expected: Vec<Affine<G>> = scalars.chunks(len).map(sum).collect();

    let icicle = match side {
        Side::Direct(icicle) => icicle,
        Side::Backend(device) => {
            let (queue, group) = (device.queue()?, G::GROUP);
            let buffer = queue.alloc(group, len, 1, "the bases")?;
            queue.upload(buffer.view(), &to_stored(&points).repeat(repeats), Encoding::Stored)?;
            let bases =
                queue.bases(buffer, if case.table { device.meter().limit() / 2 } else { 0 })?;
            let columns = queue.alloc(G::ScalarField::FIELD, len, case.batch, "the scalars")?;
            queue.upload(columns.view(), &to_stored(&scalars), Encoding::Stored)?;
            let sums = queue.alloc(group, 1, case.batch, "the sums")?;
            let task =
                |i| Ok(MsmTask::new(columns.view().column(i)?, &bases, sums.view().column(i)?));
            let tasks = (0..case.batch).map(task).collect::<Result<Vec<_>>>()?;
            let run =
                || queue.msm(&tasks).and_then(|()| queue.download(sums.view(), Encoding::Stored));
            return report("", run()? == to_stored(&expected), || Ok(run().map(drop)?));
        }
    };

    let curve = G::GROUP.curve().name().replace('-', "_");
    let name = curve + if G::GROUP.degree() == 2 { "_g2_msm" } else { "_msm" };
    let bases = icicle.upload(&plain(points.iter().flat_map(|p| [p.x, p.y])).repeat(repeats))?;
    let scalars = icicle.upload(&plain(scalars))?;
    let is_right = |(result, expected): (&[u8], &Affine<G>)| {
        let z = result[result.len() / 3 * 2..].chunks(G::GROUP.curve().base_bytes());
        let z =
            G::BaseField::from_base_prime_field_elems(z.map(PrimeField::from_le_bytes_mod_order));
        let z = z.and_then(|z| z.inverse().map(|_| z));
        z.is_some_and(|z| result == plain([expected.x * z, expected.y * z, z]))
    };
    let (bits, log) = (G::ScalarField::MODULUS_BIT_SIZE, case.log_len.max(10));
    let settings: Vec<(u32, u32)> = match (case.table, log) {
        (false, _) => [0, log - 6, log - 5, log - 3].map(|width| (width, 1)).into(),
        (true, ..20) => (log - 3..=log + 1).map(|width| (width, bits.div_ceil(width))).collect(),
        (true, 20..22) => [16, 17, 19, 20].map(|width| (width, bits.div_ceil(width))).into(),
        (true, 22..) => [17, 20, 22].map(|width| (width, bits.div_ceil(width))).into(),
    };
    for (width, multiples) in settings {
        // Shared bases, and resident scalars and bases.
        let config = Config::new(&[
            (8, &multiples.to_ne_bytes()),
            (12, &width.to_ne_bytes()),
            (20, &(case.batch as u32).to_ne_bytes()),
            (24, &[1, 1, 0, 1]),
        ]);
        let table_bytes = len * multiples as usize * G::GROUP.point_bytes();
        let table = case.table.then(|| icicle.allocate(table_bytes)).transpose()?;
        if let Some(table) = &table {
            let arguments = [bases.start, len, address(&config), table.start];
            // SAFETY: the table has room for all multiples.
            unsafe { icicle.call(&format!("{name}_precompute_bases"), &arguments) }?;
        }
        let (points, each) =
            (table.as_ref().unwrap_or(&bases).start, G::GROUP.point_bytes() / 2 * 3);
        let run = || {
            let mut results = vec![0; case.batch * each];
            let arguments =
                [scalars.start, points, len, address(&config), address_mut(&mut results)];
            // SAFETY: there are scalars and room for a result for each sum of the batch.
            unsafe { icicle.call(&name, &arguments) }.map(|()| results)
        };
        let all_right = run()?.chunks(each).zip(&expected).all(is_right);
        report(&format!("c={width}x{multiples}"), all_right, || run().map(drop))?;
    }
    Ok(())
}
