/* Frozen weights that come as 16-bit floats, and the memory that loading and saving take. */
#include "cli/driver.h"

#include "format/safetensors.h"
#include "support/weights.h"

#include <stdlib.h>
#include <sys/resource.h>

TestSuite(cli_half_weights, .init = toy_enter, .fini = scratch_leave);

static tt_safetensors open_weights(tt_file *file, const char *path) {
    tt_safetensors tensors;
    tt_error error;
    cr_assert(tt_file_open(file, path, &error) &&
              tt_safetensors_parse(file->bytes, &tensors, &error));
    return tensors;
}

static void convert_weights(const char *from, const char *to, tt_dtype dtype) {
    tt_file file;
    tt_safetensors tensors = open_weights(&file, from);
    tt_store store = {0};
    tt_error error;
    for (size_t i = 0; i < tensors.count; i++) {
        const tt_array *array = &tensors.tensors[i].array;
        tt_state description = {.name = tensors.tensors[i].name,
                                .dtype = tt_dtype_is_float(array->dtype) ? dtype : array->dtype,
                                .shape = array->shape};
        tt_state *state = tt_store_add(&store, &description, &error);
        cr_assert(state && tt_state_allocate(state, &error));
        tt_array_read(array, 0, tt_shape_elements(&array->shape), state->dtype, state->data);
    }
    cr_assert(save_weights(to, &store, &error));
    tt_store_free(&store);
    tt_safetensors_free(&tensors);
    tt_file_close(&file);
}

static tt_dtype exported_dtype(const char *run, const char *name) {
    succeed("export %s --out look.safetensors --force", run);
    tt_file file;
    tt_safetensors tensors = open_weights(&file, "look.safetensors");
    tt_dtype dtype = tt_safetensors_find(&tensors, name)->array.dtype;
    tt_safetensors_free(&tensors);
    tt_file_close(&file);
    return dtype;
}

static void expect_equal_values(const char *half_run, const char *wide_run) {
    succeed("export %s --out a.safetensors --force", half_run);
    succeed("export %s --out b.safetensors --force", wide_run);
    convert_weights("a.safetensors", "a.safetensors", TT_FLOAT32);
    cr_expect(files_equal("a.safetensors", "b.safetensors"), "%s", half_run);
}

/* Writes the spec, and the same starting values as half.safetensors and wide.safetensors. */
static void write_start(const char *spec, const char *data, tt_dtype dtype) {
    write_text("m.json", spec);
    succeed("train m.json --data %s --steps 1 --out start.ttrain", data);
    succeed("export start.ttrain --out half.safetensors");
    convert_weights("half.safetensors", "half.safetensors", dtype);
    convert_weights("half.safetensors", "wide.safetensors", TT_FLOAT32);
}

#define SPEC_END                                                                    \
    "\"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"adam\"}," \
    "\"train\": {\"batch_size\": 16, \"keep_best\": true}}"

static const char *const varied_spec =
    "{\"inputs\": {\"x\": {\"shape\": [1, 8, 8]}}, \"layers\": ["
    "{\"type\": \"conv2d\", \"name\": \"first\", \"out_channels\": 3, \"kernel_size\": 3},"
    "{\"type\": \"conv2d\", \"name\": \"conv\", \"out_channels\": 4, \"kernel_size\": 3},"
    "{\"type\": \"batch_norm2d\"}, {\"type\": \"flatten\", \"start_dim\": 2},"
    "{\"type\": \"linear\", \"name\": \"turned\", \"out_features\": 12, \"transposed\": true},"
    "{\"type\": \"positional_embedding\", \"num_embeddings\": 9},"
    "{\"type\": \"multihead_attention\", \"num_heads\": 2}, {\"type\": \"layer_norm\"},"
    "{\"type\": \"gru\", \"name\": \"gru\", \"hidden_size\": 5},"
    "{\"type\": \"parameter\", \"name\": \"shift\", \"shape\": [4, 5]},"
    "{\"type\": \"add\", \"inputs\": [\"gru\", \"shift\"]}, {\"type\": \"flatten\"},"
    "{\"type\": \"linear\", \"name\": \"head\", \"out_features\": 3}]," SPEC_END;

#define TUNE "train m.json --data train.npz --val test.npz --train-only first --lora head"

