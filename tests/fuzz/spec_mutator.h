/* Changes a spec as a tree, by the option tables, so that most mutants get past its reader. */
#ifndef TESTS_FUZZ_SPEC_MUTATOR_H
#define TESTS_FUZZ_SPEC_MUTATOR_H

#include <stddef.h>
#include <stdint.h>

/* Writes a mutant of `text` to `out`, which may be the same memory, and keeps what follows a zero
 * byte. With a `donor`, the mutant takes a layer or a section from that. Returns its size; 0 if
 * either is not a spec, or the mutant does not fit. */
size_t mutate_spec(const uint8_t *text, size_t size, const uint8_t *donor, size_t donor_size,
                   uint8_t *out, size_t capacity, unsigned seed);

#endif
