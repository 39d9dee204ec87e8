#include "base/dictionary.h"
#include "format/csv.h"
#include "support/expect.h"

#include <stdio.h>

static tt_error error;

static bool open_text(tt_csv *csv, const char *text) {
    return tt_csv_open(csv, (tt_bytes){(const uint8_t *)text, strlen(text)}, NULL, "t.csv", &error);
}

/* The names and then the rows, as "a|b/1|2/"; or NULL. */
static const char *read_text(const char *text) {
    static char read[512];
    size_t length = 0;
    tt_csv csv;
    bool opened = open_text(&csv, text);
    for (const char **row = csv.names; opened && row;
         row = tt_csv_next(&csv, &error) ? csv.cells : NULL)
        for (size_t i = 0; i < csv.columns; i++)
            length += (size_t)snprintf(read + length, sizeof read - length, "%s%c", row[i],
                                       i + 1 < csv.columns ? '|' : '/');
    bool good = opened && !csv.failed;
    tt_csv_close(&csv);
    return good ? read : NULL;
}

static void expect_rows(const char *text, const char *expected) {
    const char *read = read_text(text);
    cr_assert(read && strcmp(read, expected) == 0, "%s\ngave %s", text,
              read ? read : error.message);
}

Test(csv, ordinary_files_read_as_clean_ones) {
    static const char *const texts[] = {
        "a,b,c\n1,,x\n3,4,y\n",
        "\xef\xbb\xbf\"a\",b,c\r\n1,,x\r\n3,4,y",
        "a,b,c\r1,,x\r3,4,y\r",
        "sep=;\na;b;c\n1;;x\n3;4;y\n",
        "a\tb\tc\n1\t\tx\n3\t4\ty\n",
        "a|b|c\n1||x\n3|4|y\n",
        "\n\na , b, c\n\n 1, \"\" , x\n,,\n3,4,\" y\"\n\n",
        "Report, 2024\n\na,b,c\n1,,x\n3,4,y\n",
        "Report,,\nMade,2024-01-01,\n,,\na,b,c\n1,,x\n3,4,y\n",
        "# one, two, three\n# a,b,c\n1,,x\n# a remark\n3,4,y\n",
        "a,b,c\n1,,x,\n3,4,y,\n",
        "a,b,c\n1,,x\na,b,c\n3,4,y\n",
    };
    for (size_t i = 0; i < TT_COUNT(texts); i++)
        expect_rows(texts[i], "a|b|c/1||x/3|4|y/");
}

Test(csv, quotes_and_names) {
    expect_rows("a,b\n\"x,\r\n\"\"y\"\"\",1\n5\" disk,2\n", "a|b/x,\n\"y\"|1/5\" disk|2/");
    expect_rows(",a,a\n0,1,2\n", "column 1|a|a (column 3)/0|1|2/");
    expect_rows("a,b\nr1,1,2\nr2,3,4\n", "column 1|a|b/r1|1|2/r2|3|4/");
    expect_rows("0,1\n.5,.6\n.7,.8\n", "0|1/.5|.6/.7|.8/");
    expect_rows("app\nGoogle Maps\nGoogle Mail\n", "app/Google Maps/Google Mail/");
}

Test(csv, no_header) {
    expect_rows("1,5;2,5\n3,5;4,5\n", "column 1|column 2/1,5|2,5/3,5|4,5/");
    expect_rows("  1.5   2\n 10.5\t3 \n", "column 1|column 2/1.5|2/10.5|3/");
    expect_rows("x,NA,1\ny,2,3\n", "column 1|column 2|column 3/x|NA|1/y|2|3/");
    expect_rows("x,u\ny,u\n", "column 1|column 2/x|u/y|u/");
}

Test(csv, faults_name_their_place) {
    static const char *const cases[][2] = {
        {"a,b\n\"x\ny\",1\n2,3\n4\n", "t.csv: line 5, column 2: this row has 1 cell,"},
        {"a,b\n1,2\n1,2\n1,2,3\n", "line 4, column 3: this row has 3 cells"},
        {"a,b\n1,2\n1,\"2\n3,4\n", "line 3, column 2: the quote that opens"},
        {"a,b\n1,2\n\"1\"x,2\n", "line 3, column 1: text follows"},
        {"a,b\n1,2\n1,caf\xe9\n", "line 3, column 2: this is not UTF-8"},
        {"\xff\xfe", "UTF-16"},
        {"\n \n", "no rows"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++)
        assert_refused(read_text(cases[i][0]), TTRAIN_ERROR_DATA, cases[i][1]);
}

static bool find_column(tt_csv *csv, const char *given, size_t *index) {
    cJSON *column = cJSON_CreateString(given);
    bool found = tt_csv_find(csv, column, "--target", index, &error);
    cJSON_Delete(column);
    return found;
}

Test(csv, columns_by_name_or_number) {
    tt_csv csv;
    size_t index;
    assert_succeeds(open_text(&csv, "mass,Species,1\n1,x,y\n"));
    cr_assert(find_column(&csv, "species", &index) && index == 1);
    cr_assert(find_column(&csv, "2", &index) && index == 1);
    cr_assert(find_column(&csv, "1", &index) && index == 2);
    assert_refused(find_column(&csv, "speceis", &index), TTRAIN_ERROR_DATA, "mean \"Species\"");
    assert_refused(find_column(&csv, "0", &index), TTRAIN_ERROR_DATA, "from 1 to 3");
    tt_csv_close(&csv);
}

Test(csv, numbers) {
    static const struct {
        const char *text;
        char mark;
        double value;
    } good[] = {{".28", '.', .28},
                {"-1,5e-3", ',', -1.5e-3},
                {"1,234.5", '.', 1234.5},
                {"1.234.567,8", ',', 1234567.8},
                {"1 234", '.', 1234},
                {"+3.", '.', 3},
                {"0.30000000000000004", '.', 0.30000000000000004},
                {"1e300", '.', 1e300}};
    static const char *const bad[] = {"", "-", ".", "1,5", "0,123", "1e", "0x1", "inf", "1e999"};
    double value;
    for (size_t i = 0; i < TT_COUNT(good); i++)
        cr_assert(tt_cell_number(good[i].text, good[i].mark, &value) && value == good[i].value,
                  "%s", good[i].text);
    for (size_t i = 0; i < TT_COUNT(bad); i++)
        cr_assert(!tt_cell_number(bad[i], '.', &value), "%s", bad[i]);
}

Test(csv, dictionary_keeps_numbers_as_it_grows) {
    tt_dictionary dictionary = {0};
    cr_assert(tt_dictionary_find(&dictionary, "") == -1);
    for (int i = 0; i < 2000; i++) {
        char word[16];
        snprintf(word, sizeof word, "%d", i % 1000);
        cr_assert(tt_dictionary_add(&dictionary, word, &error) == i % 1000);
    }
    cr_assert(dictionary.count == 1000 && strcmp(dictionary.words[7], "7") == 0);
    cr_assert(tt_dictionary_find(&dictionary, "999") == 999);
    cr_assert(tt_dictionary_find(&dictionary, "1000") == -1);
    tt_dictionary_free(&dictionary);
}
