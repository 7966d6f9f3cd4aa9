// Hashes pairs of digests, one thread to a pair.
{% set role = "pairs" %}
{% include "arithmetic/field.wgsl" %}
{% include "hash/" ~ hash.family ~ ".wgsl" %}

struct Args {
    grid: Grid,
    left: Matrix,
    right: Matrix,
    output: Matrix,
    hasher: Hasher,
}

alias Digest = array<vec4<u32>, 2>;

@group(0) @binding(1) var<storage, read_write> left: array<Digest>;
@group(0) @binding(2) var<storage, read_write> right: array<Digest>;
@group(0) @binding(3) var<storage, read_write> output: array<Digest>;

fn run(pair: u32) {
    let first = left[at(args.left, pair, 0u)];
    let second = right[at(args.right, pair, 0u)];
{% for i in range(8) %}
    state[{{ i }}] = first[{{ i // 4 }}][{{ i % 4 }}];
    state[{{ 8 + i }}] = second[{{ i // 4 }}][{{ i % 4 }}];
{% endfor %}
    pad_pair();
    permute();
    output[at(args.output, pair, 0u)] = Digest(
        vec4(state[0], state[1], state[2], state[3]),
        vec4(state[4], state[5], state[6], state[7]),
    );
}
