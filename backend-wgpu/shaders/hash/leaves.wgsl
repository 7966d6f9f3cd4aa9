// Absorbs some elements of each leaf, one thread to a leaf. A long leaf takes several launches, all but
// the last of whole blocks, and its state waits in memory between them.
{% set role = "leaves" %}
{% include "arithmetic/field.wgsl" %}
{% include "hash/" ~ hash.family ~ ".wgsl" %}

struct Args {
    grid: Grid,
    // A row for each leaf.
    input: Matrix,
    states: Matrix,
    // Without rows, but in the last launch.
    digests: Matrix,
    hasher: Hasher,
    len: u32,
    continues: u32,
}

@group(0) @binding(1) var<storage, read_write> input: array<Fp>;
@group(0) @binding(2) var<storage, read_write> states: array<array<u32, {{ hash.state_words }}>>;
@group(0) @binding(3) var<storage, read_write> digests: array<array<vec4<u32>, 2>>;

fn element(leaf: u32, first: u32, index: u32, len: u32) -> Fp {
    return fp_select(ZERO, input[at(args.input, leaf, min(first + index, args.len - 1u))], index < len);
}

fn run(leaf: u32) {
    let finishes = args.digests.rows != 0u;
    if args.continues != 0u {
        state = states[at(args.states, leaf, 0u)];
    }
    for (var first = 0u; first < args.len + select(0u, padding(), finishes); first += {{ hash.rate }}u) {
        absorb(leaf, first, args.len - first);
        permute();
    }
    if finishes {
        digests[at(args.digests, leaf, 0u)] = array(
            vec4(state[0], state[1], state[2], state[3]),
            vec4(state[4], state[5], state[6], state[7]),
        );
    } else {
        states[at(args.states, leaf, 0u)] = state;
    }
}
