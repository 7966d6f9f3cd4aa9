// Sorts the non-zero digits of an MSM's scalars by bucket.
//
// Window `w` uses table `w / sets` and bucket set `w % sets`. A digit's key is its set times
// 2^(width - 1), plus its magnitude modulo that; so bucket 0 of a set is the heaviest.
//
// This is a counting sort in levels, by ever more of the key's high bits: a *bin*. Each level counts,
// scans and scatters. A block sorts its tile in shared memory and touches each global counter once,
// so it writes in runs, and equal keys do not queue up in L2. Tiles have a fixed length whatever the
// keys are. The order within a bucket is arbitrary.
#include "digits.cuh"

// The exclusive prefix sums of `len` counts from `sum` on, by a whole block. It calls
// `visit(index, start, count)`, and returns the end. `warp_totals` is shared, a word for each warp.
template <class Visit> FN u32 block_scan(const u32* counts, u32 len, u32 sum, u32* warp_totals, Visit visit) {
    for (u32 done = 0; done < len; done += blockDim.x) {
        u32 at = done + threadIdx.x, count = at < len ? counts[at] : 0, through = count;
        for (u32 gap = 1; gap < 32; gap *= 2) {
            u32 earlier = shuffle(through, lane() - gap);
            if (lane() >= gap) through += earlier;
        }
        if (lane() == 31) warp_totals[threadIdx.x / 32] = through;
        __syncthreads();
        u32 start = through - count;
        for (u32 warp = 0; warp < blockDim.x / 32; warp++) {
            if (warp == threadIdx.x / 32) start += sum;
            sum += warp_totals[warp];
        }
        if (at < len) visit(at, start, count);
        __syncthreads();
    }
    return sum;
}

struct Level {
    // For each bin: its count, or where its next entry goes.
    u32* counters;
    Entry* output;
    // A key's bin is its bits from `shift` on. A block has at most `window` counters.
    u32 shift, window;
};

// Counts or scatters a block's entries, which `for_each(visit)` lists. The bins `first..first + len`
// go through shared memory. Any others, in a thinly filled range, go to global memory one by one.
template <bool SCATTER, class ForEach> FN void sort_tile(const Level& level, u32 first, u32 len, ForEach for_each) {
    u32 *warp_totals = shared_memory<u32>(), *local = warp_totals + 32, *offsets = local + level.window;
    Entry* staged = (Entry*)(offsets + level.window);
    auto slot_of = [&](Entry entry) { return (entry.key >> level.shift) - first; };
    u32* global = level.counters + first;

    for (u32 slot = threadIdx.x; slot < len; slot += blockDim.x) local[slot] = 0;
    __syncthreads();
    for_each([&](Entry entry) {
        if (slot_of(entry) < len) {
            atomic_add(local + slot_of(entry), 1);
        } else {
            u32 at = atomic_add(global + slot_of(entry), 1);
            if (SCATTER) level.output[at] = entry;
        }
    });
    __syncthreads();
    if (!SCATTER) {
        for (u32 slot = threadIdx.x; slot < len; slot += blockDim.x) {
            if (local[slot]) atomic_add(global + slot, local[slot]);
        }
        return;
    }
    u32 total = block_scan(local, len, 0, warp_totals, [&](u32 slot, u32 start, u32 count) {
        local[slot] = start;
        if (count) offsets[slot] = atomic_add(global + slot, count) - start;
    });
    for_each([&](Entry entry) {
        if (slot_of(entry) < len) staged[atomic_add(local + slot_of(entry), 1)] = entry;
    });
    __syncthreads();
    for (u32 at = threadIdx.x; at < total; at += blockDim.x) {
        level.output[offsets[slot_of(staged[at])] + at] = staged[at];
    }
}

struct DigitArgs {
    Matrix<const Fr> scalars;
    // The cells to sort.
    u64 begin, end;
    // Scalar (row, column) has base `first_base + column * base_stride + row`.
    u64 first_base, base_stride;
    // One bit a base, clear where it is infinity; or null.
    const u32* finite;
    Level level;
    u32 tile, table_len, width, windows, sets;
};

template <class Visit> FN void for_each_entry(const DigitArgs& args, Visit visit) {
    u64 begin = args.begin + (u64)blockIdx.x * args.tile, end = least(begin + args.tile, args.end);
    for (u64 cell = begin + threadIdx.x; cell < end; cell += blockDim.x) {
        u64 column = args.scalars.column_of(cell), row = cell - column * args.scalars.rows;
        u32 base = args.first_base + column * args.base_stride + row;
        if (args.finite && !(args.finite[base / 32] >> base % 32 & 1)) continue;
        Digits digits(Fr::load(args.scalars.at(row, column)));
        for (u32 window = 0, set = 0; window < args.windows; window++) {
            Digit digit = digits.next(args.width);
            u32 key = set << (args.width - 1) | low_bits(digit.magnitude, args.width - 1);
            if (digit.magnitude) visit(Entry{key, digit.negative ? base | ENTRY_SIGN : base});
            if (++set == args.sets) set = 0, base += args.table_len;
        }
    }
}

// The first level, straight from the scalars.
template <bool SCATTER> FN void sort_digits(const DigitArgs& args) {
    sort_tile<SCATTER>(args.level, 0, args.level.window, [&](auto visit) { for_each_entry(args, visit); });
}

KERNEL(count_digits, DigitArgs, 256, 4) { sort_digits<false>(args); }
KERNEL(scatter_digits, DigitArgs, 256, 4) { sort_digits<true>(args); }

struct EntryArgs {
    const Entry* input;
    const u32* total;
    Level level;
    // The shift of the level before.
    u32 sorted_shift;
};

// A later level. Its tile spans few bins of the level before, and so few of its own.
template <bool SCATTER> FN void sort_entries(const EntryArgs& args) {
    u32 tile = blockDim.x * ENTRIES_PER_THREAD, begin = blockIdx.x * tile;
    if (begin >= *args.total) return;
    u32 end = least(begin + tile, *args.total), new_bits = args.sorted_shift - args.level.shift;
    u32 first = args.input[begin].key >> args.sorted_shift << new_bits;
    u32 after = ((args.input[end - 1].key >> args.sorted_shift) + 1) << new_bits;
    Entry entries[ENTRIES_PER_THREAD];
#pragma unroll
    for (u32 i = 0; i < ENTRIES_PER_THREAD; i++) {
        entries[i] = args.input[least(begin + i * blockDim.x + threadIdx.x, end - 1)];
    }
    sort_tile<SCATTER>(args.level, first, least(after - first, args.level.window), [&](auto visit) {
#pragma unroll
        for (u32 i = 0; i < ENTRIES_PER_THREAD; i++) {
            if (begin + i * blockDim.x + threadIdx.x < end) visit(entries[i]);
        }
    });
}

KERNEL(count_entries, EntryArgs, 256, 4) { sort_entries<false>(args); }
KERNEL(scatter_entries, EntryArgs, 256, 4) { sort_entries<true>(args); }

struct ScanArgs {
    const u32* counts;
    // Where each block's range ends; null if there is one block.
    const u32* block_ends;
    u32* starts;
    u32 block_len;
};

KERNEL(scan_counts, ScanArgs, 128, 1) {
    u32 first = blockIdx.x * args.block_len, start = blockIdx.x ? args.block_ends[blockIdx.x - 1] : 0;
    block_scan(args.counts + first, args.block_len, start, shared_memory<u32>(),
               [&](u32 at, u32 start, u32) { args.starts[first + at] = start; });
}
