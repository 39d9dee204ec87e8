#include "base/xxh64.h"

#include "io/file.h"
#include "support/expect.h"
#include "support/files.h"

enum { LONGEST = 70001 };

static uint8_t bytes[LONGEST];

/* From the reference implementation, for the bytes i * 7 % 251. */
static const struct {
    size_t size;
    uint64_t hash;
} known[] = {{0, 0xef46db3751d8e999U},     {3, 0x9ff70a635a6209abU},    {15, 0x02c53ab1e360882fU},
             {31, 0x0f187c62b1e722b7U},    {32, 0x91b0cb0931a8c629U},   {63, 0x575186c12dcebcfdU},
             {32768, 0x890906114c677ba8U}, {70001, 0xb494de0761a00ee0U}};

static void set_up(void) {
    scratch_enter();
    for (size_t i = 0; i < LONGEST; i++)
        bytes[i] = (uint8_t)(i * 7 % 251);
}

TestSuite(xxh64, .init = set_up, .fini = scratch_leave);

Test(xxh64, matches_the_reference_in_memory_and_from_a_file) {
    for (size_t i = 0; i < TT_COUNT(known); i++) {
        tt_xxh64 state = tt_xxh64_begin();
        cr_expect(tt_xxh64_finish(&state, bytes, known[i].size) == known[i].hash, "%zu bytes",
                  known[i].size);
        write_file("file", bytes, known[i].size);
        tt_error error;
        tt_file file;
        uint64_t hash;
        assert_succeeds(tt_file_open_lasting(&file, "file", &error) &&
                        tt_file_hash(&file, &hash, &error));
        cr_expect(hash == known[i].hash, "a file of %zu bytes", known[i].size);
        tt_file_close(&file);
    }
}
