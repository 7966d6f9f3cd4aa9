// A prime of many words, in Montgomery form.
{% set n = field.prime | length %}
{% macro word(value, i) %}{{ value }}[{{ i // 4 }}][{{ i % 4 }}]{% endmacro %}
alias Fp = array<vec4<u32>, {{ n // 4 }}>;

const PRIME = {{ field.prime_literal }};

fn fp_word(a: Fp, index: u32) -> u32 {
    var word = 0u;
{% for i in range(n) %}
    word = select(word, {{ word("a", i) }}, index == {{ i }}u);
{% endfor %}
    return word;
}

fn fp_from_word(word: u32) -> Fp {
    var a = Fp();
    a[0][0] = word;
    return a;
}

fn fp_is_zero(a: Fp) -> bool {
    return all(({% for q in range(n // 4) %}{{ " | " if q else "" }}a[{{ q }}]{% endfor %}) == vec4(0u));
}

fn fp_select(otherwise: Fp, chosen: Fp, condition: bool) -> Fp {
    return Fp({% for q in range(n // 4) %}select(otherwise[{{ q }}], chosen[{{ q }}], condition), {% endfor %});
}

fn complement(a: Fp) -> Fp {
    return Fp({% for q in range(n // 4) %}~a[{{ q }}], {% endfor %});
}

// Drops the lowest word.
fn shifted(a: Fp) -> Fp {
    return Fp({% for q in range(n // 4) %}vec4(a[{{ q }}].yzw, {{ "a[" ~ (q + 1) ~ "].x" if q + 1 < n // 4 else "0u" }}), {% endfor %});
}

struct Carried {
    sum: Fp,
    carries: bool,
}

// The sum as integers.
fn add_words(a: Fp, b: Fp, carry: u32) -> Carried {
    var sum: Fp;
    var pair = vec2(0u, carry);
{% for i in range(n) %}
    pair = add_carry({{ word("a", i) }}, {{ word("b", i) }}, pair.y);
    {{ word("sum", i) }} = pair.x;
{% endfor %}
    return Carried(sum, pair.y != 0u);
}

// The difference as integers. It carries unless `b` is the larger.
fn sub_words(a: Fp, b: Fp) -> Carried {
    return add_words(a, complement(b), 1u);
}

// For a value below twice the prime.
fn reduced(a: Fp) -> Fp {
    let less = sub_words(a, PRIME);
    return fp_select(a, less.sum, less.carries);
}

fn fp_add(a: Fp, b: Fp) -> Fp {
    return reduced(add_words(a, b, 0u).sum);
}

fn fp_sub(a: Fp, b: Fp) -> Fp {
    let difference = sub_words(a, b);
    return add_words(difference.sum, fp_select(PRIME, Fp(), difference.carries), 0u).sum;
}

// Sums of k products with one reduction. The running total stays below k + 1 primes, so two and
// four products are for the curves' base fields, five of whose primes fit the words. With one
// product, `b0` may be unreduced.
{% for k in ([1, 2, 4] if curve is defined else [1]) %}
fn round_{{ k }}(before: Fp{% for j in range(k) %}, a{{ j }}: Fp, word{{ j }}: u32{% endfor %}) -> Fp {
    var total = before;
    var pair: vec2<u32>;
    var top = 0u;
  {% for j in range(k) %}
    {% for i in range(n) %}
    pair = mac({{ word("a" ~ j, i) }}, word{{ j }}, {{ word("total", i) }}, {{ "pair.y" if i else "0u" }});
    {{ word("total", i) }} = pair.x;
    {% endfor %}
    top += pair.y;
  {% endfor %}
    let factor = total[0][0] * {{ field.neg_inverse }}u;
    pair = mac(factor, {{ field.prime[0] }}u, total[0][0], 0u);
  {% for i in range(1, n) %}
    pair = mac(factor, {{ field.prime[i] }}u, {{ word("total", i) }}, pair.y);
    {{ word("total", i - 1) }} = pair.x;
  {% endfor %}
    {{ word("total", n - 1) }} = top + pair.y;
    return total;
}

fn {{ "fp_mul" if k == 1 else "fp_dot_" ~ k }}({% for j in range(k) %}a{{ j }}: Fp, b{{ j }}: Fp, {% endfor %}) -> Fp {
    var total = Fp();
  {% if rolled %}
    {% for j in range(k) %}
    var rest{{ j }} = b{{ j }};
    {% endfor %}
    for (var i = args.grid.zero; ; ) {
        total = round_{{ k }}(total{% for j in range(k) %}, a{{ j }}, rest{{ j }}[0][0]{% endfor %});
    {% for j in range(k) %}
        rest{{ j }} = shifted(rest{{ j }});
    {% endfor %}
        i++;
        if i == {{ n }}u {
            break;
        }
    }
  {% else %}
    {% for i in range(n) %}
    total = round_{{ k }}(total{% for j in range(k) %}, a{{ j }}, {{ word("b" ~ j, i) }}{% endfor %});
    {% endfor %}
  {% endif %}
    return reduced(total);
}
{% endfor %}
