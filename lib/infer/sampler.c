#include "infer/sampler.h"

#include "base/random.h"

#include <float.h>
#include <math.h>

typedef struct tt_token_choice {
    int32_t id;
    float score;
    double weight;
} token_choice;

bool tt_sampler_create(tt_sampler *sampler, tt_arena *arena, tt_error *error) {
    size_t count = (size_t)sampler->limit;
    sampler->seen = tt_arena_allocate(arena, count, sizeof *sampler->seen, error);
    sampler->choices = tt_arena_allocate(arena, count, sizeof *sampler->choices, error);
    if (!sampler->seen || !sampler->choices)
        return false;
    for (size_t i = 0; i < count; i++) /* a memory limit counts only the pages that are in use */
        sampler->choices[i].weight = 1;
    return tt_likeliest_create(&sampler->powers, count, 1, NULL, arena, error);
}

static bool ranks_before(const token_choice *a, const token_choice *b) {
    return a->score != b->score ? a->score > b->score : a->id < b->id;
}

/* Lists the choices with a weight of 1, and finds the best. 0 if a score is NaN. */
static size_t list_token_choices(tt_sampler *sampler, const float *scores, token_choice *best) {
    float penalty = (float)sampler->options->repetition_penalty;
    size_t count = 0;
    for (int32_t id = 0; id < sampler->limit; id++) {
        if (sampler->allowed && !sampler->allowed[id])
            continue;
        token_choice choice = {id, scores[id], 1};
        if (isnan(choice.score))
            return 0;
        if (penalty > 0 && sampler->seen[id])
            choice.score = choice.score < 0 ? choice.score * penalty : choice.score / penalty;
        if (!count || choice.score > best->score)
            *best = choice;
        sampler->choices[count++] = choice;
    }
    return count;
}

static void swap_token_choices(token_choice *a, token_choice *b) {
    token_choice held = *a;
    *a = *b;
    *b = held;
}

/* Quickselect by weight. Gives the rank of the choice with which the weights of the best ones first
 * exceed `mass`. That choice is then at this index, and the better ones lie before it. */
static size_t select_by_weight(token_choice *choices, size_t count, double mass) {
    size_t low = 0, high = count;
    double above = 0; /* the weight of those before `low` */
    for (uint64_t round = 0; high - low > 1; round++) {
        token_choice *pivot = &choices[high - 1];
        swap_token_choices(&choices[low + (size_t)(tt_random_bits(0, round) % (high - low))],
                           pivot);
        size_t at = low;
        double better = above;
        for (size_t i = low; i < high - 1; i++) {
            if (ranks_before(&choices[i], pivot)) {
                better += choices[i].weight;
                swap_token_choices(&choices[i], &choices[at++]);
            }
        }
        swap_token_choices(&choices[at], pivot);
        if (better > mass) {
            high = at;
        } else if (better + choices[at].weight > mass || at + 1 == high) {
            return at;
        } else {
            above = better + choices[at].weight;
            low = at + 1;
        }
    }
    return low;
}

static double total_weight(const token_choice *choices, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += choices[i].weight;
    return total;
}

int32_t tt_sampler_draw(tt_sampler *sampler, const float *scores, uint64_t position) {
    const ttrain_generate_options *options = sampler->options;
    token_choice *choices = sampler->choices, best = {0};
    size_t count = list_token_choices(sampler, scores, &best);
    if (!count || !isfinite(best.score))
        return -1;
    if (options->temperature == 0)
        return best.id;
    if (options->top_k && options->top_k < (int64_t)count)
        count = select_by_weight(choices, count, (double)options->top_k - 1) + 1;
    for (size_t i = 0; i < count; i++)
        choices[i].weight = tt_likeliest_power(
            &sampler->powers, ((double)choices[i].score - best.score) / options->temperature);
    if (options->top_p > 0 && options->top_p < 1) { /* to reach that share is enough */
        double share = options->top_p * (1 - DBL_EPSILON);
        count = select_by_weight(choices, count, share * total_weight(choices, count)) + 1;
    }
    uint64_t key = tt_random_bits(tt_random_name_key("generated text"), options->seed);
    double drawn = tt_random_uniform(key, position) * total_weight(choices, count);
    return choices[select_by_weight(choices, count, drawn)].id;
}
