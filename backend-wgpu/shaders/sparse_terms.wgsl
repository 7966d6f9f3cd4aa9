// Multiplies each entry of a sparse matrix with its cell of the vector, if that is within the window
// from `first_cell` on.
{% include "arithmetic/field.wgsl" %}

struct Args {
    grid: Grid,
    columns: Matrix,
    values: Matrix,
    window: Matrix,
    terms: Matrix,
    first_cell: u32,
}

@group(0) @binding(1) var<storage, read_write> columns: array<u32>;
@group(0) @binding(2) var<storage, read_write> values: array<Fp>;
@group(0) @binding(3) var<storage, read_write> window: array<Fp>;
@group(0) @binding(4) var<storage, read_write> terms: array<Fp>;

fn run(entry: u32) {
    let cell = columns[at(args.columns, entry, 0u)] - args.first_cell;
    if cell < args.window.rows {
        terms[at(args.terms, entry, 0u)] = fp_mul(values[at(args.values, entry, 0u)], window[at(args.window, cell, 0u)]);
    }
}
