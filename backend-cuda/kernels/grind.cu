// The smallest witness of the module's `Puzzle`. Threads try candidates in rising order, and stop
// at the best that any has found.
#include "grid.cuh"

struct GrindArgs {
    // Starts as all ones.
    u64* best;
    Fr* output;
    u32 bits;
    Puzzle puzzle;
};

FN Fr witness_of(u64 candidate) { return Fr::from_integer(Fr::stored(candidate)); }

KERNEL(grind, GrindArgs, 128, 4) {
    for (u64 at = grid_thread(); at < least<u64>(*(volatile u64*)args.best, Fr::PRIME); at += grid_threads()) {
        if (!low_bits(args.puzzle.number(witness_of(at)), args.bits)) atomic_min(args.best, at);
    }
}

// One block.
KERNEL(store_witness, GrindArgs, 32, 1) {
    if (threadIdx.x == 0) witness_of(least<u64>(*args.best, Fr::PRIME - 1)).store(args.output);
}
