// A prime below 2^31, in Montgomery form.
alias Fp = u32;

const PRIME = {{ field.prime[0] }}u;

fn fp_word(a: Fp, index: u32) -> u32 {
    return select(0u, a, index == 0u);
}

fn fp_from_word(word: u32) -> Fp {
    return word;
}

fn fp_is_zero(a: Fp) -> bool {
    return a == 0u;
}

fn fp_select(otherwise: Fp, chosen: Fp, condition: bool) -> Fp {
    return select(otherwise, chosen, condition);
}

fn fp_add(a: Fp, b: Fp) -> Fp {
    return min(a + b, a + b - PRIME);
}

fn fp_sub(a: Fp, b: Fp) -> Fp {
    return min(a - b, a - b + PRIME);
}

// `b` may be unreduced.
fn fp_mul(a: Fp, b: Fp) -> Fp {
    let product = mac(a, b, 0u, 0u);
    return fp_sub(product.y, mac(product.x * {{ 4294967296 - field.neg_inverse }}u, PRIME, 0u, 0u).y);
}
