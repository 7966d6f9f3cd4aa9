//! The arguments of the operations that a STARK needs.

use lockstep_backend_api::{
    DeepInput, Domain, Element, Encoding, ExtScalar, Extension, Field, Hash, MerkleOptions,
    MerkleQuery, Pick, Poseidon2, ProgramBuilder, Puzzle, Result, RowInput, Scalar, ScanOptions,
};

use crate::{FIELD as LARGE, queue, refused, zeros};

const FIELD: Field = Field::Goldilocks;
const BEAR: Field = Field::BabyBear;
const CUBIC: Extension = Extension::Goldilocks3;

fn scalar(value: u64) -> Scalar {
    Scalar::from_u64(FIELD, value)
}

fn domain(log_len: u32) -> Domain {
    Domain { root: scalar(7).root_of_unity(log_len).unwrap(), shift: scalar(7) }
}

fn point(extension: Extension) -> ExtScalar {
    ExtScalar::from_fn(extension, |j| 2 + j as u64)
}

fn permutation(field: Field, width: usize, full: usize, partial: usize) -> Result<Poseidon2> {
    let constants = |len| vec![Scalar::from_u64(field, 1); len];
    Poseidon2::new(field, width, &constants(full), &constants(partial))
}

#[test]
fn rows_are_uploaded_into_field_elements_of_their_size() {
    let queue = queue();
    let (cells, digests) = (zeros(&queue, FIELD, 2, 2), zeros(&queue, Element::Digest, 1, 1));
    let upload = |to, bytes: &[u8]| queue.upload_rows(to, &bytes, Encoding::Stored);
    refused(upload(cells.view(), &[1; 24]), "24 bytes for a view of 32");
    refused(upload(digests.view(), &[1; 32]), "field elements, not digest");
    assert_eq!(queue.download_scalars(cells.view()).unwrap(), [scalar(0); 4]);
}

#[test]
fn bits_and_sums_are_checked_when_built() {
    let bits = |shift, width| {
        let mut builder = ProgramBuilder::new(BEAR);
        let value = builder.load(0, 0);
        let window = builder.bits(value, shift, width);
        builder.store(0, 0, window);
        builder.build()
    };
    assert!(bits(31, 32).is_ok());
    refused(bits(0, 0), "cannot take 0 bits");
    refused(bits(0, 33), "cannot take 33 bits");
    refused(bits(32, 1), "from bit 32 of babybear");

    for counts in [&[0][..], &[5], &[1, 1]] {
        let mut builder = ProgramBuilder::new(FIELD);
        let value = builder.load(0, 0);
        counts.iter().for_each(|&count| drop(builder.weighted_sums(&[(value, 0)], count)));
        builder.store(0, 0, value);
        refused(builder.build(), "one set of 1 to 4 weighted sums");
    }
}

#[test]
fn steps_and_weights_are_checked_when_run() -> Result<()> {
    let (queue, mut builder) = (queue(), ProgramBuilder::new(FIELD));
    let value = builder.load(0, 0);
    let sums = builder.weighted_sums(&[(value, 3)], 2);
    builder.store(0, 0, sums[1]);
    let (program, buffer) = (queue.row_program(builder.build()?)?, zeros(&queue, FIELD, 8, 3));
    let [input, uniforms, output] = [0, 1, 2].map(|column| buffer.view().column(column).unwrap());
    let run = |view, first, step, weights| {
        let inputs = [RowInput::stepped(view, first, step)];
        queue.map_rows_from(&program, &inputs, Some(uniforms.rows(..weights)?), &[output])
    };
    run(input, 7, 8, 5)?;
    refused(run(input, 0, 1, 4), "needs 5 uniforms, not 4");
    for (first, step) in [(8, 1), (0, 0), (0, 3), (0, 16)] {
        refused(run(input, first, step, 5), &format!("from row {first} in steps of {step}"));
    }
    refused(run(input.rows(..6)?, 0, 1, 5), "of 6 rows cannot be read");
    refused(run(input.rows(..0)?, 0, 1, 5), "of 0 rows cannot be read");
    refused(run(output, 0, 1, 5), "overlaps");
    Ok(())
}

