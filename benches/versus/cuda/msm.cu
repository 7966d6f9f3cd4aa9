// sppark's MSM over resident bases and scalars.

#include <cuda.h>

#ifdef FEATURE_BN254
#include <ff/alt_bn128-fp2.hpp>
#else
#include <ff/bls12-381-fp2.hpp>
#endif
#include <ec/jacobian_t.hpp>
#include <ec/xyzz_t.hpp>

#ifdef IN_G2
using Coordinate = fp2_t;
#else
using Coordinate = fp_t;
#endif
using Sum = jacobian_t<Coordinate>;

// pippenger.cuh instantiates its kernels for the types of these names.
using bucket_t = xyzz_t<Coordinate>;
using affine_t = bucket_t::affine_t;
using scalar_t = fr_t;

#include <msm/pippenger.cuh>

#include "common.cuh"

using Msm = msm_t<bucket_t, Sum, affine_t, scalar_t>;

static struct {
    Msm* msm;
    scalar_t* scalars;
    size_t len, batch;
} job;

// Coordinates are in Montgomery form, and scalars are plain.
ENTRY msm_open(const void* bases, const void* scalars, size_t len, size_t batch) {
    return guarded([&] {
        open_card();
        Msm* msm = new Msm(static_cast<const affine_t*>(bases), len);
        job = {msm, resident<scalar_t>(len * batch, scalars), len, batch};
    });
}

// Writes a Jacobian point for each member of the batch.
ENTRY msm_run(void* sums) {
    return guarded([&] {
        const affine_t* resident_bases = nullptr;
        for (size_t member = 0; member < job.batch; member++) {
            dev_ptr_t<scalar_t> scalars(job.scalars + member * job.len, job.len);
            Sum sum;
            RustError error = job.msm->invoke(sum, resident_bases, job.len, scalars, false);
            if (error.code) throw std::runtime_error("CUDA error " + std::to_string(error.code));
            memcpy(static_cast<char*>(sums) + member * sizeof(Sum), &sum, sizeof(Sum));
        }
    });
}
