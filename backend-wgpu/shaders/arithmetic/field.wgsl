// The kernel's prime field `Fp`. Every value is fully reduced, in the stored form.
{% include "arithmetic/word.wgsl" %}
{% include "arithmetic/" ~ field.family ~ ".wgsl" %}

const ZERO = Fp();
const ONE = {{ field.one }};

// An element among the arguments. Immediates cannot hold an array.
struct Scalar {
{% if field.family == "montgomery" %}
    low: vec4<u32>,
    high: vec4<u32>,
{% else %}
    @align(16) value: Fp,
{% endif %}
}

{% if curve is not defined %}
fn value_of(scalar: Scalar) -> Fp {
    return {{ "Fp(scalar.low, scalar.high)" if field.family == "montgomery" else "scalar.value" }};
}
{% endif %}

fn fp_neg(a: Fp) -> Fp {
    return fp_sub(ZERO, a);
}

// By Fermat's little theorem, so 0 gives 0.
fn fp_inverse(a: Fp) -> Fp {
    var exponent = array({{ field.inverse_exponent | join("u, ") }}u);
    var power = a;
    for (var bit = {{ field.bits - 1 }}u + args.grid.zero; bit > 0u;) {
        bit--;
        power = fp_mul(power, power);
        if ((exponent[bit / 32u] >> (bit % 32u)) & 1u) != 0u {
            power = fp_mul(power, a);
        }
    }
    return power;
}
