/* Times tt_gemm on the native kernels and on OpenBLAS, in alternation, beside the FMA ceiling.
 * With --bits it times the integer products instead. */
#include "ceiling.h"

#include "base/clock.h"
#include "base/size.h"
#include "compute/gemm.h"
#include "compute/quantized.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: bench-products [--threads N] [--isa NAME] [--seconds S] [--form NN|NT|TN] [--json]\n"
    "                      [--bits 8|4] [--ceiling | MxNxK...]\n"
    "  --bits     time each variant of the integer products, on weights beyond the caches\n"
    "  --seconds  for each shape and form, both back ends together (default: 0.1)\n"
    "  --ceiling  measure only the FMA ceiling\n";

static const char *const usual_shapes[] = {
    "1x256x784",   "1x2000x128",  "1x1024x1024", "4x512x512",      "16x256x256",     "37x177x44",
    "32x1024x256", "64x256x784",  "256x784x64",  "768x512x128",    "4096x20x180",    "64x64x64",
    "128x128x128", "256x256x256", "512x512x512", "1024x1024x1024", "2048x2048x2048", NULL};

/* Whether A and B are stored transposed. */
static const char *const forms[] = {"NN", "NT", "TN"};

enum { NATIVE, OPENBLAS, BACK_ENDS };
enum { LEAST_TURNS = 3, LONGEST_SIDE = 16384 };
static const double TURN_SECONDS = 0.001;

typedef struct {
    int threads, bits;
    const char *isa, *form;
    double seconds;
    bool json, only_ceiling;
    const char *const *shapes;
    double ceiling; /* GFLOP/s of one core */
    tt_compute back_ends[BACK_ENDS];
} benchmark;

static _Noreturn void give_up(int status, const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(status);
}

static double read_number(const char *text, char follower, double most, const char **rest) {
    char *end = NULL;
    double number = strtod(text, &end);
    if (*end != follower || !(number > 0 && number <= most))
        give_up(2, usage);
    if (rest)
        *rest = end + 1;
    return number;
}

static benchmark read_arguments(int count, char **arguments) {
    static const struct option options[] = {
        {"threads", required_argument, NULL, 't'}, {"isa", required_argument, NULL, 'i'},
        {"seconds", required_argument, NULL, 's'}, {"form", required_argument, NULL, 'f'},
        {"bits", required_argument, NULL, 'b'},    {"json", no_argument, NULL, 'j'},
        {"ceiling", no_argument, NULL, 'c'},       {0}};
    benchmark run = {.threads = 1, .seconds = 0.1};
    for (int option; (option = getopt_long(count, arguments, "", options, NULL)) != -1;) {
        if (option == 't')
            run.threads = (int)ceil(read_number(optarg, 0, TT_MAX_THREADS, NULL));
        else if (option == 's')
            run.seconds = read_number(optarg, 0, INFINITY, NULL);
        else if (option == 'i')
            run.isa = optarg;
        else if (option == 'f')
            run.form = optarg;
        else if (option == 'b' && (strcmp(optarg, "8") == 0 || strcmp(optarg, "4") == 0))
            run.bits = optarg[0] - '0';
        else if (option == 'j')
            run.json = true;
        else if (option == 'c')
            run.only_ceiling = true;
        else
            give_up(2, usage);
    }
    bool known = !run.form;
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        known = known || strcmp(run.form, forms[i]) == 0;
    if (!known)
        give_up(2, usage);
    run.shapes = optind < count ? (const char *const *)arguments + optind : usual_shapes;
    return run;
}

static float *filled_floats(size_t count) {
    void *memory = NULL;
    if (posix_memalign(&memory, TT_ALIGNMENT, (count + 1) * sizeof(float)) != 0)
        give_up(1, "out of memory");
    float *floats = memory;
    for (size_t i = 0; i < count; i++)
        floats[i] = (float)(i % 251) / 251 - 0.5F;
    return floats;
}

static tt_matrix stored_as(char form, const float *data, size_t rows, size_t columns) {
    return form == 'N' ? (tt_matrix){data, columns, 1} : (tt_matrix){data, 1, rows};
}

