// Swaps each row of columns of `Fr` with the row whose number has the same bits in reverse.
#include "grid.cuh"

struct ReverseArgs {
    Matrix<Fr> data;
    u64 cells;
    u32 log_len, log_side;
};

// Swaps each row with its bit-reversal, one thread to a row. For short columns.
KERNEL(reverse_short_rows, ReverseArgs, 256, 1) {
    u64 cell = grid_thread(), column = cell >> args.log_len;
    u32 row = low_bits(cell, args.log_len), mirror = reverse_bits(row, args.log_len);
    if (cell >= args.cells || row >= mirror) return;
    Fr a = Fr::load(args.data.at(row, column)), b = Fr::load(args.data.at(mirror, column));
    a.store(args.data.at(mirror, column)), b.store(args.data.at(row, column));
}

// A row number is (top, middle, bottom), with `log_side` bits at each end. The rows of one middle make a
// square, which a block transposes into the square of the reversed middle, and that one back.
KERNEL(reverse_rows, ReverseArgs, 256, 1) {
    u32 log_side = args.log_side, side = 1 << log_side, middle_bits = args.log_len - 2 * log_side;
    u32 middle = low_bits(blockIdx.x, middle_bits), mirror = reverse_bits(middle, middle_bits);
    if (middle > mirror) return;
    Fr::Piece* squares = shared_memory<Fr::Piece>();
    u32 len = (middle == mirror ? 1 : 2) << 2 * log_side, plane = 2 * side * (side + 1);
    auto at = [&](u32 middle, u32 top, u32 bottom) {
        return args.data.at((top << middle_bits | middle) << log_side | bottom, blockIdx.x >> middle_bits);
    };
#pragma unroll 4
    for (u32 i = threadIdx.x; i < len; i += blockDim.x) {
        u32 line = i >> log_side, bottom = i & (side - 1), square = line & side;
        u32 slot = (square + reverse_bits(bottom, log_side)) * (side + 1) + (line - square);
        Fr::load(at(square ? mirror : middle, reverse_bits(line - square, log_side), bottom)).store(squares + slot, plane);
    }
    __syncthreads();
#pragma unroll 4
    for (u32 i = threadIdx.x; i < len; i += blockDim.x) {
        u32 line = i >> log_side, bottom = i & (side - 1), square = line & side;
        Fr::load(squares + line * (side + 1) + bottom, plane).store(at(square ? middle : mirror, line - square, bottom));
    }
}
