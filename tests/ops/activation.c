#include "ops/elementwise.h"
#include "ops/gated.h"
#include "ops/harness.h"

#include <float.h>

static double exact_unary(const tt_unary *unary, double x) {
    double hard = fmin(fmax(x + 3, 0), 6) / 6;
    switch (unary->function) {
    case TT_UNARY_LEAKY_RELU:
        return x > 0 ? x : unary->a * x;
    case TT_UNARY_ELU:
        return x > 0 ? x : unary->a * expm1(x);
    case TT_UNARY_GELU:
        return x * erfc(-x / sqrt(2)) / 2;
    case TT_UNARY_GELU_TANH:
        return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    case TT_UNARY_SILU:
        return x / (1 + exp(-x));
    case TT_UNARY_HARDSWISH:
        return x * hard;
    case TT_UNARY_HARDSIGMOID:
        return hard;
    case TT_UNARY_SIGMOID:
        return 1 / (1 + exp(-x));
    case TT_UNARY_TANH:
        return tanh(x);
    case TT_UNARY_SOFTPLUS:
        return unary->a * x > unary->b ? x : log1p(exp(unary->a * x)) / unary->a;
    case TT_UNARY_SQRT:
        return sqrt(x);
    case TT_UNARY_RSQRT:
        return 1 / sqrt(x);
    case TT_UNARY_EXP:
        return exp(x);
    case TT_UNARY_LOG:
        return log(x);
    case TT_UNARY_ABS:
        return fabs(x);
    default:
        return -x;
    }
}

static void unary_reference(const op_reference_call *call) {
    for (size_t i = 0; i < op_elements(call); i++)
        call->outputs[0][i] = exact_unary(call->attributes, call->inputs[0][i]);
    for (size_t i = 0; i < tt_value_elements(call->node->outputs[1]); i++) {
        double x = call->inputs[0][i], step = 1e-6;
        double rise =
            exact_unary(call->attributes, x + step) - exact_unary(call->attributes, x - step);
        call->outputs[1][i] = rise / (2 * step);
    }
}

#define KNOWN_CASE(function, a, count, x, y, derivative)        \
    OP_CASE(&tt_op_unary, NULL, (&(tt_unary){function, a, 20}), \
            .inputs = {GIVEN(VALUES x, count)}, .output = VALUES y, .gradient = VALUES derivative)

OP_FAMILY(unary) {
    for (tt_unary_function f = 0; f < TT_UNARY_COUNT; f++) {
        const tt_unary unary = {f, 0.5F, 2};
        if (f == TT_UNARY_SQRT || f == TT_UNARY_RSQRT || f == TT_UNARY_LOG)
            OP_CASE(&tt_op_unary, unary_reference, &unary, .inputs = {POSITIVE(3, 67)});
        else
            OP_CASE(&tt_op_unary, unary_reference, &unary, .inputs = {OFF_KINKS(6, 3, 67)});
    }
    const tt_unary gelu = {.function = TT_UNARY_GELU};
    OP_CASE(&tt_op_unary, unary_reference, &gelu, .inputs = {FLOATS(1)});
    OP_CASE(&tt_op_unary, unary_reference, &gelu, .inputs = {BETWEEN(-4, 4, 17001)});

    KNOWN_CASE(TT_UNARY_GELU, 0, 3, (-20, 0, 20), (0, 0, 20), (0, 0.5, 1));
    KNOWN_CASE(TT_UNARY_GELU_TANH, 0, 3, (-20, 0, 20), (0, 0, 20), (0, 0.5, 1));
    KNOWN_CASE(TT_UNARY_SILU, 0, 2, (-1000, 1000), (0, 1000), (0, 1));
    KNOWN_CASE(TT_UNARY_SOFTPLUS, 1, 2, (-1000, 1000), (0, 1000), (0, 1));
    KNOWN_CASE(TT_UNARY_SIGMOID, 0, 3, (-INFINITY, 0, INFINITY), (0, 0.5, 1), (0, 0.25, 0));
    KNOWN_CASE(TT_UNARY_TANH, 0, 3, (-INFINITY, 0, INFINITY), (-1, 0, 1), (0, 1, 0));
    KNOWN_CASE(TT_UNARY_ELU, 0.5F, 3, (-1000, 0, 1000), (-0.5, 0, 1000), (0, 0.5, 1));
    KNOWN_CASE(TT_UNARY_LEAKY_RELU, 0.25F, 2, (-4, 0), (-1, 0), (0.25, 0.25));
    KNOWN_CASE(TT_UNARY_HARDSWISH, 0, 2, (-3, 3), (0, 3), (0, 1));
    KNOWN_CASE(TT_UNARY_HARDSIGMOID, 0, 2, (-3, 3), (0, 1), (0, 0));
    KNOWN_CASE(TT_UNARY_ABS, 0, 3, (-2, 0, 2), (2, 0, 2), (-1, 0, 1));
}

