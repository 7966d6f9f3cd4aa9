/* Uses every function of the library as its callers do. It runs in a folder with circuit.zkey,
 * witness.wtns, verification_key.json, unsatisfying.wtns and short.wtns, and leaves a proof there. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lockstep_rapidsnark.h"

#define THREADS 8
#define UNTOUCHED '#'

typedef unsigned long long Size;

typedef struct {
    char *bytes;
    Size size;
} File;

typedef struct {
    char proof[2048], signals[2048], error[512];
    Size proof_size, public_size;
} Call;

#define IN(file) (file).bytes, (file).size
#define OUT(call) (call).proof, &(call).proof_size, (call).signals, &(call).public_size
#define ERR(call) (call).error, sizeof(call).error

#define CHECK(condition)                                                              \
    do {                                                                              \
        if (!(condition)) {                                                           \
            fprintf(stderr, "line %d: %s: %.511s\n", __LINE__, #condition, c.error);  \
            exit(1);                                                                  \
        }                                                                             \
    } while (0)

#define REFUSED(call, code, cause) CHECK((call) == (code) && strstr(c.error, cause))

static File zkey, wtns, key;

static File load(const char *path) {
    FILE *stream = fopen(path, "rb");
    File file;
    if (!stream || fseek(stream, 0, SEEK_END)) abort();
    file.size = (Size)ftell(stream);
    file.bytes = calloc(file.size + 1, 1);
    rewind(stream);
    if (fread(file.bytes, 1, file.size, stream) != file.size) abort();
    fclose(stream);
    return file;
}

static void save(const char *path, const char *text) {
    FILE *stream = fopen(path, "wb");
    if (!stream || fputs(text, stream) < 0 || fclose(stream)) abort();
}

/* Buffers with the capacities that the library asks for. */
static Call fresh(void) {
    Call c;
    memset(&c, UNTOUCHED, sizeof c);
    groth16_proof_size(&c.proof_size);
    CHECK(groth16_public_size_for_zkey_buf(IN(zkey), &c.public_size, ERR(c)) == PROVER_OK);
    CHECK(c.proof_size <= sizeof c.proof && c.public_size <= sizeof c.signals);
    return c;
}

static void check_proof(Call c) {
    CHECK(strlen(c.proof) == c.proof_size && c.proof[c.proof_size + 1] == UNTOUCHED);
    CHECK(strlen(c.signals) == c.public_size && c.signals[c.public_size + 1] == UNTOUCHED);
    CHECK(groth16_verify(c.proof, c.signals, key.bytes, ERR(c)) == VERIFIER_VALID_PROOF);
}

static void *prove_in_every_way(void *shared) {
    void *own;
    Call c = fresh();
    CHECK(groth16_prover_prove(shared, IN(wtns), OUT(c), ERR(c)) == PROVER_OK);
    check_proof(c);

    c = fresh();
    CHECK(groth16_prover(IN(zkey), IN(wtns), OUT(c), ERR(c)) == PROVER_OK);
    check_proof(c);

    c = fresh();
    CHECK(groth16_prover_zkey_file("circuit.zkey", IN(wtns), OUT(c), NULL, 0) == PROVER_OK);
    check_proof(c);

    c = fresh();
    CHECK(groth16_prover_create_zkey_file(&own, "circuit.zkey", ERR(c)) == PROVER_OK);
    CHECK(groth16_prover_prove(own, IN(wtns), OUT(c), ERR(c)) == PROVER_OK);
    check_proof(c);
    groth16_prover_destroy(own);
    return NULL;
}

static void *prove_repeatedly(void *shared) {
    for (int round = 0; round < 4; round++) {
        Call c = fresh();
        CHECK(groth16_prover_prove(shared, IN(wtns), OUT(c), ERR(c)) == PROVER_OK);
        check_proof(c);
    }
    return NULL;
}

