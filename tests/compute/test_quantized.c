#include "base/arena.h"
#include "base/random.h"
#include "base/size.h"
#include "compute/quantized.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Rows, outputs and inputs. */
static const size_t shapes[][3] = {{1, 1, 1},    {2, 64, 64},  {7, 37, 130},  {13, 200, 45},
                                   {3, 70, 600}, {9, 330, 64}, {301, 65, 20}, {25, 128, 321}};

typedef struct {
    tt_compute compute;
    tt_quantized_problem problem;
    size_t k, n;
    float *w, *x;
    const float *gains;
    void *stored;
} product;

static void *allocate(size_t bytes) {
    tt_error error;
    void *memory = tt_allocate_aligned(bytes, &error);
    cr_assert(memory);
    return memset(memory, 0xff, bytes);
}

static float *random_floats(size_t count, uint64_t key) {
    float *x = allocate(count * sizeof *x);
    for (size_t i = 0; i < count; i++)
        x[i] = (float)((int)(tt_random_bits(key, i) % 2001) - 1000) / 1024;
    return x;
}

static size_t stored_bytes(const product *p) {
    const tt_quantized *weight = &p->problem.weight;
    return (size_t)tt_quantized_size(weight->out, weight->in, weight->bits);
}

static void quantize(product *p) {
    size_t out = p->problem.weight.out, in = p->problem.weight.in;
    int bits = p->problem.weight.bits;
    double *sums = memset(allocate(in * sizeof *sums), 0, in * sizeof *sums);
    tt_quantize_measure(sums, p->w, out, in);
    tt_quantize_head(p->stored, sums, p->gains, in, bits);
    tt_quantize_bands(&p->compute, (char *)p->stored + tt_quantized_size(0, in, bits), p->stored,
                      p->w, out, in, bits);
    free(sums);
}

/* `form` counts through both widths and both directions. */
static product open_product(const size_t shape[3], size_t form, size_t variant, int threads) {
    product p = {.problem = {.weight = {NULL, shape[1], shape[2], form % 2 ? 4 : 8},
                             .backward = form / 2 % 2,
                             .rows = shape[0]}};
    tt_error error;
    cr_assert(tt_compute_open(&p.compute, threads, NULL, "native", &error));
    p.compute.integer = tt_integer_usable(variant);
    p.k = shape[p.problem.backward ? 1 : 2];
    p.n = shape[p.problem.backward ? 2 : 1];
    p.w = random_floats(p.k * p.n, 1);
    p.problem.x = p.x = random_floats(shape[0] * p.k, 2);
    p.problem.y = random_floats(shape[0] * p.n, 3);
    p.problem.weight.data = p.stored = allocate(stored_bytes(&p));
    quantize(&p);
    return p;
}

static void close_product(product *p) {
    tt_compute_close(&p->compute);
    void *all[] = {p->w, p->x, p->problem.y, p->stored};
    for (size_t i = 0; i < TT_COUNT(all); i++)
        free(all[i]);
}

static void multiply(const product *p) {
    void *scratch = allocate(tt_quantized_scratch(&p->compute, &p->problem));
    tt_quantized_multiply(&p->compute, &p->problem, scratch);
    free(scratch);
}

static bool same_floats(const float *a, const float *b, size_t count) {
    return memcmp((const void *)a, (const void *)b, count * sizeof *a) == 0;
}

/* The error of y against a plain product with `w`, as a part of what random signs would sum to
 * over whole blocks. */
static double product_error(const product *p, const float *w) {
    double error = 0, size = 0;
    for (size_t i = 0; i < p->problem.rows * p->n; i++) {
        double sum = 0;
        for (size_t k = 0, column = i % p->n; k < p->k; k++) {
            double term = (double)p->x[i / p->n * p->k + k] *
                          w[p->problem.backward ? k * p->n + column : column * p->k + k];
            sum += term;
            size += term * term;
        }
        error += (p->problem.y[i] - sum) * (p->problem.y[i] - sum);
    }
    return sqrt(error / size * (double)p->k / (double)tt_round_up(p->k, TT_BLOCK));
}

/* Rounding a normal to 8 bits loses under 1% of it, and to 4 bits just under 10%. */
Test(quantized, products_are_close_to_plain_ones) {
    for (size_t i = 0; i < 4 * TT_COUNT(shapes); i++) {
        product p = open_product(shapes[i / 4], i, 0, 1);
        const tt_quantized *weight = &p.problem.weight;
        multiply(&p);
        double error = product_error(&p, p.w);
        cr_expect(error < (weight->bits == 8 ? 0.013 : 0.11), "case %zu: %g", i, error);
        for (size_t row = 0; row < weight->out; row++)
            tt_quantized_row(&p.compute, p.w + row * weight->in, weight, row);
        error = product_error(&p, p.w);
        cr_expect(error < 0.009, "case %zu, against the rows read back: %g", i, error);
        close_product(&p);
    }
}

