#include "api/arguments.h"

#include <string.h>

/* A field that a later version put into padding at the end would be read from an older caller,
 * who never set it. So no option struct has any, with pointers of either size. */
#define ENDS_WITH(type, last)                                                     \
    _Static_assert(offsetof(type, last) + sizeof((type){0}.last) == sizeof(type), \
                   #type " must end with " #last ", and without padding")
ENDS_WITH(ttrain_model_options, base_place);
ENDS_WITH(ttrain_data_options, more_path_count);
ENDS_WITH(ttrain_train_options, min_battery);
ENDS_WITH(ttrain_predict_options, top);
ENDS_WITH(ttrain_generate_options, repetition_penalty);

bool tt_copy_options(void *ours, size_t our_size, const void *theirs, tt_error *error) {
    enum { LARGEST = 4096 };
    memset(ours, 0, our_size);
    if (!theirs)
        return true;
    size_t size = *(const size_t *)theirs;
    if (size < sizeof size || size > LARGEST)
        return tt_fail(error, TTRAIN_ERROR_USAGE, "set the options' \"size\" to their sizeof");
    for (size_t i = our_size; i < size; i++)
        if (((const unsigned char *)theirs)[i])
            return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                           "an option is set that ttrain " TTRAIN_VERSION " does not have");
    memcpy(ours, theirs, TT_MIN(size, our_size));
    return true;
}
