// The kernel's extension `Ext` of `Fp`. Degree 1 is the field itself.
{% include "arithmetic/field.wgsl" %}
{% set d = extension.degree %}

struct Ext {
{% for i in range(d) %}
    {{ "" if i else "@align(16) " }}c{{ i }}: Fp,
{% endfor %}
}

const DEGREE = {{ d }}u;

fn ext_from(a: Fp) -> Ext {
    return Ext(a{% for i in range(1, d) %}, ZERO{% endfor %});
}

fn ext_is_zero(a: Ext) -> bool {
    return {% for i in range(d) %}{{ " & " if i else "" }}fp_is_zero(a.c{{ i }}){% endfor %};
}

fn ext_select(otherwise: Ext, chosen: Ext, condition: bool) -> Ext {
    return Ext({% for i in range(d) %}fp_select(otherwise.c{{ i }}, chosen.c{{ i }}, condition), {% endfor %});
}

fn ext_add(a: Ext, b: Ext) -> Ext {
    return Ext({% for i in range(d) %}fp_add(a.c{{ i }}, b.c{{ i }}), {% endfor %});
}

fn ext_sub(a: Ext, b: Ext) -> Ext {
    return Ext({% for i in range(d) %}fp_sub(a.c{{ i }}, b.c{{ i }}), {% endfor %});
}

fn ext_scale(a: Ext, factor: Fp) -> Ext {
    return Ext({% for i in range(d) %}fp_mul(a.c{{ i }}, factor), {% endfor %});
}

fn ext_mul(a: Ext, b: Ext) -> Ext {
{% for i in range(d) %}
  {% for j in range(d) %}
    {% if i == 0 or j == d - 1 %}
    var p{{ i + j }} = fp_mul(a.c{{ i }}, b.c{{ j }});
    {% else %}
    p{{ i + j }} = fp_add(p{{ i + j }}, fp_mul(a.c{{ i }}, b.c{{ j }}));
    {% endif %}
  {% endfor %}
{% endfor %}
{% for i in range(d - 1) %}
  {% for power, factor in extension.reduction %}
    {% set term = "p" ~ (d + i) %}
    p{{ i + power }} = fp_add(p{{ i + power }}, {{ term if factor == field.one else "fp_mul(" ~ term ~ ", " ~ factor ~ ")" }});
  {% endfor %}
{% endfor %}
    return Ext({% for i in range(d) %}p{{ i }}, {% endfor %});
}

// The product of the other conjugates, over the norm. 0 gives 0.
fn ext_inverse(a: Ext) -> Ext {
{% if d == 1 %}
    return Ext(fp_inverse(a.c0));
{% else %}
    var conjugate = a;
    var others = ext_from(ONE);
    for (var i = args.grid.zero + 1u; i < DEGREE; i++) {
        var next = ext_from(conjugate.c0);
  {% for image in extension.frobenius %}
        next = ext_add(next, ext_scale(Ext({{ image | join(", ") }}), conjugate.c{{ loop.index }}));
  {% endfor %}
        conjugate = next;
        others = ext_mul(others, conjugate);
    }
    return ext_scale(others, fp_inverse(ext_mul(others, a).c0));
{% endif %}
}

fn ext_pow(base: Ext, exponent: u32) -> Ext {
    var power = ext_from(ONE);
    var square = base;
    for (var rest = exponent; rest != 0u; rest >>= 1u) {
        power = ext_select(power, ext_mul(power, square), (rest & 1u) != 0u);
        square = ext_mul(square, square);
    }
    return power;
}