/* Without the rotation, the other inputs of the outlier's group would round to almost nothing. */
Test(quantized, an_outlier_leaves_its_neighbours_their_digits) {
    for (size_t form = 0; form < 4; form += 2) {
        product p = open_product((size_t[]){8, 256, 256}, form, 0, 1);
        for (size_t i = 0; i < p.n; i++)
            p.w[p.problem.backward ? 5 * p.n + i : i * p.k + 5] /= 200;
        for (size_t row = 0; row < p.problem.rows; row++)
            p.x[row * p.k + 5] = 100;
        quantize(&p);
        multiply(&p);
        double error = product_error(&p, p.w);
        cr_expect(error < 0.12, "form %zu: %g", form, error);
        close_product(&p);
    }
}

Test(quantized, gains_keep_the_weights_of_large_inputs_precise) {
    for (size_t form = 0; form < 2; form++) {
        product p = open_product((size_t[]){8, 128, 128}, form, 0, 1);
        float gains[128];
        for (size_t i = 0; i < p.k; i++)
            gains[i] = i % 50 == 7 ? -40 : 1;
        for (size_t i = 0; i < p.problem.rows * p.k; i++)
            p.x[i] *= gains[i % p.k];
        multiply(&p);
        double without = product_error(&p, p.w);
        p.gains = gains;
        quantize(&p);
        multiply(&p);
        cr_expect(product_error(&p, p.w) < without / 2, "form %zu", form);
        close_product(&p);
    }
}

static uint64_t digest(uint64_t key, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        key = tt_random_bits(key, ((const uint8_t *)data)[i]);
    return key;
}

/* The digests tie other CPUs to this one. If the first changes, so must TT_QUANTIZED_VERSION. */
Test(quantized, every_variant_has_the_same_bits) {
    for (size_t variant = 0; tt_integer_usable(variant); variant++) {
        uint64_t weights = 0, results = 0;
        for (size_t i = 0; i < 4 * TT_COUNT(shapes); i++) {
            product p = open_product(shapes[i / 4], i, variant, 1 + (int)((variant + i) % 3));
            multiply(&p);
            tt_quantized_row(&p.compute, p.w, &p.problem.weight, p.problem.weight.out - 1);
            weights = digest(weights, p.stored, stored_bytes(&p));
            results = digest(results, p.problem.y, p.problem.rows * p.n * sizeof(float));
            results = digest(results, p.w, p.problem.weight.in * sizeof(float));
            close_product(&p);
        }
        cr_expect(weights == 0x52b4278fac1411b2 && results == 0x3e477a27dd4fe2b5,
                  "%s: %#llx and %#llx", tt_integer_usable(variant)->name,
                  (unsigned long long)weights, (unsigned long long)results);
    }
}

Test(quantized, every_count_of_threads_gives_a_lone_row_the_same_bits) {
    for (size_t form = 0; form < 4; form++) {
        uint64_t results[2];
        for (int i = 0; i < 2; i++) {
            product p = open_product((size_t[]){1, 330, 300}, form, 0, 1 + 2 * i);
            multiply(&p);
            results[i] = digest(0, p.problem.y, p.n * sizeof(float));
            close_product(&p);
        }
        cr_expect(results[0] == results[1], "form %zu", form);
    }
}

/* Every factor is 127 or -127, which is where a 16-bit sum would saturate. */
Test(quantized, the_largest_sums_are_exact) {
    enum { DEPTH = TT_GROUP_BLOCKS * TT_BLOCK, MOST_ROWS = 16 };
    static int8_t weights[DEPTH * TT_BLOCK], panel[DEPTH * TT_BLOCK], a[DEPTH * MOST_ROWS];
    static float sums[MOST_ROWS * TT_BLOCK];
    float ones[TT_BLOCK];
    for (size_t i = 0; i < TT_BLOCK; i++)
        ones[i] = 1;
    tt_squares squares = {weights, .step = TT_SQUARE, .count = TT_GROUP_BLOCKS};
    for (size_t run = 0; tt_integer_usable(run / 4); run++) {
        const tt_integer_kernels *kernels = tt_integer_usable(run / 4);
        int weight = run % 2 ? -127 : 127, input = run / 2 % 2 ? -127 : 127;
        float x[DEPTH] = {0};
        for (size_t i = 0; i < DEPTH; i += TT_BLOCK)
            x[i] = (float)input;
        tt_group_scale scales[MOST_ROWS];
        for (size_t r = 0; r < kernels->tile_rows; r++)
            scales[r] = kernels->enter(a, (int)r, x, DEPTH, &(tt_block_scales){.outer = ones});
        memset(weights, weight, sizeof weights);
        kernels->pack(panel, &squares, false);
        kernels->multiply_tile(sums, a, scales, panel, TT_GROUP_BLOCKS, true);
        kernels->multiply_row(sums, a, scales[0], &squares, true);
        for (size_t i = 0; i < kernels->tile_rows * TT_BLOCK; i++)
            cr_assert(sums[i] == (float)(weight * input * DEPTH), "%s: %g", kernels->name, sums[i]);
    }
}

