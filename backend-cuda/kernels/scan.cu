// Running sums or products of `Value`s down columns. A block takes a tile of one column, and each
// of its threads SCAN_RUN consecutive rows. A tall column takes two launches, between which the
// host scans the tiles' totals.
#include "grid.cuh"

struct ScanArgs {
    Matrix<const Fr> input;
    // What comes before each tile; with no data, nothing does.
    Matrix<const Fr> offsets;
    // Each is written if it has data: the results, and the total of each tile.
    Matrix<Fr> output, totals;
    u32 tiles, multiplies, exclusive;
};

OUTLINED Value scan_product(Value a, Value b) { return a * b; }

// Shared memory holds one value a warp.
KERNEL(scan_tiles, ScanArgs, 256, 1) {
    auto join = [&](const Value& a, const Value& b) { return args.multiplies ? scan_product(a, b) : a + b; };
    Value neutral = args.multiplies ? Value::one() : Value::zero();
    u32 tile = blockIdx.x % args.tiles, column = blockIdx.x / args.tiles;
    u64 begin = ((u64)tile * blockDim.x + threadIdx.x) * SCAN_RUN, end = least(begin + SCAN_RUN, args.input.rows);

    Value through = neutral;
    for (u64 row = begin; row < end; row++) through = join(through, load_value(args.input, row, column));
    for (u32 gap = 1; gap < 32; gap *= 2) {
        Value earlier = shuffle(through, lane() - gap);
        if (lane() >= gap) through = join(earlier, through);
    }
    Value* warp_totals = shared_memory<Value>();
    if (lane() == 31) warp_totals[threadIdx.x / 32] = through;
    __syncthreads();

    Value before = shuffle(through, lane() - 1);
    if (lane() == 0) before = neutral;
    for (u32 warp = 0; warp < threadIdx.x / 32; warp++) before = join(before, warp_totals[warp]);
    if (args.offsets.data) before = join(before, load_value(args.offsets, tile, column));
    for (u64 row = begin; row < end; row++) {
        Value after = join(before, load_value(args.input, row, column));
        if (args.output.data) store_value(args.output, row, column, args.exclusive ? before : after);
        before = after;
    }
    if (args.totals.data && threadIdx.x == blockDim.x - 1) store_value(args.totals, tile, column, before);
}
