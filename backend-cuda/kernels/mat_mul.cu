// Products of dense matrices of `Fr`.
//
// A thread owns one row of PRODUCT_COLUMNS adjacent columns. Where that leaves the device idle, the
// inner dimension is dealt out to *slices*, whose partial products are stacked in each column and
// then added up. Rows run fastest and slices next, so a warp reads adjacent cells of a factor
// whether the other is a row or a column.
#include "grid.cuh"

struct ProductArgs {
    Matrix<const Fr> left, right;
    // `slices` times as tall as `left`.
    Matrix<Fr> output;
    u64 columns, slices;
};

KERNEL(multiply_matrices, ProductArgs, 256, 2) {
    u64 at = grid_thread() % args.output.rows, first = grid_thread() / args.output.rows * PRODUCT_COLUMNS;
    if (first >= args.columns) return;
    u64 row = at % args.left.rows;
    Fr::Dot sums[PRODUCT_COLUMNS];
    for (u64 inner = at / args.left.rows; inner < args.right.rows; inner += args.slices) {
        Fr left = Fr::load(args.left.at(row, inner));
#pragma unroll
        for (u32 i = 0; i < PRODUCT_COLUMNS; i++) {
            if (first + i < args.columns) sums[i].add(left, Fr::load(args.right.at(inner, first + i)));
        }
    }
#pragma unroll
    for (u32 i = 0; i < PRODUCT_COLUMNS; i++) {
        if (first + i < args.columns) sums[i].value().store(args.output.at(at, first + i));
    }
}

struct SliceArgs {
    Matrix<const Fr> input;
    // Fewer slices of the same height.
    Matrix<Fr> output;
    u64 len;
};

KERNEL(add_slices, SliceArgs, 256, 1) {
    if (grid_thread() >= args.len) return;
    u64 column = grid_thread() / args.output.rows, row = grid_thread() % args.output.rows;
    Fr sum = Fr::zero();
    for (u64 at = row; at < args.input.rows; at += args.output.rows) sum = sum + Fr::load(args.input.at(at, column));
    sum.store(args.output.at(row, column));
}
