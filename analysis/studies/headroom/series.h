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
} BlockLevel;

/* How often each number came up. */
typedef struct {
    Map times;
    int64_t total;
} Counts;

typedef struct {
    int64_t ticks; /* its length */
    Counts growth;
    BlockLevel worst;   /* the growth of the worst window */
    int64_t worst_tick; /* at which that starts, with the idle ones counted */
    /* The most growth of the windows that start in each stretch of `envelope_ticks`. */
    int64_t envelope[ENVELOPE_POINTS];
    int64_t envelope_ticks, envelope_count;
} RollingWindow;

typedef struct {
    Arena *arena;
    int64_t ticks; /* so far, but for the idle ones */
    int64_t idle_ticks;
    BlockLevel usual; /* the least that a window starts from, up to `ramp_end_tick` */
    int64_t ramp_end_tick;
    Counts levels;
    BlockLevel *recent; /* a ring */
    int64_t recent_count;
    RollingWindow *windows;
    size_t window_count;
} BlockSeries;

NEVER_NULL BlockSeries *series_create(Arena *arena, const int64_t *window_ticks,
                                      size_t window_count);
/* Adds `ticks` readings of one level. */
void series_add(BlockSeries *series, BlockLevel level, int64_t ticks);
/* Passes over idle ticks, in which no window ends. Windows that start in them, or in the next
 * `ramp_ticks`, start from no less than `usual`: traffic that resumes is no burst. */
void series_resume(BlockSeries *series, int64_t idle_ticks, BlockLevel usual, int64_t ramp_ticks);

/* Interpolated linearly and rounded up to a whole block; 0 if nothing was counted. */
int64_t counts_percentile(Arena *arena, const Counts *counts, double percentile);

#endif
