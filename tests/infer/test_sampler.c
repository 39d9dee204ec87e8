/* The sampler, against a reference that sorts the whole vocabulary. */
#include "base/random.h"
#include "infer/sampler.h"
#include "support/expect.h"

#include <math.h>
#include <stdlib.h>

enum { IDS = 300 };

static tt_error error;
static tt_arena arena;
static ttrain_generate_options options;
static float scores[IDS];

static void free_arena(void) {
    tt_arena_free(&arena);
}

TestSuite(sampler, .fini = free_arena);

static tt_sampler create_sampler(int32_t limit) {
    tt_sampler sampler = {.options = &options, .limit = limit};
    assert_succeeds(tt_sampler_create(&sampler, &arena, &error));
    return sampler;
}

static int compare_ids(const void *left, const void *right) {
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return scores[a] != scores[b] ? (scores[a] < scores[b] ? 1 : -1) : a - b;
}

static int32_t draw_by_sorting(uint64_t position) {
    int32_t ranked[IDS];
    double sums[IDS], total = 0;
    for (int32_t id = 0; id < IDS; id++)
        ranked[id] = id;
    qsort(ranked, IDS, sizeof *ranked, compare_ids);
    size_t count = options.top_k ? (size_t)options.top_k : IDS, at = 0;
    for (size_t i = 0; i < count; i++)
        sums[i] = total +=
            exp((double)(scores[ranked[i]] - scores[ranked[0]]) / options.temperature);
    while (options.top_p > 0 && count > 1 && sums[count - 2] >= options.top_p * total)
        count--;
    uint64_t key = tt_random_bits(tt_random_name_key("generated text"), options.seed);
    while (sums[at] <= tt_random_uniform(key, position) * sums[count - 1])
        at++;
    return ranked[at];
}

Test(sampler, draws_what_sorting_would) {
    const ttrain_generate_options settings[] = {
        {.temperature = 1},
        {.temperature = 5, .seed = 7},
        {.temperature = 0.7, .top_k = 20},
        {.temperature = 1.3, .top_p = 0.8},
        {.temperature = 2, .top_k = 50, .top_p = 0.45},
        {.temperature = 1, .top_p = 1e-9},
    };
    tt_sampler sampler = create_sampler(IDS);
    for (size_t i = 0; i < TT_COUNT(settings); i++) {
        options = settings[i];
        for (uint64_t position = 0; position < 200; position++) {
            for (uint64_t id = 0; id < IDS; id++) /* in quarters, so that many are equal */
                scores[id] = floorf(8 * (float)tt_random_normal(position, id)) / 4;
            scores[position] = -INFINITY;
            cr_assert(tt_sampler_draw(&sampler, scores, position) == draw_by_sorting(position));
        }
    }
}

Test(sampler, top_p_stops_at_the_token_that_reaches_it) {
    tt_sampler sampler = create_sampler(4);
    options = (ttrain_generate_options){.temperature = 1, .top_p = 0.5};
    bool drawn[4] = {0};
    for (uint64_t position = 0; position < 50; position++)
        drawn[tt_sampler_draw(&sampler, (float[4]){0}, position)] = true;
    cr_assert(drawn[0] && drawn[1] && !drawn[2] && !drawn[3]);
}

Test(sampler, the_penalty_lowers_a_score_of_either_sign) {
    tt_sampler sampler = create_sampler(2);
    sampler.seen[0] = true;
    options.repetition_penalty = 2;
    cr_assert(tt_sampler_draw(&sampler, (float[]){4, 1.9F}, 0) == 0);
    cr_assert(tt_sampler_draw(&sampler, (float[]){4, 2.1F}, 0) == 1);
    cr_assert(tt_sampler_draw(&sampler, (float[]){-1, -2.1F}, 0) == 0);
    cr_assert(tt_sampler_draw(&sampler, (float[]){-1, -1.9F}, 0) == 1);
}

Test(sampler, scores_that_give_no_distribution_are_refused) {
    tt_sampler sampler = create_sampler(2);
    cr_assert(tt_sampler_draw(&sampler, (float[]){1, NAN}, 0) == -1);
    cr_assert(tt_sampler_draw(&sampler, (float[]){1, INFINITY}, 0) == -1);
    cr_assert(tt_sampler_draw(&sampler, (float[]){-INFINITY, -INFINITY}, 0) == -1);
    sampler.allowed = (bool[]){true, false};
    cr_assert(tt_sampler_draw(&sampler, (float[]){1, NAN}, 0) == 0);
}
