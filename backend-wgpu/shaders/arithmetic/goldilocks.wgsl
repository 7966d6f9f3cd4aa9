// The prime 2^64 - 2^32 + 1, where 2^64 = 2^32 - 1 and 2^96 = -1.
alias Fp = vec2<u32>;

const PRIME = vec2(1u, ~0u);

fn fp_word(a: Fp, index: u32) -> u32 {
    return select(select(0u, a.y, index == 1u), a.x, index == 0u);
}

fn fp_from_word(word: u32) -> Fp {
    return vec2(word, 0u);
}

fn fp_is_zero(a: Fp) -> bool {
    return (a.x | a.y) == 0u;
}

fn fp_select(otherwise: Fp, chosen: Fp, condition: bool) -> Fp {
    return select(otherwise, chosen, condition);
}

// `b` may be the prime itself.
fn fp_sub(a: Fp, b: Fp) -> Fp {
    let difference = sub_pairs(a, b);
    return sub_pairs(difference.xy, vec2(difference.z, 0u)).xy;
}

fn fp_add(a: Fp, b: Fp) -> Fp {
    return fp_sub(a, sub_pairs(PRIME, b).xy);
}

// The factors may be unreduced.
fn fp_mul(a: Fp, b: Fp) -> Fp {
    let low = mac(a.x, b.x, 0u, 0u);
    let left = mac(a.y, b.x, low.y, 0u);
    let right = mac(a.x, b.y, left.x, 0u);
    let high = mac(a.y, b.y, left.y, right.y);
    // The first term is below 2^64 and the second at most (2^32 - 1)^2, so their sum is below 2p.
    let first = fp_sub(vec2(low.x, right.x), vec2(high.y, 0u));
    return fp_add(first, sub_pairs(vec2(0u, high.x), vec2(high.x, 0u)).xy);
}