/* Seconds for one product, as the mean of a turn. */
static double take_turn(const tt_compute *compute, const tt_gemm_problem *problem, void *scratch) {
    size_t calls = 0;
    double start = tt_seconds(), elapsed = 0;
    for (size_t burst = 1; elapsed < TURN_SECONDS; burst = calls) {
        for (size_t i = 0; i < burst; i++)
            tt_gemm(compute, problem, scratch);
        calls += burst;
        elapsed = tt_seconds() - start;
    }
    return elapsed / (double)calls;
}

/* GFLOP/s in each back end's fastest turn. */
static void time_product(const benchmark *run, tt_gemm_problem problem, const char *form,
                         double gflops[BACK_ENDS]) {
    size_t m = problem.m, n = problem.n, k = problem.k, scratch_bytes = 0;
    for (int i = 0; i < BACK_ENDS; i++)
        scratch_bytes = TT_MAX(scratch_bytes, tt_gemm_scratch(&run->back_ends[i], m, n, k));
    float *a = filled_floats(m * k), *b = filled_floats(k * n), *c = filled_floats(m * n);
    float *scratch = filled_floats(scratch_bytes / sizeof(float));
    problem.a = stored_as(form[0], a, m, k);
    problem.b = stored_as(form[1], b, k, n);
    problem.c = c;
    problem.c_step = n;
    double flops = 2.0 * (double)m * (double)n * (double)k, end = tt_seconds() + run->seconds;
    for (int turn = 0; turn < LEAST_TURNS || tt_seconds() < end; turn++)
        for (int i = 0; i < BACK_ENDS; i++)
            gflops[i] =
                fmax(gflops[i], flops / take_turn(&run->back_ends[i], &problem, scratch) * 1e-9);
    free(a);
    free(b);
    free(c);
    free(scratch);
}

static tt_gemm_problem read_shape(const char *shape) {
    const char *rest = shape;
    tt_gemm_problem problem = {0};
    problem.m = (size_t)ceil(read_number(rest, 'x', LONGEST_SIDE, &rest));
    problem.n = (size_t)ceil(read_number(rest, 'x', LONGEST_SIDE, &rest));
    problem.k = (size_t)ceil(read_number(rest, 0, LONGEST_SIDE, NULL));
    return problem;
}

static void report_shape(const benchmark *run, const char *shape) {
    tt_gemm_problem problem = read_shape(shape);
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        if (run->form && strcmp(run->form, forms[i]) != 0)
            continue;
        double gflops[BACK_ENDS] = {0};
        time_product(run, problem, forms[i], gflops);
        if (run->json)
            printf("{\"event\":\"product\",\"m\":%zu,\"n\":%zu,\"k\":%zu,\"form\":\"%s\","
                   "\"native_gflops\":%.3f,\"openblas_gflops\":%.3f}\n",
                   problem.m, problem.n, problem.k, forms[i], gflops[NATIVE], gflops[OPENBLAS]);
        else
            printf("%-16s %-4s %8.1f %8.1f %6.2f %7.0f%%\n", shape, forms[i], gflops[NATIVE],
                   gflops[OPENBLAS], gflops[NATIVE] / gflops[OPENBLAS],
                   100 * gflops[NATIVE] / (run->ceiling * run->threads));
        fflush(stdout);
    }
}

static void report_products(benchmark *run) {
    /* These would force OpenBLAS's choice of kernel. */
    unsetenv("OPENBLAS_CORETYPE");
    unsetenv("OPENBLAS_L2_SIZE");
    tt_error error;
    const tt_backend *blas = tt_openblas_open(run->threads, &error);
    if (!blas)
        give_up(1, error.message);
    /* One pool serves both, so that neither has the other's idle workers spinning beside it. */
    run->back_ends[OPENBLAS] = run->back_ends[NATIVE];
    run->back_ends[OPENBLAS].backend = blas;
    if (run->json)
        printf("{\"event\":\"openblas\",\"config\":\"%s\"}\n", blas->describe_library());
    else
        printf("%s\nGFLOP/s on %d threads\n%-16s %-4s %8s %8s %6s %8s\n", blas->describe_library(),
               run->threads, "m x n x k", "form", "native", "OpenBLAS", "ratio", "ceiling");
    for (size_t i = 0; run->shapes[i]; i++)
        report_shape(run, run->shapes[i]);
    blas->close(blas);
}

