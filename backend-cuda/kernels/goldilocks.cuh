// The integers modulo 2^64 - 2^32 + 1, plain and fully reduced. There 2^64 = 2^32 - 1 and
// 2^96 = -1, so a carry or a borrow is mended with one word.
#include "grid.cuh"

struct alignas(8) Fr {
    typedef Fr Piece;
    static constexpr int PIECES = 1;
    static constexpr u64 PRIME = 0xffffffff00000001;
    u32 low, high;

    FN static Fr zero() { return {0, 0}; }
    FN static Fr one() { return {1, 0}; }
    FN static Fr stored(u64 word) { return {(u32)word, (u32)(word >> 32)}; }
    FN u64 word() const { return (u64)high << 32 | low; }
    FN static Fr load(const void* from, u64 = 1) { return *(const Fr*)from; }
    FN void store(void* to, u64 = 1) const { *(Fr*)to = *this; }
    FN bool is_zero() const { return !(low | high); }
    FN friend Fr select(bool first, Fr a, Fr b) { return {first ? a.low : b.low, first ? a.high : b.high}; }

    // `b` may be the prime itself. An unreduced left side gives an unreduced result.
    FN Fr operator-(Fr b) const {
        u32 l = sub_cc(low, b.low), h = subc_cc(high, b.high);
        return mend_borrow(l, h);
    }

    FN Fr operator+(Fr b) const { return *this - stored(PRIME - b.word()); }
    FN Fr operator-() const { return zero() - *this; }

    FN Fr operator*(Fr b) const {
        u32 x[4];
        multiply(x, b);
        return reduce(x);
    }

    FN Fr square() const { return *this * *this; }

    // A factor that is used many times is kept times 2^64, which makes the reduction shorter.
    FN Fr as_twiddle() const { return *this * Fr{~0u, 0}; }

    // This may be loose.
    FN Fr times_twiddle(Fr twiddle) const {
        u32 x[4];
        multiply(x, twiddle);
        // Over 2^64, the product is its high half plus x[1], less (x[0] + x[1]) * 2^32. A carry out
        // of that sum goes to both. The high half is below PRIME - 1, so nothing else overflows.
        u32 less = addc(add_cc(x[0], x[1]), 0);
        u32 l = addc_cc(x[2], x[1]), h = sub_cc(addc(x[3], 0), less);
        return mend_borrow(l, h);
    }

    // A *loose* value is any 64 bits.
    FN Fr tightened() const { return from_integer(*this); }
    FN Fr loose_minus(Fr b) const { return *this - b; }

    // Makes them their loose sum and difference. `a` may be loose.
    FN static void spread(Fr& a, Fr& b) {
        Fr sum = {add_cc(a.low, b.low), addc_cc(a.high, b.high)};
        u32 carry = addc(0, 0);
        b = a - b, a = {sub_cc(sum.low, carry), subc(sum.high + carry, 0)};
    }

    // 0 gives 0. The exponent is 31 ones, a zero and 32 ones.
    OUTLINED Fr inverse() const {
        Fr x = *this, ones2 = x.then(1, x), ones3 = ones2.then(1, x), ones6 = ones3.then(3, ones3);
        Fr ones12 = ones6.then(6, ones6), ones31 = ones12.then(12, ones12).then(6, ones6).then(1, x);
        return ones31.then(32, ones31).then(1, x);
    }

    FN static Fr from_integer(Fr integer) { return integer - stored(PRIME); }
    FN Fr to_integer() const { return *this; }
    // 32 bits of an integer, from bit `shift` on.
    FN u32 bits_from(u32 shift) const { return word() >> shift; }
    FN static Fr from_u32(u32 value) { return {value, 0}; }

    // A sum of fewer than 2^31 products, reduced once. As in `MontgomerySum`, the cross terms have
    // words of their own.
    struct Dot {
        u32 even[5] = {}, odd[3] = {};

        FN void add(Fr a, Fr b) {
            mad_cc(even, a.low, b.low), madc_cc(even + 2, a.high, b.high), even[4] = addc(even[4], 0);
            mad_cc(odd, a.low, b.high), odd[2] = addc(odd[2], 0);
            mad_cc(odd, a.high, b.low), odd[2] = addc(odd[2], 0);
        }

        FN Fr value() const {
            u32 x[4] = {even[0], add_cc(even[1], odd[0]), addc_cc(even[2], odd[1]), addc_cc(even[3], odd[2])};
            Fr overflow = {0, addc(even[4], 0)};
            return reduce(x) - overflow;
        }
    };

  private:
    // Adds the prime if the last subtraction borrowed.
    FN static Fr mend_borrow(u32 l, u32 h) {
        l = sub_cc(l, subc(0, 0));
        return {l, subc(h, 0)};
    }

    FN void multiply(u32* x, Fr b) const {
        // As in `Dot`. Passing each product's top word to the next would cost moves.
        u64 bottom = (u64)low * b.low, cross = (u64)low * b.high, top = (u64)high * b.high;
        u32 odd[2] = {(u32)cross, (u32)(cross >> 32)};
        mad_cc(odd, high, b.low);
        x[3] = addc(top >> 32, 0);
        x[0] = bottom, x[1] = add_cc(bottom >> 32, odd[0]), x[2] = addc_cc(top, odd[1]), x[3] = addc(x[3], 0);
    }

    FN static Fr reduce(const u32* x) {
        Fr rest = Fr{x[0], x[1]} - Fr{x[3], 0};
        u32 sum[2] = {rest.low, rest.high};
        mad_cc(sum, x[2], ~0u);
        u32 carries = addc(0, 0);
        // Adding 2^32 - 1 mends a carry, and carries itself if the sum is not below the prime.
        Fr mended = {add_cc(sum[0], ~0u), addc_cc(sum[1], 0)};
        return select(addc(carries, 0), mended, Fr{sum[0], sum[1]});
    }

    FN Fr then(int squarings, Fr factor) const {
        Fr power = *this;
#pragma unroll 1
        for (int i = 0; i < squarings; i++) power = power.square();
        return power * factor;
    }
};
