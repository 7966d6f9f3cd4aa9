// The interpreter of row programs, one thread to a row. See `rows/code.rs` for its code.
//
// All values are in one frame: first those that every row shares, and then a column for each load,
// register and store. The result of one instruction reaches the next without going through it.
{% include "arithmetic/field.wgsl" %}

struct Args {
    grid: Grid,
    code: Matrix,
    frame: Matrix,
    // Where the columns start.
    shared_len: u32,
}

@group(0) @binding(1) var<storage, read_write> code: array<vec4<u32>>;
@group(0) @binding(2) var<storage, read_write> frame: array<Fp>;

const ADD = 0u;
const SUB = 1u;
const MUL = 2u;
const MUL_ADD = 3u;
const SHARED = 0x80000000u;
const PREVIOUS = 0xffffffffu;

fn place(operand: u32, row: u32) -> u32 {
    return args.frame.start + select(args.shared_len + operand * args.grid.threads + row, operand - SHARED, operand >= SHARED);
}

fn read(operand: u32, row: u32, previous: Fp) -> Fp {
    if operand == PREVIOUS {
        return previous;
    }
    return frame[place(operand, row)];
}

fn bits(integer: Fp, shift: u32, width: u32) -> Fp {
    let low = fp_word(integer, shift / 32u) >> (shift % 32u);
    let high = (fp_word(integer, shift / 32u + 1u) << 1u) << (31u - shift % 32u);
    return fp_from_word((low | high) & (~0u >> ((32u - width) & 31u)));
}

fn run(row: u32) {
    var value = ZERO;
    var next = code[args.code.start];
    for (var index = 1u; index <= args.code.rows; index++) {
        let now = next;
        next = code[args.code.start + min(index, args.code.rows - 1u)];
        var left = read(now.z, row, value);
        var right = read(now.w, row, value);
        if now.x == MUL || now.x == MUL_ADD {
            left = fp_mul(left, right);
            right = read(select(PREVIOUS, now.y, now.x == MUL_ADD), row, ZERO);
        }
        if now.x == MUL {
            value = left;
        } else if now.x == SUB {
            value = fp_sub(left, right);
        } else if now.x <= MUL_ADD {
            value = fp_add(left, right);
        } else {
            value = bits(left, now.x >> 16u, (now.x >> 8u) & 255u);
        }
        if now.y != PREVIOUS {
            frame[place(now.y, row)] = value;
        }
    }
}