/* Seconds for one product in the fastest turn. Each call reads the next copy of the weight. */
static double time_integers(const benchmark *run, const tt_compute *compute,
                            tt_quantized_problem problem, size_t copies, size_t bytes) {
    const char *first = problem.weight.data;
    float *scratch = filled_floats(tt_quantized_scratch(compute, &problem) / sizeof(float));
    double best = INFINITY, end = tt_seconds() + run->seconds;
    for (size_t turn = 0, copy = 0; turn < LEAST_TURNS || tt_seconds() < end; turn++) {
        double start = tt_seconds();
        size_t calls = 0;
        for (; tt_seconds() < start + TURN_SECONDS; calls++) {
            problem.weight.data = first + copy++ % copies * bytes;
            tt_quantized_multiply(compute, &problem, scratch);
        }
        best = fmin(best, (tt_seconds() - start) / (double)calls);
    }
    free(scratch);
    return best;
}

/* The time does not depend on the weights' values, so floats' bytes stand for them. */
static void report_integer_shape(const benchmark *run, const char *shape) {
    enum { BEYOND_CACHES = 128 << 20 };
    tt_gemm_problem size = read_shape(shape);
    size_t bytes = (size_t)tt_quantized_size(size.n, size.k, run->bits);
    size_t copies = tt_divide_up(BEYOND_CACHES, bytes), floats = size.m * TT_MAX(size.n, size.k);
    float *weights = filled_floats(copies * bytes / sizeof(float));
    float *x = filled_floats(floats), *y = filled_floats(floats);
    tt_compute compute = run->back_ends[NATIVE];
    for (size_t i = 0; (compute.integer = tt_integer_usable(i / 2)); i++) {
        if (strcmp(compute.integer->isa, run->back_ends[NATIVE].integer->isa) != 0)
            continue;
        tt_quantized_problem problem = {
            {weights, size.n, size.k, run->bits}, i % 2, size.m, x, .y = y};
        double rate = 1e-9 / time_integers(run, &compute, problem, copies, bytes);
        double gops = 2.0 * (double)size.m * (double)size.n * (double)size.k * rate;
        const char *form = problem.backward ? "backward" : "forward";
        if (run->json)
            printf("{\"event\":\"integer_product\",\"m\":%zu,\"n\":%zu,\"k\":%zu,\"form\":\"%s\","
                   "\"variant\":\"%s\",\"gops\":%.3f}\n",
                   size.m, size.n, size.k, form, compute.integer->name, gops);
        else
            printf("%-16s %-8s %-8s %7.1f GOP/s, %4.2f times the FMA ceiling, %5.1f GB/s\n", shape,
                   form, compute.integer->name, gops, gops / (run->ceiling * run->threads),
                   (double)bytes * rate);
    }
    free(weights);
    free(x);
    free(y);
}

int main(int count, char **arguments) {
    benchmark run = read_arguments(count, arguments);
    tt_compute *native = &run.back_ends[NATIVE];
    tt_error error;
    if (!tt_compute_open(native, run.threads, run.isa, "native", &error))
        give_up(1, error.message);
    tt_pool_join(native->pool);
    const char *isa = native->kernels->isa;
    run.ceiling = measure_ceiling(isa);
    if (run.json)
        printf("{\"event\":\"ceiling\",\"isa\":\"%s\",\"gflops\":%.3f}\n", isa, run.ceiling);
    else
        printf("FMA ceiling of one core with %s: %.1f GFLOP/s\n", isa, run.ceiling);
    for (size_t i = 0; run.bits && !run.only_ceiling && run.shapes[i]; i++)
        report_integer_shape(&run, run.shapes[i]);
    if (!run.bits && !run.only_ceiling)
        report_products(&run);
    tt_compute_close(native);
    return 0;
}
