// Tables of twiddles, in the order in which `ntt.cu` uses them.
//
// Each round of a transform has a table. The threads whose rows agree below the window, or with
// natural coefficients above it, form a *group* and use the same twiddles: one for the level with the
// fewest, then two, then four. These are cut into *quads* of 16 bytes, and the quads of eight groups
// are interleaved, so that a warp reads whole lines.
#include "grid.cuh"

constexpr u32 QUAD_STEP = 8;

FN u64 first_quad(u32 group, u32 quads) { return (u64)(group / QUAD_STEP) * QUAD_STEP * quads + group % QUAD_STEP; }

// Where a twiddle of a group begins. Its later quads are QUAD_STEP apart.
template <class Quad> FN Fr* twiddle_at(Quad* first, u32 entry) {
    u32 byte = entry * sizeof(Fr);
    return (Fr*)((char*)(first + byte / 16 * QUAD_STEP) + byte % 16);
}

struct TwiddleArgs {
    uint4* table;
    u32 groups, entries, quads;
    u32 log_len, window, natural_coefficients;
    // A factor of the twiddle of level 0.
    Fr scale;
    // The root and the shift to the powers 2^i.
    Fr roots[32], shifts[32];
};

KERNEL(build_twiddles, TwiddleArgs, 256, 1) {
    u32 group = grid_thread() % args.groups, entry = grid_thread() / args.groups;
    if (entry >= args.entries) return;
    u32 step = 31 - leading_zeros(entry + 1), index = low_bits(entry + 1, step);
    u32 bit = args.window + (args.natural_coefficients ? RADIX_BITS - 1 - step : step);
    if (bit >= args.log_len) return;
    u32 level = args.natural_coefficients ? args.log_len - 1 - bit : bit, log_step = args.log_len - 1 - level;
    u32 exponent = index << args.window | group;
    if (args.natural_coefficients) exponent = reverse_bits(low_bits(group << step | index, level), level);
    Fr twiddle = level ? args.shifts[log_step] : args.shifts[log_step] * args.scale;
    for (; exponent; exponent >>= 1, log_step++) {
        if (exponent & 1) twiddle = twiddle * args.roots[log_step];
    }
    twiddle.as_twiddle().store(twiddle_at(args.table + first_quad(group, args.quads), entry), QUAD_STEP);
}
