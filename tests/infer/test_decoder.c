/* The key/value cache must give the bits of reading the whole text, or else not be used. */
#include "base/random.h"
#include "infer/decoder.h"
#include "support/expect.h"

#include <stdio.h>

enum { VOCABULARY = 37, WINDOW = 200 };

#define CAUSAL "'type': 'scaled_dot_product_attention', 'is_causal': true"
#define PACKED_ATTENTION "{'type': 'multihead_attention', 'num_heads': 4, 'is_causal': true}"

static tt_error error;
static ttrain_model *model;
static tt_key_cache cache;
static int32_t ids[WINDOW];

static void close_model(void) {
    ttrain_model_free(model);
    tt_key_cache_free(&cache);
    model = NULL;
}

TestSuite(decoder, .fini = close_model);

/* `layers` come between an embedding "x" [batch, T, 40] of the input "ids", and the scores. */
static void open_model(const char *layers, const char *isa, int threads) {
    char spec[4096];
    snprintf(spec, sizeof spec,
             "{'format': 1, 'inputs': {'ids': {'shape': [%d], 'dtype': 'int64'}}, 'layers': ["
             "{'type': 'embedding', 'name': 'x', 'num_embeddings': %d, 'embedding_dim': 40}, %s,"
             "{'type': 'linear', 'out_features': %d}], 'loss': {'type': 'cross_entropy'}}",
             WINDOW, VOCABULARY, layers, VOCABULARY);
    for (char *quote = spec; (quote = strchr(quote, '\''));)
        *quote = '"';
    close_model();
    ttrain_model_options options = {sizeof options, .isa = isa, .threads = threads};
    assert_succeeds(!ttrain_model_open_memory(&model, spec, strlen(spec), &options, &error) &&
                    tt_model_resolve(model, &error) &&
                    tt_network_initialize(model->instance->network, &error));
    for (size_t i = 0; i < WINDOW; i++)
        ids[i] = (int32_t)(tt_random_bits(1, i) % VOCABULARY);
}

static tt_decoder make_decoder(tt_key_cache *its_cache) {
    return (tt_decoder){model->instance, {WINDOW, true, VOCABULARY}, .cache = its_cache};
}

static void expect_same_bits(tt_decoder *cached, tt_decoder *whole, size_t count) {
    const float *expected, *actual;
    assert_succeeds(tt_decoder_score(whole, ids, count, &expected, &error) &&
                    tt_decoder_score(cached, ids, count, &actual, &error));
    cr_assert(cached->cache && cache.count == count, "it has not used the cache");
    cr_assert(expected[0] != expected[1]);
    cr_assert_arr_eq(actual, expected, VOCABULARY * sizeof(float), "after %zu ids", count);
}

/* Single tokens, pieces of each kind of product, a cache that grows, and a text that changes. */
static void expect_cache_changes_no_bit(void) {
    static const size_t counts[] = {1, 2, 3, 6, 11, 12, 40, 41, 199, 200, 30};
    tt_decoder cached = make_decoder(&cache), whole = make_decoder(NULL);
    for (size_t i = 0; i < TT_COUNT(counts); i++)
        expect_same_bits(&cached, &whole, counts[i]);
    ids[20] = (ids[20] + 1) % VOCABULARY;
    cr_assert(tt_decoder_known(&cached, ids, 35) == 20);
    expect_same_bits(&cached, &whole, 35);
    tt_decoder_end(&cached);
    tt_decoder_end(&whole);
}

static const char LLAMA[] =
    "{'type': 'rms_norm', 'name': 'n'}, {'type': 'linear', 'out_features': 48},"
    "{'type': 'rotary_embedding', 'name': 'q', 'num_heads': 4},"
    "{'type': 'linear', 'inputs': ['n'], 'out_features': 24},"
    "{'type': 'rotary_embedding', 'name': 'k', 'num_heads': 2},"
    "{'type': 'linear', 'name': 'v', 'inputs': ['n'], 'out_features': 20},"
    "{" CAUSAL ", 'inputs': ['q', 'k', 'v'], 'num_heads': 4, 'enable_gqa': true},"
    "{'type': 'linear', 'name': 'o', 'out_features': 40}, {'type': 'add', 'inputs': ['x', 'o']},"
    "{'type': 'positional_embedding', 'num_embeddings': 210}," PACKED_ATTENTION ","
    "{'type': 'linear', 'out_features': 1001}, {'type': 'relu'}";

/* As a file's frozen weights are kept. */
static void narrow_weights(tt_dtype dtype) {
    tt_store *store = &model->instance->network->store;
    for (size_t i = 0; i < store->count && dtype != TT_FLOAT32; i++) {
        tt_state *state = store->states[i];
        state->frozen = true;
        assert_succeeds(tt_state_reallocate(state, dtype, &error));
        uint16_t quarter = dtype == TT_FLOAT16 ? 0x3400 : 0x3e80, *halves = state->data;
        for (size_t at = 0; at < tt_shape_elements(&state->shape); at++)
            halves[at] = (uint16_t)(quarter + (tt_random_bits(i, at) & 0x807f));
    }
}

