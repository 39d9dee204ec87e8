/* The head of a published encoder or image model. To predict, it is the published one, with its own
 * labels. To train, the data decides: that head stays if the data's labels are its own, and
 * otherwise a new one is made, for those labels, for several tags or for numbers. */
#ifndef TT_SESSION_HEAD_H
#define TT_SESSION_HEAD_H

#include "session/binding.h"

/* For an instance whose document has just been made from its base. `described` is the "head" of the
 * architecture's "weights", or NULL:
 *
 *   layer          the name of the model's last layer
 *   outputs        how many the head has, or if it is open the published one; 0 if there is none
 *   is_brought     starting weights bring another head, so the published labels are not its own
 *   is_open        the document leaves the head to the data
 *   has_open_loss  nobody has chosen the loss, so numbers or tags as the target may change it
 *
 * What it keeps is in `arena`. */
bool tt_head_prepare(tt_instance *instance, const cJSON *described, tt_arena *arena,
                     tt_error *error);

/* For an unresolved candidate that is about to load `data` and train on it. If its head is open,
 * this settles its loss, its labels and which of its weights start afresh. */
bool tt_head_fit(tt_instance *instance, ttrain_data *data, const tt_data_use *use, tt_error *error);

#endif
