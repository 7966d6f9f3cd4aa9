// The twiddles between the two halves of a transform that no binding holds: the cell of output `k` of
// the first half and input `i` of the second is multiplied by `root^(k * i)`.
{% include "arithmetic/field.wgsl" %}

struct Args {
    grid: Grid,
    // A tile from `first` on, of a matrix with a row for each `k` and a column for each `i`.
    data: Matrix,
    // Power `e` is `low[e % low.rows] * high[e / low.rows]`.
    low: Matrix,
    high: Matrix,
    first: vec2<u32>,
    // For a side in bit-reversed order, the bits of its index; or else 0.
    reversed_bits: vec2<u32>,
}

@group(0) @binding(1) var<storage, read_write> data: array<Fp>;
@group(0) @binding(2) var<storage, read_write> low: array<Fp>;
@group(0) @binding(3) var<storage, read_write> high: array<Fp>;

fn index_at(position: u32, reversed_bits: u32) -> u32 {
    return select(reverse_low_bits(position, reversed_bits), position, reversed_bits == 0u);
}

fn run(thread: u32) {
    let row = thread % args.data.rows;
    let column = thread / args.data.rows;
    let exponent = index_at(args.first.x + row, args.reversed_bits.x) * index_at(args.first.y + column, args.reversed_bits.y);
    let twiddle = fp_mul(low[args.low.start + exponent % args.low.rows], high[args.high.start + exponent / args.low.rows]);
    data[at(args.data, row, column)] = fp_mul(data[at(args.data, row, column)], twiddle);
}
