// Number-theoretic transforms over a coset.
//
// The forward transform splits x^n - shift^n in halves, level by level, so the coset costs nothing:
// it is part of the 2^k twiddles of level `k`. With the coefficients in natural order that level pairs
// rows that differ in bit log n - 1 - k, and the values come out bit-reversed; with the coefficients
// bit-reversed it uses bit `k`, and they come out natural. The inverse undoes the levels from last to
// first.
//
// A pass runs the levels of some adjacent bits. A block takes a tile: all values of those bits, for
// as many neighbouring rows, and then columns, as it has room for. In each round of a pass a thread
// holds the 2^RADIX_BITS values of a *window* of bits in registers, and runs their levels. The first
// round loads from global memory, the last stores there, and shared memory lies between rounds.
//
// In a small field an address costs as much as a product, so the host works out all the offsets
// that threads have in common.
#include "twiddles.cuh"

constexpr u32 RADIX = 1 << RADIX_BITS;

struct Round {
    const uint4* twiddles;
    // A row's group is `row >> group_shift & group_mask`.
    u32 quads, group_shift, group_mask;
    // The window's lowest bit in the number of a slot of the tile.
    u32 slot_bit;
    // One bit for each bit of the window whose level is run, and one for each value that is scaled.
    u32 levels, scaled;
    // One bit for each bit of the window whose level begins with a twiddle of 1.
    u32 ones;
    // The bytes from a thread's first value in shared memory to each. They are read in pairs.
    u32 gap, offsets[RADIX];
};

// Global memory, as the first or the last round sees it.
struct Port {
    Matrix<Fr> matrix;
    // It has each row once for 2^log_repeat rows of the transform, or has the rows bit-reversed.
    u32 log_repeat, reversed;
    // The bytes from a thread's first value to each.
    u64 offsets[RADIX];
};

struct PassArgs {
    Port input, output;
    u64 columns;
    Round rounds[MAX_ROUNDS];
    u32 round_count, log_len, log_tile;
    // A slot is `beside` bits of neighbouring rows, and then the bits from `beside + between` up.
    u32 beside, between;
    // Blocks go round this many columns, a run of tiles each, so that they share twiddles in L2.
    u32 interleaved, log_run;
    Fr scale;
};

// A thread's twiddles for one round. They are all fetched at once, before it waits for its values.
struct Twiddles {
    static constexpr u32 HELD = ((RADIX - 1) * sizeof(Fr) + 15) / 16;
    u32 ones;
    uint4 held[HELD];

    FN void fetch(const Round& round, u32 row) {
        u32 group = row >> round.group_shift & round.group_mask;
        const uint4* first = round.twiddles + first_quad(group, round.quads);
        // Only a large field's product is worth a branch.
        ones = sizeof(Fr) <= 8 || group ? 0 : round.ones;
#pragma unroll
        for (u32 quad = 0; quad < HELD; quad++) {
            if (quad < round.quads) held[quad] = first[quad * QUAD_STEP];
        }
    }

    FN Fr times(const Fr& value, u32 bit, u32 step, u32 index) const {
        if (!index && ones >> bit & 1) return value;
        return value.times_twiddle(Fr::load((const Fr*)held + (1 << step) - 1 + index));
    }
};

template <bool INVERSE, bool NATURAL> FN void butterflies(Fr* values, const Twiddles& twiddles, u32 levels) {
#pragma unroll
    for (u32 done = 0; done < RADIX_BITS; done++) {
        const u32 step = INVERSE ? RADIX_BITS - 1 - done : done, bit = NATURAL ? RADIX_BITS - 1 - step : step;
        if (!(levels >> bit & 1)) continue;
#pragma unroll
        for (u32 pair = 0; pair < RADIX / 2; pair++) {
            const u32 above = pair >> bit, below = pair & ((1 << bit) - 1), index = NATURAL ? above : below;
            Fr &a = values[above << (bit + 1) | below], &b = (&a)[1 << bit];
            if (INVERSE) {
                Fr difference = a.loose_minus(b);
                a = a + b;
                b = twiddles.times(difference, bit, step, index);
            } else {
                b = twiddles.times(b, bit, step, index);
                Fr::spread(a, b);
            }
        }
    }
}

