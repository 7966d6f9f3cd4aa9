// A sparse matrix times a vector. A thread takes a short row, and its whole warp a longer one.
// Beforehand, each tile of SPARSE_TILE entries that lies within one row is summed by a warp of its
// own, so that even one huge row is spread over the device.
#include "warp_sum.cuh"

constexpr u32 SHORT_ROW = 16;

struct SparseArgs {
    const u32 *row_offsets, *columns;
    const Fr *values, *vector;
    Fr *tile_sums, *output;
    u64 rows, tiles;

    FN Fr term(u64 entry) const {
        return Fr::load(values + entry) * Fr::load(vector + columns[entry]);
    }

    // This lane's share of the terms of some entries.
    FN Fr lane_sum(u64 begin, u64 end) const {
        Fr sum = Fr::zero();
        for (u64 entry = begin + lane(); entry < end; entry += 32) sum = sum + term(entry);
        return sum;
    }
};

KERNEL(sum_tiles, SparseArgs, 256, 1) {
    u64 tile = grid_thread() / 32, begin = tile * SPARSE_TILE, end = begin + SPARSE_TILE;
    if (tile >= args.tiles) return;
    u64 row = 0;
    for (u64 after = args.rows; after - row > 1;) {
        u64 middle = (row + after) / 2;
        if (args.row_offsets[middle] <= begin) row = middle;
        else after = middle;
    }
    if (args.row_offsets[row + 1] < end) return;
    Fr sum = warp_sum(args.lane_sum(begin, end));
    if (lane() == 0) sum.store(args.tile_sums + tile);
}

KERNEL(sum_rows, SparseArgs, 256, 2) {
    u64 row = grid_thread();
    u32 begin = args.row_offsets[least(row, args.rows)];
    u32 end = args.row_offsets[least(row + 1, args.rows)];
    bool is_long = end - begin > SHORT_ROW;
    Fr result = Fr::zero();
    for (u32 entry = begin; entry < end && !is_long; entry++) result = result + args.term(entry);

    for (u32 waiting = warp_ballot(is_long); waiting;) {
        u32 owner = 31 - leading_zeros(waiting);
        waiting ^= 1u << owner;
        u64 from = shuffle(begin, owner), to = shuffle(end, owner);
        u64 first_tile = (from + SPARSE_TILE - 1) / SPARSE_TILE;
        u64 end_tile = most(to / SPARSE_TILE, first_tile);
        Fr sum = args.lane_sum(from, least(first_tile * SPARSE_TILE, to)) +
                 args.lane_sum(end_tile * SPARSE_TILE, to);
        for (u64 tile = first_tile + lane(); tile < end_tile; tile += 32) {
            sum = sum + Fr::load(args.tile_sums + tile);
        }
        result = select(lane() == owner, warp_sum(sum), result);
    }
    if (row < args.rows) result.store(args.output + row);
}
