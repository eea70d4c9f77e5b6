/* A count of blocks, read at even ticks, and its net growth over every whole rolling window.
 * Percentiles are of those totals, and exact. Memory follows the longest window and the number of
 * different counts, not the number of ticks. */
#ifndef ANALYSIS_STUDIES_HEADROOM_SERIES_H
#define ANALYSIS_STUDIES_HEADROOM_SERIES_H

#include "sim/base/map.h"

enum {
    ENVELOPE_POINTS = 256
};

typedef struct {
    int64_t blocks;
    int64_t output_blocks; /* those of them that hold generated tokens */
} Level;

/* How often each number came up. */
typedef struct {
    Map times;
    int64_t total;
} Counts;

typedef struct {
    int64_t ticks; /* its length */
    Counts growth;
    Level most;         /* the growth of the worst window */
    int64_t worst_tick; /* at which that starts */
    /* The most growth of the windows that start in each stretch of `envelope_ticks`. */
    int64_t envelope[ENVELOPE_POINTS];
    int64_t envelope_ticks, envelope_count;
} Rolling;

typedef struct {
    Arena *arena;
    int64_t ticks; /* so far */
    Counts levels;
    Level *recent; /* a ring */
    int64_t recent_count;
    Rolling *windows;
    size_t window_count;
} BlockSeries;

NEVER_NULL BlockSeries *series_create(Arena *arena, const int64_t *window_ticks,
                                      size_t window_count);
/* Adds `ticks` readings of one level. */
void series_add(BlockSeries *series, Level level, int64_t ticks);

/* Interpolated linearly and rounded up to a whole block; 0 if nothing was counted. */
int64_t counts_percentile(Arena *arena, const Counts *counts, double percentile);

#endif
