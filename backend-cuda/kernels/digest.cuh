// The output of a hash.
#include "grid.cuh"

struct alignas(16) Digest {
    u32 words[8];
};
