/* A small made-up task: 8 x 8 images in which one of three bands is brighter. */
#ifndef TESTS_SUPPORT_TOY_H
#define TESTS_SUPPORT_TOY_H

#include "support/files.h"

/* Batches of 16 make 7 steps an epoch, the last of 4 rows. */
enum { TOY_ROWS = 100, TOY_STEPS_PER_EPOCH = 7, TOY_PIXELS = 64, TOY_CLASSES = 3 };

/* Row i is of class i % TOY_CLASSES. */
void make_toy_rows(uint64_t seed, float x[TOY_ROWS][TOY_PIXELS], int64_t y[TOY_ROWS]);
void write_toy_rows(const char *path, float x[TOY_ROWS][TOY_PIXELS], const int64_t y[TOY_ROWS]);

/* scratch_enter, then train.npz, test.npz and toy.json: a CNN with dropout, named "toy". */
void toy_enter(void);

#endif
