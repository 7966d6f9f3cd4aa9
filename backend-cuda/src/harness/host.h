// The twin of `device.cuh` for a host compiler, and a scheduler that runs a kernel's blocks one
// after another with one fiber for each thread. A fiber runs until it meets a barrier or a warp
// operation. Threads that disagree on which of those comes next end the launch with a message.
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;

struct alignas(16) uint4 {
    u32 x, y, z, w;
};

#define FN inline
#define CONSTANT static
#define OUTLINED __attribute__((noinline))
#define KERNEL(name, Args, threads, blocks)                                \
    extern "C" const u32 name##_shape[] = {sizeof(Args), threads};         \
    extern "C" void name(const Args& args)

// The state of a launch is global, so a module runs one launch at a time.
static struct {
    u32 x;
} threadIdx, blockIdx, blockDim, gridDim;
static u32 carry_flag;
static void* shared_bytes;

template <class T> T* shared_memory() { return (T*)shared_bytes; }

inline u32 with_carry(u64 sum) { return carry_flag = sum >> 32 & 1, sum; }
inline u32 add_cc(u32 a, u32 b) { return with_carry((u64)a + b); }
inline u32 addc_cc(u32 a, u32 b) { return with_carry((u64)a + b + carry_flag); }
inline u32 addc(u32 a, u32 b) { return a + b + carry_flag; }
inline u32 sub_cc(u32 a, u32 b) { return with_carry((u64)a - b); }
inline u32 subc_cc(u32 a, u32 b) { return with_carry((u64)a - b - carry_flag); }
inline u32 subc(u32 a, u32 b) { return a - b - carry_flag; }
inline void madc_cc(u32* sum, u32 a, u32 b) {
    // The product leaves room for the carry.
    u64 old = (u64)sum[1] << 32 | sum[0], total = (u64)a * b + carry_flag + old;
    sum[0] = total, sum[1] = total >> 32, carry_flag = total < old;
}
inline void mad_cc(u32* sum, u32 a, u32 b) { carry_flag = 0, madc_cc(sum, a, b); }

inline u32 funnel_right(u32 low, u32 high, u32 shift) { return ((u64)high << 32 | low) >> shift; }
inline u32 leading_zeros(u32 word) { return word ? __builtin_clz(word) : 32; }
inline u32 atomic_add(u32* counter, u32 amount) { return (*counter += amount) - amount; }
inline void atomic_min(u64* least, u64 value) { *least = value < *least ? value : *least; }
inline void atomic_max(u64* most, u64 value) { *most = value > *most ? value : *most; }
inline u32 reverse_bytes(u32 word) { return __builtin_bswap32(word); }
inline u32 xor3(u32 a, u32 b, u32 c) { return a ^ b ^ c; }
inline void prefetch(const void*) {}

// A copy arrives as late as it may, and its target holds rubbish until then.
struct Copy {
    void* to;
    const void* from;
    size_t bytes;
    u64 group;
};
static struct {
    std::vector<Copy> pending;
    u64 groups;
} copies_of[1024];

template <class T> void start_copy(T* to, const T* from) {
    memset((void*)to, 0xa5, sizeof(T));
    copies_of[threadIdx.x].pending.push_back({to, from, sizeof(T), copies_of[threadIdx.x].groups});
}

template <int PENDING> void await_copies() {
    auto& [pending, groups] = copies_of[threadIdx.x];
    for (groups++; !pending.empty() && pending[0].group + PENDING < groups; pending.erase(pending.begin())) {
        memcpy(pending[0].to, pending[0].from, pending[0].bytes);
    }
}

inline u32 reverse_word(u32 word) {
    u32 reversed = 0;
    for (int i = 0; i < 32; i++) reversed |= (word >> i & 1) << (31 - i);
    return reversed;
}

#if defined(__x86_64__) && defined(__ELF__)
// `swapcontext` makes a system call, which would take most of a test's time.
typedef void* Context;
__attribute__((naked, noinline)) static void switch_context(Context*, Context*) {
    asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
        "mov %rsp, (%rdi); mov (%rsi), %rsp;"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}
