/* Whether the device's battery allows training. Nothing here allocates. */
#ifndef TT_API_BATTERY_H
#define TT_API_BATTERY_H

#include "api/model.h"

/* `paused` is the present reason, if any. A pause for heat or charge lasts until the reading is a
 * little past its limit, so that the run does not flicker. A reading that is missing pauses
 * nothing. */
ttrain_pause tt_battery_pause(const ttrain_train_options *options, ttrain_pause paused);

/* Warns of each limit that this device gives no reading for. */
void tt_battery_warn(const ttrain_model *model, const ttrain_train_options *options);

#endif
