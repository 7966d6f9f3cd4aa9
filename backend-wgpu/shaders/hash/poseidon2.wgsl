// The hashes on one Poseidon2 permutation, whose round constants are arguments.
{% set width = hash.state_words %}

struct Hasher {
    full: array<vec4<u32>, {{ hash.max_full_rounds * width // 4 }}>,
    partial_constants: array<vec4<u32>, {{ hash.max_partial_rounds // 4 }}>,
    full_rounds: u32,
    partial_rounds: u32,
}

var<private> state: array<u32, {{ width }}>;

fn sbox(x: Fp) -> Fp {
    let square = fp_mul(x, x);
    return {{ "fp_mul(square, x)" if hash.sbox_degree == 3 else "fp_mul(fp_mul(square, x), fp_mul(square, square))" }};
}

fn add_four(a: vec4<Fp>, b: vec4<Fp>) -> vec4<Fp> {
    return min(a + b, a + b - PRIME);
}

// The circulant matrix whose first row is 2 3 1 1.
fn mix_four(x: vec4<Fp>) -> vec4<Fp> {
    let pairs = add_four(x, x.yzwx);
    return add_four(add_four(vec4(fp_add(pairs.x, pairs.z)), x.yzwx), pairs);
}

fn external_layer() {
{% for q in range(width // 4) %}
    let four{{ q }} = mix_four(vec4({% for i in range(4) %}state[{{ 4 * q + i }}], {% endfor %}));
    let sums{{ q }} = {{ "add_four(sums" ~ (q - 1) ~ ", four" ~ q ~ ")" if q else "four0" }};
{% endfor %}
{% for i in range(width) %}
    state[{{ i }}] = fp_add(four{{ i // 4 }}[{{ i % 4 }}], sums{{ width // 4 - 1 }}[{{ i % 4 }}]);
{% endfor %}
}

fn partial_round(constant: Fp) {
    state[0] = sbox(fp_add(state[0], constant));
    var sum = state[0];
{% for i in range(1, width) %}
    sum = fp_add(sum, state[{{ i }}]);
{% endfor %}
{% for factor in hash.diagonal %}
    state[{{ loop.index0 }}] = fp_add(sum, fp_mul(state[{{ loop.index0 }}], {{ factor }}));
{% endfor %}
}

fn permute() {
    for (var round = 0u; ; round++) {
        external_layer();
        let partial_rounds = select(0u, args.hasher.partial_rounds, round == args.hasher.full_rounds / 2u);
        for (var i = 0u; i < partial_rounds; i++) {
            partial_round(args.hasher.partial_constants[i / 4u][i % 4u]);
        }
        if round == args.hasher.full_rounds {
            break;
        }
{% for q in range(width // 4) %}
        let constants{{ q }} = args.hasher.full[round * {{ width // 4 }}u + {{ q }}u];
  {% for i in range(4) %}
        state[{{ 4 * q + i }}] = sbox(fp_add(state[{{ 4 * q + i }}], constants{{ q }}[{{ i }}]));
  {% endfor %}
{% endfor %}
    }
}

// Two digests are the whole state.
fn pad_pair() {}

{% if role == "leaves" %}
fn padding() -> u32 {
    return 0u;
}

// Takes a block from element `first` on, of which `len` are left.
fn absorb(leaf: u32, first: u32, len: u32) {
  {% for i in range(hash.rate) %}
    state[{{ i }}] = select(state[{{ i }}], element(leaf, first, {{ i }}u, len), {{ i }}u < len);
  {% endfor %}
}
{% elif role == "grind" %}
struct Puzzle {
    input: array<vec4<u32>, {{ width // 4 }}>,
    position: u32,
    sampled: u32,
}

// The number that a witness leads to.
fn number(witness: Fp) -> vec2<u32> {
  {% for i in range(width) %}
    state[{{ i }}] = select(args.puzzle.input[{{ i // 4 }}][{{ i % 4 }}], witness, args.puzzle.position == {{ i }}u);
  {% endfor %}
    permute();
    var sampled = ZERO;
  {% for i in range(width) %}
    sampled = select(sampled, state[{{ i }}], args.puzzle.sampled == {{ i }}u);
  {% endfor %}
    return vec2(fp_mul(sampled, 1u), 0u);
}
{% endif %}
