#include "format/safetensors.h"
#include "support/expect.h"
#include "support/files.h"
#include "support/weights.h"
#include "weights/import.h"
#include "weights/source.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

static tt_error error;
static tt_store saved, loaded;

static void add_state(tt_store *store, tt_state description, uint64_t seed) {
    description.fill = description.dtype == TT_INT64 ? (tt_fill){TT_FILL_CONSTANT, (double)seed}
                                                     : (tt_fill){TT_FILL_NORMAL, 1};
    tt_state *state = tt_store_add(store, &description, &error);
    assert_succeeds(state && tt_state_allocate(state, &error));
    tt_state_initialize(state, seed);
}

static void fill_store(tt_store *store, uint64_t seed, bool permuted) {
    add_state(
        store,
        (tt_state){
            .name = "fc.weight", .shape = TT_SHAPE(2, 3), .permuted = permuted, .order = {{1, 0}}},
        seed);
    add_state(store, (tt_state){.name = "bn.count", .kind = TT_STATE_BUFFER, .dtype = TT_INT64},
              seed);
    add_state(store,
              (tt_state){
                  .name = "fc.weight.exp_avg", .kind = TT_STATE_OPTIMIZER, .shape = TT_SHAPE(2, 3)},
              seed);
    add_state(store, (tt_state){.name = "scratch", .kind = TT_STATE_TRANSIENT}, seed);
}

static bool same_state(size_t index) {
    char a[24] = {0}, b[24] = {0};
    size_t count = tt_shape_elements(&saved.states[index]->shape);
    tt_state_read(saved.states[index], 0, count, a);
    tt_state_read(loaded.states[index], 0, count, b);
    return memcmp(a, b, sizeof a) == 0;
}

static bool save(const char *path, const tt_store *store, const tt_store *best) {
    cJSON *json = cJSON_Parse("{\"step\": 7}");
    tt_checkpoint_contents contents = {json,           json,         json,
                                       .store = store, .best = best, .optimizer = store};
    bool written = tt_checkpoint_write(path, &contents, &error);
    cJSON_Delete(json);
    return written;
}

static void set_up(void) {
    scratch_enter();
    fill_store(&saved, 1, false);
    fill_store(&loaded, 2, true);
}

static void tear_down(void) {
    tt_store_free(&saved);
    tt_store_free(&loaded);
    scratch_leave();
}

TestSuite(checkpoint, .init = set_up, .fini = tear_down);

static bool restore(const char *path) {
    tt_checkpoint *checkpoint = tt_checkpoint_open(path, &error);
    bool restored = checkpoint &&
                    tt_weights_restore(checkpoint, TT_MEMBER_WEIGHTS, &loaded, &error) &&
                    tt_weights_restore(checkpoint, TT_MEMBER_OPTIMIZER, &loaded, &error);
    tt_checkpoint_close(checkpoint);
    return restored;
}

/* The report's counts, as loaded, missing and skipped. */
static size_t imported[3];

static bool import(const char *path) {
    tt_weights_file file;
    tt_arena arena = {0};
    ttrain_init_report report = {0};
    tt_weights_rules rules = {.takes_steps = true};
    bool done = tt_weights_file_open(&file, path, false, (tt_base_hint){0}, &error) &&
                tt_weights_import(&file.tensors, &rules, &loaded, &arena, &report, &error);
    imported[0] = report.loaded.count;
    imported[1] = report.missing.count;
    imported[2] = report.skipped.count;
    tt_arena_free(&arena);
    tt_weights_file_close(&file);
    return done;
}

Test(checkpoint, round_trip_gives_the_same_bytes_in_any_layout) {
    assert_succeeds(save("a", &saved, NULL) && restore("a") && save("b", &loaded, NULL));
    cr_assert(same_state(0) && same_state(1) && same_state(2) && !same_state(3));
    cr_assert(files_equal("a", "b"));
    tt_checkpoint *checkpoint = tt_checkpoint_open("a", &error);
    cr_assert(tt_json_get(checkpoint->manifest, "format")->valuedouble == 1);
    cJSON *history = tt_checkpoint_json(checkpoint, "history.json", &error);
    cr_assert(tt_json_get(history, "step")->valuedouble == 7);
    cJSON_Delete(history);
    tt_checkpoint_close(checkpoint);
}

Test(checkpoint, damage_is_refused_or_changes_nothing) {
    assert_succeeds(save("whole", &saved, &saved));
    size_t size;
    char *bytes = read_file("whole", &size);
    for (size_t i = 0; i < size; i++) {
        write_file("cut", bytes, i);
        assert_refused(restore("cut"), TTRAIN_ERROR_CHECKPOINT, "cut: ");
        bytes[i] = (char)(bytes[i] ^ 1 << i % 8);
        write_file("flipped", bytes, size);
        bytes[i] = (char)(bytes[i] ^ 1 << i % 8);
        tt_checkpoint *checkpoint = tt_checkpoint_open("flipped", &error);
        if (checkpoint) { /* a date, say */
            cr_assert(tt_checkpoint_has(checkpoint, TT_MEMBER_BEST), "byte %zu", i);
            cr_assert(tt_checkpoint_has(checkpoint, "history.json"), "byte %zu", i);
            cr_assert(restore("flipped") && same_state(0) && same_state(2), "byte %zu", i);
        } else {
            cr_assert(error.status == TTRAIN_ERROR_CHECKPOINT, "byte %zu: %s", i, error.message);
        }
        tt_checkpoint_close(checkpoint);
    }
    free(bytes);
}

