// The hashes on Keccak-f[1600], with the state in registers. Lanes are pairs of words, so that a
// rotation is two funnel shifts.
#include "digest.cuh"

struct Lane {
    u32 low, high;

    FN Lane operator^(Lane b) const { return {low ^ b.low, high ^ b.high}; }

    FN Lane rotated(int left) const {
        u32 l = left < 32 ? low : high, h = left < 32 ? high : low;
        if (left % 32 == 0) return {l, h};
        return {funnel_right(h, l, 32 - left % 32), funnel_right(l, h, 32 - left % 32)};
    }
};

struct KeccakConstants {
    u64 rounds[24] = {};

    constexpr KeccakConstants() {
        u32 feedback = 1;
        for (u64& constant : rounds) {
            for (int j = 0; j < 7; j++, feedback = (feedback << 1 ^ (feedback >> 7) * 0x71) & 255) {
                constant |= (u64)(feedback & 1) << ((1 << j) - 1);
            }
        }
    }
};
CONSTANT const KeccakConstants KECCAK;

// The rotation of lane (x, y): the lanes take the triangular numbers in the order of their moves.
constexpr int keccak_rotation(int x, int y) {
    for (int step = 1, u = 1, v = 0; step <= 24; step++) {
        if (u == x && v == y) return step * (step + 1) / 2 % 64;
        int next = (2 * u + 3 * v) % 5;
        u = v, v = next;
    }
    return 0;
}

template <int I = 0> FN void move_lanes(const Lane* state, const Lane* parities, Lane* moved) {
    if constexpr (I < 25) {
        constexpr int x = I % 5, y = I / 5, rotation = keccak_rotation(x, y);
        Lane mixed = {xor3(state[I].low, parities[(x + 4) % 5].low, parities[5 + (x + 1) % 5].low),
                      xor3(state[I].high, parities[(x + 4) % 5].high, parities[5 + (x + 1) % 5].high)};
        moved[y + 5 * ((2 * x + 3 * y) % 5)] = mixed.rotated(rotation);
        move_lanes<I + 1>(state, parities, moved);
    }
}

FN void keccak_f(Lane* state) {
#pragma unroll 4
    for (int round = 0; round < 24; round++) {
        // The parity of each column, and then each of those rotated.
        Lane parities[10], moved[25];
#pragma unroll
        for (int x = 0; x < 5; x++) {
            parities[x] = state[x] ^ state[x + 5] ^ state[x + 10] ^ state[x + 15] ^ state[x + 20];
            parities[5 + x] = parities[x].rotated(1);
        }
        move_lanes(state, parities, moved);
#pragma unroll
        for (int i = 0; i < 25; i++) {
            Lane b = moved[i - i % 5 + (i + 1) % 5], c = moved[i - i % 5 + (i + 2) % 5];
            state[i] = moved[i] ^ Lane{~b.low & c.low, ~b.high & c.high};
        }
        state[0] = state[0] ^ Lane{(u32)KECCAK.rounds[round], (u32)(KECCAK.rounds[round] >> 32)};
    }
}

constexpr int RATE_LANES = 17;

struct Hasher {
    // Keccak-256 pads and adds to the state; the plain sponge does not pad, and overwrites.
    u32 pads, big_endian;

    FN static Digest squeeze(const Lane* state) {
        Digest digest;
#pragma unroll
        for (int i = 0; i < 4; i++) digest.words[2 * i] = state[i].low, digest.words[2 * i + 1] = state[i].high;
        return digest;
    }

    template <class Element> FN Digest leaf(u32 len, Element element) const {
        constexpr u32 PER_LANE = 8 / sizeof(Fr), RATE = RATE_LANES * PER_LANE;
        Lane state[25] = {};
        for (u32 done = 0; done < len + pads; done += RATE) {
            u64 words[RATE];
#pragma unroll
            for (u32 i = 0; i < RATE; i++) words[i] = done + i < len ? element(done + i).word() : 0;
#pragma unroll
            for (u32 i = 0; i < RATE_LANES; i++) {
                u32 at = done + i * PER_LANE;
                Lane next = {(u32)words[i * PER_LANE], (u32)(PER_LANE == 1 ? words[i] >> 32 : words[2 * i + 1])};
                if (big_endian) {
                    u32 low = reverse_bytes(next.low), high = reverse_bytes(next.high);
                    next = PER_LANE == 1 ? Lane{high, low} : Lane{low, high};
                }
                if (at == len) next.low = pads;
                if (PER_LANE == 2 && at + 1 == len) next.high = pads;
                state[i] = pads || at >= len ? state[i] ^ next : next;
            }
            if (done + RATE > len) state[RATE_LANES - 1].high ^= pads << 31;
            keccak_f(state);
        }
        return squeeze(state);
    }

    FN Digest pair(const Digest& left, const Digest& right) const {
        Lane state[25] = {};
#pragma unroll
        for (int i = 0; i < 4; i++) {
            state[i] = {left.words[2 * i], left.words[2 * i + 1]};
            state[4 + i] = {right.words[2 * i], right.words[2 * i + 1]};
        }
        state[8].low = pads, state[RATE_LANES - 1].high = pads << 31;
        keccak_f(state);
        return squeeze(state);
    }
};

struct Puzzle {
    // The padded block, with zeros where the witness goes.
    Lane block[RATE_LANES];
    u32 witness_byte;

    FN u64 number(Fr witness) const {
        u32 shift = witness_byte % 8 * 8;
        u64 word = witness.word(), parts[2] = {word << shift, shift ? word >> (64 - shift) : 0};
        Lane state[25] = {};
#pragma unroll
        for (u32 i = 0; i < RATE_LANES; i++) {
            u64 part = i == witness_byte / 8 ? parts[0] : i == witness_byte / 8 + 1 ? parts[1] : 0;
            state[i] = block[i] ^ Lane{(u32)part, (u32)(part >> 32)};
        }
        keccak_f(state);
        return (u64)reverse_bytes(state[3].low) << 32 | reverse_bytes(state[3].high);
    }
};
