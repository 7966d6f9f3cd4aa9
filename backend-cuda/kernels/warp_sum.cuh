// The sum of a value over a warp, for every lane.
#include "grid.cuh"

FN Fr warp_sum(Fr sum) {
    for (u32 gap = 16; gap; gap /= 2) sum = sum + shuffle(sum, lane() ^ gap);
    return sum;
}
