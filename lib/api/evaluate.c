/* The public call that measures a model. */
#include "infer/evaluate.h"

#include "api/arguments.h"

ttrain_status ttrain_evaluate(ttrain_model *model, ttrain_data *data, const ttrain_report **report,
                              ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    if (!tt_require((void *)report, "report", error) || !tt_require(model, "model", error) ||
        !tt_require(data, "data", error))
        return error->status;
    const ttrain_report *result = tt_evaluate_model(model, data, error);
    if (result)
        *report = result;
    return tt_status_of(result != NULL, error);
}
