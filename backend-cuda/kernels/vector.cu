// Operations on single cells of `Fr`. Thread `t` owns the cells that are `t` modulo the number of
// threads.
#include "power.cuh"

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

struct PlaceArgs {
    // Row after row, `pitch` cells apart.
    const Fr* input;
    Matrix<Fr> output;
    u64 columns, pitch;
    u32 band, integers;
};

// Adjacent threads write a band of rows of one column, as a rule a warp's worth. The bands of a block
// take adjacent columns, so together they use all that they read.
KERNEL(place_rows, PlaceArgs, 256, 1) {
    u64 band = grid_thread() / args.band, column = band % args.columns;
    u64 row = band / args.columns * args.band + grid_thread() % args.band;
    if (row >= args.output.rows) return;
    Fr value = Fr::load(args.input + row * args.pitch + column);
    (args.integers ? Fr::from_integer(value) : value).store(args.output.at(row, column));
}

struct PowersArgs {
    Fr* output;
    u64 len;
    Sequence sequence;
};

KERNEL(powers, PowersArgs, 256, 1) {
    if (grid_thread() >= args.len) return;
    Fr term = args.sequence.start();
    for (u64 at = grid_thread(); at < args.len; at += grid_threads(), term = term * args.sequence.leap) {
        term.store(args.output + at);
    }
}

struct SearchArgs {
    Matrix<const Fr> input;
    u64 len;
    // The first row that is not zero, and one past the last.
    u64* bounds;
};

// One block.
KERNEL(start_search, SearchArgs, 32, 1) {
    if (threadIdx.x == 0) args.bounds[0] = args.input.rows, args.bounds[1] = 0;
}

KERNEL(find_nonzero, SearchArgs, 256, 1) {
    u64 first = ~0ull, end = 0;
    for (u64 at = grid_thread(); at < args.len; at += grid_threads()) {
        u64 column = args.input.column_of(at), row = at - column * args.input.rows;
        if (!Fr::load(args.input.at(row, column)).is_zero()) first = least(first, row), end = most(end, row + 1);
    }
    for (u32 gap = 16; gap; gap /= 2) {
        first = least(first, shuffle(first, lane() ^ gap)), end = most(end, shuffle(end, lane() ^ gap));
    }
    if (end && lane() == 0) atomic_min(args.bounds, first), atomic_max(args.bounds + 1, end);
}
