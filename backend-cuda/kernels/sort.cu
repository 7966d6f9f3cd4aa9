// Sorts the non-zero digits of an MSM's scalars by bucket.
//
// Window `w` uses table `w / sets` and bucket set `w % sets`. A digit's key is its set times
// 2^(width - 1), plus its magnitude modulo that; so bucket 0 of a set is the heaviest.
//
// This is a counting sort in two levels: by the high bits of the key (a *bin*), then by the whole
// key. Each level counts, scans and scatters. A block counts its tile in shared memory and touches
// each global counter once, so its writes come in runs and equal keys do not queue up in L2.
// Tiles have a fixed length whatever the keys are. The order within a bucket is arbitrary.
#include "digits.cuh"

struct BinArgs {
    Matrix<const Fr> scalars;
    // The cells to sort.
    u64 begin, end;
    // Scalar (row, column) has base `first_base + column * base_stride + row`.
    u64 first_base, base_stride;
    // One bit a base, clear where it is infinity; or null.
    const u32* finite;
    // For each bin: its count, or where its next entry goes.
    u32* counters;
    Entry* entries;
    u32 tile, table_len, width, windows, sets, fine_bits, bins;
};

template <class Visit> FN void for_each_entry(const BinArgs& args, Visit visit) {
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

FN u32* cleared_counters(u32 len) {
    u32* local = shared_memory<u32>();
    for (u32 i = threadIdx.x; i < len; i += blockDim.x) local[i] = 0;
    __syncthreads();
    return local;
}

// Adds the block's counts to the global counters. With `RESERVE`, it gets their old values back.
template <bool RESERVE> FN void publish(u32* local, u32* global, u32 len) {
    __syncthreads();
    for (u32 i = threadIdx.x; i < len; i += blockDim.x) {
        if (!local[i]) continue;
        u32 old = atomic_add(global + i, local[i]);
        if (RESERVE) local[i] = old;
    }
    if (RESERVE) __syncthreads();
}

template <bool SCATTER> FN void bin_pass(const BinArgs& args) {
    u32* local = cleared_counters(args.bins);
    for_each_entry(args, [&](Entry entry) { atomic_add(local + (entry.key >> args.fine_bits), 1); });
    publish<SCATTER>(local, args.counters, args.bins);
    if (!SCATTER) return;
    for_each_entry(args, [&](Entry entry) {
        args.entries[atomic_add(local + (entry.key >> args.fine_bits), 1)] = entry;
    });
}

KERNEL(count_bins, BinArgs, 256, 4) { bin_pass<false>(args); }
KERNEL(scatter_bins, BinArgs, 256, 4) { bin_pass<true>(args); }

struct ScanArgs {
    const u32* counts;
    // Where each block's range ends; null if there is one block.
    const u32* block_ends;
    u32* starts;
    u32 block_len;
};

// Exclusive prefix sums. Shared memory holds one word a warp.
KERNEL(scan_counts, ScanArgs, 512, 1) {
    u32* warp_totals = shared_memory<u32>();
    u32 offset = blockIdx.x ? args.block_ends[blockIdx.x - 1] : 0;
    for (u32 done = 0; done < args.block_len; done += blockDim.x) {
        bool inside = done + threadIdx.x < args.block_len;
        u32 at = blockIdx.x * args.block_len + done + threadIdx.x;
        u32 count = inside ? args.counts[at] : 0, sum = count;
        for (u32 gap = 1; gap < 32; gap *= 2) {
            u32 before = shuffle(sum, lane() - gap);
            if (lane() >= gap) sum += before;
        }
        if (lane() == 31) warp_totals[threadIdx.x / 32] = sum;
        __syncthreads();
        for (u32 warp = 0; warp < blockDim.x / 32; warp++) {
            if (inside && warp == threadIdx.x / 32) args.starts[at] = offset + sum - count;
            offset += warp_totals[warp];
        }
        __syncthreads();
    }
}

struct BucketArgs {
    const Entry* binned;
    const u32* total;
    // For each bucket: its count, or where its next entry goes.
    u32* counters;
    Entry* entries;
    u32 fine_bits, shared_counters;
};

// A tile spans few bins, so its keys mostly fit a window of shared counters. The rest, in a
// thinly filled range, go to the global counters one by one.
template <bool SCATTER> FN void bucket_pass(const BucketArgs& args) {
    u32 tile = blockDim.x * ENTRIES_PER_THREAD, begin = blockIdx.x * tile;
    if (begin >= *args.total) return;
    u32 end = least(begin + tile, *args.total), fine = args.fine_bits;
    u32 first_key = args.binned[begin].key >> fine << fine;
    u32 end_key = ((args.binned[end - 1].key >> fine) + 1) << fine;
    u32 window = least(end_key - first_key, args.shared_counters);

    Entry entries[ENTRIES_PER_THREAD];
    u32 ranks[ENTRIES_PER_THREAD];
#pragma unroll
    for (u32 i = 0; i < ENTRIES_PER_THREAD; i++) {
        entries[i] = args.binned[least(begin + i * blockDim.x + threadIdx.x, end - 1)];
    }
    u32* local = cleared_counters(window);
#pragma unroll
    for (u32 i = 0; i < ENTRIES_PER_THREAD; i++) {
        if (begin + i * blockDim.x + threadIdx.x >= end) continue;
        u32 key = entries[i].key;
        if (key - first_key < window) ranks[i] = atomic_add(local + (key - first_key), 1);
        else ranks[i] = atomic_add(args.counters + key, 1);
    }
    publish<SCATTER>(local, args.counters + first_key, window);
    if (!SCATTER) return;
#pragma unroll
    for (u32 i = 0; i < ENTRIES_PER_THREAD; i++) {
        if (begin + i * blockDim.x + threadIdx.x >= end) continue;
        u32 slot = entries[i].key - first_key;
        args.entries[ranks[i] + (slot < window ? local[slot] : 0)] = entries[i];
    }
}

KERNEL(count_buckets, BucketArgs, 512, 2) { bucket_pass<false>(args); }
KERNEL(scatter_buckets, BucketArgs, 512, 2) { bucket_pass<true>(args); }
