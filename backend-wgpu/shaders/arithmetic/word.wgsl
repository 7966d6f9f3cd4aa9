// Arithmetic on words with carries: the only code that differs with and without 64-bit integers. A
// pair is its low word and then its high one.

{% if int64 %}
fn join(pair: vec2<u32>) -> u64 {
    return u64(pair.x) | (u64(pair.y) << 32u);
}

fn split(wide: u64) -> vec2<u32> {
    return vec2(u32(wide), u32(wide >> 32u));
}
{% endif %}

// a * b + c + d.
fn mac(a: u32, b: u32, c: u32, d: u32) -> vec2<u32> {
{% if int64 %}
    return split(u64(a) * u64(b) + u64(c) + u64(d));
{% else %}
    let low = (a & 0xffffu) * (b & 0xffffu) + (c & 0xffffu) + (d & 0xffffu);
    let left = (a >> 16u) * (b & 0xffffu) + (c >> 16u) + (low >> 16u);
    let right = (a & 0xffffu) * (b >> 16u) + (d >> 16u) + (left & 0xffffu);
    return vec2((right << 16u) | (low & 0xffffu), (a >> 16u) * (b >> 16u) + (left >> 16u) + (right >> 16u));
{% endif %}
}

// a + b + carry, and the next carry.
fn add_carry(a: u32, b: u32, carry: u32) -> vec2<u32> {
{% if int64 %}
    return split(u64(a) + u64(b) + u64(carry));
{% else %}
    let sum = a + b + carry;
    return vec2(sum, ((a & b) | ((a | b) & ~sum)) >> 31u);
{% endif %}
}

// a - b modulo 2^64, and then all ones if b is the larger, or else 0.
fn sub_pairs(a: vec2<u32>, b: vec2<u32>) -> vec3<u32> {
{% if int64 %}
    return vec3(split(join(a) - join(b)), select(0u, ~0u, join(a) < join(b)));
{% else %}
    let borrows = a.x < b.x;
    let below = select(a.y < b.y, borrows, a.y == b.y);
    return vec3(a.x - b.x, a.y - b.y - u32(borrows), select(0u, ~0u, below));
{% endif %}
}
