#include "format/records.h"
#include "support/expect.h"

#include <stdio.h>
#include <stdlib.h>

/* Each record as "LINE:JSON ", or the message. */
static const char *list_records(const char *text) {
    static char listed[2048];
    tt_file file = {{(const uint8_t *)text, strlen(text)}, .borrowed = true};
    tt_records records = {.file = &file};
    tt_error error;
    size_t size = 0;
    *listed = '\0';
    while (tt_records_next(&records, &error)) {
        char *json = cJSON_PrintUnformatted(records.record);
        size +=
            (size_t)snprintf(listed + size, sizeof listed - size, "%zu:%s ", records.line, json);
        free(json);
    }
    if (records.failed)
        snprintf(listed, sizeof listed, "%s", error.message);
    tt_records_close(&records);
    return listed;
}

Test(records, reads_each_way_of_listing_them) {
    static const char *const cases[][2] = {
        {"{\"a\":1}\n{\"a\":2}", "1:{\"a\":1} 2:{\"a\":2} "},
        {"\xef\xbb\xbf{\"a\":1}\r\n\r\n\xef\xbb\xbf{\"a\":2}\r\n\x1a", "1:{\"a\":1} 3:{\"a\":2} "},
        {"{\"a\":1}\r{\"a\":2}\r", "1:{\"a\":1} 2:{\"a\":2} "},
        {"[{\"a\":1},{\"a\":2}]", "1:{\"a\":1} 1:{\"a\":2} "},
        {"[\n {\n  \"a\":\n{}\n },\n {\"a\": [\n{}]}\n]\n", "2:{\"a\":{}} 6:{\"a\":[{}]} "},
        {"{\"a\":\"}\\\"{\\\\\"}{\"a\":2}", "1:{\"a\":\"}\\\"{\\\\\"} 1:{\"a\":2} "},
        {"[\"x\", \"y\"]\n\"z\"", "1:{\"text\":\"x\"} 1:{\"text\":\"y\"} 2:{\"text\":\"z\"} "},
        {" [ ] ", ""},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++)
        cr_expect_str_eq(list_records(cases[i][0]), cases[i][1]);
}

Test(records, blames_the_line_of_the_fault) {
    static const char *const cases[][2] = {
        {"{}\n{\"a\":1\n{\"a\":2}\n", "line 2, column 7: the text ends too early"},
        {"{}\n{\"a\":\"x}\n{\"a\":2}\n", "line 2, column 9: the text ends too early"},
        {"[{\"\xc3\xa9\":1}, {\"a\":True}]", "line 1, column 16: JSON spells it true"},
        {"[\n{\"a\":\n  None}]", "line 3, column 3: JSON spells it null"},
        {"{}\n{'a':1}", "line 2, column 2: JSON strings take double quotes"},
        {"{}\n{\"a\":1,\"a\":2}", "line 2: duplicate key \"a\""},
        {"{}\n{\"a\":\"\xe9\"}", "line 2: byte 233 is not UTF-8 text"},
        {"{}\n7\n{}", "line 2: expected a record, which is an object, found 7"},
        {"[{}, [1]]", "line 1, record 2: expected a record, which is an object, found a list"},
        {"\n[{},\n{}", "the array that starts on line 2 is never closed"},
        {"[\"q\", \"a\"]\n[\"r\", \"b\"]", "line 2, record 3: a second list of strings"},
        {"{}\n]", "line 2, column 1: not valid JSON"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        const char *message = list_records(cases[i][0]);
        cr_expect(strstr(message, cases[i][1]), "%s; expected: %s", message, cases[i][1]);
    }
}

Test(records, are_told_from_text_that_starts_with_a_bracket) {
    static const char *const starts[] = {
        "{\"a\"", "\xef\xbb\xbf [\n {\"a\"", "[\"a\"", "[Chapter 1]", "{braces}", "[1] See"};
    for (size_t i = 0; i < TT_COUNT(starts); i++)
        cr_expect(tt_starts_with_record(
                      (tt_bytes){(const uint8_t *)starts[i], strlen(starts[i])}) == (i < 3),
                  "%s", starts[i]);
}
