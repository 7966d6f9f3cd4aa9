// The interpreter of row programs. A thread runs the whole program for one row at a time. Its
// registers are in shared memory or, if they are too many, in global scratch memory; either way
// neighbouring threads have neighbouring 16-byte pieces.
#include "field.cuh"

// In the order of `Opcode` in rows.rs.
enum Opcode : u32 { LOAD, CONSTANT, UNIFORM, ADD, SUB, MUL, STORE };

struct alignas(16) Instruction {
    // The opcode, and above its low byte the view of a load or store.
    u32 code;
    // The register that is written, or stored.
    u32 target;
    // Two registers; an index; or a column and a rotation.
    u32 first, second;
};

struct RowsArgs {
    const Instruction* code;
    const Fr *constants, *uniforms;
    uint4* scratch;
    u64 rows, code_len;
    Matrix<const Fr> inputs[MAX_VIEWS];
    Matrix<Fr> outputs[MAX_VIEWS];
};

KERNEL(map_rows, RowsArgs, 128, 4) {
    uint4* file = args.scratch ? args.scratch + grid_thread() : shared_memory<uint4>() + threadIdx.x;
    u64 step = args.scratch ? grid_threads() : blockDim.x;
    auto slot = [&](u32 index) { return file + index * step * Fr::QUADS; };
    auto read = [&](u32 index) { return Fr::load(slot(index), step); };

    for (u64 row = grid_thread(); row < args.rows; row += grid_threads()) {
        for (u64 at = 0; at < args.code_len; at++) {
            Instruction next = args.code[at];
            u32 view = next.code >> 8;
            Fr value;
            switch (next.code & 255) {
            case LOAD: {
                u64 rotated = row + next.second;
                if (rotated >= args.rows) rotated %= args.rows;
                value = Fr::load(args.inputs[view].at(rotated, next.first));
                break;
            }
            case CONSTANT: value = Fr::load(args.constants + next.first); break;
            case UNIFORM: value = Fr::load(args.uniforms + next.first); break;
            case ADD: value = read(next.first) + read(next.second); break;
            case SUB: value = read(next.first) - read(next.second); break;
            case MUL: value = read(next.first) * read(next.second); break;
            default: read(next.target).store(args.outputs[view].at(row, next.first)); continue;
            }
            value.store(slot(next.target), step);
        }
    }
}
