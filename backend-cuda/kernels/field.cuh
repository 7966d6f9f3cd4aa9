// A prime field in Montgomery form, always fully reduced. `M` is the modulus that the host
// generates. With `INLINE` off, products are calls: that keeps code which is not hot small and
// quick to compile.
#include "divsteps.cuh"
#include "grid.cuh"
#include "montgomery.cuh"

template <class F, int K> struct Factors {
    F left[K], right[K];
};

template <class M, bool INLINE = true> struct Fp {
    typedef uint4 Piece;
    static constexpr int N = M::LIMBS, PIECES = N / 4;
    // The threads that share one element.
    static constexpr u32 LANES = 1;
    u32 limb[N];

    FN static Fp zero() { return {}; }
    FN static Fp one() { return of([](int i) { return M::r(i); }); }
    FN static Fp prime() { return of([](int i) { return M::prime(i); }); }

    template <class Limb> FN static Fp of(Limb limb) {
        Fp a;
#pragma unroll
        for (int i = 0; i < N; i++) a.limb[i] = limb(i);
        return a;
    }

    // Memory is read and written 16 bytes at a time; those pieces are `step` apart.
    FN static Fp load(const void* from, u64 step = 1) {
        Fp a;
#pragma unroll
        for (int i = 0; i < PIECES; i++) {
            uint4 quad = ((const uint4*)from)[i * step];
            u32* to = a.limb + 4 * i;
            to[0] = quad.x, to[1] = quad.y, to[2] = quad.z, to[3] = quad.w;
        }
        return a;
    }

    FN void store(void* to, u64 step = 1) const {
#pragma unroll
        for (int i = 0; i < PIECES; i++) {
            const u32* from = limb + 4 * i;
            ((uint4*)to)[i * step] = uint4{from[0], from[1], from[2], from[3]};
        }
    }

    FN u32 any_bits() const {
        u32 bits = 0;
#pragma unroll
        for (int i = 0; i < N; i++) bits |= limb[i];
        return bits;
    }

    FN bool is_zero() const { return !any_bits(); }

    FN friend Fp select(bool first, const Fp& a, const Fp& b) {
        return of([&](int i) { return first ? a.limb[i] : b.limb[i]; });
    }

    // Integer addition and subtraction, which leave their carry in the flag.
    FN Fp plus(const Fp& b) const {
        return of([&](int i) { return i ? addc_cc(limb[i], b.limb[i]) : add_cc(limb[0], b.limb[0]); });
    }
    FN Fp minus(const Fp& b) const {
        return of([&](int i) { return i ? subc_cc(limb[i], b.limb[i]) : sub_cc(limb[0], b.limb[0]); });
    }

    // Takes an integer below twice the prime.
    FN Fp reduced() const {
        Fp less = minus(prime());
        return select(subc(0, 0), *this, less);
    }

    FN Fp operator+(const Fp& b) const { return plus(b).reduced(); }

    FN Fp operator-(const Fp& b) const {
        Fp difference = minus(b);
        u32 borrow = subc(0, 0);
        return difference.plus(of([&](int i) { return M::prime(i) & borrow; }));
    }

    FN Fp operator-() const { return select(is_zero(), *this, factor_negated()); }

    // The negative, in which 0 becomes the prime: good only as a factor.
    FN Fp factor_negated() const { return prime().minus(*this); }

    FN Fp operator*(const Fp& b) const { return dot<1>({{*this}, {b}}); }

    // `a * b + c * d`, with one reduction.
    FN static Fp two_products(const Fp& a, const Fp& b, const Fp& c, const Fp& d) {
        return dot<2>({{a, c}, {b, d}});
    }

    // The sum of `K` products, with one reduction. For K = 1 the right factor may be any integer.
    template <int K> FN static Fp dot(const Factors<Fp, K>& factors) {
        if constexpr (INLINE) return inlined_dot<K>(factors);
        else return outlined_dot<K>(factors);
    }

    FN Fp square() const {
        if constexpr (INLINE) return inlined_square();
        else return outlined_square(*this);
    }

    // 0 gives 0.
    FN Fp inverse() const { return outlined_inverse(*this); }

    FN static Fp from_integer(const Fp& integer) {
        return of([](int i) { return M::r_squared(i); }) * integer;
    }

    // Below the prime, whatever the limbs hold.
    FN Fp to_integer() const {
        MontgomerySum<M> sum;
#pragma unroll
        for (int i = 0; i < N; i++) sum.even[i] = limb[i], sum.odd[i] = 0;
#pragma unroll
        for (int i = 0; i < N; i++) {
            if (i) sum.shift_add(limb, 0, N);
            sum.clear_word();
        }
        return finish(sum);
    }

    // 32 bits of an integer, from bit `shift` on.
    FN u32 bits_from(u32 shift) const {
        u32 low = 0, high = 0;
#pragma unroll
        for (int i = 0; i < N; i++) {
            if (i == shift / 32) low = limb[i], high = i + 1 < N ? limb[i + 1] : 0;
        }
        return funnel_right(low, high, shift % 32);
    }

    FN static Fp from_u32(u32 value) { return from_integer({{value}}); }

    // What the small fields speed up, for the kernels that all fields share.
    FN Fp as_twiddle() const { return *this; }
    FN Fp times_twiddle(const Fp& twiddle) const { return twiddle * *this; }
    FN Fp tightened() const { return *this; }
    FN Fp loose_minus(const Fp& b) const { return *this - b; }
    FN static void spread(Fp& a, Fp& b) {
        Fp difference = a - b;
        a = a + b, b = difference;
    }
    struct Dot;

  private:
    FN static Fp finish(const MontgomerySum<M>& sum) {
        Fp a;
        sum.finish(a.limb);
        return a.reduced();
    }

    template <int K> FN static Fp inlined_dot(const Factors<Fp, K>& factors) {
        static_assert(K + 1 <= M::PRIMES_BELOW_R, "the sum would overflow");
        MontgomerySum<M> sum;
#pragma unroll
        for (int i = 0; i < N; i++) {
            if (i) sum.shift_add(factors.left[0].limb, factors.right[0].limb[i], 0);
            else sum.start(factors.left[0].limb, factors.right[0].limb[0]);
#pragma unroll
            for (int k = 1; k < K; k++) sum.add(factors.left[k].limb, factors.right[k].limb[i]);
            sum.clear_word();
        }
        return finish(sum);
    }

    // Round `i` multiplies limb `i` by itself and by twice the limbs above it.
    FN Fp inlined_square() const {
        static_assert(3 <= M::PRIMES_BELOW_R, "the sum would overflow");
        Fp twice = of([&](int j) { return funnel_right(j ? limb[j - 1] : 0, limb[j], 31); });
        MontgomerySum<M> sum;
#pragma unroll
        for (int i = 0; i < N; i++) {
            Fp row = of([&](int j) {
                return j == i ? limb[j] : j == i + 1 ? limb[j] << 1 : twice.limb[j];
            });
            if (i) sum.shift_add(row.limb, limb[i], i);
            else sum.start(row.limb, limb[0]);
            sum.clear_word();
        }
        return finish(sum);
    }

    template <int K> OUTLINED static Fp outlined_dot(Factors<Fp, K> factors) {
        return inlined_dot<K>(factors);
    }
    OUTLINED static Fp outlined_square(Fp a) { return a.inlined_square(); }
    OUTLINED static Fp outlined_inverse(Fp a) {
        Divsteps<M>::invert(a.limb);
        return a;
    }
};

template <class M, bool INLINE> struct Fp<M, INLINE>::Dot {
    Fp sum = {};

    FN void add(const Fp& a, const Fp& b) { sum = sum + outlined_dot<1>({{a}, {b}}); }
    FN Fp value() const { return sum; }
};

typedef Fp<ScalarModulus> Fr;
