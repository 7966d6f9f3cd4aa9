// Multiples of points: the tables of resident bases, and fixed-base multiplication. One team
// works on one point.
#include "curve.cuh"
#include "digits.cuh"

struct FiniteArgs {
    const StoredAffine* points;
    u32* bitmap;
    u64 len;
};

// Sets the bit of each point that is not infinity. Here one thread takes one point.
KERNEL(mark_finite, FiniteArgs, 256, 1) {
    typedef Fp<BaseModulus> Fq;
    u64 at = grid_thread();
    u32 bits = 0;
    for (u32 part = 0; part < DEGREE && at < args.len; part++) {
        bits |= Fq::load((const Fq*)&args.points[at].y + part).any_bits();
    }
    u32 word = warp_ballot(bits);
    if (lane() == 0 && at < args.len) args.bitmap[at / 32] = word;
}

struct TableArgs {
    const StoredAffine* points;
    // Tables 1 to `count - 1`.
    StoredAffine* rest;
    u64 len;
    u32 count, doublings;
};

// Table `t` holds every point times 2^(t * doublings).
KERNEL(build_tables, TableArgs, 128, 2) {
    u64 at = grid_team();
    bool live = at < args.len;
    if (!warp_any(live)) return;
    Point::Affine point = live ? Point::Affine::load(args.points + at) : Point::Affine::infinity();
    for (u32 table = 1; table < args.count; table++) {
        Point multiple = Point::from(point);
        for (u32 i = 0; i < args.doublings; i++) multiple.double_if(true);
        point = multiple.to_affine();
        if (live) point.store(args.rest + (table - 1) * args.len + at);
    }
}

struct CombArgs {
    // The base times 2^(w * width), for each window `w`.
    Tables powers;
    // Each power times 1 to 2^(width - 1).
    StoredAffine* comb;
    u32 width, windows;
};

KERNEL(build_comb, CombArgs, 128, 2) {
    u32 at = grid_team(), window = at >> (args.width - 1);
    u32 factor = low_bits(at, args.width - 1) + 1;
    bool live = window < args.windows;
    if (!warp_any(live)) return;
    Point sum = Point::infinity();
    for (u32 bit = args.width; bit--;) {
        sum.double_if(true);
        bool adds = live && factor >> bit & 1;
        sum.add(adds ? Point::Affine::load(args.powers.at(window)) : Point::Affine::infinity());
    }
    Point::Affine multiple = sum.to_affine();
    if (live) multiple.store(args.comb + at);
}

struct FixedBaseArgs {
    const StoredAffine* comb;
    const Fr* scalars;
    StoredAffine* output;
    u64 len;
    u32 width, windows;
};

KERNEL(fixed_base, FixedBaseArgs, 128, 2) {
    u64 at = grid_team();
    bool live = at < args.len;
    if (!warp_any(live)) return;
    Digits digits(live ? Fr::load(args.scalars + at) : Fr::zero());
    Point sum = Point::infinity();
    for (u32 window = 0; window < args.windows; window++) {
        Digit digit = digits.next(args.width);
        Point::Affine term = Point::Affine::infinity();
        if (digit.magnitude) {
            term = Point::Affine::load(args.comb + (window << (args.width - 1)) + digit.magnitude - 1);
        }
        sum.add(term.negated_if(digit.negative));
    }
    Point::Affine multiple = sum.to_affine();
    if (live) multiple.store(args.output + at);
}
