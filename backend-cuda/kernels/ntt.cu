// Number-theoretic transforms over a coset.
//
// The forward transform splits x^n - shift^n in halves, level by level, so the coset costs nothing:
// it is part of the twiddles. Level `k` has its 2^k twiddles at 2^k.. in the table. With the
// coefficients in natural order it pairs rows that differ in bit log n - 1 - k, and the values come
// out bit-reversed; with the coefficients bit-reversed it uses bit `k`, and they come out natural.
// The inverse undoes the levels from last to first.
//
// A pass runs the levels of some adjacent bits. A block takes a tile: all values of those bits, for
// as many neighbouring rows, and then columns, as fit shared memory. In each round of a pass a thread
// holds the 2^RADIX_BITS values of a *window* of bits in registers, and runs their levels.
#include "grid.cuh"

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
    twiddle.as_twiddle().store(args.table + at);
}

struct PassArgs {
    // The input is the output, or has each row once for 2^log_repeat rows of it.
    Matrix<const Fr> input;
    Matrix<Fr> output;
    const Fr* twiddles;
    u64 columns;
    u32 log_len, log_repeat, log_tile;
    // The tile spans the bits from `first_bit` to `end_bit`, at least a window of them. The levels
    // to run are those from `first_active` on.
    u32 first_bit, first_active, end_bit;
    // Whether the shift is 1, so that the first twiddle of each level is 1 too.
    u32 unshifted;
};

// Runs the levels of the bits from `begin` to `end` on the window at bit `window` of `row`.
template <bool INVERSE, bool NATURAL, int RADIX>
FN void butterflies(const PassArgs& args, Fr* values, u32 row, u32 window, u32 begin, u32 end) {
#pragma unroll
    for (int step = 0; step < RADIX; step++) {
        const int j = INVERSE != NATURAL ? RADIX - 1 - step : step;
        u32 bit = window + j, level = NATURAL ? args.log_len - 1 - bit : bit;
        if (bit < begin || bit >= end) continue;
        u32 first = NATURAL ? row >> bit >> 1 : low_bits(row, window);
        const Fr* twiddles = args.twiddles + (1u << level) + first;
        bool scales = INVERSE && level == 0;
#pragma unroll
        for (int pair = 0; pair < 1 << (RADIX - 1); pair++) {
            const int above = pair >> j, below = pair & ((1 << j) - 1), low = above << (j + 1) | below;
            u32 index = NATURAL ? above : below << window;
            Fr twiddle = Fr::load(twiddles + index), a = values[low], b = values[low + (1 << j)];
            // Only a large field's product is worth a branch.
            bool trivial = sizeof(Fr) > 8 && args.unshifted && !(first | index) && !scales;
            if (!INVERSE && !trivial) b = b.times_twiddle(twiddle);
            Fr difference = a - b;
            values[low] = a + b;
            values[low + (1 << j)] = INVERSE && !trivial ? difference.times_twiddle(twiddle) : difference;
        }
        // Level 0 is at an end of its window.
        if (scales && j == (NATURAL ? RADIX - 1 : 0)) {
#pragma unroll
            for (int k = 0; k < 1 << RADIX; k++) {
                if (!(k >> j & 1)) values[k] = values[k].times_twiddle(Fr::load(args.twiddles));
            }
        }
    }
}

// Where a slot of a tile is in shared memory. The gaps keep every round clear of bank conflicts.
FN u32 padded(u32 slot) { return slot + (slot >> LOG_PADDING); }

