/* Published models as the command's MODEL. tools/pretrained/decoders.py compares their numbers with
 * transformers'. */
#include "cli/driver.h"
#include "support/calls.h"
#include "support/files.h"
#include "support/hub_folder.h"

#include <math.h>
#include <unistd.h>

enum { ROWS = 8, LENGTH = 12, LOGITS = LENGTH * HUB_VOCAB };

static const char *const decoders[] = {"llama", "qwen2", "qwen3", "gemma3_text", "gpt2"};
static int64_t ids[ROWS * LENGTH];

static void enter_with_ids(void) {
    scratch_enter();
    int64_t next[ROWS * LENGTH];
    for (int i = 0; i < ROWS * LENGTH; i++) {
        ids[i] = 'a' + i % 7;
        next[i] = 'a' + (i + 1) % 7;
    }
    fixture_array arrays[] = {{"input_ids", TT_INT64, TT_SHAPE(ROWS, LENGTH), ids},
                              {"y", TT_INT64, TT_SHAPE(ROWS, LENGTH), next}};
    write_npz("ids.npz", arrays, TT_COUNT(arrays), false);
}

TestSuite(architectures, .init = enter_with_ids, .fini = scratch_leave);

static double loss_of(const char *model) {
    const char *line = strstr(succeed("eval %s --data ids.npz", model)->out, "loss ");
    cr_assert(line != NULL);
    return strtod(line + strlen("loss"), NULL);
}

Test(architectures, each_decoder_trains_adapters_by_default) {
    for (size_t i = 0; i < TT_COUNT(decoders); i++) {
        write_hub_folder(decoders[i], (hub_model){decoders[i], .is_bfloat16 = i % 2});
        const outcome *run = succeed("train %s --data ids.npz --steps 10", decoders[i]);
        /* Rank 8 times the two sides of each linear layer, in two blocks. */
        cr_expect(strstr(run->err, i < 4 ? "training 3712 of" : "training 2816 of"), "%s",
                  run->err);
        char out[32];
        snprintf(out, sizeof out, "%s.ttrain", decoders[i]);
        cr_expect(loss_of(out) < loss_of(decoders[i]), "%s", decoders[i]);
    }
}
