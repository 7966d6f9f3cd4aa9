// All that the kernels take from CUDA beyond its built-in variables and `__syncthreads`. The test
// harness replaces this one file with a twin in plain C++.

typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;

#define FN __device__ __forceinline__
#define OUTLINED __device__ __noinline__
#define CONSTANT __constant__

// A kernel takes one struct, `args`. Blocks have at most `threads` threads, always whole warps,
// and registers are rationed so that `blocks` of them fit a multiprocessor.
#define KERNEL(name, Args, threads, blocks)                        \
    extern "C" __global__ void __launch_bounds__(threads, blocks) \
        name(const __grid_constant__ Args args)

template <class T> FN T* shared_memory() {
    extern __shared__ uint4 dynamic_shared[];
    return (T*)dynamic_shared;
}

// Arithmetic through the carry flag: `_cc` writes it, and a `c` before that reads it.
#define NARROW(name, ptx)                                            \
    FN u32 name(u32 a, u32 b) {                                      \
        u32 r;                                                       \
        asm volatile(ptx " %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b)); \
        return r;                                                    \
    }
NARROW(add_cc, "add.cc.u32")
NARROW(addc_cc, "addc.cc.u32")
NARROW(addc, "addc.u32")
NARROW(sub_cc, "sub.cc.u32")
NARROW(subc_cc, "subc.cc.u32")
NARROW(subc, "subc.u32")

// Adds `a * b` to the two words at `sum`. This assembles to one instruction.
#define WIDE(name, ptx)                                                             \
    FN void name(u32* sum, u32 a, u32 b) {                                          \
        asm volatile(ptx ".lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;" \
                     : "+r"(sum[0]), "+r"(sum[1]) : "r"(a), "r"(b));                \
    }
WIDE(mad_cc, "mad")
WIDE(madc_cc, "madc")

// The low word of `high:low >> shift`, for a shift below 32.
FN u32 funnel_right(u32 low, u32 high, u32 shift) { return __funnelshift_r(low, high, shift); }
FN u32 reverse_word(u32 word) { return __brev(word); }
FN u32 leading_zeros(u32 word) { return __clz(word); }
FN u32 atomic_add(u32* counter, u32 amount) { return atomicAdd(counter, amount); }
FN void atomic_min(u64* least, u64 value) { atomicMin(least, value); }
FN void atomic_max(u64* most, u64 value) { atomicMax(most, value); }
FN u32 reverse_bytes(u32 word) { return __byte_perm(word, 0, 0x0123); }

// One instruction, which the compiler would split to share a part of it.
FN u32 xor3(u32 a, u32 b, u32 c) {
    asm("lop3.b32 %0, %0, %1, %2, 0x96;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

FN void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// Starts a copy of 4, 8 or 16 bytes from global to shared memory. Before sm_80 it is done at once.
template <class T> FN void start_copy(T* to, const T* from) {
#if __CUDA_ARCH__ >= 800
    u32 address = __cvta_generic_to_shared(to);
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(from), "n"(sizeof(T)) : "memory");
#else
    *to = *from;
#endif
}

// Makes a group of the thread's copies since the last call, and waits for all groups but the last few.
template <int PENDING> FN void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

// Every lane of a warp must reach these together.
FN u32 warp_ballot(bool vote) { return __ballot_sync(~0u, vote); }
FN bool warp_any(bool vote) { return __any_sync(~0u, vote); }

// The `value` of the lane `from`, modulo 32.
template <class T> FN T shuffle(T value, u32 from) {
    u32* words = (u32*)&value;
#pragma unroll
    for (int i = 0; i < sizeof(T) / 4; i++) words[i] = __shfl_sync(~0u, words[i], from);
    return value;
}