template <bool INVERSE, bool NATURAL, int RADIX> FN void pass(const PassArgs& args) {
    Fr::Piece* tile = shared_memory<Fr::Piece>();
    u32 len = 1 << args.log_tile, plane = padded(len), first_bit = args.first_bit;
    // A slot is `beside` bits of neighbouring rows, and then the bits from `first_bit` up.
    u32 beside = least(first_bit, args.log_tile - (args.end_bit - first_bit)), between = first_bit - beside;
    u64 origin = (u64)(blockIdx.x >> between) << (between + args.log_tile) | low_bits(blockIdx.x, between) << beside;
    auto cell_of = [&](u32 slot) { return origin | (u64)(slot >> beside) << first_bit | low_bits(slot, beside); };
    auto source = [&](u64 cell) {
        u64 column = least(cell >> args.log_len, args.columns - 1);
        return args.input.at(low_bits(cell, args.log_len) >> args.log_repeat, column);
    };
    auto target = [&](u64 cell) { return args.output.at(low_bits(cell, args.log_len), cell >> args.log_len); };

    // The first and the last round use global memory, if the lanes of a warp then fill its sectors.
    u32 rounds = (args.end_bit - args.first_active + RADIX - 1) / RADIX;
    auto begin_of = [&](u32 round) { return args.first_active + RADIX * (INVERSE != NATURAL ? rounds - 1 - round : round); };
    auto window_of = [&](u32 round) { return least(begin_of(round), args.end_bit - RADIX); };
    auto coalesces = [&](u32 round) { return rounds && sizeof(Fr) << (window_of(round) - between) >= 32; };
    bool loads = coalesces(0) && window_of(0) >= args.log_repeat, stores = coalesces(rounds - 1);

    if (!loads) {
#pragma unroll 4
        for (u32 slot = threadIdx.x; slot < len; slot += blockDim.x) {
            Fr::load(source(cell_of(slot))).store(tile + padded(slot), plane);
        }
        __syncthreads();
    }
#pragma unroll 1
    for (u32 round = 0; round < rounds; round++) {
        u32 begin = begin_of(round), window = window_of(round), slot_bit = window - between;
#pragma unroll 1
        for (u32 group = threadIdx.x; group < len >> RADIX; group += blockDim.x) {
            u32 slot = group >> slot_bit << (slot_bit + RADIX) | low_bits(group, slot_bit);
            u64 cell = cell_of(slot);
            if (cell >> args.log_len >= args.columns) break;
            Fr::Piece* held = tile + padded(slot);
            Fr values[1 << RADIX];
            if (loads && round == 0) {
                const Fr* from = source(cell);
#pragma unroll
                for (u32 k = 0; k < 1 << RADIX; k++) values[k] = Fr::load(from + (k << (window - args.log_repeat)));
            } else {
#pragma unroll
                for (u32 k = 0; k < 1 << RADIX; k++) values[k] = Fr::load(held + padded(k << slot_bit), plane);
            }
            butterflies<INVERSE, NATURAL, RADIX>(args, values, low_bits(cell, args.log_len), window, begin, begin + RADIX);
            if (stores && round == rounds - 1) {
                Fr* to = target(cell);
#pragma unroll
                for (u32 k = 0; k < 1 << RADIX; k++) values[k].store(to + (k << window));
            } else {
#pragma unroll
                for (u32 k = 0; k < 1 << RADIX; k++) values[k].store(held + padded(k << slot_bit), plane);
            }
        }
        if (stores && round == rounds - 1) return;
        __syncthreads();
    }
#pragma unroll 4
    for (u32 slot = threadIdx.x; slot < len; slot += blockDim.x) {
        u64 cell = cell_of(slot);
        if (cell >> args.log_len < args.columns) Fr::load(tile + padded(slot), plane).store(target(cell));
    }
}

// The second word of a name is the order of the coefficients. The `short` kernels serve columns with
// fewer rows than a window.
#define PASS_KERNELS(name, inverse, natural)                                                          \
    KERNEL(name, PassArgs, 256, sizeof(Fr) == 4 ? 4 : 3) { pass<inverse, natural, RADIX_BITS>(args); } \
    KERNEL(name##_short, PassArgs, 128, 1) { pass<inverse, natural, 1>(args); }
PASS_KERNELS(forward_natural, false, true)
PASS_KERNELS(forward_reversed, false, false)
PASS_KERNELS(inverse_natural, true, true)
PASS_KERNELS(inverse_reversed, true, false)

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
