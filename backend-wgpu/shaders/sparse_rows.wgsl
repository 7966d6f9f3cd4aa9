// Adds to each row of a sparse product its share of a range of entries: the difference of two of
// their running sums. So a long row costs no more than many short ones.
{% include "arithmetic/field.wgsl" %}

struct Args {
    grid: Grid,
    offsets: Matrix,
    // Row `i` is the sum of the range's first `i + 1` terms.
    sums: Matrix,
    output: Matrix,
    first_entry: u32,
}

@group(0) @binding(1) var<storage, read_write> offsets: array<u32>;
@group(0) @binding(2) var<storage, read_write> sums: array<Fp>;
@group(0) @binding(3) var<storage, read_write> output: array<Fp>;

fn terms_before(row: u32) -> u32 {
    return min(max(offsets[at(args.offsets, row, 0u)], args.first_entry) - args.first_entry, args.sums.rows);
}

fn run(row: u32) {
    let begin = terms_before(row);
    let end = terms_before(row + 1u);
    if begin < end {
        let earlier = fp_select(sums[at(args.sums, max(begin, 1u) - 1u, 0u)], ZERO, begin == 0u);
        let cell = at(args.output, row, 0u);
        output[cell] = fp_add(output[cell], fp_sub(sums[at(args.sums, end - 1u, 0u)], earlier));
    }
}
