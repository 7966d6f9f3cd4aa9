// What both libraries share. A process runs one job, whose memory is never freed.

#include <cuda_runtime.h>

#include <string>
#include <util/all_gpus.cpp>

// Entry points return null, or the text of an error.
#define ENTRY extern "C" __attribute__((visibility("default"))) const char*

template <class Body>
static const char* guarded(Body body) {
    static std::string message;
    try {
        body();
        return nullptr;
    } catch (const std::exception& error) {
        message = error.what();
        return message.c_str();
    }
}

// The first card. Its pool keeps what is freed, or sppark would map its workspace for each call.
static const gpu_t& open_card() {
    const gpu_t& card = select_gpu(0);
    cudaMemPool_t pool;
    uint64_t everything = UINT64_MAX;
    CUDA_OK(cudaDeviceGetDefaultMemPool(&pool, card.cid()));
    CUDA_OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything));
    return card;
}

template <class T>
static T* resident(size_t len, const void* from = nullptr) {
    T* start;
    CUDA_OK(cudaMalloc(&start, len * sizeof(T)));
    if (from) CUDA_OK(cudaMemcpy(start, from, len * sizeof(T), cudaMemcpyHostToDevice));
    CUDA_OK(cudaDeviceSynchronize());
    return start;
}
