// Multiplies every cell, which may be unreduced, by a factor. This converts between encodings.
{% include "arithmetic/field.wgsl" %}

struct Args {
    grid: Grid,
    data: Matrix,
    factor: Scalar,
}

@group(0) @binding(1) var<storage, read_write> data: array<Fp>;

fn run(thread: u32) {
    let cell = at(args.data, thread % args.data.rows, thread / args.data.rows);
    data[cell] = fp_mul(value_of(args.factor), data[cell]);
}
