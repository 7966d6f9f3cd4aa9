// Makes points affine, with one inversion for all of a thread's. They are the number of threads apart.
{% include "arithmetic/curve.wgsl" %}

struct Args {
    grid: Grid,
    input: Matrix,
    output: Matrix,
}

@group(0) @binding(1) var<storage, read_write> input: array<Point>;
@group(0) @binding(2) var<storage, read_write> output: array<Affine>;

fn run(thread: u32) {
    // Each output first holds the product of the earlier denominators.
    var product = FQ_ONE;
    var row = thread;
    for (; row < args.input.rows; row += args.grid.threads) {
        let z = input[at(args.input, row, 0u)].z;
        output[at(args.output, row, 0u)].x = product;
        product = fq_select(fq_mul(product, z), product, fq_is_zero(z));
    }
    var inverse = fq_inverse(product);
    while row != thread {
        row -= args.grid.threads;
        let point = input[at(args.input, row, 0u)];
        let cell = at(args.output, row, 0u);
        let factor = fq_select(fq_mul(inverse, output[cell].x), Fq(), fq_is_zero(point.z));
        output[cell] = Affine(fq_mul(point.x, factor), fq_mul(point.y, factor));
        inverse = fq_select(fq_mul(inverse, point.z), inverse, fq_is_zero(point.z));
    }
}