static void in_threads(void *(*work)(void *), void *prover) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, work, prover)) abort();
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static void short_buffers(void *prover) {
    Call c = fresh();
    Size enough = c.proof_size, size, signals;
    CHECK(groth16_public_size_for_zkey_file("circuit.zkey", &size, ERR(c)) == PROVER_OK);
    CHECK(size == c.public_size);

    c.proof_size = c.public_size = 0;
    REFUSED(groth16_prover(IN(zkey), IN(wtns), OUT(c), ERR(c)), PROVER_ERROR_SHORT_BUFFER, "short");
    CHECK(c.proof_size == enough && c.proof[0] == UNTOUCHED && c.signals[0] == UNTOUCHED);

    /* No room for the NUL. */
    signals = c.public_size--;
    CHECK(groth16_prover_prove(prover, IN(wtns), OUT(c), ERR(c)) == PROVER_ERROR_SHORT_BUFFER);
    CHECK(c.public_size == signals && c.proof[0] == UNTOUCHED);
    CHECK(groth16_prover_prove(prover, IN(wtns), OUT(c), ERR(c)) == PROVER_OK);
    CHECK(c.public_size == signals - 1);
    check_proof(c);

    /* What rapidsnark's callers allow. */
    c = fresh();
    c.proof_size = 810;
    CHECK(groth16_prover_prove(prover, IN(wtns), OUT(c), ERR(c)) ==
          (strstr(key.bytes, "bn128") ? PROVER_OK : PROVER_ERROR_SHORT_BUFFER));

    c = fresh();
    CHECK(groth16_public_size_for_zkey_file("absent", &size, c.error, 0) == PROVER_ERROR);
    CHECK(c.error[0] == UNTOUCHED);
    CHECK(groth16_public_size_for_zkey_file("absent", &size, c.error, 4) == PROVER_ERROR);
    CHECK(!strcmp(c.error, "abs") && c.error[4] == UNTOUCHED);
    CHECK(groth16_public_size_for_zkey_file("absent", &size, NULL, 99) == PROVER_ERROR);
}

static void null_pointers(void *prover) {
    Call c = fresh();
    Size size = 2048;
    void *object = prover;
#define NULL_IN(call, name) REFUSED(call, PROVER_ERROR, name " is null")
    NULL_IN(groth16_prover(NULL, 9, IN(wtns), OUT(c), ERR(c)), "zkey");
    NULL_IN(groth16_prover(IN(zkey), NULL, 9, OUT(c), ERR(c)), "wtns");
    NULL_IN(groth16_prover(IN(zkey), IN(wtns), NULL, &size, c.signals, &size, ERR(c)), "proof");
    NULL_IN(groth16_prover(IN(zkey), IN(wtns), c.proof, NULL, c.signals, &size, ERR(c)), "f_size");
    NULL_IN(groth16_prover(IN(zkey), IN(wtns), c.proof, &size, NULL, &size, ERR(c)), "signals");
    NULL_IN(groth16_prover(IN(zkey), IN(wtns), c.proof, &size, c.signals, NULL, ERR(c)), "c_size");
    NULL_IN(groth16_prover_zkey_file(NULL, IN(wtns), OUT(c), ERR(c)), "zkey_path");
    NULL_IN(groth16_prover_create(NULL, IN(zkey), ERR(c)), "prover_object");
    NULL_IN(groth16_prover_create(&object, NULL, 9, ERR(c)), "zkey");
    CHECK(object == NULL);
    NULL_IN(groth16_prover_create_zkey_file(NULL, "circuit.zkey", ERR(c)), "prover_object");
    NULL_IN(groth16_prover_create_zkey_file(&object, NULL, ERR(c)), "zkey_path");
    NULL_IN(groth16_prover_prove(NULL, IN(wtns), OUT(c), ERR(c)), "prover_object");
    NULL_IN(groth16_prover_prove(prover, NULL, 0, OUT(c), ERR(c)), "wtns");
    NULL_IN(groth16_public_size_for_zkey_buf(NULL, 9, &size, ERR(c)), "zkey");
    NULL_IN(groth16_public_size_for_zkey_buf(IN(zkey), NULL, ERR(c)), "public_size");
    NULL_IN(groth16_public_size_for_zkey_file(NULL, &size, ERR(c)), "zkey_path");
    NULL_IN(groth16_public_size_for_zkey_file("circuit.zkey", NULL, ERR(c)), "public_size");
    REFUSED(groth16_verify(NULL, "[]", key.bytes, ERR(c)), VERIFIER_ERROR, "proof is null");
    groth16_proof_size(NULL);
    groth16_prover_destroy(NULL);
}

