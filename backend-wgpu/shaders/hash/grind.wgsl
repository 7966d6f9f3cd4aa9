// Tries consecutive witnesses of a proof of work, one to a thread. `best` starts as all ones, and takes
// the lowest thread that succeeds.
{% set role = "grind" %}
{% include "arithmetic/field.wgsl" %}
{% include "hash/" ~ hash.family ~ ".wgsl" %}

struct Args {
    grid: Grid,
    best: Matrix,
    hasher: Hasher,
    puzzle: Puzzle,
    // The first witness, and the factor that takes an integer to its stored form.
    first: Scalar,
    radix: Scalar,
    // The bits that must be 0.
    mask: vec2<u32>,
}

@group(0) @binding(1) var<storage, read_write> best: array<atomic<u32>>;

fn run(thread: u32) {
    if thread > atomicLoad(&best[args.best.start]) {
        return;
    }
    let witness = fp_add(value_of(args.first), fp_mul(value_of(args.radix), fp_from_word(thread)));
    if all((number(witness) & args.mask) == vec2(0u)) {
        atomicMin(&best[args.best.start], thread);
    }
}