static float apply_unary(const tt_kernels *kernels, const tt_unary *unary, float x) {
    kernels->activation->unary[unary->function](&x, &x, unary, 1);
    return x;
}

Test(ops, unary_keeps_a_nan) {
    const tt_kernels *kernels;
    for (size_t k = 0; (kernels = tt_kernels_usable(k)); k++)
        for (tt_unary_function f = 0; f < TT_UNARY_COUNT; f++)
            cr_assert(isnan(apply_unary(kernels, &(tt_unary){f, 1, 20}, NAN)), "%s: function %d",
                      kernels->isa, f);
}

/* The harness measures errors against a whole tensor, which would hide those of tiny results. */
Test(ops, unary_is_accurate_in_each_element) {
    const struct {
        tt_unary unary;
        float largest;
        double epsilons;
    } cases[] = {{{TT_UNARY_SIGMOID, 0, 0}, 80, 3},
                 {{TT_UNARY_TANH, 0, 0}, 80, 3},
                 {{TT_UNARY_ELU, 1, 0}, 80, 3},
                 {{TT_UNARY_SOFTPLUS, 1, 20}, 80, 3},
                 {{TT_UNARY_GELU, 0, 0}, 4, 8}};
    const tt_kernels *kernels;
    for (size_t k = 0; (kernels = tt_kernels_usable(k)); k++) {
        for (size_t c = 0; c < TT_COUNT(cases); c++) {
            for (int i = 0; i < 6000; i++) {
                float x = (float)(cases[c].largest * pow(-0.995, i));
                double exact = exact_unary(&cases[c].unary, x);
                float y = apply_unary(kernels, &cases[c].unary, x);
                if (!(fabs(y - exact) <= cases[c].epsilons * FLT_EPSILON * fabs(exact)))
                    cr_assert_fail("%s: case %zu of %.9g is %.9g, not %.9g", kernels->isa, c, x, y,
                                   exact);
            }
        }
    }
}

static void gated_reference(const op_reference_call *call) {
    for (size_t i = 0; i < op_elements(call); i++)
        call->outputs[0][i] =
            exact_unary(call->attributes, call->inputs[0][i]) * call->inputs[1][i];
}

OP_FAMILY(gated) {
    for (tt_unary_function f = 0; f < TT_UNARY_COUNT; f++) {
        const tt_unary unary = {.function = f};
        if (tt_can_gate_with(&unary))
            OP_CASE(&tt_op_gated, gated_reference, &unary,
                    .inputs = {BETWEEN(-4, 4, 5, 67), FLOATS(5, 67)});
    }
    const tt_unary silu = {.function = TT_UNARY_SILU};
    OP_CASE(&tt_op_gated, gated_reference, &silu, .inputs = {FLOATS(17001), FLOATS(17001)});
}

static void softmax_reference(const op_reference_call *call) {
    const tt_softmax *softmax = call->attributes;
    const tt_shape *shape = op_input_shape(call, 0);
    size_t length = (size_t)shape->dims[softmax->axis];
    size_t step = tt_shape_span(shape, softmax->axis + 1, shape->rank);
    for (size_t line = 0; line < op_elements(call) / length; line++) {
        size_t first = line / step * step * length + line % step, end = first + length * step;
        const double *x = call->inputs[0];
        for (size_t i = first; i < end; i += step) {
            double sum = 0;
            for (size_t other = first; other < end; other += step)
                sum += exp(x[other] - x[i]);
            call->outputs[0][i] = softmax->logarithmic ? -log(sum) : 1 / sum;
        }
    }
}

OP_FAMILY(softmax) {
    for (int form = 0; form < 2; form++) {
        for (int axis = 0; axis < 3; axis++) {
            const tt_softmax softmax = {axis, form};
            OP_CASE(&tt_op_softmax, softmax_reference, &softmax,
                    .inputs = {BETWEEN(-5, 5, 3, 7, 37)});
        }
        const tt_softmax second = {1, form};
        OP_CASE(&tt_op_softmax, softmax_reference, &second, .inputs = {FLOATS(4, 1)});
        OP_CASE(&tt_op_softmax, softmax_reference, &second, .inputs = {FLOATS(300, 33)});
        OP_CASE(&tt_op_softmax, softmax_reference, &second, .inputs = {FLOATS(100, 5, 19)});
    }
    const tt_softmax plain = {0, false}, logarithmic = {0, true};
    OP_CASE(&tt_op_softmax, NULL, &plain, .inputs = {GIVEN(VALUES(1000, 1000, -INFINITY), 3)},
            .output = VALUES(0.5, 0.5, 0), .gradient = VALUES(0, 0, 0));
    OP_CASE(&tt_op_softmax, NULL, &logarithmic, .inputs = {GIVEN(VALUES(1000, 0, -1000), 3)},
            .output = VALUES(0, -1000, -2000), .gradient = VALUES(-2, 1, 1));
}
