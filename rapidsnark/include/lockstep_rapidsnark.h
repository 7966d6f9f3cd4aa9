/* Lockstep's Groth16 prover and verifier, with the C interface of rapidsnark.
 *
 * Any function may be called from any number of threads at once, also with one prover object.
 * Proofs are made on the device that LOCKSTEP_BACKEND names, or else on the one that suits them.
 *
 * Inputs are only read during the call, and the caller may free them afterwards. A null pointer is
 * an error, except for error_msg. Unless a call succeeds, error_msg gets the cause as a string, cut
 * to error_msg_maxsize bytes with its NUL.
 *
 * *proof_size and *public_size go in as the capacities of their buffers. With PROVER_OK they come
 * out as the lengths of the JSON strings, without their NULs. With PROVER_ERROR_SHORT_BUFFER they
 * come out as capacities that will do, and neither buffer is written.
 */

#ifndef LOCKSTEP_RAPIDSNARK_H
#define LOCKSTEP_RAPIDSNARK_H

#ifdef __cplusplus
extern "C" {
#endif

#define PROVER_OK 0x0
#define PROVER_ERROR 0x1
#define PROVER_ERROR_SHORT_BUFFER 0x2
#define PROVER_INVALID_WITNESS_LENGTH 0x3

#define VERIFIER_VALID_PROOF 0x0
#define VERIFIER_INVALID_PROOF 0x1
#define VERIFIER_ERROR 0x2

/* A capacity that holds any proof, on either curve. */
void groth16_proof_size(unsigned long long *proof_size);

/* A capacity that holds the public signals of any proof with this key. */
int groth16_public_size_for_zkey_buf(const void *zkey, unsigned long long zkey_size,
                                     unsigned long long *public_size,
                                     char *error_msg, unsigned long long error_msg_maxsize);

int groth16_public_size_for_zkey_file(const char *zkey_path, unsigned long long *public_size,
                                      char *error_msg, unsigned long long error_msg_maxsize);

/* Makes one proof. A witness that does not satisfy the circuit is PROVER_ERROR. */
int groth16_prover(const void *zkey, unsigned long long zkey_size,
                   const void *wtns, unsigned long long wtns_size,
                   char *proof, unsigned long long *proof_size,
                   char *public_signals, unsigned long long *public_size,
                   char *error_msg, unsigned long long error_msg_maxsize);

int groth16_prover_zkey_file(const char *zkey_path,
                             const void *wtns, unsigned long long wtns_size,
                             char *proof, unsigned long long *proof_size,
                             char *public_signals, unsigned long long *public_size,
                             char *error_msg, unsigned long long error_msg_maxsize);

/* Loads a key onto the device, for any number of proofs. On failure *prover_object is null. */
int groth16_prover_create(void **prover_object, const void *zkey, unsigned long long zkey_size,
                          char *error_msg, unsigned long long error_msg_maxsize);

int groth16_prover_create_zkey_file(void **prover_object, const char *zkey_path,
                                    char *error_msg, unsigned long long error_msg_maxsize);

/* Makes a proof with a loaded key. */
int groth16_prover_prove(void *prover_object, const void *wtns, unsigned long long wtns_size,
                         char *proof, unsigned long long *proof_size,
                         char *public_signals, unsigned long long *public_size,
                         char *error_msg, unsigned long long error_msg_maxsize);

/* Frees a loaded key, which no other call may be using. Null is ignored. */
void groth16_prover_destroy(void *prover_object);

/* Takes the texts of proof.json, public.json and verification_key.json. VERIFIER_ERROR means that
 * one of them cannot be read. */
int groth16_verify(const char *proof, const char *public_signals, const char *verification_key,
                   char *error_msg, unsigned long error_msg_maxsize);

#ifdef __cplusplus
}
#endif

#endif
