/* The parts are a checkpoint's members and its "data", or for images a "cat" and a "dog". The first
 * byte picks what is done with it, and whether it is deflated. An input without parts is the
 * checkpoint itself. */
#include "fuzz/parts.h"

#include <sys/stat.h>

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    return fuzz_mutate_json(bytes, size, room, seed);
}

static const char *write_data(const fuzz_parts *parts) {
    if (!fuzz_find(parts, "cat"))
        return fuzz_write(fuzz_find(parts, "data"), "data", false);
    mkdir(fuzz_path("photos"), 0700);
    mkdir(fuzz_path("photos/cat"), 0700);
    mkdir(fuzz_path("photos/dog"), 0700);
    fuzz_write(fuzz_find(parts, "cat"), "photos/cat/1.png", false);
    fuzz_write(fuzz_find(parts, "dog"), "photos/dog/1.png", false);
    return fuzz_path("photos");
}

static bool take_byte(uint8_t byte, void *context) {
    (void)byte, (void)context;
    return true;
}

static void use_model(ttrain_model *model, const char *data) {
    fuzz_apply(model, data, NULL);
    ttrain_generate_options options = {sizeof options, "1 ", 2, .receive = take_byte};
    fuzz_ok(ttrain_generate(model, &options, &fuzz_error));
}

static void convert_model(ttrain_model *model, const char *run) {
    fuzz_ok(ttrain_plot(model, fuzz_path("curves.svg"), &fuzz_error));
    fuzz_ok(ttrain_export(model, fuzz_path("weights.safetensors"), true, &fuzz_error));
    fuzz_ok(ttrain_export(model, fuzz_path("alone.ttrain"), true, &fuzz_error));
    ttrain_average_options options = {(const char *[]){run, run}, 2,
                                      .out = fuzz_path("mean.ttrain"), .replace = true};
    fuzz_ok(ttrain_average(&options, (double[2]){0}, &fuzz_error));
}

static void train_from(const char *path, ttrain_model_options options, const char *data,
                       ttrain_train_options training) {
    ttrain_model *model;
    if (fuzz_ok(ttrain_model_open(&model, path, &options, &fuzz_error)))
        fuzz_train(model, data, NULL, training);
    ttrain_model_free(model);
}

static void use_checkpoint(ttrain_model *model, const char *run, const fuzz_parts *parts,
                           unsigned choice) {
    const char *data = write_data(parts);
    const char *spec = fuzz_write(fuzz_find(parts, "model.json"), "model.json", false);
    ttrain_model_options options = fuzz_options();
    options.overrides = (const char *[]){"train.epochs=3"};
    options.override_count = 1;
    double share = fuzz_find(parts, "best.safetensors") ? 0.3 : 0;
    if (choice == 1) {
        convert_model(model, run);
    } else if (choice == 2 || choice == 3) {
        train_from(spec, options, data,
                   (ttrain_train_options){.out = run,
                                          .validation_share = share,
                                          .resume = choice == 2,
                                          .extend = choice == 3});
    } else if (choice == 4 || choice == 5) {
        options.init = choice == 4 ? run : NULL;
        options.reinit = (const char *[]){"head"};
        options.reinit_count = choice == 5;
        train_from(choice == 4 ? spec : run, options, data,
                   (ttrain_train_options){.validation_share = share});
    } else {
        use_model(model, data);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_parts parts = fuzz_split(bytes, size);
    unsigned choice = parts.count ? bytes[0] : 1;
    const char *run = parts.count ? fuzz_zip(&parts, "run.ttrain", choice & 8)
                                  : fuzz_file("run.ttrain", bytes, size);
    ttrain_model_options options = fuzz_options();
    ttrain_model *model;
    if (fuzz_ok(ttrain_model_open(&model, run, &options, &fuzz_error)) && fuzz_is_small(model))
        use_checkpoint(model, run, &parts, choice & 7);
    ttrain_model_free(model);
    fuzz_free_parts(&parts);
    return 0;
}
