/* Line charts as SVG: panels one above the other, on one x axis that starts at 0. All is borrowed,
 * and any text may be a user's. */
#ifndef TT_FORMAT_CHART_H
#define TT_FORMAT_CHART_H

#include "base/error.h"

typedef struct {
    double x, y;
} tt_chart_point;

typedef enum { TT_CHART_PALE_BLUE, TT_CHART_BLUE, TT_CHART_ORANGE } tt_chart_pen;

typedef struct {
    const char *panel, *label; /* neighbours that name the same panel share it */
    tt_chart_pen pen;
    const tt_chart_point *points;
    size_t count; /* above 0 */
} tt_chart_series;

typedef struct {
    const char *title, *subtitle, *x_label;
    double x_end; /* above 0; ticks fall on whole numbers */
    const tt_chart_series *series;
    size_t series_count;
} tt_chart;

bool tt_chart_save(const char *path, const tt_chart *chart, tt_error *error);

#endif
