// Sets row `i` to `offset + first * ratio^i`. A thread's rows are the number of threads apart, and
// `leap` is the ratio to that power.
{% include "arithmetic/extension.wgsl" %}
{% from "arithmetic/values.wgsl" import values %}

struct Args {
    grid: Grid,
    output: Matrix,
    offset: Ext,
    first: Ext,
    ratio: Ext,
    leap: Ext,
}

{{ values(1, "output") }}

fn run(thread: u32) {
    var power = ext_pow(args.ratio, thread);
    var factor = args.first;
    for (var row = thread; row < args.output.rows; row += args.grid.threads) {
        power = ext_mul(power, factor);
        factor = args.leap;
        store_output(row, 0u, ext_add(power, args.offset));
    }
}
