// One level of a scan. A thread takes a run of consecutive rows of one column, starts from that run's
// cell of `ends` or from the identity, and leaves its result in that cell.
{% include "arithmetic/extension.wgsl" if field is defined else "arithmetic/counter.wgsl" %}
{% from "arithmetic/values.wgsl" import values %}

struct Args {
    grid: Grid,
    // Without rows for a scan in place. A compiler may take two bindings to be apart, and store first.
    input: Matrix,
    // Without rows if only the ends are wanted.
    output: Matrix,
    ends: Matrix,
    run_rows: u32,
    continues: u32,
    exclusive: u32,
}

{{ values(1, "input") }}
{{ values(2, "output") }}
{{ values(3, "ends") }}

fn run(thread: u32) {
    let column = thread / args.ends.rows;
    let index = thread % args.ends.rows;
    var total = {{ "ext_from(ONE)" if multiplies else "Ext()" }};
    if args.continues != 0u {
        total = load_ends(index, column);
    }
    let end = min((index + 1u) * args.run_rows, max(args.input.rows, args.output.rows));
    for (var row = index * args.run_rows; row < end; row++) {
        var value: Ext;
        if args.input.rows != 0u {
            value = load_input(row, column);
        } else {
            value = load_output(row, column);
        }
        let next = {{ "ext_mul" if multiplies else "ext_add" }}(total, value);
        if args.output.rows != 0u {
            store_output(row, column, ext_select(next, total, args.exclusive != 0u));
        }
        total = next;
    }
    store_ends(index, column, total);
}
