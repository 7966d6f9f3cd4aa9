// The extension `Fr[x]` with `x^DEGREE = REDUCTION_0 + REDUCTION_1 * x`. The host defines those,
// and `frobenius(i, j)`: the stored coefficient `j` of `x^i` to the power of the prime.
#include "grid.cuh"

// `value` times a constant in its stored form.
FN Fr times_constant(Fr value, u64 constant) {
    if (constant == 0) return Fr::zero();
    return constant == Fr::one().word() ? value : value * Fr::stored(constant);
}

struct Ext {
    Fr c[DEGREE];

    template <class Coefficient> FN static Ext of(Coefficient coefficient) {
        Ext e;
#pragma unroll
        for (int j = 0; j < DEGREE; j++) e.c[j] = coefficient(j);
        return e;
    }

    FN static Ext zero() { return {}; }
    FN static Ext one() { return {{Fr::one()}}; }

    FN bool is_zero() const {
        bool zero = true;
#pragma unroll
        for (int j = 0; j < DEGREE; j++) zero &= c[j].is_zero();
        return zero;
    }

    FN Ext operator+(const Ext& b) const { return of([&](int j) { return c[j] + b.c[j]; }); }
    FN Ext operator-(const Ext& b) const { return of([&](int j) { return c[j] - b.c[j]; }); }
    FN Ext operator-(Fr b) const { return of([&](int j) { return j ? c[j] : c[0] - b; }); }
    FN Ext operator*(Fr b) const { return of([&](int j) { return c[j] * b; }); }

    // A sum of products, reduced once.
    struct Dot {
        Fr::Dot sums[DEGREE];

        FN void add(Fr a, const Ext& b) {
#pragma unroll
            for (int j = 0; j < DEGREE; j++) sums[j].add(a, b.c[j]);
        }

        // What is fixed across a loop is best on the right.
        FN void add(const Ext& a, Ext b) {
#pragma unroll
            for (int i = 0; i < DEGREE; i++) add(a.c[i], i ? b = b.times_x() : b);
        }

        FN Ext value() const { return of([&](int j) { return sums[j].value(); }); }
    };

    FN Ext operator*(const Ext& b) const {
        Dot dot;
        dot.add(*this, b);
        return dot.value();
    }

    // The product of the other conjugates, over the norm. 0 gives 0.
    OUTLINED Ext inverse() const {
        Ext others = conjugate();
#pragma unroll 1
        for (int i = 2; i < DEGREE; i++) others = (others * *this).conjugate();
        return others * (others * *this).c[0].inverse();
    }

  private:
    FN Ext times_x() const {
        Ext e = of([&](int j) { return j ? c[j - 1] : times_constant(c[DEGREE - 1], REDUCTION_0); });
        if (REDUCTION_1) e.c[1] = e.c[1] + times_constant(c[DEGREE - 1], REDUCTION_1);
        return e;
    }

    FN Ext conjugate() const {
        return of([&](int j) {
            Fr sum = Fr::zero();
#pragma unroll
            for (int i = 0; i < DEGREE; i++) {
                if (frobenius(i, j)) sum = sum + times_constant(c[i], frobenius(i, j));
            }
            return sum;
        });
    }
};

// As in `base_value.cuh`; here a value is a row of `DEGREE` adjacent columns.
typedef Ext Value;

template <class Cell> FN Ext load_value(const Matrix<Cell>& from, u64 row, u64 column) {
    return Ext::of([&](int j) { return Fr::load(from.at(row, column * DEGREE + j)); });
}

FN void store_value(const Matrix<Fr>& to, u64 row, u64 column, const Ext& value) {
#pragma unroll
    for (int j = 0; j < DEGREE; j++) value.c[j].store(to.at(row, column * DEGREE + j));
}
