/* What the text of one cell means. */
#include "format/csv.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELL_MOST_DIGITS = 40, CELL_EXACT_DIGITS = 15, CELL_EXACT_POWER = 22 };

static bool is_cell_digit(char c) {
    return c >= '0' && c <= '9';
}

bool tt_cell_is_missing(const char *cell) {
    /* "Na" and "None" are not here: they are sodium, and a category like any other. */
    static const char *const exact[] = {"", "NA", "?", "\\N"};
    static const char *const in_any_case[] = {"n/a", "nan", "-nan", "null", "#n/a", "<na>"};
    if (is_cell_digit(cell[0]))
        return false;
    for (size_t i = 0; i < TT_COUNT(exact); i++)
        if (cell[0] == exact[i][0] && strcmp(cell, exact[i]) == 0)
            return true;
    for (size_t i = 0; i < TT_COUNT(in_any_case); i++)
        if (tt_equal_in_any_case(cell, in_any_case[i]))
            return true;
    return false;
}

static size_t count_cell_digits(const char *at) {
    size_t count = 0;
    while (is_cell_digit(at[count]))
        count++;
    return count;
}

bool tt_cell_is_date(const char *cell) {
    size_t first = count_cell_digits(cell);
    char mark = cell[first];
    if (!first || first > 4 || !mark || !strchr("-/.:", mark))
        return false;
    const char *rest = cell + first + 1;
    size_t second = count_cell_digits(rest);
    if (mark == ':')
        return first <= 2 && second == 2;
    if (!second) /* 5-Mar-2024 */
        second = strspn(rest, "ADFJMNOSabceglnoprtuvy") == 3 ? 3 : 0;
    else if (second > 2)
        return false;
    return second && rest[second] == mark && is_cell_digit(rest[second + 1]);
}

/* The number is its digits, as a whole number, times ten to the exponent. */
typedef struct {
    char digits[CELL_MOST_DIGITS + 24];
    int count;
    int64_t exponent;
    uint64_t whole; /* the digits' value, while they are few */
} cell_decimal;

static const char *read_cell_digits(const char *at, bool is_fraction, cell_decimal *decimal) {
    for (; is_cell_digit(*at); at++) {
        decimal->exponent -= is_fraction;
        if (decimal->count == CELL_MOST_DIGITS) {
            decimal->exponent++;
        } else if (decimal->count || *at != '0') {
            decimal->digits[decimal->count++] = *at;
            if (decimal->count <= CELL_EXACT_DIGITS)
                decimal->whole = decimal->whole * 10 + (uint64_t)(*at - '0');
        }
    }
    return at;
}

/* The length of the mark at `at`, if it is one that groups thousands and three digits follow. */
static size_t measure_group_mark(const char *at, char decimal_mark) {
    static const char *const marks[] = {".",           ",", " ", "'", "\xc2\xa0", "\xe2\x80\xaf",
                                        "\xe2\x80\x99"};
    for (size_t i = 0; *at && *at != decimal_mark && i < TT_COUNT(marks); i++) {
        size_t length = strlen(marks[i]);
        if (strncmp(at, marks[i], length) == 0 && count_cell_digits(at + length) == 3)
            return length;
    }
    return 0;
}

/* Returns `at` if there is none. */
static const char *read_cell_exponent(const char *at, cell_decimal *decimal) {
    if (*at != 'e' && *at != 'E')
        return at;
    const char *digit = at + 1 + (at[1] == '-' || at[1] == '+');
    if (!is_cell_digit(*digit))
        return at;
    int64_t exponent = 0;
    for (; is_cell_digit(*digit); digit++)
        exponent = TT_MIN(exponent * 10 + (*digit - '0'), INT32_MAX);
    decimal->exponent += at[1] == '-' ? -exponent : exponent;
    return digit;
}

/* Two exact doubles give a correctly rounded product or quotient. The rest is for strtod, which
 * sees no decimal mark, and so no locale. */
static double round_cell_decimal(cell_decimal *decimal) {
    static const double powers[CELL_EXACT_POWER + 1] = {
        1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
        1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    int64_t exponent = decimal->exponent;
    if (!decimal->count)
        return 0;
    if (decimal->count <= CELL_EXACT_DIGITS && llabs(exponent) <= CELL_EXACT_POWER)
        return exponent < 0 ? (double)decimal->whole / powers[-exponent]
                            : (double)decimal->whole * powers[exponent];
    snprintf(decimal->digits + decimal->count, sizeof decimal->digits - (size_t)decimal->count,
             "e%lld", (long long)exponent);
    return strtod(decimal->digits, NULL);
}

bool tt_cell_number(const char *cell, char mark, double *value) {
    bool typeset_minus = cell[0] == '\xe2' && cell[1] == '\x88' && cell[2] == '\x92';
    bool negative = typeset_minus || *cell == '-';
    const char *start = cell + (typeset_minus ? 3 : negative || *cell == '+');
    if (!is_cell_digit(start[*start == mark]))
        return false;
    cell_decimal decimal = {0};
    const char *at = read_cell_digits(start, false, &decimal);
    bool may_group = at - start <= 3 && *start != '0';
    for (size_t length; may_group && (length = measure_group_mark(at, mark));)
        at = read_cell_digits(at + length, false, &decimal);
    if (*at == mark)
        at = read_cell_digits(at + 1, true, &decimal);
    if (*read_cell_exponent(at, &decimal))
        return false;
    double size = round_cell_decimal(&decimal);
    *value = negative && size != 0 ? -size : size;
    return isfinite(size);
}
