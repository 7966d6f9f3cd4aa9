// The hashes on Keccak-f[1600]. Lane `i` is words `2i` and `2i + 1` of the state.
{% macro lane(i) %}vec2(state[{{ 2 * i }}], state[{{ 2 * i + 1 }}]){% endmacro %}

struct Hasher {
    // Two round constants each.
    rounds: array<vec4<u32>, 12>,
    // Keccak-256 pads and adds to the state; the plain sponge does not pad, and overwrites.
    pads: u32,
    big_endian: u32,
}

var<private> state: array<u32, 50>;

// For a distance that is no multiple of 32.
fn rotated(lane: vec2<u32>, distance: u32) -> vec2<u32> {
    let halves = select(lane.yx, lane, distance < 32u);
    return (halves << vec2(distance % 32u)) | (halves.yx >> vec2(32u - distance % 32u));
}

fn reverse_bytes(word: u32) -> u32 {
    let swapped = (word << 16u) | (word >> 16u);
    return ((swapped & 0x00ff00ffu) << 8u) | ((swapped >> 8u) & 0x00ff00ffu);
}

fn permute() {
    for (var round = args.grid.zero; round < 24u; round++) {
{% for x in range(5) %}
        let parity{{ x }} = {% for y in range(5) %}{{ " ^ " if y else "" }}{{ lane(x + 5 * y) }}{% endfor %};
{% endfor %}
{% for x in range(5) %}
        let mix{{ x }} = parity{{ (x + 4) % 5 }} ^ rotated(parity{{ (x + 1) % 5 }}, 1u);
{% endfor %}
        let moved0 = {{ lane(0) }} ^ mix0;
{% for from_lane, to_lane, distance in hash.moves %}
        let moved{{ to_lane }} = rotated({{ lane(from_lane) }} ^ mix{{ from_lane % 5 }}, {{ distance }}u);
{% endfor %}
{% for i in range(25) %}
        let lane{{ i }} = moved{{ i }} ^ (~moved{{ i - i % 5 + (i + 1) % 5 }} & moved{{ i - i % 5 + (i + 2) % 5 }});
        state[{{ 2 * i }}] = lane{{ i }}.x;
        state[{{ 2 * i + 1 }}] = lane{{ i }}.y;
{% endfor %}
        let constants = args.hasher.rounds[round / 2u];
        let constant = select(constants.xy, constants.zw, (round & 1u) != 0u);
        state[0] ^= constant.x;
        state[1] ^= constant.y;
    }
}

// Fills the state around two digests in its first 16 words.
fn pad_pair() {
    state[16] = args.hasher.pads;
    state[33] = args.hasher.pads << 31u;
}

{% if role == "leaves" %}
// The elements that the padding adds at least.
fn padding() -> u32 {
    return args.hasher.pads;
}

// Takes a block from element `first` on, of which `len` are left.
fn absorb(leaf: u32, first: u32, len: u32) {
    let pads = args.hasher.pads;
    let swaps = args.hasher.big_endian != 0u;
    var lane: vec2<u32>;
  {% for i in range(17) %}
    {% if hash.rate == 17 %}
    lane = element(leaf, first, {{ i }}u, len);
    lane = select(lane, vec2(reverse_bytes(lane.y), reverse_bytes(lane.x)), swaps);
    lane.x |= pads & u32(len == {{ i }}u);
    {% else %}
    lane = vec2(element(leaf, first, {{ 2 * i }}u, len), element(leaf, first, {{ 2 * i + 1 }}u, len));
    lane = select(lane, vec2(reverse_bytes(lane.x), reverse_bytes(lane.y)), swaps);
    lane |= vec2(pads) & vec2<u32>(vec2(len) == vec2({{ 2 * i }}u, {{ 2 * i + 1 }}u));
    {% endif %}
    lane = select(lane, lane ^ {{ lane(i) }}, (pads != 0u) | (len <= {{ i * hash.rate // 17 }}u));
    state[{{ 2 * i }}] = lane.x;
    state[{{ 2 * i + 1 }}] = lane.y;
  {% endfor %}
    state[33] ^= select(0u, pads << 31u, len < {{ hash.rate }}u);
}
{% elif role == "grind" %}
struct Puzzle {
    // The padded block, with zeros where the witness goes.
    block: array<vec4<u32>, 9>,
    witness_byte: u32,
}

// The low 64 bits of the number that a witness leads to.
fn number(witness: Fp) -> vec2<u32> {
    let shift = args.puzzle.witness_byte % 4u * 8u;
    let words = vec3(fp_word(witness, 0u), fp_word(witness, 1u), 0u);
    let parts = (words << vec3(shift)) | ((words.zxy >> vec3(1u)) >> vec3(31u - shift));
    var index: u32;
  {% for i in range(34) %}
    index = {{ i }}u - args.puzzle.witness_byte / 4u;
    state[{{ i }}] = args.puzzle.block[{{ i // 4 }}][{{ i % 4 }}] ^ select(select(select(0u, parts.z, index == 2u), parts.y, index == 1u), parts.x, index == 0u);
  {% endfor %}
    permute();
    return vec2(reverse_bytes(state[7]), reverse_bytes(state[6]));
}
{% endif %}