#[test]
fn inverses_take_whole_columns_of_their_extension() -> Result<()> {
    let queue = queue();
    let buffer = zeros(&queue, FIELD, 4, 6);
    let columns = |range| buffer.view().columns(range);
    let invert =
        |extension, from, to| queue.inverse_extension(extension, columns(from)?, columns(to)?);
    refused(invert(CUBIC, 0..4, 0..4), "4 columns, but an element of goldilocks3 takes 3");
    refused(invert(Extension::BabyBear4, 0..4, 0..4), "of babybear, not");
    refused(invert(CUBIC, 0..3, 3..5), "the output of an inverse must be 4 x 3");
    refused(invert(CUBIC, 0..3, 2..5), "overlaps");
    Ok(())
}

#[test]
fn scans_match_their_input() -> Result<()> {
    let (queue, sum) = (queue(), ScanOptions::sum());
    let (buffer, words) = (zeros(&queue, FIELD, 9, 2), zeros(&queue, Element::U32, 4, 2));
    let rows = |range| buffer.view().rows(range);
    let (input, output) = (rows(0..4)?, rows(4..8)?);
    queue.scan(input, output, Some(rows(8..9)?), sum)?;
    refused(queue.scan(words.view(), words.view(), None, sum), "field elements, not u32");
    refused(queue.scan(rows(0..0)?, rows(0..0)?, None, sum), "has no rows");
    refused(queue.scan(input, rows(4..9)?, None, sum), "the output of a scan must be 4 x 2");
    refused(queue.scan(input, rows(1..5)?, None, sum), "overlaps");
    refused(queue.scan(input, input, Some(rows(7..9)?), sum), "the total of a scan must be 1 x 2");
    for row in [3, 7] {
        refused(
            queue.scan(input, output, Some(rows(row..row + 1)?), sum),
            "total of a scan overlaps",
        );
    }
    let mut options = ScanOptions::product_in(CUBIC);
    refused(queue.scan(input, output, None, options), "an element of goldilocks3 takes 3");
    options.multiplies = false;
    refused(queue.scan(input, output, None, options), "a sum takes no extension");
    Ok(())
}

#[test]
fn searches_and_picks_stay_inside_their_own_matrices() {
    let (queue, other) = (queue(), queue());
    let (words, foreign) = (zeros(&queue, Element::U32, 4, 2), zeros(&other, FIELD, 4, 2));
    refused(queue.find_nonzero(words.view()), "field elements, not u32");
    refused(queue.find_nonzero(foreign.view()), "another queue");
    refused(queue.gather(&[Pick::new(words.view(), &[0, 4, 1])]), "row 4 of a view that has 4");
    refused(queue.gather(&[Pick::new(words.view(), &[u32::MAX])]), "row 4294967295");
    refused(queue.gather(&[Pick::new(foreign.view(), &[0])]), "another queue");
}

#[test]
fn poseidon2_has_a_known_shape() -> Result<()> {
    refused(permutation(FIELD, 16, 96, 1), "31-bit fields, not goldilocks");
    refused(permutation(BEAR, 32, 64, 1), "16 or 24, not 32");
    for full in [0, 4 * 16, 7 * 16, 6 * 16 + 1, 14 * 16] {
        refused(permutation(BEAR, 16, full, 1), &format!("{full} were given"));
    }
    refused(permutation(BEAR, 16, 96, 65), "at most 64 partial rounds");
    refused(Poseidon2::new(BEAR, 16, &[], &[scalar(1)]), "must all be in babybear");
    let (narrow, wide) = (permutation(BEAR, 16, 96, 1)?, permutation(BEAR, 24, 144, 1)?);
    refused(Hash::poseidon2(narrow.clone(), wide), "at width 16");
    refused(Hash::poseidon2(narrow, permutation(Field::KoalaBear, 16, 96, 1)?), "differ in field");
    Ok(())
}

