/* Signals during training: the run is saved first, and then the process ends by the signal. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include "ttrain.h"

/* Files are mapped, so reading past a new end raises SIGBUS. From now on that is a failure like any
 * other, with a message and the status 1. */
void fail_on_bus_errors(bool json);

/* From now on SIGINT, SIGTERM and SIGHUP cancel `model`, and a closed pipe is only a failed
 * write. Call it again with NULL before the model is freed. */
void cancel_on_signals(ttrain_model *model);

/* Waits until a line can be written to `stream`. After a signal it gives up within a second, so
 * that a reader who has stalled holds up neither the save nor the end. */
bool wait_to_write(int stream);

bool signal_was_caught(void);

/* Returns only if none came. */
void end_by_caught_signal(void);

/* From now on Ctrl-C is not caught as above, but only counted, and the second takes one at a time.
 */
void count_interrupts(void);
bool take_interrupt(void);

#endif
