// The signed digits of a scalar, lowest first. A scalar above half the order is negated, so that
// ceil(BITS / width) digits always suffice and small negative numbers have one digit.
#include "field.cuh"

struct Digit {
    // At most 2^(width - 1).
    u32 magnitude;
    bool negative;
};

struct Digits {
    Fr rest;
    bool negated;
    u32 carry;

    FN explicit Digits(const Fr& scalar) : carry(0) {
        Fr integer = scalar.to_integer(), opposite = Fr::prime().minus(integer);
        opposite.minus(integer);
        negated = subc(0, 0);
        rest = select(negated, opposite, integer);
    }

    FN Digit next(u32 width) {
        u32 digit = (u32)low_bits(rest.limb[0], width) + carry;
#pragma unroll
        for (int i = 0; i < Fr::N; i++) {
            rest.limb[i] = funnel_right(rest.limb[i], i + 1 < Fr::N ? rest.limb[i + 1] : 0, width);
        }
        carry = digit > 1u << (width - 1);
        return {carry ? (1u << width) - digit : digit, negated != (bool)carry};
    }
};

// One non-zero digit: its base, with the sign on top, goes to the bucket `key`.
struct alignas(8) Entry {
    u32 key, base;
};
constexpr u32 ENTRY_SIGN = 1u << 31;
