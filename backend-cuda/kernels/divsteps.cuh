// Modular inversion by Bernstein and Yang's division steps, about six times faster here than a
// power. It runs on signed 30-bit limbs: 30 steps on the lowest limbs of f and g give a matrix,
// which then updates the whole numbers. Throughout, d * x = f * R^2 and e * x = g * R^2 modulo the
// prime, so when g is 0 and f is 1 or -1, d is the Montgomery form of the inverse up to sign.
#include "device.cuh"

template <class M> struct Divsteps {
    static constexpr int N = M::LIMBS, L = 32 * N / 30 + 1;
    static constexpr i32 MASK = (1 << 30) - 1;

    // Only the last limb has a sign.
    struct Number {
        i32 limb[L];
        FN i32 sign() const { return limb[L - 1] >> 31; }
    };

    template <class Word> FN static Number unpack(Word word) {
        Number number;
#pragma unroll
        for (int i = 0; i < L; i++) {
            int at = 30 * i / 32;
            u32 high = at + 1 < N ? word(at + 1) : 0;
            number.limb[i] = ((u64)high << 32 | word(at)) >> (30 * i % 32) & MASK;
        }
        return number;
    }

    FN static Number prime() { return unpack([](int i) { return M::prime(i); }); }

    // `(u * a + v * b + k * prime) / 2^30`, which must be exact.
    FN static Number combine(i32 u, const Number& a, i32 v, const Number& b, i32 k) {
        Number p = prime(), result;
        i64 carry = 0;
#pragma unroll
        for (int i = 0; i < L; i++) {
            carry += (i64)u * a.limb[i] + (i64)v * b.limb[i] + (i64)k * p.limb[i];
            if (i) result.limb[i - 1] = carry & MASK;
            carry >>= 30;
        }
        result.limb[L - 1] = carry;
        return result;
    }

    // `(u * d + v * e) / 2^30` modulo the prime. Operands and result lie in (-2p, p).
    FN static Number combine_modulo(i32 u, const Number& d, i32 v, const Number& e) {
        i32 k = (u & d.sign()) + (v & e.sign());
        u32 low = (u32)u * d.limb[0] + (u32)v * e.limb[0];
        return combine(u, d, v, e, k - (i32)(((u32)k - low * M::NEG_INVERSE) & MASK));
    }

    // `a` or `-a` as `negate` is 0 or -1, plus the prime if `add` is -1.
    FN static Number adjust(Number a, i32 negate, i32 add) {
        Number p = prime();
        i32 carry = 0;
#pragma unroll
        for (int i = 0; i < L; i++) {
            carry += ((a.limb[i] ^ negate) - negate) + (p.limb[i] & add);
            a.limb[i] = i + 1 < L ? carry & MASK : carry;
            carry >>= 30;
        }
        return a;
    }

    // Replaces `x`, in Montgomery form, by its inverse. 0 stays 0.
    FN static void invert(u32* x) {
        Number f = prime(), g = unpack([&](int i) { return x[i]; });
        Number d = {}, e = unpack([](int i) { return M::r_squared(i); });
        for (i32 twice_delta = 1;;) {
            i32 rest = 0;
#pragma unroll
            for (int i = 0; i < L; i++) rest |= g.limb[i];
            if (!rest) break;

            u32 u = 1, v = 0, q = 0, r = 1, f0 = f.limb[0], g0 = g.limb[0];
#pragma unroll 6
            for (int step = 0; step < 30; step++) {
                bool odd = g0 & 1, swap = odd && twice_delta > 0;
                u32 factor = swap ? ~0u : odd;
                u32 next_f = swap ? g0 : f0, next_u = swap ? q : u, next_v = swap ? r : v;
                g0 = (g0 + factor * f0) >> 1, q += factor * u, r += factor * v;
                f0 = next_f, u = next_u << 1, v = next_v << 1;
                twice_delta = (swap ? -twice_delta : twice_delta) + 2;
            }
            Number next_f = combine(u, f, v, g, 0), next_d = combine_modulo(u, d, v, e);
            g = combine(q, f, r, g, 0), e = combine_modulo(q, d, r, e);
            f = next_f, d = next_d;
        }
        d = adjust(d, 0, d.sign());
        d = adjust(d, f.sign(), 0);
        d = adjust(d, 0, d.sign());
#pragma unroll
        for (int i = 0; i < N; i++) {
            int at = 32 * i / 30;
            x[i] = ((u64)d.limb[at + 1] << 30 | (u32)d.limb[at]) >> (32 * i % 30);
        }
    }
};