Test(checkpoint, a_full_disk_leaves_the_old_one) {
    assert_succeeds(save("run", &saved, NULL) && save("copy", &saved, NULL));
    struct rlimit before;
    cr_assert(getrlimit(RLIMIT_FSIZE, &before) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    size_t size;
    free(read_file("run", &size));
    for (size_t room = 0; room < size; room += 13) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, before.rlim_max});
        bool written = save("run", &loaded, NULL);
        setrlimit(RLIMIT_FSIZE, &before);
        assert_refused(written, TTRAIN_ERROR_IO, "cannot write run: ");
        cr_assert(files_equal("run", "copy") && count_entries(".") == 2);
    }
}

Test(checkpoint, other_files_are_named) {
    write_zip("new", &(fixture_member){TT_MEMBER_MANIFEST, "{\"format\":3}", 12}, 1, true);
    assert_refused(restore("new"), TTRAIN_ERROR_CHECKPOINT, "format 3 is newer than format 2");
    write_zip("model.pt", &(fixture_member){"model/data.pkl", "\x80\2.", 3}, 1, false);
    assert_refused(import("model.pt"), TTRAIN_ERROR_CHECKPOINT, "PyTorch");
    write_text("old.pt", "\x80\2\x8a");
    assert_refused(import("old.pt"), TTRAIN_ERROR_CHECKPOINT, "PyTorch");
    assert_succeeds(save_weights("weights", &saved, &error));
    assert_refused(restore("weights"), TTRAIN_ERROR_CHECKPOINT, "a safetensors file, not a check");
}

Test(checkpoint, import_reports_and_prefers_the_best) {
    add_state(&saved, (tt_state){.name = "old"}, 1);
    add_state(&loaded, (tt_state){.name = "new"}, 1);
    assert_succeeds(save("run", &loaded, &saved));
    tt_state_release(tt_store_find(&loaded, "new"));
    assert_succeeds(import("run"));
    cr_assert(same_state(0) && !same_state(2));
    cr_assert(imported[0] == 2 && imported[1] == 1 && imported[2] == 1);
    assert_succeeds(save("run", &saved, NULL));
    assert_refused(restore("run"), TTRAIN_ERROR_CHECKPOINT,
                   "weights.safetensors: it lacks the model's new");
}

Test(checkpoint, a_wrong_shape_changes_no_state) {
    add_state(&saved, (tt_state){.name = "head", .shape = TT_SHAPE(10)}, 1);
    add_state(&loaded, (tt_state){.name = "head", .shape = TT_SHAPE(3)}, 1);
    assert_succeeds(save_weights("w", &saved, &error));
    assert_refused(import("w"), TTRAIN_ERROR_CHECKPOINT, "head is [10] in the file, but [3] in");
    cr_assert(!same_state(0));
}

static void write_tensors(const char *header, const void *body, size_t size) {
    char bytes[512] = {(char)strlen(header)};
    int length = snprintf(bytes + 8, 256, "%s", header);
    memcpy(bytes + 8 + length, body, size);
    write_file("w", bytes, 8 + (size_t)length + size);
}

#define ENTRY(name, dtype, shape, offsets) \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

Test(checkpoint, safetensors_are_converted_and_read_strictly) {
    const uint16_t halves[] = {0x3c00, 0x4000, 0x4200, 0xc400, 0, 0x3800, 0};
    write_tensors("{" ENTRY("fc.weight", "F16", "[2,3]", "[0,12]") "}", halves, 12);
    assert_succeeds(import("w"));
    float values[6];
    tt_state_read(loaded.states[0], 0, 6, values);
    cr_assert(values[0] == 1 && values[2] == 3 && values[3] == -4 && values[5] == 0.5F);

    static const char *const faults[][2] = {
        {"{" ENTRY("a", "F16", "[5]", "[0,10]") "}", "2 bytes follow"},
        {"{" ENTRY("a", "F16", "[5]", "[2,12]") "}", "gap or an overlap"},
        {"{" ENTRY("a", "F16", "[6]", "[0,12]") "," ENTRY("b", "U8", "[]", "[1,2]") "}", "overlap"},
        {"{" ENTRY("a", "F16", "[7]", "[0,14]") "}", "a: truncated"},
        {"{" ENTRY("a", "F16", "[5]", "[0,12]") "}", "takes 10 bytes"},
        {"{" ENTRY("a", "F16", "[-6]", "[0,12]") "}", "its shape"},
        {"{" ENTRY("a", "F8_E4M3", "[12]", "[0,12]") "}", "F8_E4M3"},
        {"{" ENTRY("a", "F16", "[6]", "[0,12]") "}", "none of the model's tensors"},
        {"{" ENTRY("fc.weight", "I16", "[2,3]", "[0,12]") "}", "int16 in the file"},
    };
    for (size_t i = 0; i < TT_COUNT(faults); i++) {
        write_tensors(faults[i][0], halves, 12);
        assert_refused(import("w"), TTRAIN_ERROR_CHECKPOINT, faults[i][1]);
    }
}

Test(checkpoint, damaged_safetensors_never_crash) {
    assert_succeeds(save_weights("whole", &saved, &error));
    size_t size;
    char *bytes = read_file("whole", &size);
    for (size_t i = 0; i < size; i++) {
        write_file("w", bytes, i);
        assert_refused(import("w"), TTRAIN_ERROR_CHECKPOINT, "w: ");
        for (int bit = 0; bit < 8; bit++) {
            ((uint8_t *)bytes)[i] ^= 1U << bit;
            tt_safetensors file;
            cr_assert(tt_safetensors_parse((tt_bytes){(uint8_t *)bytes, size}, &file, &error) ||
                      error.status == TTRAIN_ERROR_CHECKPOINT);
            tt_safetensors_free(&file);
            ((uint8_t *)bytes)[i] ^= 1U << bit;
        }
    }
    free(bytes);
}
