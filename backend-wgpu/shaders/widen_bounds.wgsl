// One thread takes what `find_nonzero` found in a tile into the 64-bit bounds of the whole search,
// and clears it for the next tile.
{% include "arithmetic/word.wgsl" %}

struct Args {
    grid: Grid,
    found: Matrix,
    output: Matrix,
    // The input's height, and the row of it at which the tile starts.
    height: vec2<u32>,
    first_row: vec2<u32>,
    continues: u32,
}

@group(0) @binding(1) var<storage, read_write> found: array<u32>;
@group(0) @binding(2) var<storage, read_write> output: array<u32>;

fn in_input(row: u32) -> vec2<u32> {
    let low = add_carry(args.first_row.x, row, 0u);
    return vec2(low.x, args.first_row.y + low.y);
}

fn run(thread: u32) {
    let to = args.output.start;
    let tile = args.found.start;
    var first = args.height;
    var end = vec2(0u);
    if args.continues != 0u {
        first = vec2(output[to], output[to + 1u]);
        end = vec2(output[to + 2u], output[to + 3u]);
    }
    if found[tile + 1u] != 0u {
        let tile_first = in_input(~found[tile]);
        let tile_end = in_input(found[tile + 1u]);
        first = select(first, tile_first, sub_pairs(tile_first, first).z != 0u);
        end = select(end, tile_end, sub_pairs(end, tile_end).z != 0u);
    }
    output[to] = first.x;
    output[to + 1u] = first.y;
    output[to + 2u] = end.x;
    output[to + 3u] = end.y;
    found[tile] = 0u;
    found[tile + 1u] = 0u;
}
