/* A JSON scanner for rows. Unlike cJSON it keeps numbers as written, so 64-bit ids and epoch
 * nanoseconds stay exact, and it allocates nothing once its vectors have grown.
 * Beyond JSON, it takes Python's NaN and Infinity, and a comma after the last item. */
#ifndef TRACES_TEXT_JSON_SCAN_H
#define TRACES_TEXT_JSON_SCAN_H

#include "traces/text/value.h"

enum {
    JSON_MAX_DEPTH = 128,
    JSON_MAX_MEMBERS = 1000000 /* of one record, outside its lists */
};

/* Start with `{.arena = arena}`. */
typedef struct {
    Arena *arena;
    VECTOR(Value) values; /* the last value scanned, and then its members */
    Ids ids;
    const char *end;
    const char *stop;    /* after the value, or at the problem: `end` if the text ran out */
    const char *problem; /* a phrase, after a failure */
    int64_t lines;       /* line ends before `stop` */
} JsonScanner;

/* Scans the value at `text`. Some byte at or after `end` is a NUL, or closes a list around it. The
 * result lasts until the next scan, and is NULL on failure. */
const Value *json_scan(JsonScanner *scanner, const char *text, const char *end);

/* The items of a list that has been scanned, each of which lasts until the next. */
typedef struct {
    JsonScanner *scanner;
    const char *at, *end;
} JsonItems;

/* What is NULL, or no list, has no items. */
JsonItems json_items(JsonScanner *scanner, const Value *list);
/* NULL after the last. */
const Value *json_next_item(JsonItems *items);

#endif
