#include "format/pytorch.h"
#include "support/expect.h"
#include "support/files.h"

static tt_error error;

TestSuite(pytorch_files, .init = scratch_enter, .fini = scratch_leave);

static bool passes_as(const char *path, const char *name, tt_wanted_format wanted) {
    tt_file file;
    assert_succeeds(tt_file_open(&file, path, &error));
    bool passed = tt_check_not_pytorch(&file, name, wanted, &error);
    tt_file_close(&file);
    return passed;
}

static void assert_recipes_load_by(const char *path, const char *call) {
    assert_refused(passes_as(path, "m.pt", TT_WANT_SAFETENSORS), TTRAIN_ERROR_CHECKPOINT, call);
    cr_assert(strstr(error.message, "\n    safetensors.torch.save_file("));
    assert_refused(passes_as(path, "m.pt", TT_WANT_ONNX), TTRAIN_ERROR_UNSUPPORTED, call);
    cr_assert(strstr(error.message, "\n    torch.onnx.export("));
}

Test(pytorch_files, each_kind_gets_its_own_way_of_loading) {
    static const char module[] = "\x80\2X_forward_hooksq.";
    fixture_member members[] = {{"m/data.pkl", "\x80\2.", 3}, {"m/constants.pkl", "\x80\2.", 3}};
    write_zip("weights", members, 1, false);
    write_zip("script", members, 2, false);
    write_zip("module", &(fixture_member){"m/data.pkl", module, sizeof module}, 1, true);
    write_text("old-weights", "\x80\2\x8a");
    write_text("old-module", module);
    assert_recipes_load_by("weights", "torch.load(\"m.pt\", \"cpu\", weights_only=True)");
    assert_recipes_load_by("old-weights", "weights_only=True");
    assert_recipes_load_by("script", "torch.jit._serialization.load(\"m.pt\"");
    assert_recipes_load_by("module", "weights_only=False");
    assert_recipes_load_by("old-module", "weights_only=False");
}

Test(pytorch_files, other_files_pass) {
    write_zip("archive", &(fixture_member){"spec.json", "{}", 2}, 1, false);
    write_text("cut", "PK\3\4");
    write_text("onnx", "\x08\x07");
    cr_assert(passes_as("archive", "", TT_WANT_ONNX) && passes_as("cut", "", TT_WANT_ONNX) &&
              passes_as("onnx", "", TT_WANT_ONNX));
}

Test(pytorch_files, a_name_stays_inside_its_quotes) {
    write_text("file", "\x80\2\x8a");
    assert_refused(passes_as("file", "a\\\")\n    é\xc2\x85\xff", TT_WANT_SAFETENSORS),
                   TTRAIN_ERROR_CHECKPOINT, "load(\"a\\\\\\\")\\x0a    é\\x85\\udcff\", ");
    cr_assert(!strstr(error.message, "\n    é"));
}

Test(pytorch_files, a_long_name_leaves_the_recipe_whole) {
    char name[2000] = "";
    memset(name, 'a', sizeof name - 1);
    write_text("file", "\x80\2\x8a");
    assert_refused(passes_as("file", name, TT_WANT_ONNX), TTRAIN_ERROR_UNSUPPORTED, "a...\", ");
    cr_assert(strstr(error.message, "\"batch\"}})"));
}