#[test]
fn trees_commit_every_matrix() -> Result<()> {
    let (queue, plain) = (queue(), || MerkleOptions::new(Hash::Keccak256));
    let [buffer, bear, large] = [FIELD, BEAR, LARGE].map(|field| zeros(&queue, field, 8, 2));
    let (tall, short) = (buffer.view(), buffer.view().rows(..2)?);
    let commit = |matrices: &[_], options| queue.merkle_commit(matrices, &options);
    refused(commit(&[], plain()), "needs a matrix");
    refused(commit(&[large.view()], plain()), "does not hash bn254-fr");
    refused(commit(&[tall, bear.view()], plain()), "of goldilocks, not 8 x 2 of babybear");
    refused(commit(&[tall, tall.columns(..0)?], plain()), "not 8 x 0");
    for len in [0, 6] {
        refused(
            commit(&[tall.rows(..len)?], plain()),
            &format!("has {len} rows, which is no power"),
        );
        refused(commit(&[tall], plain().rows_per_leaf(len)), &format!("a leaf has {len} rows"));
        refused(commit(&[tall], plain().cap_len(len)), &format!("a cap has {len} nodes"));
    }
    refused(commit(&[tall, short], plain().cap_len(4)), "a cap of 4 nodes is wider");
    refused(commit(&[tall, short], plain().rows_per_leaf(4)), "with 2 rows, 4 to a leaf");
    let poseidon2 = Hash::poseidon2(permutation(BEAR, 16, 96, 1)?, permutation(BEAR, 16, 96, 1)?)?;
    refused(commit(&[tall], MerkleOptions::new(poseidon2)), "does not hash goldilocks");

    let tree = commit(&[short], plain())?;
    let open = |matrix, leaf| queue.merkle_open(&[MerkleQuery::new(&tree, &[matrix], &[0, leaf])]);
    open(short, 1)?;
    refused(open(short, 2), "beyond the tree's 2 leaves");
    refused(open(tall, 1), "taller than its Merkle tree");
    refused(queue.device().queue()?.merkle_cap(&tree), "another queue");
    Ok(())
}

#[test]
fn folds_shorten_one_column_of_an_extension() -> Result<()> {
    let (queue, root, beta) = (queue(), domain(3).root, point(CUBIC));
    let buffer = zeros(&queue, FIELD, 16, 3);
    let rows = |range| buffer.view().rows(range);
    let (input, output) = (rows(0..8)?, rows(8..12)?);
    queue.fold(input, root, beta, Some(rows(0..4)?), output)?;
    refused(queue.fold(input, root, point(Extension::Goldilocks2), None, output), "must be 8 x 2");
    refused(queue.fold(rows(0..6)?, root, beta, None, output), "6 rows, which is no power of two");
    refused(queue.fold(input, root.pow(2), beta, None, output), "order exactly 8");
    for len in [0, 3, 8] {
        refused(
            queue.fold(input, root, beta, None, rows(8..8 + len)?),
            &format!("8 rows to {len}"),
        );
    }
    refused(
        queue.fold(input, root, beta, None, output.columns(1..)?),
        "output of a fold must be 4 x 3",
    );
    refused(queue.fold(input, root, beta, None, rows(0..4)?), "overlaps");
    refused(
        queue.fold(input, root, beta, Some(rows(12..14)?), output),
        "addend of a fold must be 4 x 3",
    );
    refused(queue.fold(input, root, beta, Some(output), output), "overlaps");
    Ok(())
}

