#include "format/timestamp.h"

#include <string.h>

static bool starts_with_digit(const char *text) {
    return *text >= '0' && *text <= '9';
}

/* Takes one character if it is among `marks`. */
static bool take_time_mark(const char **text, const char *marks) {
    bool found = **text && strchr(marks, **text);
    *text += found;
    return found;
}

/* Takes up to `width` digits, whose value must be from `low` to `high`. */
static bool take_time_field(const char **text, int width, int low, int high, int *value) {
    const char *start = *text;
    for (*value = 0; *text - start < width && starts_with_digit(*text); ++*text)
        *value = *value * 10 + (**text - '0');
    return *text > start && *value >= low && *value <= high;
}

static bool take_date(const char **text, int *days) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    enum { DAYS_BEFORE_1970 = 719162 };
    int year, month, day;
    if (!take_time_field(text, 4, 1000, 9999, &year))
        return false;
    take_time_mark(text, "-/");
    if (!take_time_field(text, 2, 1, 12, &month))
        return false;
    take_time_mark(text, "-/");
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (!take_time_field(text, 2, 1, before[month] - before[month - 1] + (leap && month == 2),
                         &day))
        return false;
    int past = year - 1;
    *days = past * 365 + past / 4 - past / 100 + past / 400 - DAYS_BEFORE_1970 + before[month - 1] +
            (leap && month > 2) + day - 1;
    return true;
}

/* Hours, then any of minutes, seconds and a fraction of those. An offset is written alike. */
static bool take_clock(const char **text, double *seconds) {
    int hour, minute = 0, second = 0;
    if (!take_time_field(text, 2, 0, 24, &hour))
        return false;
    if ((take_time_mark(text, ":") || starts_with_digit(*text)) &&
        !take_time_field(text, 2, 0, 59, &minute))
        return false;
    bool has_seconds = take_time_mark(text, ":") || starts_with_digit(*text);
    if (has_seconds && !take_time_field(text, 2, 0, 60, &second))
        return false;
    double fraction = 0, scale = 1;
    if (has_seconds && take_time_mark(text, ".,"))
        for (; starts_with_digit(*text); ++*text)
            if (scale < 1e9) {
                fraction = fraction * 10 + (**text - '0');
                scale *= 10;
            }
    *seconds = (hour * 60 + minute) * 60 + second + fraction / scale;
    return true;
}

static bool take_zone(const char **text, tt_timestamp *timestamp) {
    take_time_mark(text, " ");
    timestamp->has_zone = **text != '\0';
    if (strncmp(*text, "UTC", 3) == 0 || strncmp(*text, "GMT", 3) == 0)
        *text += 3;
    bool east = **text == '+';
    double offset = 0;
    if (!take_time_mark(text, "Zz") && take_time_mark(text, "+-") && !take_clock(text, &offset))
        return false;
    timestamp->seconds += east ? -offset : offset;
    return true;
}

bool tt_timestamp_parse(const char *text, tt_timestamp *timestamp) {
    int days;
    double clock = 0;
    if (!take_date(&text, &days))
        return false;
    bool has_clock = take_time_mark(&text, "Tt ");
    if (has_clock && !take_clock(&text, &clock))
        return false;
    *timestamp = (tt_timestamp){.seconds = (double)((int64_t)days * 86400) + clock};
    return (!has_clock || take_zone(&text, timestamp)) && *text == '\0';
}
