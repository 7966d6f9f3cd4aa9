// Moving cells of any element. Unless a member says otherwise, sizes count 32-bit words.
#include "grid.cuh"

struct CopyArgs {
    // With no data, the output is cleared.
    Matrix<const u32> input;
    Matrix<u32> output;
    u64 first_input, first_output, len;
};

KERNEL(copy_words, CopyArgs, 256, 1) {
    for (u64 at = grid_thread(); at < args.len; at += grid_threads()) {
        u32 word = args.input.data ? *args.input.cell(args.first_input + at) : 0;
        *args.output.cell(args.first_output + at) = word;
    }
}

struct ColumnsArgs {
    // A matrix, in bytes.
    u64 address, stride, cell_bytes;
    u64 width, height, rows_per_leaf;
    u64* output;
    u32 reversed;
};

// The address of each element of a matrix's first leaf. With one row to a leaf, those are its columns.
KERNEL(list_columns, ColumnsArgs, 256, 1) {
    u64 at = grid_thread(), item = at / args.width;
    if (item >= args.rows_per_leaf) return;
    u64 row = args.reversed ? reverse_bits(item, 31 - leading_zeros(args.height)) : item;
    args.output[at] = args.address + at % args.width * args.stride + row * args.cell_bytes;
}

struct Pick {
    const u32* data;
    // In words, but for `first_row`, which is where the pick's rows are listed.
    u64 stride, cell, row, first_output, first_row;
};

struct GatherArgs {
    const Pick* picks;
    const u32* rows;
    u32* output;
    u64 count, len;
};

KERNEL(gather, GatherArgs, 256, 1) {
    for (u64 at = grid_thread(); at < args.len; at += grid_threads()) {
        u64 index = 0;
        for (u64 after = args.count; after - index > 1;) {
            u64 middle = (index + after) / 2;
            if (args.picks[middle].first_output <= at) index = middle;
            else after = middle;
        }
        Pick pick = args.picks[index];
        u64 row = args.rows[pick.first_row + (at - pick.first_output) / pick.row];
        u64 word = (at - pick.first_output) % pick.row;
        args.output[at] = pick.data[word / pick.cell * pick.stride + row * pick.cell + word % pick.cell];
    }
}
