// Openings at points `z` of the extension: barycentric evaluation and the DEEP combination. Both
// start from a table of 1 / (z - x) over a range of the domain.
#include "power.cuh"
#include "warp_sum.cuh"

struct ReciprocalArgs {
    Matrix<Fr> output;
    Sequence domain;
    // The inverse of the domain's leap.
    Fr leap_back;
    Ext point, numerator;
    u32 times_x;
};

// `numerator / (z - x)`, times `x` if asked, with one inversion for a thread's rows.
KERNEL(reciprocals, ReciprocalArgs, 128, 4) {
    if (grid_thread() >= args.output.rows) return;
    Ext before[INVERSE_BATCH], product = Ext::one();
    Fr x = args.domain.start();
    u32 count = 0;
    for (u64 row = grid_thread(); row < args.output.rows; row += grid_threads(), x = x * args.domain.leap) {
        before[count++] = product;
        product = product * (args.point - x);
    }
    Ext inverse = product.inverse() * args.numerator;
    while (count--) {
        x = x * args.leap_back;
        Ext result = inverse * before[count];
        store_value(args.output, grid_thread() + count * grid_threads(), 0, args.times_x ? result * x : result);
        inverse = inverse * (args.point - x);
    }
}

struct DotArgs {
    const Fr* const* columns;
    // One column of the extension for each point.
    Matrix<const Fr> weights;
    // Output cell `i`, column after column, has its parts in column `i`.
    Matrix<Fr> parts;
    u64 width, first_row, step, part_rows;
    u32 points;
};

// A warp takes one part of one column. The warps of a block share their weights through L1.
KERNEL(dot_columns, DotArgs, 256, 2) {
    u64 warp = grid_thread() / 32, column = warp % args.width, part = warp / args.width;
    if (part >= args.parts.rows) return;
    const Fr* values = args.columns[column] + args.first_row * args.step;
    u64 end = least((part + 1) * args.part_rows, args.weights.rows);
    Ext::Dot dots[MAX_POINTS];
#pragma unroll 2
    for (u64 row = part * args.part_rows + lane(); row < end; row += 32) {
        Fr value = Fr::load(values + row * args.step);
#pragma unroll
        for (int p = 0; p < MAX_POINTS; p++) {
            if (p < args.points) dots[p].add(value, load_value(args.weights, row, p));
        }
    }
#pragma unroll
    for (int j = 0; j < MAX_POINTS * DEGREE; j++) {
        if (j >= args.points * DEGREE) break;
        Fr sum = warp_sum(dots[j / DEGREE].sums[j % DEGREE].value());
        if (lane() == 0) sum.store(args.parts.at(part, j * args.width + column));
    }
}

struct PartsArgs {
    Matrix<const Fr> parts;
    Matrix<Fr> output;
    u64 len;
    u32 accumulates;
};

// A warp takes one cell of the output.
KERNEL(sum_parts, PartsArgs, 256, 1) {
    u64 cell = grid_thread() / 32;
    if (cell >= args.len) return;
    Fr sum = Fr::zero(), *to = args.output.cell(cell);
    for (u64 part = lane(); part < args.parts.rows; part += 32) sum = sum + Fr::load(args.parts.at(part, cell));
    sum = warp_sum(sum);
    if (lane() == 0) (args.accumulates ? sum + Fr::load(to) : sum).store(to);
}

struct ExtPowersArgs {
    Ext* output;
    u64 len;
    Ext ratio;
};

KERNEL(ext_powers, ExtPowersArgs, 128, 1) {
    if (grid_thread() >= args.len) return;
    Ext result = Ext::one(), square = args.ratio;
    for (u64 exponent = grid_thread(); exponent; exponent >>= 1, square = square * square) {
        if (exponent & 1) result = result * square;
    }
    args.output[grid_thread()] = result;
}

struct DeepInput {
    Matrix<const Fr> matrix;
    u64 width;
    Ext weights[MAX_POINTS];
};

struct DeepArgs {
    DeepInput inputs[DEEP_INPUTS];
    const Ext* alpha_powers;
    Matrix<const Fr> reciprocals;
    Matrix<Fr> output;
    u64 first_row;
    Ext values[MAX_POINTS];
    u32 count, points, accumulates;
};

// A thread takes one row, and reads each input once for all points.
KERNEL(deep, DeepArgs, 128, 4) {
    if (grid_thread() >= args.reciprocals.rows) return;
    u64 row = args.first_row + grid_thread();
    Ext rests[MAX_POINTS];
#pragma unroll
    for (int p = 0; p < MAX_POINTS; p++) rests[p] = args.values[p];
    for (u32 i = 0; i < args.count; i++) {
        const DeepInput& input = args.inputs[i];
        Ext::Dot dot;
#pragma unroll 8
        for (u64 column = 0; column < input.width; column++) {
            dot.add(Fr::load(input.matrix.at(row, column)), args.alpha_powers[column]);
        }
        Ext combined = dot.value();
#pragma unroll
        for (int p = 0; p < MAX_POINTS; p++) {
            if (!input.weights[p].is_zero()) rests[p] = rests[p] - combined * input.weights[p];
        }
    }
    Ext::Dot sum;
#pragma unroll
    for (int p = 0; p < MAX_POINTS; p++) {
        if (p < args.points) sum.add(rests[p], load_value(args.reciprocals, grid_thread(), p));
    }
    Ext result = sum.value();
    store_value(args.output, row, 0, args.accumulates ? result + load_value(args.output, row, 0) : result);
}
