/* JSON lines on standard output. Each is begun, given its fields and ended, which flushes it. A key
 * is NULL inside a list. */
#ifndef CLI_OUTPUT_JSON_H
#define CLI_OUTPUT_JSON_H

#include "ttrain.h"

#include <stdio.h>

/* Quoted and escaped, to any stream. */
void print_json_string(FILE *out, const char *text);

void json_begin(const char *event);
void json_end(void);

void json_string(const char *key, const char *text);
void json_bytes(const char *key, const char *text, size_t size); /* text[size] is zero */
void json_flag(const char *key, bool value);
void json_integer(const char *key, int64_t value);

/* To 9 digits, which tell any two floats apart; null if it is not finite. */
void json_number(const char *key, double value);

/* A whole number that may be past 64 bits. */
void json_amount(const char *key, double value);

void json_metrics(const ttrain_report *report);

/* The whole line of a command whose result is the file `out`. */
void json_written(const char *event, const char *out);

/* `bracket` is that of a list or of an object. */
void json_open(const char *key, char bracket);
void json_close(char bracket);

#endif
