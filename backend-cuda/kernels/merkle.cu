// Merkle trees over the module's `Hasher`, one thread to a node. A level is in the order of the
// matrices' rows, so neighbouring threads read neighbouring rows and children.
#include "digest.cuh"

struct LeafArgs {
    // Element `e` of the leaf at position `p` is `columns[e][p * step]`.
    const Fr* const* columns;
    Digest* level;
    u64 len, step;
    // Whether the level has nodes already, into which the leaves are hashed.
    u32 elements, joins;
    Hasher hasher;
};

KERNEL(hash_leaves, LeafArgs, 128, 4) {
    u64 at = grid_thread();
    if (at >= args.len) return;
    Digest leaf = args.hasher.leaf(args.elements, [&](u32 e) { return Fr::load(args.columns[e] + at * args.step); });
    args.level[at] = args.joins ? args.hasher.pair(args.level[at], leaf) : leaf;
}

struct LevelArgs {
    // The lowest level to write. The one below follows it, and the one above ends at it.
    Digest* level;
    u64 len;
    u32 levels, reversed;
    Hasher hasher;
};

// Each block builds a subtree of some levels. The grid is a power of two.
KERNEL(hash_levels, LevelArgs, 128, 4) {
    Digest* level = args.level;
    for (u64 len = args.len; len << args.levels > args.len; len /= 2, level -= len) {
        u64 share = len / gridDim.x;
        if (threadIdx.x < share) {
            // With one level, a block may take neighbours in either order.
            bool spread = args.reversed && args.levels > 1;
            u64 at = spread ? blockIdx.x + (u64)threadIdx.x * gridDim.x : blockIdx.x * share + threadIdx.x;
            const Digest* left = level + len + (args.reversed ? at : 2 * at);
            level[at] = args.hasher.pair(*left, left[args.reversed ? len : 1]);
        }
        __syncthreads();
    }
}
