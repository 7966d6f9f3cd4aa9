// Finds the rows of a tile that hold a word other than 0. `found` starts as zeros, and takes the
// largest complement of such a row, and the largest end of one.
struct Args {
    grid: Grid,
    input: Matrix,
    found: Matrix,
    cell_words: u32,
    words: u32,
}

@group(0) @binding(1) var<storage, read_write> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> found: array<atomic<u32>>;

fn run(thread: u32) {
    var bounds = vec2(0u);
    for (var word = thread; word < args.words; word += args.grid.threads) {
        let cell = word / args.cell_words;
        let row = cell % args.input.rows;
        if input[at(args.input, row, cell / args.input.rows) * args.cell_words + word % args.cell_words] != 0u {
            bounds = max(bounds, vec2(~row, row + 1u));
        }
    }
    for (var i = 0u; i < 2u; i++) {
        if bounds[i] > atomicLoad(&found[at(args.found, i, 0u)]) {
            atomicMax(&found[at(args.found, i, 0u)], bounds[i]);
        }
    }
}
