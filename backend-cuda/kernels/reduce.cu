// Turns an MSM's buckets into its result, in few dependent steps.
//
// Bucket `b` of set `s` weighs `b * 2^(s * width)`, and bucket 0 as if it were 2^(width - 1). Seen
// as a matrix, a set is summed along its rows and along its columns. The lines whose number has
// one given bit set then add up to a *term*, so that the result is the sum of 2^i times term `i`.
#include "curve.cuh"

// The sum of `term(0..count)`, shared among `crew` adjacent teams, each of which gets it.
template <class P, class Term> FN P crew_sum(u32 count, u32 crew, Term term) {
    P sum = P::infinity();
    for (u32 i = warp_team() % crew, gap = crew;;) {
        P next = P::infinity();
        if (warp_any(i < count)) {
            if (i < count) next = term(i);
            i += crew;
        } else {
            if (!(gap /= 2)) return sum;
            next = shuffle(sum, lane() ^ gap * DEGREE);
        }
        sum.add(next);
    }
}

struct ReduceArgs {
    const StoredPoint* buckets;
    // The entries of each bucket. An empty bucket was never written.
    const u32* counts;
    // For each set, the sums of its rows and then those of its columns.
    StoredPoint* lines;
    StoredPoint* terms;
    u32 sets, row_bits, column_bits, crew;

    FN u32 set_lines() const { return (1 << row_bits) + (1 << column_bits); }
    FN u32 bucket_bits() const { return row_bits + column_bits; }

    template <class P> FN P bucket(u32 key) const {
        return counts[key] ? P::load(buckets + key) : P::infinity();
    }
};

KERNEL(sum_lines, ReduceArgs, 128, BaseModulus::LIMBS <= 8 ? 3 : 2) {
    u32 at = grid_team() / args.crew, set = at / args.set_lines(), line = at % args.set_lines();
    u32 rows = 1 << args.row_bits, columns = 1 << args.column_bits;
    bool is_row = line < rows, live = set < args.sets;
    u32 first = (set << args.bucket_bits()) + (is_row ? line * columns : line - rows);
    u32 count = !live ? 0 : is_row ? columns : rows, step = is_row ? 1 : columns;
    HotPoint sum = crew_sum<HotPoint>(count, args.crew, [&](u32 i) {
        return args.bucket<HotPoint>(first + i * step);
    });
    if (live && warp_team() % args.crew == 0) sum.store(args.lines + at);
}

KERNEL(sum_terms, ReduceArgs, 32, 1) {
    u32 width = args.bucket_bits() + 1, at = grid_team() / args.crew;
    u32 set = at / width, bit = at % width;
    bool of_rows = bit >= args.column_bits, top = bit == width - 1, live = set < args.sets;
    u32 first = set * args.set_lines() + (of_rows ? 0 : 1 << args.row_bits);
    u32 count = !live ? 0 : top ? 1 : 1 << ((of_rows ? args.row_bits : args.column_bits) - 1);
    if (of_rows) bit -= args.column_bits;
    Point sum = crew_sum<Point>(count, args.crew, [&](u32 i) {
        if (top) return args.bucket<Point>(set << args.bucket_bits());
        return Point::load(args.lines + first + ((i >> bit << 1 | 1) << bit | low_bits(i, bit)));
    });
    if (live && warp_team() % args.crew == 0) sum.store(args.terms + at);
}

struct WeighArgs {
    const StoredPoint* terms;
    // One for each warp.
    StoredPoint* sums;
    u32 len;
};

// Doubles term `i` that many times, all terms side by side.
KERNEL(weigh_terms, WeighArgs, 32, 1) {
    u32 at = grid_team();
    Point term = at < args.len ? Point::load(args.terms + at) : Point::infinity();
    u32 doublings = term.zz.is_zero() ? 0 : at;
    for (u32 i = 0; warp_any(i < doublings); i++) term.double_if(i < doublings);
    Point sum = crew_sum<Point>(WARP_TEAMS, WARP_TEAMS, [&](u32) { return term; });
    if (warp_team() == 0) sum.store(args.sums + at / WARP_TEAMS);
}

struct FinishArgs {
    const StoredPoint* sums;
    StoredAffine* output;
    u32 len, crew;
};

// One warp.
KERNEL(finish_sum, FinishArgs, 32, 1) {
    Point sum = crew_sum<Point>(args.len, args.crew, [&](u32 i) { return Point::load(args.sums + i); });
    Point::Affine result = sum.to_affine();
    if (warp_team() == 0) result.store(args.output);
}
