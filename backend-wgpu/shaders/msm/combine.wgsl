// Runs a chain of additions and doublings at many places of a matrix of points. This one kernel reduces
// buckets and builds tables.
//
// In each column, a thread's *origin* is one of the first `len` rows of one of some segments. Those
// start at row 0, and at `len` times 2, 4, 8 and so on.
{% include "arithmetic/curve.wgsl" %}

struct Args {
    grid: Grid,
    points: Matrix,
    // The first step is the row to start with. Each later one adds a row, or doubles.
    steps: array<vec4<u32>, {{ max_steps // 4 }}>,
    count: u32,
    // The row that takes the result.
    result: u32,
    len: u32,
    segments: u32,
}

@group(0) @binding(1) var<storage, read_write> points: array<Point>;

// Rows count from the thread's origin, unless they have this bit.
const FROM_TOP = 0x40000000u;
const DOUBLE = 0x80000000u;

fn run(thread: u32) {
    let segment = thread / args.len % args.segments;
    let column = thread / args.len / args.segments;
    let origin = select(args.len << segment, 0u, segment == 0u) + thread % args.len;
    var sum = revived(points[at(args.points, origin + args.steps[0][0], column)]);
    for (var index = 1u; index < args.count; index++) {
        let step = args.steps[index / 4u][index % 4u];
        var term = sum;
        if step != DOUBLE {
            term = revived(points[at(args.points, select(origin + step, step - FROM_TOP, step >= FROM_TOP), column)]);
        }
        sum = add(sum, term);
    }
    points[at(args.points, origin + args.result, column)] = sum;
}
