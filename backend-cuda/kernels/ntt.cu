// Number-theoretic transforms over a coset.
//
// The forward transform splits x^n - shift^n in halves, level by level, so the coset costs nothing:
// it is part of the twiddles. Level `k` has its 2^k twiddles at 2^k.. in the table. With the
// coefficients in natural order it pairs rows that differ in bit log n - 1 - k, and the values come
// out bit-reversed; with the coefficients bit-reversed it uses bit `k`, and they come out natural.
// The inverse undoes the levels from last to first.
//
// A pass runs the levels of some adjacent bits. A block holds a tile in shared memory: all values of
// those bits, for as many neighbouring rows, and then columns, as fit.
#include "field.cuh"

struct TwiddleArgs {
    Fr* table;
    u32 log_len, natural_coefficients;
    // The factor that the last level of an inverse applies: entry 0, and part of entry 1.
    Fr scale;
    // The root and the shift to the powers 2^i.
    Fr roots[32], shifts[32];
};

KERNEL(build_twiddles, TwiddleArgs, 256, 1) {
    u64 at = grid_thread();
    if (at >> args.log_len) return;
    Fr twiddle = args.scale;
    if (at) {
        u32 level = 31 - leading_zeros(at), exponent = low_bits(at, level);
        if (args.natural_coefficients) exponent = reverse_bits(exponent, level);
        u32 log_step = args.log_len - 1 - level;
        twiddle = level ? args.shifts[log_step] : args.shifts[log_step] * twiddle;
        for (; exponent; exponent >>= 1, log_step++) {
            if (exponent & 1) twiddle = twiddle * args.roots[log_step];
        }
    }
    twiddle.store(args.table + at);
}

struct PassArgs {
    // The input is the output, or has each row once for 2^log_repeat rows of it.
    Matrix<const Fr> input;
    Matrix<Fr> output;
    const Fr* twiddles;
    u64 columns;
    u32 log_len, log_repeat, log_tile, first_bit, bits, natural_coefficients;
    // Whether the shift is 1, so that the first twiddle of each level is 1 too.
    u32 unshifted;
};

template <bool INVERSE> FN void pass(const PassArgs& args) {
    uint4* tile = shared_memory<uint4>();
    u32 len = 1 << args.log_tile, first_bit = args.first_bit;
    // A slot of the tile is `beside` bits of neighbouring rows, and then the bits from `first_bit` up.
    u32 beside = least(first_bit, args.log_tile - args.bits), between = first_bit - beside;
    u64 origin = (u64)(blockIdx.x >> between) << (between + args.log_tile) |
                 low_bits(blockIdx.x, between) << beside;
    auto cell_of = [&](u32 slot) { return origin | (u64)(slot >> beside) << first_bit | low_bits(slot, beside); };

    for (u32 slot = threadIdx.x; slot < len; slot += blockDim.x) {
        u64 cell = cell_of(slot), column = least(cell >> args.log_len, args.columns - 1);
        u64 row = low_bits(cell, args.log_len) >> args.log_repeat;
        Fr::load(args.input.at(row, column)).store(tile + slot, len);
    }
    __syncthreads();

    bool descending = INVERSE != (bool)args.natural_coefficients;
    for (u32 step = 0; step < args.bits; step++) {
        u32 offset = descending ? args.bits - 1 - step : step;
        u32 bit = first_bit + offset, slot_bit = beside + offset;
        u32 level = args.natural_coefficients ? args.log_len - 1 - bit : bit;
        for (u32 pair = threadIdx.x; pair < len / 2; pair += blockDim.x) {
            u32 slot = pair + (pair >> slot_bit << slot_bit);
            u64 cell = cell_of(slot);
            u32 index = low_bits(args.natural_coefficients ? cell >> (bit + 1) : cell, level);
            bool scales = INVERSE && level == 0, trivial = args.unshifted && !index && !scales;
            Fr twiddle = Fr::load(args.twiddles + (1u << level) + index);
            uint4 *low = tile + slot, *high = low + (1 << slot_bit);
            Fr a = Fr::load(low, len), b = Fr::load(high, len);
            if (!INVERSE && !trivial) b = twiddle * b;
            Fr sum = a + b, difference = a - b;
            if (INVERSE && !trivial) difference = twiddle * difference;
            if (scales) sum = Fr::load(args.twiddles) * sum;
            sum.store(low, len), difference.store(high, len);
        }
        __syncthreads();
    }

    for (u32 slot = threadIdx.x; slot < len; slot += blockDim.x) {
        u64 cell = cell_of(slot), column = cell >> args.log_len;
        if (column >= args.columns) break;
        Fr::load(tile + slot, len).store(args.output.at(low_bits(cell, args.log_len), column));
    }
}

KERNEL(forward_pass, PassArgs, 256, 4) { pass<false>(args); }
KERNEL(inverse_pass, PassArgs, 256, 4) { pass<true>(args); }

struct ReverseArgs {
    Matrix<Fr> data;
    u64 cells;
    u32 log_len;
};

// Swaps each row with its bit-reversal. Threads are numbered so that a warp covers the two lowest
// and the three highest bits of a row, which makes both sides of the swaps come in runs.
KERNEL(reverse_rows, ReverseArgs, 256, 1) {
    u64 cell = grid_thread();
    if (cell >= args.cells) return;
    u32 log_len = args.log_len, row = low_bits(cell, log_len);
    if (log_len >= 5) row = (row & 3) | row >> 5 << 2 | (row >> 2 & 7) << (log_len - 3);
    u32 mirror = reverse_bits(row, log_len);
    // Comparing the middle bits first lets the lanes of a warp agree on who swaps.
    u32 middle = log_len >= 6 ? low_bits(~0u, log_len - 3) & ~7u : 0;
    bool tied = !((row ^ mirror) & middle);
    if (tied ? row >= mirror : (row & middle) > (mirror & middle)) return;
    Fr *here = args.data.at(row, cell >> log_len), *there = args.data.at(mirror, cell >> log_len);
    Fr a = Fr::load(here), b = Fr::load(there);
    a.store(there), b.store(here);
}