static void make_context(Context* context, char* stack, size_t size, void (*entry)()) {
    void** top = (void**)(stack + size);
    top[-2] = (void*)entry;
    *context = top - 8;
}
#else
#define _XOPEN_SOURCE 700
#include <ucontext.h>
typedef ucontext_t Context;
static void switch_context(Context* from, Context* to) { swapcontext(from, to); }
static void make_context(Context* context, char* stack, size_t size, void (*entry)()) {
    getcontext(context);
    context->uc_stack.ss_sp = stack, context->uc_stack.ss_size = size;
    makecontext(context, entry, 0);
}
#endif

// What a fiber waits at. A shuffle is told from others by its size.
enum : u32 { EXITED = 0, BARRIER = 1, VOTE = 2 };

struct Fiber {
    static constexpr size_t STACK = 256 << 10;
    Context context;
    std::unique_ptr<char[]> stack{new char[STACK]};
    u32 waits_at, exchanges;
    // A lane may offer its next value before the others have read this one.
    alignas(16) char offered[2][256];
};

static Context scheduler;
static std::vector<Fiber> fibers;
static void (*kernel)(const void*);
static const void* kernel_args;

// Not inlined, so that callers keep no global in a register across it.
__attribute__((noinline)) static void pause_at(u32 what) {
    Fiber& fiber = fibers[threadIdx.x];
    fiber.waits_at = what;
    switch_context(&fiber.context, &scheduler);
    asm volatile("" ::: "memory");
}

inline void __syncthreads() { pause_at(BARRIER); }

// Offers a value to the warp, and returns which of each lane's two slots holds theirs.
inline u32 exchange(const void* value, size_t size, u32 what) {
    Fiber& fiber = fibers[threadIdx.x];
    u32 slot = fiber.exchanges++ & 1;
    memcpy(fiber.offered[slot], value, size);
    pause_at(what);
    return slot;
}

inline const char* offered(u32 lane, u32 slot) {
    return fibers[(threadIdx.x & ~31) | (lane & 31)].offered[slot];
}

inline u32 warp_ballot(bool vote) {
    u32 slot = exchange(&vote, 1, VOTE), ballot = 0;
    for (u32 lane = 0; lane < 32; lane++) ballot |= (u32)*offered(lane, slot) << lane;
    return ballot;
}

inline bool warp_any(bool vote) { return warp_ballot(vote); }

template <class T> T shuffle(T value, u32 from) {
    static_assert(sizeof(T) % 4 == 0 && sizeof(T) <= sizeof(Fiber::offered[0]));
    u32 slot = exchange(&value, sizeof(T), sizeof(T));
    memcpy((void*)&value, offered(from, slot), sizeof(T));
    return value;
}

// Runs a warp up to its next barrier or its end. Returns false if its lanes diverge.
static bool run_warp(u32 first) {
    for (;;) {
        for (u32 thread = first; thread < first + 32; thread++) {
            threadIdx.x = thread;
            switch_context(&scheduler, &fibers[thread].context);
            asm volatile("" ::: "memory");
            if (fibers[thread].waits_at != fibers[first].waits_at) return false;
        }
        if (fibers[first].waits_at <= BARRIER) return true;
    }
}

// Returns null, or what went wrong.
extern "C" const char* run_grid(void (*entry)(const void*), const void* args, u32 blocks, u32 threads,
                                void* shared, u32 shared_len) {
    kernel = entry, kernel_args = args, gridDim.x = blocks, blockDim.x = threads;
    shared_bytes = shared;
    if (fibers.size() < threads) fibers.resize(threads);
    // Last to first: no kernel may count on the order of blocks or warps.
    for (blockIdx.x = blocks; blockIdx.x--;) {
        memset(shared, 0xA5, shared_len);
        for (u32 thread = 0; thread < threads; thread++) {
            Fiber& fiber = fibers[thread];
            fiber.exchanges = 0;
            make_context(&fiber.context, fiber.stack.get(), Fiber::STACK, [] {
                kernel(kernel_args);
                pause_at(EXITED);
            });
        }
        do {
            for (u32 first = threads; first;) {
                if (!run_warp(first -= 32)) return "the lanes of a warp diverge at a warp operation";
                if (fibers[first].waits_at != fibers[threads - 1].waits_at) return "a warp misses a barrier";
            }
        } while (fibers[0].waits_at != EXITED);
    }
    return nullptr;
}
