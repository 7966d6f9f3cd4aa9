// Powers in the module's field, `Fr`.
#include "grid.cuh"

FN Fr power(Fr base, u64 exponent) {
    Fr result = Fr::one();
    for (; exponent; exponent >>= 1, base = base * base) {
        if (exponent & 1) result = result * base;
    }
    return result;
}

// The terms of a geometric sequence that a thread owns when the grid strides over it.
struct Sequence {
    // `leap` is the ratio to the power of the number of threads.
    Fr first, ratio, leap;

    FN Fr start() const { return first * power(ratio, grid_thread()); }
};
