// Adds the share of some columns to a DEEP combination, one thread to a row: their sum with the powers
// of alpha, from `start` on, times the sum of each point's weight over `z - x`.
{% include "arithmetic/extension.wgsl" %}
{% from "arithmetic/values.wgsl" import values %}

struct Args {
    grid: Grid,
    input: Matrix,
    // A row for each column of the input.
    powers: Matrix,
    // 1 / (z - x), for each point.
    reciprocals: Matrix,
    output: Matrix,
    start: Ext,
    weights: array<Ext, {{ max_points }}>,
    points: u32,
    continues: u32,
}

@group(0) @binding(1) var<storage, read_write> input: array<Fp>;
{{ values(2, "powers") }}
{{ values(3, "reciprocals") }}
{{ values(4, "output") }}

fn run(row: u32) {
    var sum = args.start;
    for (var column = 0u; column < args.powers.rows; column++) {
        sum = ext_add(sum, ext_scale(load_powers(column, 0u), input[at(args.input, row, column)]));
    }
    var factor = Ext();
    for (var point = 0u; point < args.points; point++) {
        factor = ext_add(factor, ext_mul(args.weights[point], load_reciprocals(row, point)));
    }
    sum = ext_mul(sum, factor);
    if args.continues != 0u {
        sum = ext_add(sum, load_output(row, 0u));
    }
    store_output(row, 0u, sum);
}
