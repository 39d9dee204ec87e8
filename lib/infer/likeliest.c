#include "infer/likeliest.h"

#include "base/scalar_math.h"

#include <math.h>
#include <string.h>

/* The table holds exp(-i / 64). A smaller power than its last is lost in a sum of at least 1. */
enum { POWER_STEPS_IN_ONE = 64, POWER_COUNT = 4096 };

enum { SCORE_BLOCK = 64 };

bool tt_likeliest_create(tt_likeliest *likeliest, size_t classes, size_t top, const bool *barred,
                         tt_arena *arena, tt_error *error) {
    *likeliest = (tt_likeliest){classes, top, barred, NULL};
    if (classes < SCORE_BLOCK)
        return true;
    likeliest->powers = tt_arena_allocate(arena, POWER_COUNT, sizeof(double), error);
    for (int i = 0; likeliest->powers && i < POWER_COUNT; i++)
        likeliest->powers[i] = tt_exp(-(double)i / POWER_STEPS_IN_ONE);
    return likeliest->powers != NULL;
}

/* Has a fixed length and no branch, so that it compiles to vector instructions. */
static bool block_exceeds(const float *scores, float bound) {
    int exceeds = 0;
    for (size_t i = 0; i < SCORE_BLOCK; i++)
        exceeds |= -(scores[i] > bound);
    return exceeds;
}

/* `best` has `count` classes, and space for one more. */
static void insert_best_class(const float *scores, size_t class, int32_t *best, size_t count) {
    size_t place = 0;
    for (size_t end = count; place < end;) {
        size_t middle = (place + end) / 2;
        if (scores[class] > scores[best[middle]])
            end = middle;
        else
            place = middle + 1;
    }
    memmove(best + place + 1, best + place, (count - place) * sizeof *best);
    best[place] = (int32_t) class;
}

/* Returns the greatest score, which may be a barred class's. */
static float list_best_classes(const tt_likeliest *likeliest, const float *scores, int32_t *best) {
    size_t count = 0, top = likeliest->top;
    float greatest = -INFINITY;
    for (size_t first = 0; first < likeliest->classes; first += SCORE_BLOCK) {
        size_t end = TT_MIN(first + SCORE_BLOCK, likeliest->classes);
        if (count == top && end - first == SCORE_BLOCK &&
            !block_exceeds(scores + first, scores[best[top - 1]]))
            continue;
        for (size_t i = first; i < end; i++) {
            greatest = scores[i] > greatest ? scores[i] : greatest;
            if (likeliest->barred[i] || (count == top && !(scores[i] > scores[best[top - 1]])))
                continue;
            count += count < top;
            insert_best_class(scores, i, best, count - 1);
        }
    }
    for (; count < top; count++)
        best[count] = -1;
    return greatest;
}

static inline double exp_near_zero(double x) {
    return 1 + x * (1 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120)))));
}

double tt_likeliest_power(const tt_likeliest *likeliest, double x) {
    if (!likeliest->powers)
        return tt_exp(x);
    double step = 0.5 - x * POWER_STEPS_IN_ONE;
    if (!(step < POWER_COUNT))
        return 0;
    return likeliest->powers[(int)step] * exp_near_zero(x + (int)step / (double)POWER_STEPS_IN_ONE);
}

/* Adds exp(score - greatest) for a block, each as a power from the table times a short series, and
 * as exact as tt_exp. The first two loops compile to vector instructions. */
static double add_block_of_powers(const double *powers, const float *scores, double greatest,
                                  double sum) {
    const double rounder = 0x1.8p52 / POWER_STEPS_IN_ONE; /* adding it rounds to a step */
    const float least = (float)(greatest - (POWER_COUNT - 1) / (double)POWER_STEPS_IN_ONE + 1);
    float raised[SCORE_BLOCK];
    double steps[SCORE_BLOCK], series[SCORE_BLOCK];
    for (size_t i = 0; i < SCORE_BLOCK; i++)
        raised[i] = scores[i] < least ? least : scores[i];
    for (size_t i = 0; i < SCORE_BLOCK; i++) {
        double below = greatest - raised[i];
        steps[i] = below + rounder;
        series[i] = exp_near_zero((steps[i] - rounder) - below);
    }
    for (size_t i = 0; i < SCORE_BLOCK; i++) {
        uint64_t bits;
        memcpy(&bits, &steps[i], sizeof bits);
        sum += powers[bits % POWER_COUNT] * series[i];
    }
    return sum;
}

static double sum_of_powers(const tt_likeliest *likeliest, const float *scores, double greatest) {
    /* Past this, floats lie too far apart to mark the table's end. */
    bool uses_table = likeliest->powers && fabs(greatest) < 0x1p20;
    double sum = 0;
    size_t i = 0;
    for (; uses_table && i + SCORE_BLOCK <= likeliest->classes; i += SCORE_BLOCK)
        sum = add_block_of_powers(likeliest->powers, scores + i, greatest, sum);
    for (; i < likeliest->classes; i++)
        sum += tt_exp(scores[i] - greatest);
    return sum;
}

void tt_likeliest_find(const tt_likeliest *likeliest, const float *scores, int32_t *best,
                       double *probabilities) {
    double greatest = list_best_classes(likeliest, scores, best);
    double total = greatest + tt_log(sum_of_powers(likeliest, scores, greatest));
    for (size_t i = 0; i < likeliest->top; i++)
        probabilities[i] = best[i] < 0 ? 0 : tt_exp(scores[best[i]] - total);
}
