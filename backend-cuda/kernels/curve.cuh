// Points of y^2 = x^3 + b in XYZZ coordinates: (x / zz, y / zzz), with zz = 0 at infinity.
//
// A *team* of `DEGREE` adjacent lanes holds one point. The formulas are complete and free of
// divergence, and they vote, so all lanes of a warp must run them together: a team with nothing
// to add adds infinity.
#include "quadratic.cuh"

// Points in memory.
struct StoredCoordinate {
    u32 limb[DEGREE * BaseModulus::LIMBS];
};
struct StoredAffine {
    StoredCoordinate x, y;
};
struct StoredPoint {
    StoredCoordinate x, y, zz, zzz;
};

// Resident bases. Table 0 is the points themselves; the later ones follow each other in `rest`.
struct Tables {
    const StoredAffine *points, *rest;
    u64 len;

    FN const StoredAffine* at(u32 index) const { return index < len ? points + index : rest + (index - len); }
};

constexpr u32 WARP_TEAMS = 32 / DEGREE;
FN u64 grid_team() { return grid_thread() / DEGREE; }
FN u32 warp_team() { return lane() / DEGREE; }

template <class F> struct Affine {
    F x, y;

    FN static Affine infinity() { return {F::zero(), F::zero()}; }
    FN static Affine load(const StoredAffine* from) { return {F::load(&from->x), F::load(&from->y)}; }
    FN void store(StoredAffine* to) const { x.store(&to->x), y.store(&to->y); }
    FN Affine negated_if(bool negate) const { return {x, select(negate, -y, y)}; }

    // The curves have odd order, so no other point has y = 0.
    FN bool is_infinity() const { return y.is_zero(); }
};

template <class F> struct Xyzz {
    typedef ::Affine<F> Affine;
    F x, y, zz, zzz;

    FN static Xyzz infinity() { return {F::zero(), F::zero(), F::zero(), F::zero()}; }
    FN void clear() { zz = F::zero(); }

    FN static Xyzz from(const Affine& q) {
        F z = select(q.is_infinity(), F::zero(), F::one());
        return {q.x, q.y, z, z};
    }

    FN static Xyzz load(const StoredPoint* from) {
        return {F::load(&from->x), F::load(&from->y), F::load(&from->zz), F::load(&from->zzz)};
    }

    FN void store(StoredPoint* to) const {
        x.store(&to->x), y.store(&to->y), zz.store(&to->zz), zzz.store(&to->zzz);
    }

    FN Affine to_affine() const {
        F inverse = (zz * zzz).inverse();
        return {x * (inverse * zzz), y * (inverse * zz)};
    }

    FN void add(const Affine& q) {
        bool empty = zz.is_zero(), nothing = q.is_infinity();
        if (empty) x = q.x, y = q.y, zz = zzz = select(nothing, F::zero(), F::one());
        bool keep = empty | nothing;
        if (!warp_any(!keep)) return;
        F run = q.x * zz - x, rise = q.y * zzz - y;
        add_along(run, rise, keep);
    }

    FN void add(Xyzz q) {
        bool empty = zz.is_zero(), keep = empty | q.zz.is_zero();
        if (empty) *this = q;
        if (!warp_any(!keep)) return;
        if (keep) q.zz = q.zzz = F::one();
        x = x * q.zz;
        F run = q.x * zz - x;
        zz = zz * q.zz;
        y = y * q.zzz;
        F rise = q.y * zzz - y;
        zzz = zzz * q.zzz;
        add_along(run, rise, keep);
    }

    FN void double_if(bool active) { follow_line(y + y, tangent_rise(), true, !active); }

  private:
    FN F tangent_rise() const {
        F squared = x.square();
        return squared + squared + squared;
    }

    // Adds the point that lies `run` and `rise` from this one. The opposite point needs no care:
    // a run of 0 makes zz 0.
    FN void add_along(F run, F rise, bool keep) {
        bool tangent = run.is_zero() & !keep;
        if (warp_any(tangent)) {
            tangent &= rise.is_zero();
            rise = select(tangent, tangent_rise(), rise);
            run = select(tangent, y + y, run);
        }
        follow_line(run, rise, tangent, keep);
    }

    // The part that chords and tangents share. With `keep`, the same steps leave the point as it
    // is, which needs fewer registers than a copy would.
    FN void follow_line(F run, const F& rise, bool tangent, bool keep) {
        run = select(keep, F::one(), run);
        F run2 = run.square(), run3 = run * run2, scaled = x * run2;
        zz = zz * run2;
        zzz = zzz * run3;
        x = select(keep, scaled, rise.square() - select(tangent, F::zero(), run3) - scaled - scaled);
        y = F::two_products(rise, scaled - x, select(keep, y, y.factor_negated()), run3);
    }
};

#if DEGREE == 1
template <bool INLINE> using Coordinate = Fp<BaseModulus, INLINE>;
#else
template <bool INLINE> using Coordinate = Fp2<Fp<BaseModulus, INLINE>>;
#endif
typedef Xyzz<Coordinate<true>> HotPoint;
typedef Xyzz<Coordinate<false>> Point;
