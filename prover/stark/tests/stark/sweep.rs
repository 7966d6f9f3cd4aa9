//! Proof bytes equal those of Plonky3 on one thread.

use std::ops::Range;

use p3_baby_bear::GenericPoseidon2LinearLayersBabyBear;
use p3_field::{PrimeCharacteristicRing, PrimeField64};
use p3_goldilocks::GenericPoseidon2LinearLayersGoldilocks;
use p3_koala_bear::GenericPoseidon2LinearLayersKoalaBear;

use crate::airs;
use crate::configs::{Knobs, Provers, Setup};
use crate::random::Dice;
use crate::sketch::{Expr, Link, Table, cell};

fn same<Input: ?Sized>(provers: &Provers<Input>, name: &str, knobs: &Knobs, input: &Input) {
    let ours =
        (provers.ours)(knobs, input).unwrap_or_else(|error| panic!("{name}, {knobs:?}: {error}"));
    assert!(ours == (provers.stock)(knobs, input), "{name}, {knobs:?}: the bytes differ");
}

fn both<F>(setup: &Setup<F>, name: &str, knobs: &Knobs, table: Table<F>) {
    same(&setup.uni, &format!("{name} alone"), knobs, &table);
    same(&setup.batch, &format!("{name} as a batch"), knobs, &[table]);
}

fn random<F: PrimeField64>(setup: &Setup<F>, seeds: Range<u64>) {
    for seed in seeds {
        let mut dice = Dice::new(seed);
        let (table, tables) = (dice.table(), dice.batch());
        same(&setup.uni, &format!("table {seed}"), &dice.knobs(table.log_height()), &table);
        let knobs = dice.knobs(tables.iter().map(Table::log_height).min().unwrap());
        same(&setup.batch, &format!("batch {seed}"), &knobs, &tables);
    }
}

fn edges<F: PrimeField64>(setup: &Setup<F>) {
    let plain = &Knobs::PLAIN;
    for log_height in [0, 1, 2, 7] {
        both(setup, &format!("Fibonacci of 2^{log_height}"), plain, airs::fibonacci(log_height));
    }
    both(setup, "no constraints", plain, airs::unconstrained(3, 1));
    for (log_height, degree) in [(4, 2), (4, 3), (4, 9), (0, 9), (2, 33)] {
        both(setup, &format!("degree {degree}"), plain, airs::power(log_height, degree));
    }
    both(setup, "a deep expression", plain, airs::deep(2, 2000));
    same(&setup.batch, "a lookup", plain, &airs::squares(8, 4));
    same(&setup.batch, "a lookup in one row", plain, &airs::squares(3, 0));
    let many: Vec<_> = (0..40).map(|index| airs::power(index % 7, 2 + index as u64 % 4)).collect();
    same(&setup.batch, "many small tables", &Knobs { log_arity: 3, ..*plain }, &many);
    let extreme = Knobs {
        log_blowup: 4,
        log_final: 3,
        log_arity: 20,
        queries: 300,
        cap_height: 6,
        work: [9; 5],
    };
    same(&setup.batch, "extreme parameters", &extreme, &airs::squares(9, 4));
}

/// Tables that fill a device, beside ones that do not.
fn tall<F: PrimeField64>(setup: &Setup<F>) {
    let tables = [
        airs::squares(17, 10),
        vec![airs::power(16, 5), airs::unconstrained(15, 37), airs::fibonacci(3)],
    ];
    same(&setup.batch, "tall tables", &Knobs { log_arity: 2, ..Knobs::PLAIN }, &tables.concat());
}

macro_rules! sweep {
    ($name:ident, $seed:literal, $layers:ty, $($shape:literal),+) => {
        mod $name {
            use super::*;
            use crate::configs::$name::{F, SETUP};

            #[test]
            fn edge_cases() {
                edges(&SETUP);
            }

            #[test]
            fn random_airs() {
                random(&SETUP, $seed..$seed + 12);
            }

            #[test]
            fn poseidon2_air() {
                both(&SETUP, "Poseidon2", &Knobs::PLAIN, airs::poseidon2::<F, $layers, $($shape),+>(4));
            }

            #[test]
            #[ignore = "a slow sweep"]
            fn more_random_airs() {
                random(&SETUP, $seed + 12..$seed + 200);
            }

            #[test]
            #[ignore = "a slow sweep"]
            fn keccak_and_blake3_airs() {
                both(&SETUP, "Keccak", &Dice::new($seed).knobs(6), airs::keccak(6));
                both(&SETUP, "Blake3", &Dice::new($seed).knobs(3), airs::blake3(3));
            }

            #[test]
            #[ignore = "a slow sweep"]
            fn tall_tables() {
                tall(&SETUP);
            }
        }
    };
}

sweep!(goldilocks3_keccak256, 1000, GenericPoseidon2LinearLayersGoldilocks, 8, 7, 1);
sweep!(goldilocks2_sponge, 2000, GenericPoseidon2LinearLayersGoldilocks, 8, 7, 0);
sweep!(babybear_keccak256, 3000, GenericPoseidon2LinearLayersBabyBear, 16, 7, 1);
sweep!(babybear_poseidon2, 4000, GenericPoseidon2LinearLayersBabyBear, 16, 7, 0);
sweep!(koalabear_sponge, 5000, GenericPoseidon2LinearLayersKoalaBear, 16, 3, 0);
sweep!(koalabear_poseidon2, 6000, GenericPoseidon2LinearLayersKoalaBear, 24, 3, 0);

#[test]
fn keccak_and_blake3_in_one_batch() {
    let setup = &crate::configs::goldilocks3_keccak256::SETUP;
    same(&setup.batch, "Keccak and Blake3", &Knobs::PLAIN, &[airs::keccak(5), airs::blake3(1)]);
}

#[test]
fn a_trace_of_several_column_groups() {
    let setup = &crate::configs::goldilocks2_sponge::SETUP;
    let mut tables = vec![airs::unconstrained(13, 201)];
    same(&setup.uni, "streamed", &Knobs::PLAIN, &tables[0]);
    // A lookup keeps the trace on the device.
    let [one, minus_one] = [1, -1].map(|count| vec![cell(200), Expr::from_i8(count)]);
    tables[0].air.link(Link::Local, &[one, minus_one]);
    same(&setup.batch, "kept", &Knobs::PLAIN, &tables);
}
