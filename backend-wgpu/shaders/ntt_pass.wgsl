// One pass of a Stockham transform, which needs no reordering of its own.
//
// Earlier passes have turned the top digits of the input's index into the low `log_done` bits of the
// output's. This one reads rows `j * len / size + m`, for `m = rest * done + d`, multiplies them by
// `root^(j * d * len / (size * done))`, transforms over `j`, and writes result `k` to row
// `(rest * size + k) * done + d`. The first pass has no such twiddle, and applies a coset's instead.
//
// A workgroup runs the small transforms of some neighbouring `m`, its *lanes*, in workgroup memory.
{% include "arithmetic/field.wgsl" %}
{% set in_flight = 1 if field.bits > 64 or software else 4 %}

struct Args {
    grid: Grid,
    // Rows that the input lacks are 0.
    input: Matrix,
    output: Matrix,
    // Half of the powers of a root of order 2^log_inner.
    inner: Matrix,
    // Power `e` of a ratio is `low[e % low.rows] * high[e / low.rows]`. Without rows, no factors apply.
    before_low: Matrix,
    before_high: Matrix,
    after_low: Matrix,
    after_high: Matrix,
    // The factors that those powers multiply.
    before_first: Scalar,
    after_first: Scalar,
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
fn {{ side }}_power(exponent: u32) -> Fp {
    let split = firstTrailingBit(args.{{ side }}_low.rows);
    let low = {{ side }}_low[args.{{ side }}_low.start + low_bits(exponent, split)];
    return fp_mul(low, {{ side }}_high[args.{{ side }}_high.start + min(exponent >> split, args.{{ side }}_high.rows - 1u)]);
}
{% endfor %}

// The gaps spread a walk along one small transform over all banks.
fn slot(index: u32, lane: u32) -> u32 {
    let dense = (index << args.log_lanes) | lane;
    return dense + (dense >> 5u);
}

// The cells that a thread moves: indices `first`, `first + step` and so on of lane `lane`, and then
// of every `lane_step`-th lane after that.
struct Share {
    first: u32,
    step: u32,
    lane: u32,
    lane_step: u32,
}

// Neighbouring threads go `along` one small transform, or else across the lanes: whichever is
// consecutive in memory. Either way a thread's twiddles are a geometric sequence.
fn share(member: u32, along: bool) -> Share {
    let log_threads = firstTrailingBit(GROUP_THREADS);
    let log_along = min(min(args.log_size, log_threads), max(5u + args.log_lanes, log_threads) - args.log_lanes);
    let log_across = select(min(args.log_lanes, log_threads), log_threads - log_along, along);
    let first = select(member >> log_across, low_bits(member, log_along), along);
    let lane = select(low_bits(member, log_across), member >> log_along, along);
    return Share(first, GROUP_THREADS >> log_across, lane, 1u << log_across);
}

// In reversed order, a thread's positions `first + i * step` are the neighbouring indices from the
// reverse of `first` on. Gives the first index, and the step.
fn indices(own: Share, reversed: bool) -> vec2<u32> {
    return select(vec2(own.first, own.step), vec2(reverse_low_bits(own.first, args.log_size), 1u), reversed);
}

fn load(group: u32, member: u32) {
    let log_rest = args.log_len - args.log_size;
    let reversed = args.input_reversed != 0u;
    let own = share(member, (log_rest == 0u) | reversed);
    let walk = indices(own, reversed);
    let count = select(0u, max((1u << args.log_size) / own.step, 1u), own.first >> args.log_size == 0u);
    for (var lane = own.lane; lane >> args.log_lanes == 0u; lane += own.lane_step) {
        let transform = min((group << args.log_lanes) + lane, args.count - 1u);
        let m = low_bits(transform, log_rest);
        var factor = ZERO;
        var leap = ZERO;
        if args.before_low.rows != 0u {
            let twiddles = (walk * low_bits(m, args.log_done)) << vec2(log_rest - args.log_done);
            let exponents = select(twiddles, (walk << vec2(log_rest)) | vec2(m, 0u), args.log_done == 0u);
            factor = fp_mul(value_of(args.before_first), before_power(exponents.x));
            leap = before_power(exponents.y);
        }
        // Several loads are in flight at once.
        for (var i = 0u; i < count; i += {{ in_flight }}u) {
{% for k in range(in_flight) %}
            let j{{ k }} = walk.x + min(i + {{ k }}u, count - 1u) * walk.y;
            let index{{ k }} = (j{{ k }} << log_rest) | m;
            let row{{ k }} = select(min(index{{ k }}, args.input.rows - 1u), reverse_low_bits(index{{ k }}, args.log_len), reversed);
            var value{{ k }} = fp_select(ZERO, input[at(args.input, row{{ k }}, transform >> log_rest)], index{{ k }} < args.input.rows);
{% endfor %}
            if args.before_low.rows != 0u {
{% for k in range(in_flight) %}
                value{{ k }} = fp_mul(value{{ k }}, factor);
                factor = fp_mul(factor, leap);
{% endfor %}
            }
            // Any that repeat the last cell have the wrong factor, so they go first.
{% for k in range(in_flight) | reverse %}
            tile[slot(reverse_low_bits(j{{ k }}, args.log_size), lane)] = value{{ k }};
{% endfor %}
        }
    }
}

fn store(group: u32, member: u32) {
    let log_rest = args.log_len - args.log_size;
    let reversed = args.output_reversed != 0u;
    let own = share(member, (args.log_done == 0u) | reversed);
    let walk = indices(own, reversed);
    let count = select(0u, max((1u << args.log_size) / own.step, 1u), own.first >> args.log_size == 0u);
    let lanes = min(1u << args.log_lanes, args.count - (group << args.log_lanes));
    for (var lane = own.lane; lane < lanes; lane += own.lane_step) {
        let transform = (group << args.log_lanes) + lane;
        let m = low_bits(transform, log_rest);
        var index = ((((m >> args.log_done) << args.log_size) | walk.x) << args.log_done) | low_bits(m, args.log_done);
        var factor = ZERO;
        var leap = ZERO;
        if args.after_low.rows != 0u {
            factor = fp_mul(value_of(args.after_first), after_power(index));
            leap = after_power(walk.y << args.log_done);
        }
        for (var i = 0u; i < count; i++) {
            var value = tile[slot(walk.x + i * walk.y, lane)];
            if args.after_low.rows != 0u {
                value = fp_mul(value, factor);
                factor = fp_mul(factor, leap);
            }
            output[at(args.output, select(index, reverse_low_bits(index, args.log_len), reversed), transform >> log_rest)] = value;
            index += walk.y << args.log_done;
        }
    }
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
    load(group, member);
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
    store(group, member);
}
