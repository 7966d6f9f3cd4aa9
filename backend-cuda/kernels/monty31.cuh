// A 31-bit field in Montgomery form with R = 2^32, fully reduced. The host defines `PRIME31`.
#include "grid.cuh"

struct Fr {
    typedef Fr Piece;
    static constexpr int PIECES = 1;
    static constexpr u32 PRIME = PRIME31, R = (1ull << 32) % PRIME, R_SQUARED = (u64)R * R % PRIME;
    // Right because 2^16 divides PRIME - 1.
    static constexpr u32 NEG_INVERSE = PRIME - 2;
    u32 limb;

    FN static Fr zero() { return {0}; }
    FN static Fr one() { return {R}; }
    FN static Fr stored(u64 word) { return {(u32)word}; }
    FN u32 word() const { return limb; }
    FN static Fr load(const void* from, u64 = 1) { return *(const Fr*)from; }
    FN void store(void* to, u64 = 1) const { *(Fr*)to = *this; }
    FN bool is_zero() const { return !limb; }
    FN friend Fr select(bool first, Fr a, Fr b) { return {first ? a.limb : b.limb}; }

    FN Fr operator+(Fr b) const { return {least(limb + b.limb, limb + b.limb - PRIME)}; }
    FN Fr operator-(Fr b) const { return {least(limb - b.limb, limb - b.limb + PRIME)}; }
    FN Fr operator-() const { return zero() - *this; }

    // One factor may be any word.
    FN Fr operator*(Fr b) const {
        u64 product = (u64)limb * b.limb;
        u32 sum[2] = {(u32)product, (u32)(product >> 32)};
        mad_cc(sum, sum[0] * NEG_INVERSE, PRIME);
        return Fr{sum[1]}.tightened();
    }

    FN Fr square() const { return *this * *this; }
    FN Fr as_twiddle() const { return *this; }
    FN Fr times_twiddle(Fr twiddle) const { return *this * twiddle; }

    // A *loose* value is below twice the prime.
    FN Fr tightened() const { return {least(limb, limb - PRIME)}; }
    FN Fr loose_minus(Fr b) const { return {limb - b.limb + PRIME}; }

    // Makes them their loose sum and difference. `a` may be loose.
    FN static void spread(Fr& a, Fr& b) {
        Fr tight = a.tightened();
        a = {tight.limb + b.limb}, b = tight.loose_minus(b);
    }

    // 0 gives 0.
    FN Fr inverse() const {
        Fr power = *this;
#pragma unroll 1
        for (int bit = 29; bit >= 0; bit--) {
            power = power.square();
            if ((PRIME - 2) >> bit & 1) power = power * *this;
        }
        return power;
    }

    FN static Fr from_integer(Fr integer) { return integer * Fr{R_SQUARED}; }
    FN Fr to_integer() const { return *this * Fr{1}; }
    // 32 bits of an integer, from bit `shift` on.
    FN u32 bits_from(u32 shift) const { return limb >> shift; }
    FN static Fr from_u32(u32 value) { return from_integer({value}); }

    // A sum of products, reduced once.
    struct Dot {
        u32 sum[3] = {};

        FN void add(Fr a, Fr b) { mad_cc(sum, a.limb, b.limb), sum[2] = addc(sum[2], 0); }
        FN Fr value() const { return Fr{sum[0]}.to_integer() + Fr{sum[1]} * one() + from_u32(sum[2]); }
    };
};
