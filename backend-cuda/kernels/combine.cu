// Linear combinations of matrices of `Fr` that differ in shape. A thread owns one cell of the
// output, and visits the terms that cover it.
#include "grid.cuh"

// What a term's coefficient is. The first two need no product.
enum Weight : u64 { PLUS, MINUS, OTHER };

struct Term {
    Matrix<const Fr> input;
    // The input's width, and the place of its first cell in the output.
    u64 columns, row, column;
    // Either may be null.
    const Fr *row_factors, *column_factors;
    Fr coefficient;
    Weight weight;
};

struct CombineArgs {
    Matrix<Fr> output;
    u64 len, count;
    Term terms[COMBINE_TERMS];
};

KERNEL(combine, CombineArgs, 256, 3) {
    if (grid_thread() >= args.len) return;
    u64 column = args.output.column_of(grid_thread()), row = grid_thread() - column * args.output.rows;
    Fr sum = Fr::zero();
    for (u32 index = 0; index < args.count; index++) {
        const Term& term = args.terms[index];
        // Before the term's first cell, these wrap around.
        u64 i = row - term.row, j = column - term.column;
        if (i >= term.input.rows || j >= term.columns) continue;
        Fr value = Fr::load(term.input.at(i, j));
        if (term.row_factors) value = value * Fr::load(term.row_factors + i);
        if (term.column_factors) value = value * Fr::load(term.column_factors + j);
        if (term.weight == OTHER) value = value * term.coefficient;
        sum = term.weight == MINUS ? sum - value : sum + value;
    }
    sum.store(args.output.at(row, column));
}
