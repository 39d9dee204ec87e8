/* tt_gemm against plain loops that sum in the order it promises, bit for bit. */
#include "base/arena.h"
#include "compute/gemm.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TRANSPOSE_A = 1,
    TRANSPOSE_B = 2,
    ACCUMULATE = 4,
    FINISH = 8, /* a bias and every stage of the epilogue */
    PREPACK = 16,
    SPREAD = 32 /* no step is 1 */
};

static const size_t shapes[][3] = {
    {1, 1, 1},     {1, 177, 37},  {2, 300, 270}, {4, 44, 16},     {5, 9, 0},
    {7, 1, 20},    {37, 20, 44},  {8, 64, 33},   {13, 120, 5},    {44, 177, 1},
    {20, 37, 2},   {64, 10, 128}, {9, 530, 130}, {270, 35, 67},   {23, 50, 600},
    {3, 5, 4400},  {9, 17, 4097}, {1, 40, 4200}, {101, 130, 270}, {50, 330, 260},
    {400, 70, 19}, {37, 8, 530},  {16, 3, 32},   {7, 5, 4100},    {11, 1100, 8},
};

static float *random_floats(size_t count, uint32_t seed) {
    float *floats = malloc(TT_MAX(count, 1) * sizeof *floats);
    cr_assert(floats != NULL);
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        floats[i] = (float)(seed >> 8) / 0x1p23F - 1;
    }
    return floats;
}

/* Ends at its last element, so that a sanitizer sees any read beyond that. */
static tt_matrix random_matrix(size_t rows, size_t columns, bool transposed, bool spread) {
    size_t inner = spread ? 2 : 1, outer = ((transposed ? rows : columns) + 3) * inner;
    tt_matrix matrix = {NULL, transposed ? inner : outer, transposed ? outer : inner};
    size_t last = (TT_MAX(rows, 1) - 1) * matrix.row_step;
    last += (TT_MAX(columns, 1) - 1) * matrix.column_step;
    matrix.data = random_floats(last + 1, (uint32_t)(rows * 1000 + columns));
    return matrix;
}

/* The portable kernels round the product too. */
static float chain(const tt_gemm_problem *p, size_t m, size_t n, size_t first, size_t end,
                   size_t step, float sum, bool fused) {
    for (size_t k = first; k < end; k += step) {
        float a = *tt_matrix_from(p->a, m, k).data, b = *tt_matrix_from(p->b, k, n).data;
        sum = fused ? fmaf(a, b, sum) : a * b + sum;
    }
    return sum;
}

static float promised_sum(const tt_gemm_problem *p, size_t m, size_t n, float start, bool fused) {
    if (p->m <= TT_GEMM_DOT_ROWS && p->a.column_step == 1 && p->b.row_step == 1 && !p->packed_b) {
        float lanes[16];
        for (size_t lane = 0; lane < 16; lane++)
            lanes[lane] = chain(p, m, n, lane, p->k, 16, 0, fused);
        for (size_t half = 8; half > 0; half /= 2)
            for (size_t lane = 0; lane < half; lane++)
                lanes[lane] += lanes[lane + half];
        return lanes[0] + start;
    }
    size_t length = p->k > TT_GEMM_LONGEST_CHAIN ? TT_GEMM_SHORT_CHAIN : p->k;
    float sum = chain(p, m, n, 0, length, 1, start, fused);
    for (size_t k = length; k < p->k; k += length)
        sum += chain(p, m, n, k, TT_MIN(k + length, p->k), 1, 0, fused);
    return sum;
}

static void promised_result(const tt_gemm_problem *p, float *c, bool fused) {
    for (size_t m = 0; m < p->m; m++) {
        for (size_t n = 0, at = m * p->c_step; n < p->n; n++, at++) {
            c[at] = promised_sum(p, m, n, p->accumulate ? c[at] : 0, fused);
            if (!p->bias)
                continue;
            const tt_epilogue *stages = &p->epilogue;
            float y = c[at] + p->bias[n] + stages->addend[at], gate = stages->gate[at];
            y = fminf(stages->high, fmaxf(stages->low, y));
            c[at] = stages->low < gate && gate < stages->high ? y : 0;
        }
    }
}

static void *allocate(size_t bytes) {
    tt_error error;
    void *memory = tt_allocate_aligned(bytes, &error);
    cr_assert(memory != NULL);
    return memset(memory, 0xff, bytes);
}

/* The gaps between the rows of C are compared too: they must stay as they were. */
static void check_product(const tt_compute computes[3], const size_t shape[3], unsigned flags) {
    size_t m = shape[0], n = shape[1], k = shape[2], step = n + 2, size = (m - 1) * step + n;
    float *bias = random_floats(n, 1), *operand = random_floats(size + 1, 2);
    float *expected = random_floats(size, 3);
    float *packed = allocate(tt_gemm_packed_size(computes, k, n));
    tt_gemm_problem p = {m,
                         n,
                         k,
                         random_matrix(m, k, flags & TRANSPOSE_A, flags & SPREAD),
                         random_matrix(k, n, flags & TRANSPOSE_B, flags & SPREAD),
                         .packed_b = flags & PREPACK ? packed : NULL,
                         .c_step = step,
                         .accumulate = flags & ACCUMULATE};
    if (flags & FINISH) {
        p.bias = bias;
        p.epilogue = (tt_epilogue){operand, true, operand + 1, -0.75F, 9};
    }
    tt_gemm_pack(computes, p.b, k, n, packed);
    promised_result(&p, expected, computes->kernels != &tt_kernels_portable);

    float tolerance = computes->backend != &tt_backend_native ? 1e-5F * sqrtf((float)k) : 0;
    for (const tt_compute *compute = computes; compute < computes + 3; compute++) {
        void *scratch = allocate(tt_gemm_scratch(compute, m, n, k));
        p.c = random_floats(size, 3);
        tt_gemm(compute, &p, scratch);
        size_t i = 0;
        while (i < size && fabsf(p.c[i] - expected[i]) <= tolerance)
            i++;
        cr_assert(i == size, "%s, %d threads, %zu x %zu x %zu, flags %u: [%zu] is %a, not %a",
                  compute->kernels->isa, compute->threads, m, n, k, flags, i, p.c[i], expected[i]);
        free(p.c);
        free(scratch);
    }
    void *all[] = {bias, operand, expected, packed, (void *)p.a.data, (void *)p.b.data};
    for (size_t i = 0; i < TT_COUNT(all); i++)
        free(all[i]);
}

