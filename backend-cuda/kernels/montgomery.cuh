// The running sum of a word-by-word Montgomery product.
//
// A wide multiply-add wants its 64-bit addend in an aligned register pair, so the sum is kept as
// `even + odd * 2^32`: products of even limbs go to one array and those of odd limbs to the other,
// each along one carry chain. Dividing by 2^32 swaps the two. Wide multiplies bound every kernel
// that uses this; additions and selections run in their shadow.
//
// Nothing overflows while the multiplicands of one round and the prime add up to at most R.
#include "device.cuh"

template <class M> struct MontgomerySum {
    static constexpr int N = M::LIMBS;
    u32 even[N], odd[N];

    // Starts the sum as `a * b`.
    FN void start(const u32* a, u32 b) {
#pragma unroll
        for (int j = 0; j < N; j += 2) {
            u64 low = (u64)a[j] * b, high = (u64)a[j + 1] * b;
            even[j] = low, even[j + 1] = low >> 32;
            odd[j] = high, odd[j + 1] = high >> 32;
        }
    }

    // Adds `a * b`.
    FN void add(const u32* a, u32 b) {
#pragma unroll
        for (int j = 0; j < N; j += 2) j ? madc_cc(odd + j, a[j + 1], b) : mad_cc(odd, a[1], b);
        add_even(a, b, 0);
    }

    // Adds the multiple of the prime that clears the lowest word.
    FN void clear_word() {
        u32 prime[N];
#pragma unroll
        for (int j = 0; j < N; j++) prime[j] = M::prime(j);
        add(prime, even[0] * M::NEG_INVERSE);
    }

    // Drops the cleared word, then adds `a * b`, taking the limbs of `a` below `from` as zero.
    FN void shift_add(const u32* a, u32 b, int from) {
        u32 shifted[N];
        odd[0] = add_cc(odd[0], even[1]);
#pragma unroll
        for (int j = 0; j < N; j += 2) {
            u32* pair = shifted + j;
            pair[0] = j + 2 < N ? even[j + 2] : 0, pair[1] = j + 2 < N ? even[j + 3] : 0;
            if (j + 1 >= from) madc_cc(pair, a[j + 1], b);
            else pair[0] = addc_cc(pair[0], 0), pair[1] = addc_cc(pair[1], 0);
        }
#pragma unroll
        for (int j = 0; j < N; j++) even[j] = odd[j], odd[j] = shifted[j];
        add_even(a, b, (from + 1) & ~1);
    }

    // Drops the cleared word and writes the sum out.
    FN void finish(u32* limbs) const {
        limbs[0] = add_cc(odd[0], even[1]);
#pragma unroll
        for (int j = 1; j < N; j++) limbs[j] = addc_cc(odd[j], j + 1 < N ? even[j + 1] : 0);
    }

  private:
    FN void add_even(const u32* a, u32 b, int from) {
#pragma unroll
        for (int j = 0; j < N; j += 2) {
            if (j >= from) j > from ? madc_cc(even + j, a[j], b) : mad_cc(even + j, a[j], b);
        }
        if (from < N) odd[N - 1] = addc(odd[N - 1], 0);
    }
};
