// What every kernel begins with. Its `Args` start with a `Grid`, and it has a storage binding, from 1
// on, for each `Matrix` among them.

struct Grid {
    // A launch may take several dispatches. This is the workgroup at which this one starts.
    @align(16) first_group: u32,
    threads: u32,
    // Always 0. A loop whose bound includes it stays rolled.
    zero: u32,
}

// Where a matrix is in its binding, in cells.
struct Matrix {
    @align(16) start: u32,
    step: u32,
    stride: u32,
    rows: u32,
}

const GROUP_THREADS = {{ group_threads }}u;

{% if immediate %}
var<immediate> args: Args;
{% else %}
@group(0) @binding(0) var<uniform> args: Args;
{% endif %}

fn at(matrix: Matrix, row: u32, column: u32) -> u32 {
    return matrix.start + row * matrix.step + column * matrix.stride;
}

// For a count below 32.
fn low_bits(word: u32, count: u32) -> u32 {
    return word & ((1u << count) - 1u);
}

fn reverse_low_bits(word: u32, count: u32) -> u32 {
    return select(reverseBits(word) >> ((32u - count) & 31u), 0u, count == 0u);
}

@compute @workgroup_size(GROUP_THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) member: u32) {
{% if cooperates is defined %}
    run_group(args.grid.first_group + group.x, member);
{% else %}
    let thread = (args.grid.first_group + group.x) * GROUP_THREADS + member;
    if thread < args.grid.threads {
        run(thread);
    }
{% endif %}
}