static void check_back_end(const char *isa, const char *gemm) {
    static const unsigned variants[] = {0, FINISH, ACCUMULATE | FINISH, PREPACK | FINISH};
    tt_compute computes[3];
    tt_error error;
    for (int i = 0; i < 3; i++)
        cr_assert(tt_compute_open(&computes[i], i + 1, isa, gemm, &error), "%s", error.message);
    for (size_t s = 0; s < TT_COUNT(shapes); s++) {
        for (unsigned flags = 0; flags <= (TRANSPOSE_A | TRANSPOSE_B); flags++)
            for (size_t v = 0; v < TT_COUNT(variants); v++)
                check_product(computes, shapes[s], flags | variants[v]);
        check_product(computes, shapes[s], SPREAD);
    }
    for (int i = 0; i < 3; i++)
        tt_compute_close(&computes[i]);
}

Test(gemm, sums_in_the_promised_order_at_any_thread_count) {
    for (size_t i = 0; tt_kernels_usable(i); i++)
        check_back_end(tt_kernels_usable(i)->isa, "native");
}

/* Plain loops would take too long here. A packed B takes the way that they have checked. */
Test(gemm, a_large_transposed_a_keeps_the_order) {
    size_t m = 1031, n = 1045, k = 1027, size = m * n;
    float *operand = random_floats(size + 1, 2), *expected = random_floats(size, 3);
    tt_gemm_problem p = {m,
                         n,
                         k,
                         random_matrix(m, k, true, false),
                         random_matrix(k, n, false, false),
                         .c_step = n,
                         .accumulate = true,
                         .bias = operand,
                         .epilogue = {operand, true, operand + 1, -0.75F, 9}};
    for (int threads = 1; threads <= 3; threads++) {
        tt_compute compute;
        tt_error error;
        cr_assert(tt_compute_open(&compute, threads, NULL, "native", &error));
        void *scratch = allocate(tt_gemm_scratch(&compute, m, n, k));
        if (threads == 1) {
            float *packed = allocate(tt_gemm_packed_size(&compute, k, n));
            tt_gemm_pack(&compute, p.b, k, n, packed);
            tt_gemm_problem reference = p;
            reference.packed_b = packed;
            reference.c = expected;
            tt_gemm(&compute, &reference, scratch);
            free(packed);
        }
        p.c = random_floats(size, 3);
        tt_gemm(&compute, &p, scratch);
        size_t i = 0;
        while (i < size && p.c[i] == expected[i])
            i++;
        cr_assert(i == size, "%d threads: [%zu] differs", threads, i);
        free(p.c);
        free(scratch);
        tt_compute_close(&compute);
    }
    void *all[] = {operand, expected, (void *)p.a.data, (void *)p.b.data};
    for (size_t i = 0; i < TT_COUNT(all); i++)
        free(all[i]);
}

Test(gemm, openblas_agrees_or_says_how_to_get_it) {
    tt_compute compute;
    tt_error error;
    if (!tt_compute_open(&compute, 1, NULL, "openblas", &error)) {
        cr_assert(error.status == TTRAIN_ERROR_UNSUPPORTED, "%s", error.message);
        cr_assert(strstr(error.message, "native back end") != NULL);
        cr_skip_test("%s", error.message);
    }
    cr_assert(strcmp(tt_compute_gemm_name(&compute), "openblas") == 0);
    tt_compute_close(&compute);
    check_back_end(NULL, "openblas");
}

Test(gemm, a_mistyped_back_end_gets_a_suggestion) {
    tt_compute compute;
    tt_error error;
    cr_assert(!tt_compute_open(&compute, 1, NULL, "openblass", &error));
    cr_assert(error.status == TTRAIN_ERROR_USAGE);
    cr_assert(strstr(error.message, "did you mean \"openblas\"?") != NULL, "%s", error.message);
}

static float sum_of_tenths(size_t rows) {
    tt_compute compute;
    tt_error error;
    cr_assert(tt_compute_open(&compute, 2, NULL, "native", &error));
    float *x = allocate(rows * sizeof *x), sum;
    for (size_t i = 0; i < rows; i++)
        x[i] = 0.1F;
    void *scratch = allocate(tt_sum_rows_scratch(rows, 1));
    tt_sum_rows(&compute, &sum, x, rows, 1, scratch);
    free(scratch);
    free(x);
    tt_compute_close(&compute);
    return sum;
}

/* One chain over these would be off by 0.001, and by more than 1%. */
Test(gemm, a_sum_of_many_rows_stays_accurate) {
    cr_assert(fabsf(sum_of_tenths(1000) - 100) < 0.0002F);
    cr_assert(fabsf(sum_of_tenths(3000000) - 300000) < 10);
}
