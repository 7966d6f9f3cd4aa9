// The kernel's group, over `Fq`, which is `Fp` or `Fp[u] / (u^2 + 1)`.
//
// Sums are in homogeneous coordinates, by the complete formulas of Renes, Costello and Batina. They
// also double and take infinity, so threads never diverge and a kernel holds one copy of them. With
// two products to a reduction they cost no more than incomplete ones.
{% include "arithmetic/field.wgsl" %}

{% if curve.degree == 1 %}
alias Fq = Fp;

const FQ_ONE = ONE;

fn fq_is_zero(a: Fq) -> bool { return fp_is_zero(a); }
fn fq_select(otherwise: Fq, chosen: Fq, condition: bool) -> Fq { return fp_select(otherwise, chosen, condition); }
fn fq_add(a: Fq, b: Fq) -> Fq { return fp_add(a, b); }
fn fq_sub(a: Fq, b: Fq) -> Fq { return fp_sub(a, b); }
fn fq_mul(a: Fq, b: Fq) -> Fq { return fp_mul(a, b); }
fn fq_dot(a: Fq, b: Fq, c: Fq, d: Fq) -> Fq { return fp_dot_2(a, b, c, d); }
fn fq_inverse(a: Fq) -> Fq { return fp_inverse(a); }

fn times_3b(a: Fq) -> Fq {
    var multiple = a;
  {% for set in curve.three_b %}
    multiple = fp_add(multiple, multiple);
    {% if set %}
    multiple = fp_add(multiple, a);
    {% endif %}
  {% endfor %}
    return multiple;
}
{% else %}
struct Fq {
    c0: Fp,
    c1: Fp,
}

const FQ_ONE = Fq(ONE, ZERO);

fn fq_is_zero(a: Fq) -> bool {
    return fp_is_zero(a.c0) & fp_is_zero(a.c1);
}

fn fq_select(otherwise: Fq, chosen: Fq, condition: bool) -> Fq {
    return Fq(fp_select(otherwise.c0, chosen.c0, condition), fp_select(otherwise.c1, chosen.c1, condition));
}

fn fq_add(a: Fq, b: Fq) -> Fq { return Fq(fp_add(a.c0, b.c0), fp_add(a.c1, b.c1)); }
fn fq_sub(a: Fq, b: Fq) -> Fq { return Fq(fp_sub(a.c0, b.c0), fp_sub(a.c1, b.c1)); }

// In [0, p], which is enough for a factor.
fn conjugate(a: Fq) -> Fq {
    return Fq(a.c0, sub_words(PRIME, a.c1).sum);
}

// Each coefficient of a product is a dot product: with b's conjugate, and then with b reversed. The
// loops halve the code.
fn fq_mul(a: Fq, b: Fq) -> Fq {
    var product: Fq;
    var factor = conjugate(b);
    for (var i = args.grid.zero; ; i++) {
        product = Fq(product.c1, fp_dot_2(a.c0, factor.c0, a.c1, factor.c1));
        factor = Fq(b.c1, b.c0);
        if i == 1u {
            break;
        }
    }
    return product;
}

fn fq_dot(a: Fq, b: Fq, c: Fq, d: Fq) -> Fq {
    var sum: Fq;
    var first = conjugate(b);
    var second = conjugate(d);
    for (var i = args.grid.zero; ; i++) {
        sum = Fq(sum.c1, fp_dot_4(a.c0, first.c0, a.c1, first.c1, c.c0, second.c0, c.c1, second.c1));
        first = Fq(b.c1, b.c0);
        second = Fq(d.c1, d.c0);
        if i == 1u {
            break;
        }
    }
    return sum;
}

fn fq_inverse(a: Fq) -> Fq {
    return fq_mul(Fq(fp_inverse(fp_dot_2(a.c0, a.c0, a.c1, a.c1)), ZERO), Fq(a.c0, fp_neg(a.c1)));
}

fn times_3b(a: Fq) -> Fq {
    return fq_mul(Fq({{ curve.three_b | join(", ") }}), a);
}
{% endif %}

// Infinity is all zeros.
struct Affine {
    x: Fq,
    y: Fq,
}

// (x / z, y / z). In memory, all zeros stand for infinity too.
struct Point {
    x: Fq,
    y: Fq,
    z: Fq,
}

fn revived(stored: Point) -> Point {
    return Point(stored.x, fq_select(stored.y, FQ_ONE, fq_is_zero(stored.z)), stored.z);
}

// The sum of two points from the products of their coordinates: `xy` is x1 y2 + x2 y1, and so on.
fn from_products(xx: Fq, yy: Fq, zz: Fq, xy: Fq, yz: Fq, xz: Fq) -> Point {
    let b_zz = times_3b(zz);
    let b_xz = times_3b(xz);
    let below = fq_sub(yy, b_zz);
    let above = fq_add(yy, b_zz);
    let three_xx = fq_add(fq_add(xx, xx), xx);
    return Point(
        fq_dot(xy, below, yz, fq_sub(Fq(), b_xz)),
        fq_dot(above, below, three_xx, b_xz),
        fq_dot(yz, above, three_xx, xy),
    );
}

fn add(p: Point, q: Point) -> Point {
    return from_products(
        fq_mul(p.x, q.x), fq_mul(p.y, q.y), fq_mul(p.z, q.z),
        fq_dot(p.x, q.y, q.x, p.y), fq_dot(p.y, q.z, q.y, p.z), fq_dot(p.x, q.z, q.x, p.z),
    );
}

// `q` is not infinity.
fn add_affine(p: Point, q: Affine) -> Point {
    return from_products(
        fq_mul(p.x, q.x), fq_mul(p.y, q.y), p.z,
        fq_dot(p.x, q.y, q.x, p.y), fq_add(p.y, fq_mul(q.y, p.z)), fq_add(p.x, fq_mul(q.x, p.z)),
    );
}
