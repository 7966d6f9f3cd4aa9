// The extension `F[u] / (u^2 + 1)`, spread over two lanes: the even one holds the real part and
// the odd one the imaginary part. A thread thus needs no more registers for G2 than for G1.
// Products and tests for zero shuffle, so all lanes of a warp must run them together.
#include "field.cuh"

template <class F> struct Fp2 {
    static constexpr u32 LANES = 2;
    F part;

    FN static bool imaginary() { return threadIdx.x & 1; }
    template <class T> FN static T partner(const T& value) { return shuffle(value, lane() ^ 1); }

    FN static Fp2 zero() { return {F::zero()}; }
    FN static Fp2 one() { return {select(imaginary(), F::zero(), F::one())}; }
    FN static Fp2 load(const void* from) { return {F::load((const F*)from + imaginary())}; }
    FN void store(void* to) const { part.store((F*)to + imaginary()); }

    FN bool is_zero() const {
        u32 bits = part.any_bits();
        return !(bits | partner(bits));
    }

    FN friend Fp2 select(bool first, const Fp2& a, const Fp2& b) {
        return {select(first, a.part, b.part)};
    }

    FN Fp2 operator+(const Fp2& b) const { return {part + b.part}; }
    FN Fp2 operator-(const Fp2& b) const { return {part - b.part}; }
    FN Fp2 operator-() const { return {-part}; }
    FN Fp2 factor_negated() const { return {part.factor_negated()}; }

    FN Fp2 operator*(const Fp2& b) const {
        Parts parts = b.both_parts();
        return {F::two_products(part, parts.real, times_u(), parts.imaginary)};
    }

    FN static Fp2 two_products(const Fp2& a, const Fp2& b, const Fp2& c, const Fp2& d) {
        Parts p = b.both_parts(), q = d.both_parts();
        return {F::template dot<4>(
            {{a.part, a.times_u(), c.part, c.times_u()}, {p.real, p.imaginary, q.real, q.imaginary}})};
    }

    // (a + bu)^2 = (a + b)(a - b) + 2ab u.
    FN Fp2 square() const {
        F other = partner(part);
        return {(select(imaginary(), other, part) + other) * select(imaginary(), part, part - other)};
    }

    FN Fp2 inverse() const {
        F squared = part.square();
        F norm = squared + partner(squared);
        return {select(imaginary(), -part, part) * norm.inverse()};
    }

  private:
    struct Parts {
        F real, imaginary;
    };

    FN Parts both_parts() const { return {shuffle(part, lane() & ~1), shuffle(part, lane() | 1)}; }

    // This lane's part of the element times `u`, as a factor.
    FN F times_u() const { return partner(select(imaginary(), part.factor_negated(), part)); }
};
