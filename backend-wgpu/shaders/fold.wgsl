// Halves a column of FRI: `(P(x) + P(-x)) / 2 + beta * (P(x) - P(-x)) / 2x`, plus `weight` times an
// addend. A thread's rows are the number of threads apart.
{% include "arithmetic/extension.wgsl" %}
{% from "arithmetic/values.wgsl" import values %}

struct Args {
    grid: Grid,
    // The values at `x` and at `-x`.
    upper: Matrix,
    lower: Matrix,
    addend: Matrix,
    output: Matrix,
    beta: Ext,
    weight: Ext,
    half: Scalar,
    // 1 / 2x for row 0, the factor to the next row, and that to a thread's next.
    first: Scalar,
    ratio: Scalar,
    leap: Scalar,
}

{{ values(1, "upper") }}
{{ values(2, "lower") }}
{{ values(3, "addend") }}
{{ values(4, "output") }}

fn run(thread: u32) {
    var factor = value_of(args.first);
    var square = value_of(args.ratio);
    for (var rest = thread; rest != 0u; rest >>= 1u) {
        factor = fp_select(factor, fp_mul(factor, square), (rest & 1u) != 0u);
        square = fp_mul(square, square);
    }
    for (var row = thread; row < args.output.rows; row += args.grid.threads) {
        let a = load_upper(row, 0u);
        let b = load_lower(row, 0u);
        var value = ext_add(ext_scale(ext_add(a, b), value_of(args.half)), ext_mul(ext_scale(ext_sub(a, b), factor), args.beta));
        if args.addend.rows != 0u {
            value = ext_add(value, ext_mul(load_addend(row, 0u), args.weight));
        }
        store_output(row, 0u, value);
        factor = fp_mul(factor, value_of(args.leap));
    }
}
