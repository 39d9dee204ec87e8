/* The product of two stacks of matrices, whose leading axes broadcast. */
#ifndef TT_OPS_MATMUL_H
#define TT_OPS_MATMUL_H

#include "graph/graph.h"

typedef struct {
    bool transposed[2]; /* whether each input is read with its last two axes swapped */
} tt_matmul;

/* (a [..., m, k], b [..., k, n]; tt_matmul), of one rank, to [..., m, n] */
extern const tt_op tt_op_matmul;

#endif
