// A linear combination, one thread to a cell of the output. A term takes a slot for its matrix, and
// then one for each kind of factors, which are bound as a matrix of the term's shape.
{% include "arithmetic/field.wgsl" %}

struct Slot {
    matrix: Matrix,
    coefficient: Scalar,
    // Where the term lies in the output.
    row: u32,
    column: u32,
    columns: u32,
    flags: u32,
}

struct Args {
    grid: Grid,
    output: Matrix,
    slots: array<Slot, {{ slots }}>,
    count: u32,
}

@group(0) @binding(1) var<storage, read_write> output: array<Fp>;
{% for slot in range(slots) %}
@group(0) @binding({{ slot + 2 }}) var<storage, read_write> input_{{ slot }}: array<Fp>;
{% endfor %}

const FACTORS = 1u;
const SCALES = 2u;
const ADDS = 4u;
const SUBTRACTS = 8u;

fn load(slot: u32, index: u32) -> Fp {
    switch slot {
{% for slot in range(1, slots) %}
        case {{ slot }}u: { return input_{{ slot }}[index]; }
{% endfor %}
        default: { return input_0[index]; }
    }
}

fn run(thread: u32) {
    let column = thread / args.output.rows;
    let row = thread - column * args.output.rows;
    var sum = ZERO;
    var value = ZERO;
    for (var index = 0u; index < args.count; index++) {
        let slot = args.slots[index];
        // Before the term's corner, the differences wrap.
        if row - slot.row < slot.matrix.rows && column - slot.column < slot.columns {
            let cell = load(index, at(slot.matrix, row - slot.row, column - slot.column));
            if (slot.flags & FACTORS) != 0u {
                value = fp_mul(value, cell);
            } else {
                value = cell;
            }
            if (slot.flags & SCALES) != 0u {
                value = fp_mul(value, value_of(slot.coefficient));
            }
            if (slot.flags & ADDS) != 0u {
                sum = fp_add(sum, value);
            } else if (slot.flags & SUBTRACTS) != 0u {
                sum = fp_sub(sum, value);
            }
        }
    }
    output[at(args.output, row, column)] = sum;
}
