// The hashes on Poseidon2, with the state in registers. The host defines SPONGE_WIDTH, SBOX_DEGREE,
// and `diagonal(width, i)` as stored words; the round constants are arguments.
#include "digest.cuh"

template <int WIDTH> struct Permutation {
    u32 full_rounds, partial_rounds;
    Fr full[MAX_FULL_ROUNDS * WIDTH], partial[MAX_PARTIAL_ROUNDS];

    FN void apply(Fr* state) const {
        external_layer(state);
#pragma unroll 1
        for (u32 round = 0;; round++) {
            if (round == full_rounds / 2) partial_part(state);
            if (round == full_rounds) return;
#pragma unroll
            for (int i = 0; i < WIDTH; i++) state[i] = sbox(state[i] + full[round * WIDTH + i]);
            external_layer(state);
        }
    }

  private:
    FN static Fr sbox(Fr x) {
        Fr square = x.square(), cube = square * x;
        return SBOX_DEGREE == 3 ? cube : cube * square.square();
    }

    FN static void external_layer(Fr* state) {
        Fr sums[4];
#pragma unroll
        for (int i = 0; i < WIDTH; i += 4) {
            Fr *x = state + i, first = x[0] + x[1], second = x[2] + x[3], all = first + second;
            Fr with1 = all + x[1], with3 = all + x[3], twice0 = x[0] + x[0], twice2 = x[2] + x[2];
            x[0] = with1 + first, x[1] = with1 + twice2, x[2] = with3 + second, x[3] = with3 + twice0;
#pragma unroll
            for (int j = 0; j < 4; j++) sums[j] = i ? sums[j] + x[j] : x[j];
        }
#pragma unroll
        for (int i = 0; i < WIDTH; i++) state[i] = state[i] + sums[i % 4];
    }

    FN void partial_part(Fr* state) const {
#pragma unroll 1
        for (u32 round = 0; round < partial_rounds; round++) {
            Fr sum = state[0] = sbox(state[0] + partial[round]);
#pragma unroll
            for (int i = 1; i < WIDTH; i++) sum = sum + state[i];
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                Fr factor = {diagonal(WIDTH, i)};
                state[i] = sum + (factor.limb == Fr::R ? state[i] : state[i] * factor);
            }
        }
    }
};

struct Hasher {
    Permutation<SPONGE_WIDTH> sponge;
    Permutation<16> compression;

    FN static Digest squeeze(const Fr* state) {
        Digest digest;
#pragma unroll
        for (int i = 0; i < 8; i++) digest.words[i] = state[i].limb;
        return digest;
    }

    template <class Element> FN Digest leaf(u32 len, Element element) const {
        Fr state[SPONGE_WIDTH] = {};
        for (u32 done = 0; done < len; done += SPONGE_WIDTH - 8) {
#pragma unroll
            for (u32 i = 0; i < SPONGE_WIDTH - 8; i++) {
                if (done + i < len) state[i] = element(done + i);
            }
            sponge.apply(state);
        }
        return squeeze(state);
    }

    FN Digest pair(const Digest& left, const Digest& right) const {
        Fr state[16];
#pragma unroll
        for (int i = 0; i < 8; i++) state[i] = {left.words[i]}, state[8 + i] = {right.words[i]};
        compression.apply(state);
        return squeeze(state);
    }
};

struct Puzzle {
    Permutation<SPONGE_WIDTH> permutation;
    Fr input[SPONGE_WIDTH];
    u32 position, sample;

    FN u64 number(Fr witness) const {
        Fr state[SPONGE_WIDTH], sampled = Fr::zero();
#pragma unroll
        for (u32 i = 0; i < SPONGE_WIDTH; i++) state[i] = select(i == position, witness, input[i]);
        permutation.apply(state);
#pragma unroll
        for (u32 i = 0; i < SPONGE_WIDTH; i++) sampled = select(i == sample, state[i], sampled);
        return sampled.to_integer().word();
    }
};
