/* ttrain: train and run neural networks. */
#ifndef TTRAIN_H
#define TTRAIN_H

#ifdef __cplusplus
extern "C" {
#endif

#define TTRAIN_VERSION "0.1.0"

/* Why a call failed. The numbers are stable, and later versions may add more. */
typedef enum ttrain_status {
    TTRAIN_OK = 0,
    TTRAIN_ERROR_USAGE = 1,       /* a wrong call: a bad argument, option or order of calls */
    TTRAIN_ERROR_SPEC = 2,        /* the model spec is wrong */
    TTRAIN_ERROR_DATA = 3,        /* the data is damaged or does not fit the model */
    TTRAIN_ERROR_CHECKPOINT = 4,  /* a checkpoint or weights file is damaged or does not fit */
    TTRAIN_ERROR_IO = 5,          /* the system refused a read or a write */
    TTRAIN_ERROR_MEMORY = 6,      /* out of memory */
    TTRAIN_ERROR_UNSUPPORTED = 7, /* this build or this CPU cannot do it */
    TTRAIN_ERROR_EXISTS = 8,      /* it would replace a file, unasked */
    TTRAIN_ERROR_MISMATCH = 9,    /* a run cannot be resumed with this data or these settings */
    TTRAIN_ERROR_DIVERGED = 10,   /* a loss or a gradient is not finite */
    TTRAIN_ERROR_INTERNAL = 11    /* a bug in ttrain */
} ttrain_status;

/* Filled by a call that fails. The message names the file, the place and the cause. */
typedef struct ttrain_error {
    ttrain_status status;
    char message[1020];
} ttrain_error;

#ifdef __cplusplus
}
#endif

#endif
