// Inverts every `Value` by Montgomery's trick. A thread owns the values that are its number modulo
// the number of threads, at most INVERSE_BATCH, and inverts the product of those that are not zero.
#include "grid.cuh"

struct InverseArgs {
    Matrix<const Fr> input;
    Matrix<Fr> output;
    u64 len;
};

KERNEL(invert, InverseArgs, 128, 4) {
    Value before[INVERSE_BATCH], product = Value::one();
    u32 count = 0;
    for (u64 at = grid_thread(); at < args.len; at += grid_threads()) {
        u64 column = args.input.column_of(at);
        Value value = load_value(args.input, at - column * args.input.rows, column);
        before[count++] = product;
        if (!value.is_zero()) product = product * value;
    }
    if (!count) return;
    Value inverse = product.inverse();
    while (count--) {
        u64 at = grid_thread() + count * grid_threads();
        u64 column = args.input.column_of(at), row = at - column * args.input.rows;
        Value value = load_value(args.input, row, column), result = value;
        if (!value.is_zero()) result = inverse * before[count], inverse = inverse * value;
        store_value(args.output, row, column, result);
    }
}
