// A round of FRI, of arity up to 8. A thread reads the values at `x * w^j`, which are one output's
// height apart, and halves them in registers: `P(x) + P(-x) + beta * (P(x) - P(-x)) / x`. The
// factors of one half are applied once, at the end.
#include "power.cuh"

struct FoldArgs {
    Matrix<const Fr> input, addend;
    Matrix<Fr> output;
    // 1 / x for each row of the output, and 1 / w.
    Sequence inverses;
    Fr turn, scale;
    // beta, squared again and again.
    Ext betas[4];
};

template <int LOG_ARITY> FN void fold(const FoldArgs& args) {
    u64 rows = args.output.rows;
    if (grid_thread() >= rows) return;
    Fr inverse = args.inverses.start();
    for (u64 row = grid_thread(); row < rows; row += grid_threads(), inverse = inverse * args.inverses.leap) {
        Ext values[1 << LOG_ARITY];
#pragma unroll
        for (int j = 0; j < 1 << LOG_ARITY; j++) values[j] = load_value(args.input, row + j * rows, 0);
        Fr first = inverse, turn = args.turn;
#pragma unroll
        for (int level = 0; level < LOG_ARITY; level++, first = first.square(), turn = turn.square()) {
            int half = 1 << (LOG_ARITY - 1 - level);
            Fr factor = first;
#pragma unroll
            for (int j = 0; j < half; j++) {
                if (j) factor = factor * turn;
                Ext a = values[j], b = values[j + half];
                values[j] = a + b + (a - b) * factor * args.betas[level];
            }
        }
        Ext::Dot result;
        result.add(args.scale, values[0]);
        if (args.addend.data) result.add(load_value(args.addend, row, 0), args.betas[LOG_ARITY]);
        store_value(args.output, row, 0, result.value());
    }
}

KERNEL(fold_2, FoldArgs, 256, 2) { fold<1>(args); }
KERNEL(fold_4, FoldArgs, 256, 2) { fold<2>(args); }
KERNEL(fold_8, FoldArgs, 128, 2) { fold<3>(args); }
