// The interpreter of row programs. A thread runs the whole program for a few rows at once, as many
// as fill 16 bytes, which spreads the cost of decoding. The host has put short-lived values in shared
// memory and the others in global scratch memory; in both, neighbouring threads are neighbours.
//
// A load takes as long as several other instructions, so it runs in the background. It is done when
// LOADS_AHEAD further ones, or the last, have begun, and the host has moved it that far forward.
#include "grid.cuh"

constexpr int BUNDLE_ROWS = sizeof(Fr) < 16 ? 16 / sizeof(Fr) : 1, BUNDLE_QUADS = BUNDLE_ROWS * sizeof(Fr) / 16;

// As much of a value as is copied at once.
struct alignas(16 / BUNDLE_ROWS) Part {
    u32 words[4 / BUNDLE_ROWS];
};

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
enum Opcode : u32 { MUL, ADD, SUB, LOAD, LAST_LOAD, ACCUMULATE, BITS, SUM, STORE };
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
    u64 len, rows;
    u32 spills, sums;
    Input inputs[MAX_VIEWS];
    Matrix<Fr> outputs[MAX_VIEWS];
};

constexpr u32 SLOT_QUADS = THREADS * BUNDLE_QUADS;

// What one thread holds while it runs the program.
struct Machine {
    const RowsArgs& args;
    uint4 *shared, *spilled;
    // Its rows are a block's width apart. Beyond the end, loads wrap and nothing is stored.
    u64 first_row;
    Fr::Dot sums[MAX_SUMS][BUNDLE_ROWS];

    // Most operands are shared. Those are read without a branch, and both at once. For another,
    // this gives slot 0, which no load in the background is writing.
    FN Bundle read_if_shared(u32 operand) const {
        return Bundle::load(shared + (operand & 3 ? 0 : operand >> 2) * SLOT_QUADS, THREADS);
    }

    FN Bundle read_other(u32 operand) const {
        u32 index = operand >> 2, place = operand & 3;
        if (place == SPILLED) return Bundle::load(spilled + (u64)index * SLOT_QUADS, THREADS);
        Fr value = Fr::load((place == UNIFORM ? args.uniforms : args.constants) + index);
        return Bundle::of([&](int) { return value; });
    }

    FN Bundle read(u32 operand) const { return operand & 3 ? read_other(operand) : read_if_shared(operand); }

    FN void write(u32 target, const Bundle& value) const {
        if (target & SPILLED) value.store(spilled + (u64)(target >> 2) * SLOT_QUADS, THREADS);
        else value.store(shared + (target >> 2) * SLOT_QUADS, THREADS);
    }

    FN void compute(const Instruction& now) const {
        Bundle a = read_if_shared(now.first), b = read_if_shared(now.second);
        if ((now.first | now.second) & 3) {
            if (now.first & 3) a = read_other(now.first);
            if (now.second & 3) b = read_other(now.second);
        }
        if (now.code == MUL) write(now.target, Bundle::of([&](int i) { return a.row[i] * b.row[i]; }));
        else if (now.code == ADD) write(now.target, Bundle::of([&](int i) { return a.row[i] + b.row[i]; }));
        else write(now.target, Bundle::of([&](int i) { return a.row[i] - b.row[i]; }));
    }

    FN void load(const Instruction& now) const {
        const Input& input = args.inputs[now.code >> 8];
        const Fr* column = input.matrix.at(0, now.first);
        u64 height = input.matrix.rows, rows[BUNDLE_ROWS];
        rows[0] = input.first + input.step * (first_row + now.second);
#pragma unroll
        for (int i = 1; i < BUNDLE_ROWS; i++) rows[i] = rows[i - 1] + input.step * THREADS;
        if (rows[BUNDLE_ROWS - 1] >= height) {
#pragma unroll
            for (int i = 0; i < BUNDLE_ROWS; i++) rows[i] = height & (height - 1) ? rows[i] % height : rows[i] & (height - 1);
        }
        if (now.target & SPILLED) {
            write(now.target, Bundle::of([&](int i) { return Fr::load(column + rows[i]); }));
        } else {
            uint4* slot = shared + (now.target >> 2) * SLOT_QUADS;
#pragma unroll
            for (int i = 0; i < BUNDLE_ROWS; i++) {
#pragma unroll
                for (int j = 0; j < BUNDLE_QUADS; j++) start_copy((Part*)(slot + j * THREADS) + i, (const Part*)(column + rows[i]) + j);
            }
        }
        await_copies<LOADS_AHEAD>();
        if ((now.code & 255) == LAST_LOAD) await_copies<0>();
    }

    FN void accumulate(const Instruction& now) {
        Bundle term = read(now.first);
        Fr weights[MAX_SUMS];
#pragma unroll
        for (int j = 0; j < MAX_SUMS; j++) weights[j] = Fr::load(args.uniforms + now.second + (j < args.sums ? j : 0));
#pragma unroll
        for (int j = 0; j < MAX_SUMS; j++) {
            if (j >= args.sums) break;
#pragma unroll
            for (int i = 0; i < BUNDLE_ROWS; i++) sums[j][i].add(term.row[i], weights[j]);
        }
    }

    FN void run(const Instruction& now) {
        if (now.code <= SUB) {
            compute(now);
        } else if ((now.code & 255) <= LAST_LOAD) {
            load(now);
        } else if (now.code == ACCUMULATE) {
            accumulate(now);
        } else if (now.code == BITS) {
            Bundle a = read(now.first);
            write(now.target, Bundle::of([&](int i) {
                return Fr::from_u32(low_bits(a.row[i].to_integer().bits_from(now.second >> 8), now.second & 255));
            }));
        } else if (now.code == SUM) {
#pragma unroll
            for (int j = 0; j < MAX_SUMS; j++) {
                if (j == now.first) write(now.target, Bundle::of([&](int i) { return sums[j][i].value(); }));
            }
        } else {
            Bundle a = read(now.first);
#pragma unroll
            for (int i = 0; i < BUNDLE_ROWS; i++) {
                u64 row = first_row + i * THREADS;
                if (row < args.rows) a.row[i].store(args.outputs[now.code >> 8].at(row, now.second));
            }
        }
    }
};

// Slot 0 of shared memory holds one instruction for each thread, and the other slots the values.
KERNEL(map_rows, RowsArgs, THREADS, 4) {
    Instruction* code = shared_memory<Instruction>();
    uint4* spilled = args.scratch + (u64)blockIdx.x * args.spills * SLOT_QUADS + threadIdx.x;
    for (u64 tile = (u64)blockIdx.x * THREADS * BUNDLE_ROWS; tile < args.rows; tile += grid_threads() * BUNDLE_ROWS) {
        Machine machine = {args, (uint4*)code + threadIdx.x, spilled, tile + threadIdx.x};
        for (u64 done = 0; done < args.len; done += THREADS) {
            u32 count = args.len - done < THREADS ? args.len - done : THREADS;
            __syncthreads();
            if (threadIdx.x < count) code[threadIdx.x] = args.code[done + threadIdx.x];
            __syncthreads();
            if (machine.first_row >= args.rows) continue;
#pragma unroll 1
            for (const Instruction* next = code; count; count--) machine.run(Instruction(*next++));
        }
    }
}
