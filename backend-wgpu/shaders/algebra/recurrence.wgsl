// One level of the recurrence `y[i] = x[i] + factor * y[i + step]` within columns. The rows that are a
// step apart form a chain, and a thread takes a segment: up to `links` consecutive links of one chain.
// Segment `part * step + i` is that part of the chain that starts at row `i`.
{% include "arithmetic/field.wgsl" %}

struct Args {
    grid: Grid,
    input: Matrix,
    // The input's cells or others. Without rows if only the heads are wanted.
    output: Matrix,
    // The first `y` of each segment: written if there is no output, and else read if there are parts.
    heads: Matrix,
    // The `y` that follow the last row. Past its own rows they are 0.
    tail: Matrix,
    factor: Scalar,
    step: u32,
    links: u32,
    segments: u32,
    // Whether the factor is other than 1.
    multiplies: u32,
}

@group(0) @binding(1) var<storage, read_write> input: array<Fp>;
@group(0) @binding(2) var<storage, read_write> output: array<Fp>;
@group(0) @binding(3) var<storage, read_write> heads: array<Fp>;
@group(0) @binding(4) var<storage, read_write> tail: array<Fp>;

fn run(thread: u32) {
    // Neighbouring threads take the cells that are closer in memory.
    var segment = thread % args.segments;
    var column = thread / args.segments;
    if args.input.stride < args.input.step {
        let columns = args.grid.threads / args.segments;
        segment = thread / columns;
        column = thread % columns;
    }
    let rows = args.input.rows;
    let first = segment / args.step * args.links * args.step + segment % args.step;
    let links = min((rows - min(first, rows) + args.step - 1u) / args.step, args.links);
    var row = first + links * args.step;
    var value = ZERO;
    if row < rows {
        if args.output.rows != 0u {
            value = heads[at(args.heads, segment + args.step, column)];
        }
    } else if links != 0u && row - rows < args.tail.rows {
        value = tail[at(args.tail, row - rows, column)];
    }
    while row > first {
        row -= args.step;
        if args.multiplies != 0u {
            value = fp_mul(value, value_of(args.factor));
        }
        value = fp_add(value, input[at(args.input, row, column)]);
        if args.output.rows != 0u {
            output[at(args.output, row, column)] = value;
        }
    }
    if args.output.rows == 0u {
        heads[at(args.heads, segment, column)] = value;
    }
}
