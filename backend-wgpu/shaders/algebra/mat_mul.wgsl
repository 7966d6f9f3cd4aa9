// A matrix product, or the sums of its parts. A thread takes one part of one cell: the inner indices
// that equal its number modulo the count of parts. The parts of a column are neighbouring columns of
// the output.
{% include "arithmetic/field.wgsl" %}

struct Args {
    grid: Grid,
    left: Matrix,
    // Without rows if `left` holds `inner` parts of each cell, which are only added.
    right: Matrix,
    output: Matrix,
    inner: u32,
    parts: u32,
    // Whether the output holds what comes before.
    continues: u32,
}

@group(0) @binding(1) var<storage, read_write> left: array<Fp>;
@group(0) @binding(2) var<storage, read_write> right: array<Fp>;
@group(0) @binding(3) var<storage, read_write> output: array<Fp>;

fn run(thread: u32) {
    let row = thread % args.output.rows;
    let place = thread / args.output.rows;
    let column = place / args.parts;
    let first = select(0u, column * args.inner, args.right.rows == 0u);
    var sum = ZERO;
    if args.continues != 0u {
        sum = output[at(args.output, row, place)];
    }
    for (var index = place % args.parts; index < args.inner; index += args.parts) {
        var term = left[at(args.left, row, first + index)];
        if args.right.rows != 0u {
            term = fp_mul(term, right[at(args.right, index, column)]);
        }
        sum = fp_add(sum, term);
    }
    output[at(args.output, row, place)] = sum;
}