#[test]
fn evaluations_are_off_their_domain() -> Result<()> {
    let (queue, z) = (queue(), point(CUBIC));
    let buffer = zeros(&queue, FIELD, 8, 5);
    let (input, output) = (buffer.view().columns(..2)?, buffer.view().columns(2..)?.rows(..2)?);
    let at = |points: &[_]| queue.barycentric(&[input], 2, domain(2), points, output);
    at(&[z])?;
    refused(at(&[]), "1 to 2 points, not 0");
    refused(at(&[z; 3]), "1 to 2 points, not 3");
    refused(at(&[z; 2]), "must be 2 x 6");
    refused(at(&[z, point(Extension::Goldilocks3Binomial)]), "differ in extension");
    refused(at(&[point(Extension::BabyBear4)]), "must be in babybear");
    let on_domain =
        ExtScalar::from_u64(CUBIC, 7) * ExtScalar::from_u64(CUBIC, domain(2).root.low_u64());
    refused(at(&[on_domain]), "is on its domain");

    let run = |inputs: &[_], step, domain| queue.barycentric(inputs, step, domain, &[z], output);
    for step in [0, 3, 16] {
        refused(run(&[input], step, domain(3)), &format!("8 rows in steps of {step}"));
    }
    refused(run(&[], 1, domain(0)), "cannot read 0 rows");
    refused(run(&[input], 2, domain(3)), "order exactly 4");
    refused(run(&[input], 1, Domain { shift: scalar(0), ..domain(3) }), "the shift");
    refused(run(&[input.column(0)?, input.column(1)?.rows(..4)?], 1, domain(3)), "must be 8 x 1");
    refused(run(&[buffer.view().columns(1..3)?], 1, domain(3)), "overlaps");
    Ok(())
}

#[test]
fn combinations_have_one_weight_for_each_claim() -> Result<()> {
    let (queue, z, other) = (queue(), point(CUBIC), point(Extension::Goldilocks3Binomial));
    let buffer = zeros(&queue, FIELD, 4, 5);
    let (input, output) = (buffer.view().columns(..2)?, buffer.view().columns(2..)?);
    let run = |matrix, weights: &[_], alpha, claims: &[_]| {
        queue.deep(&[DeepInput::new(matrix, weights)], domain(2), alpha, claims, output)
    };
    run(input, &[z], z, &[(z, z)])?;
    refused(run(input, &[], z, &[]), "1 to 2 points, not 0");
    refused(run(input, &[z], z, &[(z, z); 2]), "one weight for each claim");
    refused(run(input, &[z], z, &[(ExtScalar::from_u64(CUBIC, 7), z)]), "is on its domain");
    for [weight, alpha, value] in [[other, z, z], [z, other, z], [z, z, other]] {
        refused(run(input, &[weight], alpha, &[(z, value)]), "must be in goldilocks3");
    }
    refused(run(input.rows(..2)?, &[z], z, &[(z, z)]), "must be 4 x 2");
    refused(run(output, &[z], z, &[(z, z)]), "overlaps");
    refused(queue.deep(&[], domain(2), z, &[(z, z)], input), "must be 4 x 3");
    refused(queue.deep(&[], domain(3), z, &[(z, z)], output), "order exactly 4");
    Ok(())
}

#[test]
fn puzzles_fit_one_permutation() -> Result<()> {
    let (queue, keccak) = (queue(), |field, len| Puzzle::Keccak256 { field, prefix: vec![0; len] });
    refused(queue.grind(&keccak(LARGE, 32), 1), "a small field, not bn254-fr");
    refused(queue.grind(&keccak(FIELD, 128), 1), "over 127 bytes");
    refused(queue.grind(&keccak(BEAR, 32), 31), "too small for 31 bits");
    refused(queue.grind(&keccak(FIELD, 32), 64), "too small for 64 bits");
    for (field, len, position, sample, cause) in [
        (BEAR, 15, 0, 0, "must be 16 elements of babybear"),
        (FIELD, 16, 0, 0, "must be 16 elements of babybear"),
        (BEAR, 16, 16, 0, "beyond its state"),
        (BEAR, 16, 0, 16, "beyond its state"),
    ] {
        let (permutation, state) =
            (permutation(BEAR, 16, 96, 1)?, vec![Scalar::from_u64(field, 0); len]);
        refused(queue.grind(&Puzzle::Poseidon2 { permutation, state, position, sample }, 1), cause);
    }
    Ok(())
}
