// One pass of a Stockham transform, which needs no reordering of its own.
//
// Earlier passes have turned the top digits of the input's index into the low `log_done` bits of the
// output's. This one reads rows `j * len / size + m`, for `m = rest * done + d`, multiplies them by
// `root^(j * d * len / (size * done))`, transforms over `j`, and writes result `k` to row
// `(rest * size + k) * done + d`. The first pass has no such twiddle, and applies a coset's instead.
//
// A workgroup runs the small transforms of some neighbouring `m`, its *lanes*, in workgroup memory.
{% include "arithmetic/field.wgsl" %}

struct Args {
    grid: Grid,
    // Rows that the input lacks are 0.
    input: Matrix,
    output: Matrix,
    // Half of the powers of a root of order 2^log_inner.
    inner: Matrix,
    // Factor `e` is `low[e % low.rows] * high[e / low.rows]`. Without rows, there is none.
    before_low: Matrix,
    before_high: Matrix,
    after_low: Matrix,
    after_high: Matrix,
    log_len: u32,
    log_size: u32,
    log_done: u32,
    log_lanes: u32,
    log_inner: u32,
    // The small transforms of all columns.
    count: u32,
    input_reversed: u32,
    output_reversed: u32,
}

{% for name in ["input", "output", "inner", "before_low", "before_high", "after_low", "after_high"] %}
@group(0) @binding({{ loop.index }}) var<storage, read_write> {{ name }}: array<Fp>;
{% endfor %}

var<workgroup> tile: array<Fp, {{ tile_len + tile_len // 32 }}>;

{% for side in ["before", "after"] %}
fn times_{{ side }}(value: Fp, exponent: u32) -> Fp {
    let split = firstTrailingBit(args.{{ side }}_low.rows);
    let low = {{ side }}_low[args.{{ side }}_low.start + low_bits(exponent, split)];
    return fp_mul(fp_mul(low, {{ side }}_high[args.{{ side }}_high.start + (exponent >> split)]), value);
}
{% endfor %}

// The gaps spread a walk along one small transform over all banks.
fn slot(index: u32, lane: u32) -> u32 {
    let dense = (index << args.log_lanes) | lane;
    return dense + (dense >> 5u);
}

// The index and the lane that a thread moves, such that neighbours are neighbours in memory.
fn share(turn: u32, along: bool, reversed: bool) -> vec2<u32> {
    let position = low_bits(turn, args.log_size);
    let index = select(position, reverse_low_bits(position, args.log_size), reversed);
    return select(vec2(turn >> args.log_lanes, low_bits(turn, args.log_lanes)), vec2(index, turn >> args.log_size), along | reversed);
}

fn twiddle(level: u32, exponent: u32) -> Fp {
    return inner[args.inner.start + (exponent << (args.log_inner - 1u - level))];
}

// Two levels of butterflies.
fn radix_4(level: u32, quad: u32) {
    let lane = low_bits(quad, args.log_lanes);
    let low = low_bits(quad >> args.log_lanes, level);
    let first = ((quad >> (args.log_lanes + level)) << (level + 2u)) | low;
    let gap = 1u << level;
    let slots = vec4(slot(first, lane), slot(first + gap, lane), slot(first + 2u * gap, lane), slot(first + 3u * gap, lane));
    let a0 = tile[slots.x];
    let a1 = fp_mul(tile[slots.y], twiddle(level, low));
    let a2 = tile[slots.z];
    let a3 = fp_mul(tile[slots.w], twiddle(level, low));
    let b0 = fp_add(a0, a1);
    let b1 = fp_sub(a0, a1);
    let b2 = fp_mul(fp_add(a2, a3), twiddle(level + 1u, low));
    let b3 = fp_mul(fp_sub(a2, a3), twiddle(level + 1u, low + gap));
    tile[slots.x] = fp_add(b0, b2);
    tile[slots.y] = fp_add(b1, b3);
    tile[slots.z] = fp_sub(b0, b2);
    tile[slots.w] = fp_sub(b1, b3);
}

fn run_group(group: u32, member: u32) {
    let len = 1u << (args.log_size + args.log_lanes);
    let log_rest = args.log_len - args.log_size;

    for (var turn = member; turn < len; turn += GROUP_THREADS) {
        let own = share(turn, log_rest == 0u, args.input_reversed != 0u);
        let transform = (group << args.log_lanes) + own.y;
        let m = low_bits(transform, log_rest);
        let index = (own.x << log_rest) | m;
        var value = ZERO;
        if transform < args.count && index < args.input.rows {
            let row = select(index, reverse_low_bits(index, args.log_len), args.input_reversed != 0u);
            value = input[at(args.input, row, transform >> log_rest)];
            if args.before_low.rows != 0u {
                let exponent = (own.x * low_bits(m, args.log_done)) << (log_rest - args.log_done);
                value = times_before(value, select(exponent, index, args.log_done == 0u));
            }
        }
        tile[slot(reverse_low_bits(own.x, args.log_size), own.y)] = value;
    }
    workgroupBarrier();

    // An odd level goes first, where every twiddle is 1.
    let odd = args.log_size & 1u;
    for (var pair = member; pair < odd * len / 2u; pair += GROUP_THREADS) {
        let lane = low_bits(pair, args.log_lanes);
        let first = 2u * (pair >> args.log_lanes);
        let a = tile[slot(first, lane)];
        let b = tile[slot(first + 1u, lane)];
        tile[slot(first, lane)] = fp_add(a, b);
        tile[slot(first + 1u, lane)] = fp_sub(a, b);
    }
    workgroupBarrier();
    for (var level = odd; level < args.log_size; level += 2u) {
        for (var quad = member; quad < len / 4u; quad += GROUP_THREADS) {
            radix_4(level, quad);
        }
        workgroupBarrier();
    }

    for (var turn = member; turn < len; turn += GROUP_THREADS) {
        let own = share(turn, args.log_done == 0u, args.output_reversed != 0u);
        let transform = (group << args.log_lanes) + own.y;
        let m = low_bits(transform, log_rest);
        let index = ((((m >> args.log_done) << args.log_size) | own.x) << args.log_done) | low_bits(m, args.log_done);
        if transform < args.count {
            var value = tile[slot(own.x, own.y)];
            if args.after_low.rows != 0u {
                value = times_after(value, index);
            }
            let row = select(index, reverse_low_bits(index, args.log_len), args.output_reversed != 0u);
            output[at(args.output, row, transform >> log_rest)] = value;
        }
    }
}
