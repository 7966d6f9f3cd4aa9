// Inverts elements, with one inversion for all of a thread's. They are the number of threads apart.
{% include "arithmetic/extension.wgsl" %}
{% from "arithmetic/values.wgsl" import values %}

struct Args {
    grid: Grid,
    input: Matrix,
    output: Matrix,
    len: u32,
}

{{ values(1, "input") }}
{{ values(2, "output") }}

fn run(thread: u32) {
    let rows = args.input.rows;
    var before: array<Ext, {{ batch }}>;
    var product = ext_from(ONE);
    var count = 0u;
    for (var index = thread; index < args.len; index += args.grid.threads) {
        let value = load_input(index % rows, index / rows);
        before[count] = product;
        product = ext_select(ext_mul(product, value), product, ext_is_zero(value));
        count++;
    }
    var inverse = ext_inverse(product);
    while count > 0u {
        count--;
        let index = thread + count * args.grid.threads;
        let value = load_input(index % rows, index / rows);
        store_output(index % rows, index / rows, ext_select(ext_mul(inverse, before[count]), value, ext_is_zero(value)));
        inverse = ext_select(ext_mul(inverse, value), inverse, ext_is_zero(value));
    }
}
