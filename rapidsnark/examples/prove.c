/* Makes one proof: prove circuit.zkey witness.wtns proof.json public.json */

#include <stdio.h>
#include <stdlib.h>

#include "lockstep_rapidsnark.h"

static void need(int condition, const char *cause) {
    if (condition) return;
    fprintf(stderr, "Error: %s\n", cause);
    exit(1);
}

static void save(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    need(file && fputs(text, file) >= 0 && !fclose(file), "cannot write an output");
}

int main(int argc, char **argv) {
    need(argc == 5, "give circuit.zkey witness.wtns proof.json public.json");
    FILE *file = fopen(argv[2], "rb");
    need(file && !fseek(file, 0, SEEK_END), "cannot open the witness");
    size_t wtns_size = (size_t)ftell(file);
    char *wtns = malloc(wtns_size), error[512];
    rewind(file);
    need(wtns && fread(wtns, 1, wtns_size, file) == wtns_size, "cannot read the witness");

    unsigned long long proof_size, public_size;
    groth16_proof_size(&proof_size);
    int code = groth16_public_size_for_zkey_file(argv[1], &public_size, error, sizeof error);
    need(code == PROVER_OK, error);
    char *proof = malloc(proof_size), *signals = malloc(public_size);
    code = groth16_prover_zkey_file(argv[1], wtns, wtns_size, proof, &proof_size, signals,
                                    &public_size, error, sizeof error);
    need(code == PROVER_OK, error);
    save(argv[3], proof);
    save(argv[4], signals);
    return 0;
}
