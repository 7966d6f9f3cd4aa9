// sppark's NTT and coset LDE in natural order. Columns take turns on its three streams.

#if defined(FEATURE_GOLDILOCKS)
#include <ff/goldilocks.hpp>
#elif defined(FEATURE_BABY_BEAR)
#include <ff/baby_bear.hpp>
#else
#include <ff/alt_bn128.hpp>
#endif
#include <ntt/ntt.cuh>

#include "common.cuh"

static struct {
    const gpu_t* card;
    fr_t *original, *input, *output;
    uint32_t log_rows, log_blowup;
    size_t columns;

    size_t rows() const { return size_t(1) << log_rows; }
    size_t output_rows() const { return rows() << log_blowup; }
    size_t output_bytes() const { return output_rows() * columns * sizeof(fr_t); }
} job;

// sppark's public LDE starts and ends on the host. Its steps are open to a subclass.
struct Steps : NTT {
    static void transform(stream_t& stream, fr_t* input, fr_t* output) {
        using Order = InputOutputOrder;
        if (job.log_blowup == 0) {
            Base_dev_ptr(stream, input, job.log_rows, Order::NN, Direction::forward, Type::standard);
            return;
        }
        const auto shifts = NTTParameters::all()[job.card->id()].partial_group_gen_powers;
        const uint32_t log_output = job.log_rows + job.log_blowup;
        Base_dev_ptr(stream, input, job.log_rows, Order::NR, Direction::inverse, Type::standard);
        LDE_launch(stream, output, input, shifts, job.log_rows, job.log_blowup);
        Base_dev_ptr(stream, output, log_output, Order::RN, Direction::forward, Type::standard);
    }
};

// Writes one, the root of unity of that order, and the coset's shift, as sppark stores them.
ENTRY ntt_domain(size_t log_order, void* constants) {
    return guarded([&] {
        if (log_order > MAX_LG_DOMAIN_SIZE) throw std::runtime_error("too large for sppark");
        const fr_t* all[] = {&forward_roots_of_unity[0], &forward_roots_of_unity[log_order], &group_gen};
        for (size_t i = 0; i < 3; i++) {
            memcpy(static_cast<char*>(constants) + i * sizeof(fr_t), all[i], sizeof(fr_t));
        }
    });
}

// With a blowup of 1, the job is a forward NTT in place.
ENTRY ntt_open(const void* cells, size_t log_rows, size_t log_blowup, size_t columns) {
    return guarded([&] {
        job.card = &open_card();
        job.log_rows = log_rows;
        job.log_blowup = log_blowup;
        job.columns = columns;
        job.original = resident<fr_t>(job.rows() * columns, cells);
        job.input = resident<fr_t>(job.rows() * columns);
        job.output = log_blowup ? resident<fr_t>(job.output_rows() * columns) : job.input;
    });
}

// Wipes the result, and restores the input that a run overwrites.
ENTRY ntt_reset() {
    return guarded([&] {
        const size_t bytes = job.rows() * job.columns * sizeof(fr_t);
        CUDA_OK(cudaMemset(job.output, 0, job.output_bytes()));
        CUDA_OK(cudaMemcpy(job.input, job.original, bytes, cudaMemcpyDeviceToDevice));
        CUDA_OK(cudaDeviceSynchronize());
    });
}

// Starts and ends in host memory, unless the pointers are null.
ENTRY ntt_run(const void* from, void* to) {
    return guarded([&] {
        for (size_t column = 0; column < job.columns; column++) {
            stream_t& stream = (*job.card)[column];
            const size_t in = column * job.rows(), out = column * job.output_rows();
            if (from) stream.HtoD(job.input + in, static_cast<const fr_t*>(from) + in, job.rows());
            Steps::transform(stream, job.input + in, job.output + out);
            if (to) stream.DtoH(static_cast<fr_t*>(to) + out, job.output + out, job.output_rows());
        }
        for (size_t i = 0; i < std::min(job.columns, size_t(gpu_t::FLIP_FLOP)); i++) {
            (*job.card)[i].sync();
        }
    });
}

ENTRY ntt_download(void* to) {
    return guarded([&] {
        CUDA_OK(cudaMemcpy(to, job.output, job.output_bytes(), cudaMemcpyDeviceToHost));
    });
}