static void check_half_run(tt_dtype dtype) {
    write_start(varied_spec, "train.npz", dtype);
    succeed(TUNE " --epochs 2 --init half.safetensors --out half.ttrain");
    succeed(TUNE " --epochs 2 --init wide.safetensors --out wide.ttrain");
    expect_equal_values("half.ttrain", "wide.ttrain");
    cr_expect(exported_dtype("half.ttrain", "conv.weight") == dtype);
    cr_expect(exported_dtype("half.ttrain", "turned.weight") == dtype);
    cr_expect(exported_dtype("half.ttrain", "first.weight") == TT_FLOAT32);
    cr_expect(exported_dtype("half.ttrain", "head.weight") == TT_FLOAT32);

    static const char *const ways[] = {"--batch-size 1", "--batch-size 100",
                                       "--batch-size 1 --layer shift"};
    for (size_t i = 0; i < TT_COUNT(ways); i++) {
        succeed("predict half.ttrain --data test.npz %s --out a.npy --force", ways[i]);
        succeed("predict wide.ttrain --data test.npz %s --out b.npy --force", ways[i]);
        cr_expect(files_equal("a.npy", "b.npy"), "%s", ways[i]);
    }

    succeed(TUNE " --epochs 1 --init half.safetensors --out resumed.ttrain");
    succeed(TUNE " --epochs 2 --resume --out resumed.ttrain");
    cr_expect(files_equal("resumed.ttrain", "half.ttrain"));

    succeed("train half.ttrain --data train.npz --epochs 1 --train-only conv --out half2.ttrain");
    succeed("train wide.ttrain --data train.npz --epochs 1 --train-only conv --out wide2.ttrain");
    expect_equal_values("half2.ttrain", "wide2.ttrain");
    cr_expect(exported_dtype("half2.ttrain", "conv.weight") == TT_FLOAT32);
    cr_expect(exported_dtype("half2.ttrain", "turned.weight") == dtype);

    succeed("train half.ttrain --data train.npz --steps 1 --init half.safetensors --reinit conv "
            "--train-only conv --reinit *.lora_? --out half3.ttrain");
    succeed("train wide.ttrain --data train.npz --steps 1 --init wide.safetensors --reinit conv "
            "--train-only conv --reinit *.lora_? --out wide3.ttrain");
    expect_equal_values("half3.ttrain", "wide3.ttrain");
}

Test(cli_half_weights, float16_stays_so_and_gives_the_bits_of_float32) {
    check_half_run(TT_FLOAT16);
}

Test(cli_half_weights, bfloat16_stays_so_and_gives_the_bits_of_float32) {
    check_half_run(TT_BFLOAT16);
}

/* 3 x 175 tokens of 8,200 classes make the loss go in chunks. */
Test(cli_half_weights, a_tied_table_is_read_where_it_lies) {
    int64_t ids[3 * 175];
    for (size_t i = 0; i < TT_COUNT(ids); i++)
        ids[i] = (int64_t)(i * i % 8200);
    write_npz("ids.npz",
              (fixture_array[]){{"x", TT_INT64, TT_SHAPE(3, 175), ids},
                                {"y", TT_INT64, TT_SHAPE(3, 175), ids}},
              2, false);
    write_start("{\"inputs\": {\"x\": {\"shape\": [175], \"dtype\": \"int64\"}}, \"layers\": ["
                "{\"type\": \"embedding\", \"name\": \"table\", \"num_embeddings\": 8200,"
                " \"embedding_dim\": 9}, {\"type\": \"linear\", \"out_features\": 9},"
                "{\"type\": \"linear\", \"out_features\": 8200, \"bias\": false,"
                " \"share\": \"table\"}]," SPEC_END,
                "ids.npz", TT_BFLOAT16);
    succeed("train m.json --data ids.npz --freeze table --init half.safetensors --out h.ttrain");
    succeed("train m.json --data ids.npz --freeze table --init wide.safetensors --out w.ttrain");
    expect_equal_values("h.ttrain", "w.ttrain");
    double half = event_number(succeed("inspect h.ttrain --json")->out, "inspect", "peak_bytes");
    double wide = event_number(succeed("inspect w.ttrain --json")->out, "inspect", "peak_bytes");
    cr_expect(wide - half == 8200 * 9 * 2, "%g and %g", wide, half);
}

/* Written in pieces, since a child's peak starts from that of this process. */
static void write_large_table(const char *path) {
    char header[104];
    snprintf(header, sizeof header, "%-*s", (int)sizeof header - 1,
             "{\"table.weight\":{\"dtype\":\"BF16\",\"shape\":[262144,64],"
             "\"data_offsets\":[0,33554432]}}");
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(&(uint64_t){sizeof header - 1}, 8, 1, file) &&
              fputs(header, file) >= 0 && fseek(file, 33554432 - 1, SEEK_CUR) == 0 &&
              fputc(0, file) == 0 && fclose(file) == 0);
}

Test(cli_half_weights, no_command_holds_the_weights_twice) {
#ifdef SANITIZED
    cr_skip_test("memory is not measured under a sanitizer");
#endif
    write_large_table("table.safetensors");
    write_npz("ids.npz",
              (fixture_array[]){{"x", TT_INT64, TT_SHAPE(2), (int64_t[]){5, 200000}},
                                {"y", TT_INT64, TT_SHAPE(2), (int64_t[]){0, 1}}},
              2, false);
    write_text("m.json",
               "{\"inputs\": {\"x\": {\"shape\": [], \"dtype\": \"int64\"}}, \"layers\": ["
               "{\"type\": \"embedding\", \"name\": \"table\", \"num_embeddings\": 262144,"
               " \"embedding_dim\": 64}, {\"type\": \"linear\", \"out_features\": 2}]," SPEC_END);
    static const char *const commands[] = {
        "train m.json --data ids.npz --freeze table --init table.safetensors --memory-limit 52M",
        "train model.ttrain --data ids.npz --out model.ttrain --continue --epochs 2",
        "train model.ttrain --data ids.npz --init model.ttrain --out other.ttrain",
        "eval model.ttrain --data ids.npz",
        "export model.ttrain --out out.safetensors",
    };
    for (size_t i = 0; i < TT_COUNT(commands); i++) {
        succeed("%s", commands[i]);
        struct rusage usage;
        cr_assert(getrusage(RUSAGE_CHILDREN, &usage) == 0);
        cr_assert(usage.ru_maxrss < 52L * 1024, "%ld KiB: %s", usage.ru_maxrss, commands[i]);
    }
}
