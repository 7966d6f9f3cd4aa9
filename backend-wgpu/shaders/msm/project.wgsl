// Gives affine points their third coordinate.
{% include "arithmetic/curve.wgsl" %}

struct Args {
    grid: Grid,
    input: Matrix,
    output: Matrix,
}

@group(0) @binding(1) var<storage, read_write> input: array<Affine>;
@group(0) @binding(2) var<storage, read_write> output: array<Point>;

fn run(row: u32) {
    let point = input[at(args.input, row, 0u)];
    output[at(args.output, row, 0u)] = Point(point.x, point.y, fq_select(FQ_ONE, Fq(), fq_is_zero(point.y)));
}
