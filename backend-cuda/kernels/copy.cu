// Copies between views whose columns have gaps. Rows and strides count 32-bit words.
#include "grid.cuh"

struct CopyArgs {
    // With no data, the output is cleared.
    Matrix<const u32> input;
    Matrix<u32> output;
    u64 first_input, first_output, len;
};

KERNEL(copy_words, CopyArgs, 256, 1) {
    for (u64 at = grid_thread(); at < args.len; at += grid_threads()) {
        u32 word = args.input.data ? *args.input.cell(args.first_input + at) : 0;
        *args.output.cell(args.first_output + at) = word;
    }
}
