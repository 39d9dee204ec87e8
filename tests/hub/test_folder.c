#include "hub/folder.h"

#include "support/expect.h"
#include "support/files.h"
#include "support/hub_folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static tt_error error;
static tt_arena arena;
static tt_hub_folder *folder;

static void set_up(void) {
    static const char *const variables[] = {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME",
                                            "XDG_CACHE_HOME"};
    scratch_enter();
    for (size_t i = 0; i < TT_COUNT(variables); i++)
        unsetenv(variables[i]);
    setenv("HOME", "home", true);
}

static void tear_down(void) {
    tt_hub_folder_close(folder);
    tt_arena_free(&arena);
    scratch_leave();
}

TestSuite(hub_folder, .init = set_up, .fini = tear_down);

static void write_nested(const char *start, const char *rest, const char *text) {
    char *path = tt_arena_print(&arena, &error, "%s/%s", start, rest);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
    write_text(path, text);
}

static bool reopen(const char *name) {
    tt_hub_folder_close(folder);
    return (folder = tt_hub_folder_open(name, &error)) != NULL;
}

static void expect_config(const char *name, const char *text) {
    tt_bytes bytes;
    assert_succeeds(reopen(name) && tt_hub_file(folder, "config.json", &bytes, &error));
    cr_expect(bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0, "%s", text);
}

Test(hub_folder, the_cache_is_where_huggingface_hub_has_it) {
    static const char *const caches[][3] = {{"HOME", "home", "home/.cache/huggingface/hub"},
                                            {"XDG_CACHE_HOME", "xdg", "xdg/huggingface/hub"},
                                            {"HF_HOME", "~/hf", "home/hf/hub"},
                                            {"HUGGINGFACE_HUB_CACHE", "old", "old"},
                                            {"HF_HUB_CACHE", "new", "new"}};
    for (size_t i = 0; i < TT_COUNT(caches); i++) {
        setenv(caches[i][0], caches[i][1], true);
        assert_refused(reopen("org/tiny"), TTRAIN_ERROR_IO, "run \"hf download org/tiny\"");
        write_nested(caches[i][2], "models--org--tiny/snapshots/a1/config.json", caches[i][0]);
        expect_config("org/tiny", caches[i][0]);
    }
    write_nested("new", "models--org--tiny/snapshots/b2/config.json", "later");
    assert_refused(reopen("org/tiny"), TTRAIN_ERROR_IO, "hf download");
    write_nested("new", "models--org--tiny/refs/main", "b2\n");
    expect_config("tiny", "later");
    cr_expect_str_eq(tt_hub_folder_place(folder), "org/tiny");
    write_nested("new", "models--other--tiny/snapshots/a1/config.json", "{}");
    assert_refused(reopen("tiny"), TTRAIN_ERROR_USAGE, "give the whole name");
}

Test(hub_folder, a_missing_file_is_not_taken_for_a_hub_name) {
    static const char *const names[] = {"specs/net.json", "runs/a.ttrain", "here/net", "net",
                                        "a/b/c",          "../a",          "here"};
    cr_assert(mkdir("here", 0777) == 0);
    for (size_t i = 0; i < TT_COUNT(names); i++) {
        const char *path = "";
        assert_succeeds(tt_hub_locate(names[i], &arena, &path, &error));
        cr_expect(!path, "%s", names[i]);
    }
}

Test(hub_folder, lists_only_the_files_that_matter) {
    static const char *const files[] = {
        "README.md",   "onnx/config.json",     "vocab.txt", "pytorch_model.bin", "tokenizer.json",
        "config.json", "1_Pooling/config.json"};
    for (size_t i = 0; i < TT_COUNT(files); i++)
        write_nested("m", files[i], "{}");
    write_text("m/modules.json",
               "[{\"path\": \"\"}, {\"path\": \"1_Pooling\"}, {\"path\": \"2\"}]");
    assert_succeeds(reopen("m/"));
    tt_error names = {0};
    for (size_t i = 0; i < tt_hub_entry_count(folder); i++)
        tt_error_append(&names, "%s ", tt_hub_entry_at(folder, i)->name);
    cr_expect_str_eq(names.message,
                     "1_Pooling/config.json config.json modules.json tokenizer.json ");
    const cJSON *json;
    assert_succeeds(tt_hub_json(folder, "generation_config.json", &json, &error) && !json);
    assert_refused(tt_hub_json(folder, "README.md", &json, &error), TTRAIN_ERROR_UNSUPPORTED,
                   "m/README.md is not among");
    assert_refused(tt_hub_tensors(folder, &error), TTRAIN_ERROR_CHECKPOINT, "save_pretrained");
}

Test(hub_folder, a_damaged_download_is_refused_by_its_file) {
    write_hub_folder("m", (hub_model){0});
    write_text("m/modules.json", "[{\"path\": \"../m\"}]");
    assert_refused(reopen("m"), TTRAIN_ERROR_SPEC, "m/modules.json: path: expected the name");
    cr_assert(remove("m/modules.json") == 0 && symlink("gone", "m/chat_template.json") == 0);
    assert_refused(reopen("m"), TTRAIN_ERROR_IO, "cannot read m/chat_template.json");
    cr_assert(remove("m/chat_template.json") == 0);
    write_text("m/model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    assert_refused(reopen("m") && tt_hub_tensors(folder, &error), TTRAIN_ERROR_CHECKPOINT,
                   "git lfs pull");
    cr_assert(remove("m/model.safetensors") == 0);
    write_text("m/model.safetensors.index.json", "{\"weight_map\": {\"a\": \"2.safetensors\"}}");
    assert_refused(reopen("m"), TTRAIN_ERROR_IO, "cannot read m/2.safetensors");
}

Test(hub_folder, a_write_is_a_change_even_if_it_is_undone_and_a_rename_is_none) {
    write_nested("m", "config.json", "{}");
    write_nested("m", "tokenizer.json", "{}");
    cr_assert(utimensat(AT_FDCWD, "m/tokenizer.json", (struct timespec[2]){{1, 0}, {1, 0}}, 0) ==
              0);
    assert_succeeds(reopen("m"));
    write_text("other", "[]");
    cr_assert(rename("other", "m/config.json") == 0);
    assert_succeeds(tt_hub_folder_check(folder, &error));
    FILE *file = fopen("m/tokenizer.json", "r+");
    cr_assert(file && fputs("{}", file) >= 0 && fclose(file) == 0);
    assert_refused(tt_hub_folder_check(folder, &error), TTRAIN_ERROR_DATA,
                   "m/tokenizer.json changed while it was in use");
}
