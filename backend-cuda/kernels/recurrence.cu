// The recurrence y[i] = x[i] + factor * y[i + step], along rows or columns of `Fr`.
//
// The cells of a line that are equal modulo the step form a *chain*, and a thread runs Horner's rule
// down one *chunk* of a chain. With several chunks there are two launches. The first leaves the
// value that each chunk's head would have if nothing followed it. Those obey the same recurrence,
// with the factor to the power of a chunk's length, which the host solves before the second.
#include "grid.cuh"

struct RecurrenceArgs {
    Matrix<const Fr> input;
    // With no data, the heads are written. Otherwise they are read, if there are any.
    Matrix<Fr> output;
    // A row for each chain, and a column for each chunk.
    Matrix<Fr> heads;
    u64 lines, len, step, chunks, chunk_len;
    Fr factor;
    u32 along_rows, multiplies;
};

KERNEL(run_chunks, RecurrenceArgs, 128, 4) {
    u64 chains = args.lines * args.step, chain = grid_thread() % chains, chunk = grid_thread() / chains;
    if (chunk >= args.chunks) return;
    // Adjacent chains are adjacent in memory, where any are.
    u64 line = args.along_rows ? chain % args.lines : chain / args.step;
    u64 first = (args.along_rows ? chain / args.lines : chain % args.step) + chunk * args.chunk_len * args.step;
    u64 count = first < args.len ? least((args.len - first - 1) / args.step + 1, args.chunk_len) : 0;

    bool follows = args.output.data && chunk + 1 < args.chunks;
    Fr sum = follows ? Fr::load(args.heads.at(chain, chunk + 1)) : Fr::zero();
    auto cell = [&](const auto& matrix, u64 link) {
        u64 index = first + link * args.step;
        return args.along_rows ? matrix.at(line, index) : matrix.at(index, line);
    };
    Fr next = count ? Fr::load(cell(args.input, count - 1)) : Fr::zero();
    while (count--) {
        Fr value = next;
        if (count) next = Fr::load(cell(args.input, count - 1));
        sum = (args.multiplies ? sum * args.factor : sum) + value;
        if (args.output.data) sum.store(cell(args.output, count));
    }
    if (!args.output.data) sum.store(args.heads.at(chain, chunk));
}
