/* Splits one row of CSV into cells. A quoted cell may hold separators, line ends and "". */
#ifndef TRACES_TEXT_CSV_SCAN_H
#define TRACES_TEXT_CSV_SCAN_H

#include "traces/text/value.h"

enum {
    CSV_MAX_COLUMNS = 65536
};

/* Start with `{.arena = arena, .separator = ','}`. */
typedef struct {
    Arena *arena;
    char separator;
    VECTOR(Value) cells;  /* without the empty ones at the end, so none for a blank row */
    const char *stop;     /* after the row's line end, or at the problem */
    const char *problem;  /* a phrase, after a failure */
    int64_t lines;        /* line ends before `stop` */
    size_t written_cells; /* with the empty ones at the end, which are in `cells` past its count */
} CsvScanner;

/* `*end` is a NUL. If `stop` comes to be `end`, the row may go on in text not yet read. */
bool csv_scan(CsvScanner *scanner, const char *text, const char *end);

#endif
