/* A gate's result for a terminal, for a pull request and for a CI server. */
#ifndef ANALYSIS_STUDIES_COMPARE_REPORT_H
#define ANALYSIS_STUDIES_COMPARE_REPORT_H

#include "analysis/render/page.h"

void compare_render(Page *page, const cJSON *result);
NEVER_NULL const char *compare_markdown(Arena *arena, const cJSON *result);
NEVER_NULL const char *compare_junit(Arena *arena, const cJSON *result);

/* ---- What they share ---- */

enum {
    COLUMN_METRIC,
    COLUMN_BASE,
    COLUMN_NEW,
    COLUMN_CHANGE,
    COLUMN_INTERVAL,
    COLUMN_ALLOWED,
    COLUMN_VERDICT,
    CHECK_COLUMNS
};

/* An entry of "checks", in words. */
typedef struct {
    const char *metric, *verdict;
    const char *cells[CHECK_COLUMNS];
    const char *sentence; /* "ttft_s.p95 went from 1.2 s to 1.5 s (+25.0%), where ..." */
    bool fails;
} CheckWords;

CheckWords check_words(Arena *arena, const cJSON *check);
/* The heading of each cell, or NULL for a column that this result does not have. */
const char *check_heading(const cJSON *result, size_t column);

/* "lru", or "mine against lru". */
NEVER_NULL const char *comparison_title(Arena *arena, const cJSON *comparison);

typedef struct {
    size_t checks, failures, improvements;
    size_t doubts;     /* worse by more than the tolerance, but within the noise */
    const char *worst; /* the gravest failure, as a clause; NULL if there is none */
} GateCounts;

GateCounts gate_counts(Arena *arena, const cJSON *result);
NEVER_NULL const char *gate_sentence(Arena *arena, const GateCounts *counts);

#endif
