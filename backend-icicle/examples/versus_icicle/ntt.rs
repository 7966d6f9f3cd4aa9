//! Forward transforms in natural order, and Groth16's step to a coset, in place over BN254.

use ark_bn254::Fr;
use ark_ff::{FftField, Field};
use lockstep_backend_api::ark::{ArkField, to_stored};
use lockstep_backend_api::{Encoding, LdeOptions, NttOptions};

use crate::direct::{Config, address, plain};
use crate::{Case, Result, Side, report};

pub fn measure(side: &Side, case: &Case) -> Result<()> {
    let (len, is_lde) = (1usize << case.log_len, case.kind == "lde");
    let shift = Fr::get_root_of_unity(2 * len as u64).ok_or("no root of unity")?;
    let (root, ratio) = (shift.square(), Fr::from(7));
    let powers =
        |ratio: Fr| std::iter::successors(Some(Fr::ONE), move |x| Some(*x * ratio)).take(len);

    // The polynomial is the sum of `(7x)^i`, or for an extension `x^(len - 1) + x`.
    let input: Vec<Fr> = match is_lde {
        false => powers(ratio).collect(),
        true => powers(root).zip(powers(root.pow([len as u64 - 1]))).map(|(a, b)| a + b).collect(),
    };
    let rows = || (0..len).step_by(len / 64 + 1);
    let value = |row: usize| match root.pow([row as u64]) {
        x if is_lde => (shift * x).pow([len as u64 - 1]) + shift * x,
        x => (ratio.pow([len as u64]) - Fr::ONE) / (ratio * x - Fr::ONE),
    };
    let expected: Vec<_> = rows().map(value).collect();
    let is_right = |found: &[u8], expected: &[u8]| {
        found
            .chunks(32 * len)
            .all(|column| rows().flat_map(|row| &column[32 * row..][..32]).eq(expected))
    };

    let icicle = match side {
        Side::Direct(icicle) => icicle,
        Side::Backend(device) => {
            let queue = device.queue()?;
            let data = queue.alloc(Fr::FIELD, len, case.batch, "the columns")?;
            queue.upload(data.view(), &to_stored(&input).repeat(case.batch), Encoding::Stored)?;
            let forward = NttOptions::forward(root.into());
            let run = || {
                match is_lde {
                    true => queue.lde(
                        data.view(),
                        data.view(),
                        LdeOptions::new(root.into(), shift.into()),
                    ),
                    false => queue.ntt(data.view(), forward),
                }?;
                Ok(queue.finish()?)
            };
            run()?;
            let found = queue.download(data.view(), Encoding::Stored)?;
            return report("", is_right(&found, &to_stored(&expected)), run);
        }
    };

    let integer = |value: Fr| Config::new(&[(0, &plain([value]))]);
    // SAFETY: an extension is made, given a flag, and passed on with a root.
    unsafe {
        let extension = icicle.evaluate("create_config_extension", &[])?;
        icicle.evaluate("config_extension_set_bool", &[extension, address(c"fast_twiddles"), 1])?;
        let (top, config) = (
            integer(if is_lde { shift } else { root }),
            Config::new(&[(16, &extension.to_ne_bytes())]),
        );
        icicle.call("bn254_ntt_init_domain", &[address(&top), address(&config)])?;
    }
    let config = |coset: Fr, ordering: u32| {
        let batch = (case.batch as u32).to_ne_bytes();
        Config::new(&[
            (8, &plain([coset])),
            (40, &batch),
            (48, &ordering.to_ne_bytes()),
            (52, &[1, 1]),
        ])
    };
    let steps = match is_lde {
        false => vec![(0, config(Fr::ONE, 0))],
        true => vec![(1, config(Fr::ONE, 4)), (0, config(shift, 5))],
    };
    let (input, expected) = (plain(input).repeat(case.batch), plain(expected));
    for in_place in [true, false] {
        let (data, other) = (icicle.upload(&input)?, icicle.allocate(input.len())?);
        let output = if in_place { &data } else { &other };
        let run = || {
            steps.iter().zip([data.start, output.start]).try_for_each(
                |((direction, config), from)| {
                    let arguments = [from, len, *direction, address(config), output.start];
                    // SAFETY: both sides hold the whole batch.
                    unsafe { icicle.call("bn254_ntt", &arguments) }
                },
            )
        };
        run()?;
        let setting = if in_place { "in place" } else { "out of place" };
        report(setting, is_right(&output.download()?, &expected), run)?;
    }
    Ok(())
}
