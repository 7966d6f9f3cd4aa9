// A stand-in for ICICLE's runtime and one field, BabyBear, for the tests of what can go wrong.
// It has a "CPU" and a "CUDA" card, both in the host's memory. STAND_IN picks a misbehaviour, which
// starts once a buffer of TRIGGER bytes has been asked for, if the name starts with "later-".
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

struct Log {
    static int s_min_log_level;
};
int Log::s_min_log_level = 2;

namespace {
using Cell = uint32_t;
constexpr uint64_t PRIME = 2013265921;
constexpr size_t TRIGGER = 4444;
bool triggered = false, has_card_device = false, has_card_fields = false;
Cell domain_root = 0;

bool does(const std::string& fault) {
    const std::string chosen = std::getenv("STAND_IN") ? std::getenv("STAND_IN") : "";
    return chosen == fault || (triggered && chosen == "later-" + fault);
}

Cell add(uint64_t a, uint64_t b) { return (a + b) % PRIME; }
Cell sub(uint64_t a, uint64_t b) { return (a + PRIME - b) % PRIME; }
Cell mul(uint64_t a, uint64_t b) { return (a * b + does("wrong-answers")) % PRIME; }
Cell power(Cell base, uint64_t n) { return n ? mul(power(mul(base, base), n / 2), n % 2 ? base : 1) : 1; }

int map(Cell (*f)(uint64_t, uint64_t), const Cell* a, size_t step, const Cell* b, size_t n, Cell* out) {
    for (size_t i = 0; i < n; i++) out[i] = f(a[i * step], b[i]);
    return 0;
}

int copy(void* to, const void* from, size_t bytes) {
    if (does("lost")) return 6;
    std::memcpy(to, from, bytes);
    return 0;
}

size_t reversed(size_t index, size_t n) { return n > 1 ? index % 2 * (n / 2) + reversed(index / 2, n / 2) : 0; }

struct NttConfig {
    void* stream;
    Cell coset;
    int batch;
    bool interleaved;
    int ordering;
};
}  // namespace

extern "C" {
int icicle_load_backend(const char* path, bool) {
    if (std::strstr(path, "cuda_device.so")) return has_card_device = !does("no-backend"), 0;
    // As the initialisers of open-icicle's libraries for a field do.
    if (does("no-card") || does("no-backend")) std::abort();
    return has_card_fields = true, 0;
}
int icicle_is_device_available(const char* kind) { return !has_card_device && kind[1] == 'U'; }
int icicle_set_device(const char* kind) { return does("no-card") && kind[1] == 'U'; }
int icicle_get_device_count(int* count) { return *count = has_card_fields, 0; }
int icicle_get_available_memory(size_t* all, size_t* left) { return *all = *left = 1 << 30, does("lost") ? 14 : 0; }
int icicle_malloc(void** address, size_t bytes) {
    const bool refused = does("lost") || (does("full") && bytes > TRIGGER);
    triggered |= bytes == TRIGGER;
    return refused ? 4 : (*address = std::malloc(bytes), 0);
}
int icicle_free(void* address) { return std::free(address), 0; }
int icicle_memset_async(void* to, int byte, size_t bytes) { return std::memset(to, byte, bytes), 0; }
int icicle_copy_async(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int icicle_copy_to_device_async(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int icicle_copy_to_host_async(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int icicle_create_stream(void** stream) { return *stream = nullptr, 0; }
int icicle_destroy_stream() { return 0; }
int icicle_stream_synchronize() { return does("lost") ? 7 : 0; }
int icicle_device_synchronize() { return icicle_stream_synchronize(); }
void* create_config_extension() { return nullptr; }
void config_extension_set_int() {}
void config_extension_set_bool() {}

#define MAP(name, f, step) \
    int babybear_##name(const Cell* a, const Cell* b, size_t n, void*, Cell* out) { return map(f, a, step, b, n, out); }
MAP(vector_sub, sub, 1)
MAP(vector_mul, mul, 1)
MAP(scalar_add_vec, add, 0)
MAP(scalar_sub_vec, sub, 0)
MAP(scalar_mul_vec, mul, 0)

void babybear_add(const Cell* a, const Cell* b, Cell* out) { *out = add(*a, *b); }
void babybear_sub(const Cell* a, const Cell* b, Cell* out) { *out = sub(*a, *b); }
void babybear_mul(const Cell* a, const Cell* b, Cell* out) { *out = mul(*a, *b); }
void babybear_inv(const Cell* a, Cell* out) { *out = power(*a, PRIME - 2); }

int babybear_vector_add(const Cell* a, const Cell* b, size_t n, void*, Cell* out) {
    // Skips the second task of its first long call, as ICICLE's CPU backend sometimes does.
    static bool skipped = false;
    if (does("skips") && n > 1024 && !skipped) {
        skipped = true;
        return map(add, a, 1, b, 512, out) + map(add, a + 1024, 1, b + 1024, n - 1024, out + 1024);
    }
    return map(add, a, 1, b, n, out);
}
#ifndef OLD_VERSION
int babybear_vector_inv(const Cell* in, size_t n, void*, Cell* out) {
    for (size_t i = 0; i < n; i++) out[i] = power(in[i], PRIME - 2);
    return 0;
}
#endif
int babybear_vector_product(const Cell* in, size_t n, void*, Cell* out) {
    for (*out = 1; n > 0; n--) *out = mul(*out, in[n - 1]);
    return 0;
}
int babybear_slice(const Cell* in, size_t first, size_t step, size_t, size_t n, void*, Cell* out) {
    for (size_t i = 0; i < n; i++) out[i] = in[first + i * step];
    return 0;
}
int babybear_scalar_convert_montgomery() { return 10; }
int babybear_bit_reverse() { return 10; }
int babybear_matrix_transpose() { return 10; }

int babybear_ntt_init_domain(const Cell* root) { return domain_root = domain_root ? domain_root : *root, 0; }
int babybear_ntt_release_domain() { return domain_root = 0; }
int babybear_ntt(const Cell* in, int n, int inverse, const NttConfig* config, Cell* out) {
    if (does("lacks") && Log::s_min_log_level <= 4) std::fputs("[ERROR] no ntt\n", stderr);
    if (does("lacks")) throw std::runtime_error("ntt operation not supported on device");
    if (does("throws")) throw std::logic_error("the stand-in\ngives up");
    if (does("throws-a-number")) throw 7;
    if (does("throws-bad-alloc")) throw std::bad_alloc();
    if (does("throws-cuda")) throw std::runtime_error("CUDA Error: launch failure");
    Cell root = domain_root;
    while (power(root, n) != 1) root = mul(root, root);
    const Cell scale = inverse ? power(n, PRIME - 2) : 1;
    for (int column = 0; column < config->batch; column++, in += n, out += n) {
        const std::vector<Cell> values(in, in + n);
        for (int i = 0; i < n; i++) {
            const Cell point = power(root, inverse ? n - i : i);
            Cell sum = 0;
            for (int j = n; j-- > 0;) sum = add(mul(sum, point), values[config->ordering & 2 ? reversed(j, n) : j]);
            out[config->ordering & 1 ? reversed(i, n) : i] = mul(sum, scale);
        }
    }
    return 0;
}
}
