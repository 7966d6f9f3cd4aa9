// Adds a list of terms, in which equal keys are adjacent, to their buckets.
//
// The list is cut into slices of one length, one for each thread, so skewed scalars cost no more than
// uniform ones. The slice in which a run of one key begins updates that bucket. A slice that begins
// within a run leaves a *partial* sum instead. The partials are a shorter list of the same kind, and
// go through this kernel again with `merges`.
{% include "arithmetic/curve.wgsl" %}
{% include "msm/entry.wgsl" %}

struct Args {
    grid: Grid,
    entries: Matrix,
    // The number of entries. Without rows, it is their height.
    total: Matrix,
    terms: Matrix,
    buckets: Matrix,
    partial_entries: Matrix,
    partials: Matrix,
    shortest_slice: u32,
}

@group(0) @binding(1) var<storage, read_write> entries: array<Entry>;
@group(0) @binding(2) var<storage, read_write> total: array<u32>;
@group(0) @binding(3) var<storage, read_write> terms: array<{{ "Point" if merges else "Affine" }}>;
@group(0) @binding(4) var<storage, read_write> buckets: array<Point>;
@group(0) @binding(5) var<storage, read_write> partial_entries: array<Entry>;
@group(0) @binding(6) var<storage, read_write> partials: array<Point>;

fn run(slice: u32) {
    let count = select(min(total[args.total.start], args.entries.rows), args.entries.rows, args.total.rows == 0u);
    let len = max(args.shortest_slice, (count + args.grid.threads - 1u) / args.grid.threads);
    let begin = args.entries.start + min(slice * len, count);
    let end = args.entries.start + min(slice * len + len, count);

    var next = Entry(NONE, NONE);
    var continued = NONE;
    if begin < end {
        next = entries[begin];
        if slice != 0u && entries[begin - 1u].key == next.key {
            continued = next.key;
        }
    }
    if args.partial_entries.rows != 0u {
        partial_entries[args.partial_entries.start + slice] = Entry(continued, slice);
    }

    var key = continued;
    var sum = revived(Point());
    for (var index = begin; index < end; index++) {
        let entry = next;
        next = Entry(NONE, NONE);
        if index + 1u < end {
            next = entries[index + 1u];
        }
        if entry.key == NONE {
            continue;
        }
        if entry.key != key {
            key = entry.key;
            sum = revived(buckets[args.buckets.start + key]);
        }
{% if merges %}
        sum = add(sum, terms[args.terms.start + entry.base]);
{% else %}
        let base = terms[args.terms.start + select(entry.base & ~NEGATED, 0u, entry.base == NONE)];
        if entry.base != NONE && !fq_is_zero(base.y) {
            sum = add_affine(sum, Affine(base.x, fq_select(base.y, fq_sub(Fq(), base.y), entry.base >= NEGATED)));
        }
{% endif %}
        if next.key != key {
            if key == continued {
                partials[args.partials.start + slice] = sum;
            } else {
                buckets[args.buckets.start + key] = sum;
            }
        }
    }
}
