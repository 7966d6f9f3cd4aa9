// Packs chosen rows, one thread to a word. The output has a column of words for each chosen row.
// Only rows within the input, which is a window from `first_row` on, are written.
struct Args {
    grid: Grid,
    input: Matrix,
    rows: Matrix,
    output: Matrix,
    first_row: u32,
    cell_words: u32,
}

@group(0) @binding(1) var<storage, read_write> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> rows: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

fn run(thread: u32) {
    let chosen = thread / args.output.rows;
    let word = thread % args.output.rows;
    let row = rows[at(args.rows, chosen, 0u)] - args.first_row;
    if row < args.input.rows {
        let cell = at(args.input, row, word / args.cell_words);
        output[at(args.output, word, chosen)] = input[cell * args.cell_words + word % args.cell_words];
    }
}
