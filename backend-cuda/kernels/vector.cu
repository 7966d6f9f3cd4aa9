// Operations on single cells. Thread `t` owns the cells that are `t` modulo the number of threads.
#include "field.cuh"

struct ConvertArgs {
    Fr* data;
    u64 len;
};

KERNEL(from_integers, ConvertArgs, 256, 1) {
    for (u64 at = grid_thread(); at < args.len; at += grid_threads()) {
        Fr::from_integer(Fr::load(args.data + at)).store(args.data + at);
    }
}

KERNEL(to_integers, ConvertArgs, 256, 1) {
    for (u64 at = grid_thread(); at < args.len; at += grid_threads()) {
        Fr::load(args.data + at).to_integer().store(args.data + at);
    }
}

struct PowersArgs {
    Fr* output;
    u64 len;
    // `leap` is the ratio to the power of the number of threads.
    Fr first, ratio, leap;
};

KERNEL(powers, PowersArgs, 256, 1) {
    if (grid_thread() >= args.len) return;
    Fr power = args.first, square = args.ratio;
    for (u64 exponent = grid_thread(); exponent; exponent >>= 1, square = square * square) {
        if (exponent & 1) power = power * square;
    }
    for (u64 at = grid_thread(); at < args.len; at += grid_threads(), power = power * args.leap) {
        power.store(args.output + at);
    }
}

struct InverseArgs {
    Matrix<const Fr> input;
    Matrix<Fr> output;
    u64 len;
};

// Montgomery's trick: a thread inverts the product of its non-zero cells, at most INVERSE_BATCH.
KERNEL(invert, InverseArgs, 128, 4) {
    Fr before[INVERSE_BATCH], product = Fr::one();
    u32 count = 0;
    for (u64 at = grid_thread(); at < args.len; at += grid_threads()) {
        Fr value = Fr::load(args.input.cell(at));
        before[count++] = product;
        if (!value.is_zero()) product = product * value;
    }
    if (!count) return;
    Fr inverse = product.inverse();
    while (count--) {
        u64 at = grid_thread() + count * grid_threads();
        Fr value = Fr::load(args.input.cell(at)), result = value;
        if (!value.is_zero()) result = inverse * before[count], inverse = inverse * value;
        result.store(args.output.cell(at));
    }
}
