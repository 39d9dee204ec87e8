#include "output/json.h"

#include "ttrain_tools.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static bool needs_comma;

/* A file's name may be any bytes, but the line must stay valid JSON. */
static void print_json_bytes(FILE *out, const char *text, size_t size) {
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)text, *end = at + size; at < end;) {
        size_t length = *at ? ttrain_utf8_length((const char *)at) : 1;
        if (length == 0)
            fputs("\\ufffd", out);
        else if (ttrain_utf8_is_control((const char *)at))
            fprintf(out, "\\u%04x", at[length - 1]);
        else if (*at == '"' || *at == '\\')
            fprintf(out, "\\%c", *at);
        else
            fwrite(at, 1, length, out);
        at += length ? length : 1;
    }
    fputc('"', out);
}

void print_json_string(FILE *out, const char *text) {
    print_json_bytes(out, text, strlen(text));
}

static void put_key(const char *key) {
    if (needs_comma)
        putchar(',');
    needs_comma = true;
    if (key) {
        print_json_string(stdout, key);
        putchar(':');
    }
}

void json_open(const char *key, char bracket) {
    put_key(key);
    putchar(bracket);
    needs_comma = false;
}

void json_close(char bracket) {
    putchar(bracket);
    needs_comma = true;
}

void json_begin(const char *event) {
    needs_comma = false;
    json_open(NULL, '{');
    json_string("event", event);
}

void json_end(void) {
    puts("}");
    fflush(stdout);
}

void json_string(const char *key, const char *text) {
    put_key(key);
    print_json_string(stdout, text);
}

void json_bytes(const char *key, const char *text, size_t size) {
    put_key(key);
    print_json_bytes(stdout, text, size);
}

void json_flag(const char *key, bool value) {
    put_key(key);
    fputs(value ? "true" : "false", stdout);
}

void json_integer(const char *key, int64_t value) {
    put_key(key);
    printf("%" PRId64, value);
}

void json_number(const char *key, double value) {
    put_key(key);
    if (isfinite(value))
        printf("%.9g", value);
    else
        fputs("null", stdout);
}

void json_amount(const char *key, double value) {
    put_key(key);
    printf("%.0f", value);
}

void json_metrics(const ttrain_report *report) {
    for (size_t i = 0; i < report->metric_count; i++)
        json_number(report->metrics[i].name, report->metrics[i].value);
}

void json_written(const char *event, const char *out) {
    json_begin(event);
    json_string("out", out);
    json_end();
}
