/* Signals during training: the run is saved first, and then the process ends by the signal. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include "ttrain.h"

/* From now on SIGINT, SIGTERM and SIGHUP cancel `model`, a closed pipe is only a failed write, and
 * SIGBUS is explained. Call it again with NULL before the model is freed. */
void cancel_on_signals(ttrain_model *model);

/* Waits until a line can be written to `stream`. After a signal it gives up within a second, so
 * that a reader who has stalled holds up neither the save nor the end. */
bool wait_to_write(int stream);

bool signal_was_caught(void);

/* Returns only if none came. */
void end_by_caught_signal(void);

#endif
