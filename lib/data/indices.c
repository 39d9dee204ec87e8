#include "data/indices.h"

#include "data/reshape.h"

#include <inttypes.h>
#include <math.h>

enum { INDEX_PIECE = 1024 };

typedef struct {
    tt_value_range range;
    bool faulty;
    size_t position; /* of the first fault */
    double value;
} index_survey;

static index_survey survey_indices(const tt_array *array, const tt_port *port) {
    index_survey survey = {.range = {INFINITY, -INFINITY}};
    double least = port->limit ? 0 : INT32_MIN;
    double greatest = port->limit ? (double)TT_MIN(port->limit - 1, INT32_MAX) : INT32_MAX;
    size_t total = tt_shape_elements(&array->shape);
    double piece[INDEX_PIECE];
    for (size_t i = 0; i < total; i++) {
        if (i % INDEX_PIECE == 0) {
            size_t count = TT_MIN((size_t)INDEX_PIECE, total - i);
            tt_array_read(array, i, count, TT_FLOAT64, piece);
            tt_array_scanned(array, i, count);
        }
        double value = piece[i % INDEX_PIECE];
        if (port->ignores && value == (double)port->ignored && fabs(value) <= INT32_MAX)
            continue;
        survey.range.low = TT_MIN(value, survey.range.low);
        survey.range.high = TT_MAX(value, survey.range.high);
        if (!survey.faulty && !(value >= least && value <= greatest && value == (int32_t)value))
            survey = (index_survey){survey.range, true, i, value};
    }
    return survey;
}

bool tt_indices_check(const tt_field *field, const tt_port *port, const char *noun,
                      tt_value_range *range, tt_error *error) {
    index_survey survey = survey_indices(&field->array, port);
    *range = survey.range.low <= survey.range.high ? survey.range : (tt_value_range){0, 0};
    if (!survey.faulty)
        return true;
    tt_shape row = tt_field_row_shape(field);
    tt_error_set(error, TTRAIN_ERROR_DATA, "%s: row %zu (counted from 0): %s ", field->place,
                 survey.position / tt_shape_elements(&row), noun);
    if (isnan(survey.value))
        tt_error_append(error, "is NaN; remove the row or fill in the value");
    else if (survey.value != floor(survey.value))
        tt_error_append(error, "%.9g is not a whole number", survey.value);
    else if (!port->limit)
        tt_error_append(error, "%.0f is out of range: it does not fit in 32 bits", survey.value);
    else
        tt_error_append(error, "%.0f is out of range: the model takes %ss from 0 to %" PRId64,
                        survey.value, noun, port->limit - 1);
    if (port->limit && range->low == 1 && range->high == (double)port->limit)
        tt_error_append(error, "; these %ss start at 1, so subtract 1 from them", noun);
    return false;
}

bool tt_indices_refuse_one_hot(const tt_field *field, const tt_port *port, tt_error *error) {
    if (port->dtype != TT_INT32 || tt_rows_fit(field, &port->shape))
        return true;
    tt_shape row = tt_field_row_shape(field);
    size_t classes = tt_shape_last(&row);
    if (classes < 2 || tt_shape_elements(&row) / classes != tt_shape_elements(&port->shape))
        return true;
    double sum = 0;
    for (size_t i = 0; i < classes; i++) {
        double weight;
        tt_array_read(&field->array, i, 1, TT_FLOAT64, &weight);
        sum += fabs(weight);
    }
    return !(fabs(sum - 1) < 0.01) ||
           tt_fail(error, TTRAIN_ERROR_DATA,
                   "%s: the labels are one-hot rows of %zu, but the loss takes class numbers; save "
                   "y.argmax(-1) instead",
                   field->place, classes);
}
