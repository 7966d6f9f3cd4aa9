// Copies or fills cells of any element, one thread to a unit of 4, 8 or 16 bytes. An input with fewer
// rows than the output is repeated.
alias Unit = {{ unit }};

struct Args {
    grid: Grid,
    input: Matrix,
    output: Matrix,
    cell_units: u32,
    // The word to write where the input has no rows.
    filler: u32,
}

@group(0) @binding(1) var<storage, read_write> input: array<Unit>;
@group(0) @binding(2) var<storage, read_write> output: array<Unit>;

fn run(thread: u32) {
    let cell = thread / args.cell_units;
    let unit = thread - cell * args.cell_units;
    let column = cell / args.output.rows;
    let row = cell - column * args.output.rows;
    var value = Unit(args.filler);
    if args.input.rows != 0u {
        value = input[at(args.input, row % max(args.input.rows, 1u), column) * args.cell_units + unit];
    }
    output[at(args.output, row, column) * args.cell_units + unit] = value;
}