Test(quantized, a_row_does_not_depend_on_the_others) {
    enum { ROWS = 15 };
    for (size_t run = 0; tt_integer_usable(run / 4); run++) {
        product all = open_product((size_t[]){ROWS, 70, 270}, run, run / 4, 2), part = all;
        multiply(&all);
        part.problem.y = allocate(ROWS * all.n * sizeof(float));
        for (size_t rows = 0; rows < ROWS; rows += 1 + rows / 3) {
            part.problem.rows = rows;
            part.problem.x = all.x + (ROWS - rows) * all.k;
            multiply(&part);
            cr_expect(
                same_floats(part.problem.y, all.problem.y + (ROWS - rows) * all.n, rows * all.n),
                "run %zu, %zu rows", run, rows);
            cr_expect(tt_quantized_scratch(&all.compute, &part.problem) <=
                      tt_quantized_scratch(&all.compute, &all.problem));
        }
        free(part.problem.y);
        close_product(&all);
    }
}

Test(quantized, bands_can_be_made_apart) {
    for (size_t form = 0; form < 2; form++) {
        product p = open_product((size_t[]){1, TT_QUANTIZED_BAND + 9, 100}, form, 0, 2);
        int bits = p.problem.weight.bits;
        size_t at = (size_t)tt_quantized_size(TT_QUANTIZED_BAND, 100, bits);
        void *last = allocate(stored_bytes(&p) - at);
        tt_quantize_bands(&p.compute, last, p.stored, p.w + TT_QUANTIZED_BAND * p.k, 9, 100, bits);
        cr_expect(memcmp(last, (char *)p.stored + at, stored_bytes(&p) - at) == 0);
        free(last);
        close_product(&p);
    }
}

Test(quantized, sums_are_accumulated_and_finished) {
    for (size_t i = 0; i < 4 * TT_COUNT(shapes); i += 2) {
        product plain = open_product(shapes[i / 4], i, 0, 1);
        product p = open_product(shapes[i / 4], i, 0, 2);
        size_t count = p.problem.rows * p.n;
        float *before = random_floats(count, 3), *addend = random_floats(count, 4);
        p.problem.accumulate = true;
        p.problem.bias = p.w;
        p.problem.epilogue = (tt_epilogue){addend, .clamps = true, .low = -1, .high = 2};
        multiply(&plain);
        multiply(&p);
        for (size_t j = 0; j < count; j++) {
            float sum = before[j] + plain.problem.y[j] + p.w[j % p.n] + addend[j];
            cr_assert(p.problem.y[j] == fminf(2, fmaxf(-1, sum)), "case %zu, element %zu", i, j);
        }
        free(before);
        free(addend);
        close_product(&plain);
        close_product(&p);
    }
}

Test(quantized, what_is_not_finite_stays_so) {
    for (size_t run = 0; tt_integer_usable(run / 8); run++) {
        product p = open_product((size_t[]){run / 4 % 2 ? 6 : 1, 70, 300}, run, run / 8, 1);
        const float faults[] = {NAN, INFINITY, -INFINITY};
        for (size_t i = 0; i < TT_COUNT(faults); i++) {
            p.x[i * (p.k - 1) / 2] = faults[i];
            multiply(&p);
            p.x[i * (p.k - 1) / 2] = 0;
            for (size_t j = 0; j < p.problem.rows * p.n; j++)
                cr_assert(j < p.n ? isnan(p.problem.y[j]) : isfinite(p.problem.y[j]),
                          "run %zu, element %zu", run, j);
        }
        p.w[0] = faults[run % TT_COUNT(faults)];
        quantize(&p);
        multiply(&p);
        cr_expect(isnan(p.problem.y[0]), "run %zu", run);
        cr_expect(p.problem.backward || isfinite(p.problem.y[1]), "run %zu", run);
        close_product(&p);
    }
}

Test(quantized, zeros_give_zeros_and_scales_carry_through) {
    for (size_t form = 0; form < 4; form++) {
        product p = open_product((size_t[]){3, 130, 70}, form, 0, 1);
        memset(p.w, 0, (TT_QUANTIZED_BAND + 1) * p.problem.weight.in * sizeof *p.w);
        for (size_t i = 0; i < p.k; i++) {
            p.x[p.k + i] = p.x[i] * 0x1p-40F;
            p.x[2 * p.k + i] = 0;
        }
        quantize(&p);
        multiply(&p);
        const float *y = p.problem.y;
        for (size_t i = 0; i < p.n; i++) {
            cr_assert((y[i] == 0) == (!p.problem.backward && i <= TT_QUANTIZED_BAND));
            cr_assert(y[p.n + i] == y[i] * 0x1p-40F && y[2 * p.n + i] == 0);
        }
        close_product(&p);
    }
}
