// The interpreter of row programs. A thread runs the whole program for a few rows at once, as many
// as fill 16 bytes, which spreads the cost of decoding. The host has put short-lived values in shared
// memory and the others in global scratch memory; in both, neighbouring threads are neighbours.
#include "grid.cuh"

constexpr int BUNDLE_ROWS = sizeof(Fr) < 16 ? 16 / sizeof(Fr) : 1, BUNDLE_QUADS = BUNDLE_ROWS * sizeof(Fr) / 16;

// One value for each of a thread's rows.
union Bundle {
    Fr row[BUNDLE_ROWS];
    uint4 quad[BUNDLE_QUADS];

    template <class Row> FN static Bundle of(Row row) {
        Bundle bundle;
#pragma unroll
        for (int i = 0; i < BUNDLE_ROWS; i++) bundle.row[i] = row(i);
        return bundle;
    }

    FN static Bundle load(const uint4* from, u32 step) {
        Bundle bundle;
#pragma unroll
        for (int i = 0; i < BUNDLE_QUADS; i++) bundle.quad[i] = from[i * step];
        return bundle;
    }

    FN void store(uint4* to, u32 step) const {
#pragma unroll
        for (int i = 0; i < BUNDLE_QUADS; i++) to[i * step] = quad[i];
    }
};

// These mirror `rows/code.rs`.
enum Opcode : u32 { MUL, ADD, SUB, LOAD, ACCUMULATE, BITS, SUM, STORE, END };
enum Place : u32 { SHARED, SPILLED, CONSTANT_TABLE, UNIFORM };

struct alignas(16) Instruction {
    // The opcode, and above its low byte the view of a load or store.
    u32 code;
    // An operand is a `Place` in its low two bits, and an index above.
    u32 target, first, second;
};

struct Input {
    Matrix<const Fr> matrix;
    u64 first, step;
};

struct RowsArgs {
    const Instruction* code;
    const Fr *constants, *uniforms;
    // `spills` values for each block.
    uint4* scratch;
    u64 rows;
    u32 spills, sums;
    Input inputs[MAX_VIEWS];
    Matrix<Fr> outputs[MAX_VIEWS];
};

KERNEL(map_rows, RowsArgs, 128, 4) {
    const u32 threads = blockDim.x, slot_quads = threads * BUNDLE_QUADS;
    uint4* shared = shared_memory<uint4>() + threadIdx.x;
    uint4* spilled = args.scratch + (u64)blockIdx.x * args.spills * slot_quads + threadIdx.x;
    auto read = [&](u32 operand) {
        u32 index = operand >> 2, place = operand & 3;
        if (place == SHARED) return Bundle::load(shared + index * slot_quads, threads);
        if (place == SPILLED) return Bundle::load(spilled + (u64)index * slot_quads, threads);
        Fr value = Fr::load((place == UNIFORM ? args.uniforms : args.constants) + index);
        return Bundle::of([&](int) { return value; });
    };

    // A thread's rows are a block's width apart. Beyond the end, loads wrap and nothing is stored.
    for (u64 tile = (u64)blockIdx.x * threads * BUNDLE_ROWS; tile < args.rows; tile += grid_threads() * BUNDLE_ROWS) {
        u64 first_row = tile + threadIdx.x;
        if (first_row >= args.rows) return;
        Fr::Dot sums[MAX_SUMS][BUNDLE_ROWS];
        const Instruction* code = args.code;
        for (Instruction next = *code; next.code != END;) {
            Instruction now = next;
            next = *++code;
            Bundle value = {};
            if (now.code <= SUB) {
                Bundle a = read(now.first), b = read(now.second);
                if (now.code == MUL) value = Bundle::of([&](int i) { return a.row[i] * b.row[i]; });
                else if (now.code == ADD) value = Bundle::of([&](int i) { return a.row[i] + b.row[i]; });
                else value = Bundle::of([&](int i) { return a.row[i] - b.row[i]; });
            } else if ((now.code & 255) == LOAD) {
                const Input& input = args.inputs[now.code >> 8];
                u64 height = input.matrix.rows;
                const Fr* column = input.matrix.at(0, now.first);
                value = Bundle::of([&](int i) {
                    u64 row = input.first + input.step * (first_row + i * threads + now.second);
                    if (row >= height) row = height & (height - 1) ? row % height : row & (height - 1);
                    return Fr::load(column + row);
                });
            } else if (now.code == ACCUMULATE) {
                Bundle term = read(now.first);
#pragma unroll
                for (int j = 0; j < MAX_SUMS; j++) {
                    if (j >= args.sums) break;
                    Fr weight = Fr::load(args.uniforms + now.second + j);
#pragma unroll
                    for (int i = 0; i < BUNDLE_ROWS; i++) sums[j][i].add(term.row[i], weight);
                }
                continue;
            } else if (now.code == BITS) {
                Bundle a = read(now.first);
                value = Bundle::of([&](int i) {
                    return Fr::from_u32(low_bits(a.row[i].to_integer().bits_from(now.second >> 8), now.second & 255));
                });
            } else if (now.code == SUM) {
#pragma unroll
                for (int j = 0; j < MAX_SUMS; j++) {
                    if (j == now.first) value = Bundle::of([&](int i) { return sums[j][i].value(); });
                }
            } else {
                Bundle a = read(now.first);
#pragma unroll
                for (int i = 0; i < BUNDLE_ROWS; i++) {
                    u64 row = first_row + i * threads;
                    if (row < args.rows) a.row[i].store(args.outputs[now.code >> 8].at(row, now.second));
                }
                continue;
            }
            if (now.target & SPILLED) value.store(spilled + (u64)(now.target >> 2) * slot_quads, threads);
            else value.store(shared + (now.target >> 2) * slot_quads, threads);
        }
    }
}