static void bad_inputs(void *prover) {
    File unsatisfying = load("unsatisfying.wtns"), other = load("short.wtns");
    Call c = fresh();
    const int error = PROVER_ERROR, length = PROVER_INVALID_WITNESS_LENGTH;
    REFUSED(groth16_prover(IN(zkey), IN(other), OUT(c), ERR(c)), length, "values");
    REFUSED(groth16_prover_prove(prover, IN(other), OUT(c), ERR(c)), length, "wires");
    REFUSED(groth16_prover_prove(prover, IN(unsatisfying), OUT(c), ERR(c)), error, "not satisfy");
    REFUSED(groth16_prover(IN(wtns), IN(zkey), OUT(c), ERR(c)), error, "swapped");
    REFUSED(groth16_prover(zkey.bytes, 999, IN(wtns), OUT(c), ERR(c)), error, "truncated");
    REFUSED(groth16_prover(zkey.bytes, (Size)-1, IN(wtns), OUT(c), ERR(c)), error, "bytes long");
    REFUSED(groth16_prover_zkey_file("absent", IN(wtns), OUT(c), ERR(c)), error, "absent");
    CHECK(c.proof[0] == UNTOUCHED && c.signals[0] == UNTOUCHED);

    CHECK(groth16_prover_prove(prover, IN(wtns), OUT(c), ERR(c)) == PROVER_OK);
    REFUSED(groth16_verify("{", c.signals, key.bytes, ERR(c)), VERIFIER_ERROR, "the proof");
    REFUSED(groth16_verify(c.proof, NULL, key.bytes, ERR(c)), VERIFIER_ERROR, "signals is null");
    REFUSED(groth16_verify(c.proof, c.signals, NULL, ERR(c)), VERIFIER_ERROR, "key is null");
    c.signals[c.public_size - 3] ^= 1;
    REFUSED(groth16_verify(c.proof, c.signals, key.bytes, ERR(c)), VERIFIER_INVALID_PROOF, "prove");
    free(unsatisfying.bytes);
    free(other.bytes);
}

/* With the argument "one-key", no second key is loaded, so that a small device will do. */
int main(int argc, char **argv) {
    File lent = load("circuit.zkey");
    void *prover;
    Call c;
    zkey = load("circuit.zkey");
    wtns = load("witness.wtns");
    key = load("verification_key.json");

    /* No device is open yet. */
    c = fresh();
    CHECK(groth16_prover(IN(zkey), IN(wtns), OUT(c), ERR(c)) == PROVER_OK);
    check_proof(c);

    c = fresh();
    CHECK(groth16_prover_create(&prover, IN(lent), ERR(c)) == PROVER_OK);
    /* The key's buffer is the caller's again. */
    memset(lent.bytes, 0xff, lent.size);
    if (argc > 1 && !strcmp(argv[1], "one-key")) {
        in_threads(prove_repeatedly, prover);
    } else {
        in_threads(prove_in_every_way, prover);
        short_buffers(prover);
        null_pointers(prover);
        bad_inputs(prover);
    }
    CHECK(groth16_prover_prove(prover, IN(wtns), OUT(c), ERR(c)) == PROVER_OK);
    save("proof.json", c.proof);
    save("public.json", c.signals);
    groth16_prover_destroy(prover);
    free(lent.bytes);
    return 0;
}
