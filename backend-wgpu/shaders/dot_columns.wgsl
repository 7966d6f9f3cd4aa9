// Multiplies the columns of a tile with one of weights and with a factor, into partial sums.
// A thread takes one part of one column: the rows that equal its number modulo the count of parts.
{% include "arithmetic/extension.wgsl" %}
{% from "arithmetic/values.wgsl" import values %}

struct Args {
    grid: Grid,
    input: Matrix,
    weights: Matrix,
    // A column of the extension for each of the input's.
    parts: Matrix,
    factor: Ext,
}

@group(0) @binding(1) var<storage, read_write> input: array<Fp>;
{{ values(2, "weights") }}
{{ values(3, "parts") }}

fn run(thread: u32) {
    let part = thread % args.parts.rows;
    let column = thread / args.parts.rows;
    var sum = Ext();
    for (var row = part; row < args.input.rows; row += args.parts.rows) {
        sum = ext_add(sum, ext_scale(load_weights(row, 0u), input[at(args.input, row, column)]));
    }
    store_parts(part, column, ext_mul(sum, args.factor));
}
