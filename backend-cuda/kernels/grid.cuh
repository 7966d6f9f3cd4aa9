// Thread numbers and matrix views.
#include "device.cuh"

FN u32 lane() { return threadIdx.x & 31; }
FN u64 grid_thread() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }
FN u64 grid_threads() { return (u64)gridDim.x * blockDim.x; }

template <class T> FN T least(T a, T b) { return a < b ? a : b; }
template <class T> FN T most(T a, T b) { return a < b ? b : a; }
FN u64 low_bits(u64 value, u32 bits) { return value & ((1ull << bits) - 1); }

// The low `bits` bits of `value` in reverse order, for 0 to 32 bits.
FN u32 reverse_bits(u32 value, u32 bits) { return (u64)reverse_word(value) >> (32 - bits); }

// A column-major view. Its cells are numbered column after column.
template <class T> struct Matrix {
    T* data;
    u64 rows, stride;

    FN T* at(u64 row, u64 column) const { return data + column * stride + row; }
    FN u64 column_of(u64 cell) const { return cell < rows ? 0 : cell / rows; }
    FN T* cell(u64 cell) const { return data + cell + column_of(cell) * (stride - rows); }
};