Test(decoder, gives_the_same_bits_on_every_instruction_set_and_dtype) {
    const tt_dtype dtypes[] = {TT_FLOAT32, TT_FLOAT16, TT_BFLOAT16};
    for (size_t i = 0; tt_kernels_usable(i); i++) {
        for (size_t j = 0; j < TT_COUNT(dtypes); j++) {
            open_model(LLAMA, tt_kernels_usable(i)->isa, 1 + (int)j % 2);
            narrow_weights(dtypes[j]);
            expect_cache_changes_no_bit();
        }
    }
}

Test(decoder, serves_each_model_whose_positions_meet_only_in_causal_attention) {
    static const char *const models[] = {
        "{'type': 'gelu'}",
        "{'type': 'linear', 'out_features': 4200}",
        "{" CAUSAL ", 'inputs': ['x', 'x', 'x'], 'scale': 0.05}, {'type': 'softmax', 'dim': 2}",
        "{" CAUSAL ", 'inputs': ['x', 'x', 'x'], 'num_heads': 2, 'sliding_window': 7},"
        "{'type': 'layer_norm'}," PACKED_ATTENTION,
        "{'type': 'unflatten', 'dim': 2, 'sizes': [5, 8]}, {'type': 'rms_norm'},"
        "{'type': 'transpose', 'dim0': 1, 'dim1': 2}, {'type': 'rotary_embedding', 'name': 'q'},"
        "{" CAUSAL ", 'inputs': ['q', 'q', 'q']}, {'type': 'transpose', 'dim0': 1, 'dim1': 2},"
        "{'type': 'flatten', 'start_dim': 2}",
        "{'type': 'gt', 'name': 'mask', 'inputs': ['ids'], 'other': 5},"
        "{'type': 'multihead_attention', 'inputs': ['x', 'mask'], 'num_heads': 4,"
        " 'is_causal': true}",
        "{'type': 'parameter', 'name': 'p', 'shape': [200, 40], 'init': 'normal'},"
        "{'type': 'mul', 'name': 'y', 'inputs': ['x', 'p']},"
        "{'type': 'mean', 'name': 'm', 'dim': 2, 'keepdim': true},"
        "{'type': 'cat', 'inputs': ['y', 'm', 'p'], 'dim': 2},"
        "{'type': 'slice', 'dim': 2, 'start': 9, 'end': 49}," PACKED_ATTENTION,
    };
    for (size_t i = 0; i < TT_COUNT(models); i++) {
        open_model(models[i], NULL, 1);
        expect_cache_changes_no_bit();
    }
}

Test(decoder, any_other_model_reads_its_whole_window) {
    static const char *const models[] = {
        "{'type': 'multihead_attention', 'num_heads': 4}",
        "{'type': 'lstm', 'hidden_size': 8}",
        "{'type': 'softmax', 'dim': 1}",
        "{'type': 'layer_norm', 'normalized_shape': [200, 40]}",
        "{'type': 'pad', 'pad': [0, 0, 1, -1]}",
        "{'type': 'mean', 'name': 'm', 'dim': 1, 'keepdim': true},"
        "{'type': 'add', 'inputs': ['x', 'm']}",
        "{'type': 'transpose', 'dim0': 1, 'dim1': 2}, {'type': 'linear', 'out_features': 200},"
        "{'type': 'transpose', 'dim0': 1, 'dim1': 2}",
        "{'type': 'transpose', 'dim0': 1, 'dim1': 2}, {'type': 'reshape', 'shape': [200, 40]}",
    };
    for (size_t i = 0; i < TT_COUNT(models); i++) {
        open_model(models[i], NULL, 1);
        tt_decoder decoder = make_decoder(&cache);
        const float *scores;
        assert_succeeds(tt_decoder_score(&decoder, ids, 9, &scores, &error));
        cr_assert(scores && !decoder.cache && !cache.states.count, "%s", models[i]);
        tt_decoder_end(&decoder);
    }
}

static bool stop_at_second_question(void *asked) {
    return ++*(int *)asked == 2;
}

Test(decoder, the_cache_follows_the_text_and_outlasts_a_stop) {
    open_model(LLAMA, NULL, 1);
    tt_decoder cached = make_decoder(&cache), whole = make_decoder(NULL);
    expect_same_bits(&cached, &whole, 10);
    cr_assert(cache.capacity == 64);
    tt_decoder_end(&cached);

    cached = make_decoder(&cache);
    cached.should_stop = stop_at_second_question;
    cached.context = &(int){0};
    const float *scores;
    assert_succeeds(tt_decoder_score(&cached, ids, WINDOW, &scores, &error));
    cr_assert(!scores && cache.count > 10 && cache.count < WINDOW - 1);
    expect_same_bits(&cached, &whole, WINDOW);
    tt_decoder_end(&cached);
    tt_decoder_end(&whole);
}
