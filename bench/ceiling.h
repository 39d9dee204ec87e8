/* The most that one core can compute: the yardstick for every other speed. */
#ifndef TT_BENCH_CEILING_H
#define TT_BENCH_CEILING_H

/* GFLOP/s in the fastest of many short bursts, or 0 for an instruction set with no FMA. */
double measure_ceiling(const char *isa);

#endif
