//! The file of a reference string: whole, damaged and mutated.

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use ark_bls12_381::{Bls12_381, Fr};
use ark_bn254::Bn254;
use ark_ec::AffineRepr;
use ark_ff::Field;
use lockstep_backend_api::ark::to_stored;
use lockstep_kzg::{ArkCurve, ReferenceString};

use crate::case::{Random, assert_fails, on_both, reference, trapdoor};

on_both!(curves: a_file_holds_the_string_and_its_mark, damage_is_named, mutated_files);

const HEADER: usize = 48;

/// The file with a checksum that suits its contents.
fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len().saturating_sub(32));
    [&bytes[..], blake3::hash(&bytes).as_bytes()].concat()
}

fn a_file_holds_the_string_and_its_mark<E: ArkCurve>() {
    let (folder, insecure) = (tempfile::tempdir().unwrap(), reference::<E>((5, 3)));
    let (path, g2) = (folder.path().join("pöwers of tau.srs"), insecure.verifying_key().g2());
    let unmarked = ReferenceString::<E>::new((5, 3), insecure.points().to_vec(), g2).unwrap();
    for string in [unmarked, reference((4, 1)), reference((1, 4)), reference((1, 1)), insecure] {
        string.save(&path).unwrap();
        assert_eq!(ReferenceString::<E>::open(&path).unwrap(), string);
        assert_eq!(fs::read(&path).unwrap(), string.to_bytes());
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_point_late_in_a_long_file_is_named() {
    let string = reference::<Bn254>((170, 100));
    let mut bytes = string.to_bytes();
    assert_eq!(ReferenceString::from_bytes(&bytes).unwrap(), string);
    let end = bytes.len() - 32;
    bytes[end - 40..end - 32].fill(255);
    let read = ReferenceString::<Bn254>::from_bytes(&sealed(bytes));
    assert_fails(read, "point 16999, for X^169 Y^99, has a coordinate");
}

/// More points than the set-up makes at a time.
#[test]
#[ignore = "slow"]
fn slow_a_million_points_are_made_and_checked() {
    let (string, (x, y)) = (reference::<Bls12_381>((1030, 1024)), trapdoor::<Fr>());
    for (i, j) in [(1023, 1023), (1024, 0), (1029, 1023)] {
        let expected = string.verifying_key().g1() * (x.pow([i]) * y.pow([j]));
        assert_eq!(string.points()[(i * 1024 + j) as usize], expected);
    }
    assert_eq!(ReferenceString::from_bytes(&string.to_bytes()).unwrap(), string);
}

#[test]
fn version_1_has_the_documented_layout() {
    let string = reference::<Bn254>((2, 3));
    let header = b"LOCKSRS\n\x01\0\0\0\x01\0\0\0bn254\0\0\0\0\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0";
    let (g2, g1) = (to_stored(&string.verifying_key().g2()), to_stored(string.points()));
    assert_eq!(string.to_bytes(), sealed([&header[..], &g2, &g1, &[0; 32]].concat()));
    assert_fails(
        ReferenceString::<Bls12_381>::from_bytes(&string.to_bytes()),
        "it is for bn254, not bls12-381",
    );
}

#[test]
fn a_point_for_a_variable_that_the_size_lacks_is_refused() {
    for size in [[1u64, 6], [6, 1]] {
        let mut bytes = reference::<Bn254>((3, 2)).to_bytes();
        bytes[32..HEADER].copy_from_slice(&size.map(u64::to_le_bytes).concat());
        assert_fails(ReferenceString::<Bn254>::from_bytes(&sealed(bytes)), "for a variable that");
    }
}

#[test]
fn a_path_that_does_not_work_is_named() {
    let (folder, string) = (tempfile::tempdir().unwrap(), reference::<Bn254>((2, 2)));
    let absent = folder.path().join("no/such.srs");
    assert_fails(ReferenceString::<Bn254>::open(&absent), "such.srs: cannot read it");
    assert_fails(string.save(&absent), "such.srs: cannot write it");
    assert_fails(ReferenceString::<Bn254>::open(&folder), "cannot read it");
    assert_fails(string.save(&folder), "cannot write it");
}

#[cfg(unix)]
#[test]
fn a_pipe_and_a_link_work_like_a_file() {
    let (folder, string) = (tempfile::tempdir().unwrap(), reference::<Bn254>((3, 2)));
    let [pipe, link, target] = ["pipe", "link", "target"].map(|name| folder.path().join(name));
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let through_pipe = |write: &(dyn Fn() + Sync)| {
        std::thread::scope(|scope| {
            scope.spawn(write);
            ReferenceString::<Bn254>::open(&pipe)
        })
    };
    assert_eq!(through_pipe(&|| string.save(&pipe).unwrap()).unwrap(), string);
    let mut boastful = string.to_bytes();
    boastful[32..HEADER].fill(255);
    assert_fails(through_pipe(&|| fs::write(&pipe, &boastful).unwrap()), "truncated");

    // The first save creates the target, and the second replaces it.
    std::os::unix::fs::symlink("target", &link).unwrap();
    for string in [&reference((2, 2)), &string] {
        string.save(&link).unwrap();
        assert!(link.is_symlink() && fs::read(&target).unwrap() == string.to_bytes());
    }
    fs::remove_file(&target).unwrap();
    std::os::unix::fs::symlink(&link, &target).unwrap();
    assert_fails(string.save(&link), "too many levels of symbolic links");
}

fn damage_is_named<E: ArkCurve>() {
    let (good, read) = (reference::<E>((3, 2)).to_bytes(), ReferenceString::<E>::from_bytes);
    let with = |at: usize, new: &[u8]| [&good[..at], new, &good[at + new.len()..]].concat();
    let (point, end) = (2 * E::CURVE.base_bytes(), good.len() - 32);
    for (bytes, cause) in [
        (Vec::new(), "it is empty"),
        (b"version https://git-lfs".to_vec(), "it is not a Lockstep reference string"),
        (with(8, &[2]), "its version is 2, and this Lockstep reads 1"),
        (with(12, &[2]), "unknown flags"),
        (with(16, b"x"), "names no known curve"),
        (with(32, &[0]), "a size of 0 x 2 has no points"),
        (with(32, &[255; 16]), "truncated: it has"),
        (good[..20].to_vec(), "truncated"),
        (good[..end].to_vec(), "truncated: it has"),
        ([&good[..], b"\n"].concat(), "damaged: it has"),
        (with(12, &[0]), "its checksum does not match"),
        (with(end - 8, &[255; 8]), "its checksum does not match"),
        (
            sealed(with(end - 8, &[255; 8])),
            "point 5, for X^2 Y^1, has a coordinate that is not below",
        ),
        (sealed(with(end - point, &[1; 8])), "point 5, for X^2 Y^1, is not on the curve"),
        (sealed(with(end - point, &vec![0; point])), "point 5, for X^2 Y^1, is infinity"),
        (sealed(with(HEADER, &[255; 48])), "a point of G2 has a coordinate that is not below"),
        (sealed(with(HEADER, &[1; 8])), "the point H is not on the curve"),
        (sealed(with(32, &[2, 0, 0, 0, 0, 0, 0, 0, 3])), "belongs at i * 3 + j"),
    ] {
        assert_fails(read(&bytes), cause);
    }
    for at in 0..good.len() {
        assert!(read(&with(at, &[good[at] ^ 1 << (at % 8)])).is_err(), "byte {at}");
        assert!(read(&good[..at]).is_err(), "length {at}");
    }
}

fn mutate(original: &[u8], random: &mut Random) -> Vec<u8> {
    const WORDS: [u64; 8] = [0, 1, 2, 3, 6, 1 << 32, 1 << 63, u64::MAX];
    let mut bytes = original.to_vec();
    for _ in 0..=random.below(3) {
        // Half of the changes go to the header.
        let reach = if random.below(2) == 0 { bytes.len().min(HEADER) } else { bytes.len() };
        let (at, run) = (random.below(reach), 1 + random.below(96));
        let (at, new) = match random.below(6) {
            0 => (at, vec![original[at % original.len()] ^ 1 << random.below(8)]),
            1 => (at & !7, WORDS[random.below(8)].to_le_bytes().to_vec()),
            2 => (at, vec![[0, 255][random.below(2)]; run]),
            // Whole coordinates, of either curve, from elsewhere.
            3 => (at & !15, original[random.below(original.len() - 96) & !15..][..96].to_vec()),
            4 => (bytes.len(), original[..run].to_vec()),
            _ => {
                bytes.drain(at..bytes.len().min(at + run * run));
                continue;
            }
        };
        bytes.splice(at..bytes.len().min(at + new.len()), new);
    }
    bytes
}

/// Nothing panics, and what is accepted is the one encoding of points in the subgroup.
fn fuzz<E: ArkCurve>(seeds: impl Iterator<Item = u64>) {
    let original = reference::<E>((3, 2)).to_bytes();
    for seed in seeds {
        let (bytes, seal) = (mutate(&original, &mut Random(seed)), seed % 4 > 0);
        let bytes = if seal { sealed(bytes) } else { bytes };
        let outcome = std::panic::catch_unwind(|| ReferenceString::<E>::from_bytes(&bytes));
        let Ok(string) = outcome.unwrap_or_else(|_| panic!("seed {seed}")) else { continue };
        let is_sound = |point: &E::G1Affine| {
            !point.is_zero()
                && point.is_on_curve()
                && point.is_in_correct_subgroup_assuming_on_curve()
        };
        assert!(string.to_bytes() == bytes && (seal || bytes == original), "seed {seed}");
        assert!(string.points().iter().all(is_sound), "seed {seed}");
    }
}

fn mutated_files<E: ArkCurve>() {
    fuzz::<E>(0..3000);
}

/// Fresh seeds, for `LOCKSTEP_FUZZ_SECONDS` in all.
#[test]
#[ignore = "slow"]
fn slow_mutated_files_with_fresh_seeds() {
    let seconds = std::env::var("LOCKSTEP_FUZZ_SECONDS").map_or(300, |text| text.parse().unwrap());
    let seeds = || {
        let first = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
        let end = Instant::now() + Duration::from_secs(seconds) / 2;
        (first..).take_while(move |_| Instant::now() < end)
    };
    fuzz::<Bls12_381>(seeds());
    fuzz::<Bn254>(seeds());
}
