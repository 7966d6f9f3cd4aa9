// Cuts scalars into signed digits, one thread to a scalar. A scalar above half the order is negated,
// so that ceil(bits / width) digits always suffice and small negative numbers have one digit.
//
// For an MSM this is a counting sort by bucket: one launch counts, and after a scan of the counters
// another lists the entries. Window `w` uses table `w / sets` and bucket set `w % sets`, in which a
// digit's bucket is its magnitude less 1. For a fixed base, each scalar is a bucket, and its digits
// choose from a comb.
{% include "arithmetic/field.wgsl" %}
{% include "msm/entry.wgsl" %}

struct Args {
    grid: Grid,
    scalars: Matrix,
    counters: Matrix,
    // Without rows while counting.
    entries: Matrix,
    width: u32,
    windows: u32,
    // 0 for a fixed base.
    sets: u32,
    // Scalar (row, column) has its tables from `(column * base_stride + row) * tables` on.
    base_stride: u32,
    tables: u32,
}

@group(0) @binding(1) var<storage, read_write> scalars: array<Fp>;
@group(0) @binding(2) var<storage, read_write> counters: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read_write> entries: array<Entry>;

// The next place in a bucket. All threads call this together.
fn take_place(key: u32) -> u32 {
{% if subgroups %}
    // Real witnesses are mostly ones, which would queue up at one counter. So the threads that have
    // the subgroup's lowest key go as one.
    let joins = key == subgroupMin(key);
    let rank = subgroupExclusiveAdd(u32(joins));
    let count = subgroupAdd(u32(joins));
    var place = 0u;
    if key != NONE && !(joins && rank != 0u) {
        place = atomicAdd(&counters[args.counters.start + key], select(1u, count, joins));
    }
    let first = subgroupMax(select(0u, place, joins));
    return select(place, first + rank, joins);
{% else %}
    if key == NONE {
        return 0u;
    }
    return atomicAdd(&counters[args.counters.start + key], 1u);
{% endif %}
}

fn run_group(group: u32, member: u32) {
    let thread = group * GROUP_THREADS + member;
    let live = thread < args.grid.threads;
    let row = select(0u, thread % args.scalars.rows, live);
    let column = select(0u, thread / args.scalars.rows, live);
    let integer = fp_mul(fp_from_word(u32(live)), scalars[at(args.scalars, row, column)]);
    let opposite = sub_words(PRIME, integer).sum;
    let negated = !sub_words(opposite, integer).carries;
    var rest = fp_select(integer, opposite, negated);

    let half = 1u << (args.width - 1u);
    var carry = 0u;
    var bucket_set = 0u;
    var base = (column * args.base_stride + row) * args.tables;
    for (var window = 0u; window < args.windows; window++) {
        let digit = low_bits(rest[0][0], args.width) + carry;
        let above = shifted(rest);
{% for q in range(field.prime | length // 4) %}
        rest[{{ q }}] = (rest[{{ q }}] >> vec4(args.width)) | (above[{{ q }}] << vec4(32u - args.width));
{% endfor %}
        carry = u32(digit > half);
        let magnitude = select(digit, 2u * half - digit, digit > half);
        let sign = select(0u, NEGATED, negated != (digit > half));
{% if fixed_base %}
        if live {
            let multiple = select(sign | (window * half + magnitude - 1u), NONE, magnitude == 0u);
            entries[args.entries.start + thread * args.windows + window] = Entry(thread, multiple);
        }
{% else %}
        let key = select(bucket_set * half + magnitude - 1u, NONE, magnitude == 0u);
        let place = take_place(key);
        if key != NONE && place < args.entries.rows {
            entries[args.entries.start + place] = Entry(key, sign | base);
        }
        bucket_set++;
        if bucket_set == args.sets {
            bucket_set = 0u;
            base++;
        }
{% endif %}
    }
}
