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
        for (int j = 0; j < N; j += 2) {
            odd[j] = j ? madc_lo_cc(a[j + 1], b, odd[j]) : mad_lo_cc(a[1], b, odd[0]);
            odd[j + 1] = madc_hi_cc(a[j + 1], b, odd[j + 1]);
        }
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
            u32 low = j + 2 < N ? even[j + 2] : 0, high = j + 2 < N ? even[j + 3] : 0;
            shifted[j] = j + 1 < from ? addc_cc(low, 0) : madc_lo_cc(a[j + 1], b, low);
            shifted[j + 1] = j + 1 < from ? addc_cc(high, 0) : madc_hi_cc(a[j + 1], b, high);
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
            if (j < from) continue;
            even[j] = j > from ? madc_lo_cc(a[j], b, even[j]) : mad_lo_cc(a[j], b, even[j]);
            even[j + 1] = madc_hi_cc(a[j], b, even[j + 1]);
        }
        if (from < N) odd[N - 1] = addc(odd[N - 1], 0);
    }
};