// Where a slot of a tile is in shared memory. The gaps keep every round clear of bank conflicts.
FN u32 padded(u32 slot) { return slot + (slot >> LOG_PADDING); }

template <bool INVERSE, bool NATURAL> FN void pass(const PassArgs& args) {
    u64 tile = blockIdx.x;
    if (args.interleaved > 1) {
        u32 run = blockIdx.x >> args.log_run;
        tile = (u64)(run % args.interleaved) << (args.log_len - args.log_tile) |
               run / args.interleaved << args.log_run | low_bits(blockIdx.x, args.log_run);
    }
    // Blocks that run together take the tiles whose reversed rows are neighbours.
    if (sizeof(Fr) > 8 && (args.input.reversed || args.output.reversed) && !args.between && args.log_len > args.log_tile) {
        u32 bits = args.log_len - args.log_tile;
        tile = tile >> bits << bits | reverse_bits(tile, bits);
    }
    u64 origin = tile >> args.between << (args.between + args.log_tile) | low_bits(tile, args.between) << args.beside;
    bool whole = (origin | ((1ull << (args.between + args.log_tile)) - 1)) >> args.log_len < args.columns;
    u32 plane = padded(1 << args.log_tile);

    // The thread's first value in the current round.
    u64 cell;
    char* place;
    auto enter = [&](const Round& round) {
        u32 slot = threadIdx.x >> round.slot_bit << (round.slot_bit + RADIX_BITS) | low_bits(threadIdx.x, round.slot_bit);
        cell = origin | (u64)(slot >> args.beside) << (args.beside + args.between) | low_bits(slot, args.beside);
        place = (char*)(shared_memory<Fr::Piece>() + padded(slot));
    };
    // Visits the thread's values, but for those past the last column.
    auto for_each_in = [&](const Port& port, auto visit) {
        u32 row = port.reversed ? reverse_bits(cell, args.log_len) : low_bits(cell, args.log_len) >> port.log_repeat;
        char* first = (char*)port.matrix.at(row, cell >> args.log_len);
        if (whole) {
#pragma unroll
            for (u32 k = 0; k < RADIX; k++) visit(k, first + port.offsets[k]);
        } else {
#pragma unroll
            for (u32 k = 0; k < RADIX; k++) {
                if (first + port.offsets[k] < (char*)port.matrix.at(0, args.columns)) visit(k, first + port.offsets[k]);
            }
        }
    };

    Fr values[RADIX] = {};
    Twiddles twiddles;
    enter(args.rounds[0]);
    for_each_in(args.input, [&](u32 k, const char* from) { values[k] = Fr::load(from); });
#pragma unroll 1
    for (u32 index = 0;; index++) {
        const Round& round = args.rounds[index];
        twiddles.fetch(round, cell);
        if (index) {
            __syncthreads();
#pragma unroll
            for (u32 k = 0; k < RADIX; k++) values[k] = Fr::load(place + round.offsets[k], plane);
        }
        butterflies<INVERSE, NATURAL>(values, twiddles, round.levels);
        if (INVERSE && round.scaled) {
#pragma unroll
            for (u32 k = 0; k < RADIX; k++) {
                if (round.scaled >> k & 1) values[k] = values[k] * args.scale;
            }
        }
        if (index + 1 == args.round_count) break;
#pragma unroll
        for (u32 k = 0; k < RADIX; k++) values[k].store(place + round.offsets[k], plane);
        enter((&round)[1]);
    }
    for_each_in(args.output, [&](u32 k, char* to) { (INVERSE ? values[k] : values[k].tightened()).store(to); });
}

// The second word of a name is the order of the coefficients.
KERNEL(forward_natural, PassArgs, PASS_THREADS, PASS_BLOCKS) { pass<false, true>(args); }
KERNEL(forward_reversed, PassArgs, PASS_THREADS, PASS_BLOCKS) { pass<false, false>(args); }
KERNEL(inverse_natural, PassArgs, PASS_THREADS, PASS_BLOCKS) { pass<true, true>(args); }
KERNEL(inverse_reversed, PassArgs, PASS_THREADS, PASS_BLOCKS) { pass<true, false>(args); }
