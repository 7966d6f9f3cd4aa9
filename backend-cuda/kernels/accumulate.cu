// Adds an MSM's bases into their buckets.
//
// The sorted entries are cut into slices of one length, one for each team, so skewed scalars cost
// no more than uniform ones. The slice in which a bucket begins writes that bucket. A slice that
// begins in the middle of a bucket leaves a *partial* sum, and `merge_partials` adds those in.
#include "curve.cuh"
#include "digits.cuh"

constexpr u32 NO_KEY = ~0u;

struct Partials {
    StoredPoint* sums;
    // The bucket of each sum, or NO_KEY. Equal keys are adjacent.
    u32* keys;
};

struct AccumulateArgs {
    const Entry* entries;
    const u32* total;
    Tables bases;
    StoredPoint* buckets;
    Partials partials;
    u32 shortest_slice;
};

KERNEL(accumulate, AccumulateArgs, 128, BaseModulus::LIMBS <= 8 ? 4 : 3) {
    u32 total = *args.total, slice = grid_team(), slices = grid_threads() / DEGREE;
    u32 len = most(args.shortest_slice, (total + slices - 1) / slices);
    u32 begin = least(slice * len, total), end = least(begin + len, total);

    Entry next = begin < end ? args.entries[begin] : Entry{NO_KEY, 0};
    u32 key = next.key;
    bool continues = begin && begin < end && args.entries[begin - 1].key == key;
    args.partials.keys[slice] = continues ? key : NO_KEY;
    StoredPoint* to = continues ? args.partials.sums + slice : args.buckets + key;

    HotPoint sum = HotPoint::infinity();
    for (u32 at = begin; warp_any(at < end); at++) {
        Entry entry = next;
        HotPoint::Affine base = HotPoint::Affine::infinity();
        if (at < end) base = HotPoint::Affine::load(args.bases.at(entry.base & ~ENTRY_SIGN));
        if (at + 1 < end) {
            next = args.entries[at + 1];
            prefetch(args.bases.at(next.base & ~ENTRY_SIGN));
        }
        if (entry.key != key) {
            sum.store(to);
            sum.clear();
            key = entry.key;
            to = args.buckets + key;
        }
        sum.add(base.negated_if(entry.base & ENTRY_SIGN));
    }
    if (key != NO_KEY) sum.store(to);
}

struct MergeArgs {
    Partials input, output;
    StoredPoint* buckets;
    u32 len;
};

// A warp sums each run of equal keys among its partials. A run that begins in the warp goes into
// its bucket. One that began earlier becomes the warp's own partial, for the next round.
KERNEL(merge_partials, MergeArgs, 128, 2) {
    u32 at = grid_team(), team = warp_team();
    if (at - team >= args.len) return;
    u32 key = at < args.len ? args.input.keys[at] : NO_KEY;
    bool live = key != NO_KEY, continues = live && at && args.input.keys[at - 1] == key;
    Point sum = live ? Point::load(args.input.sums + at) : Point::infinity();

    for (u32 gap = 1; gap < WARP_TEAMS; gap *= 2) {
        u32 from = lane() + gap * DEGREE;
        bool joins = (shuffle(key, from) == key) & live & (from < 32);
        if (!warp_any(joins)) break;
        Point term = shuffle(sum, from);
        if (!joins) term.clear();
        sum.add(term);
    }
    if (team == 0) {
        args.output.keys[at / WARP_TEAMS] = continues ? key : NO_KEY;
        if (continues) sum.store(args.output.sums + at / WARP_TEAMS);
    }
    bool begins = live && !continues;
    sum.add(begins ? Point::load(args.buckets + key) : Point::infinity());
    if (begins) sum.store(args.buckets + key);
}
