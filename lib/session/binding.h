/* Loads data as an instance needs it read, and checks the two against each other. */
#ifndef TT_SESSION_BINDING_H
#define TT_SESSION_BINDING_H

#include "session/instance.h"

/* What a call wants of its data. */
typedef struct {
    tt_purpose purpose;
    const char *layer;        /* to predict, in place of the model's output */
    const char *fitted_file;  /* where the instance's `fitted` came from, if not its own file */
    double share;             /* of training data, to hold out */
    bool validated_elsewhere; /* so that none of it is held out by default */
    bool validates;           /* it goes with the training data that was just bound */
    bool extends;             /* it may add items and classes to the instance's */
    tt_trained_rows *trained; /* for a run: the rows that it must not hold out */
    bool is_quiet;            /* the data will be loaded again, and says then how it was read */
} tt_data_use;

/* Reads the data by the instance's document and what it has fitted. It need not be resolved. */
bool tt_load_data(const tt_instance *instance, ttrain_data *data, const tt_data_use *use,
                  tt_error *error);

/* Checks loaded data against a resolved instance, and readies its rows to be gathered. Training
 * data gives the instance what was fitted to it, as does any data if the instance has nothing. */
bool tt_bind_data(tt_instance *instance, ttrain_data *data, const tt_data_use *use,
                  tt_error *error);

/* Refuses bound data on another scale than the instance was trained on, and warns of single values
 * that are. A run that `trains` on the data may adapt to a wider scale, and is only warned. */
bool tt_check_data_scale(const tt_instance *instance, const ttrain_data *data, bool trains,
                         tt_error *error);

#endif
