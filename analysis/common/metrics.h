/* The figures of a run that have a better and a worse direction, with how far each may move before
 * a gate minds. Gates, repeats and sweeps all read this one table. */
#ifndef ANALYSIS_COMMON_METRICS_H
#define ANALYSIS_COMMON_METRICS_H

#include "analysis/common/units.h"
#include "scenarios/parse/options.h"

/* A change may be as large as the greater of the two. */
typedef struct {
    double relative; /* a share of the base figure */
    double absolute; /* in the metric's unit */
} Tolerance;

enum {
    METRIC_HIGHER_IS_BETTER = 1,
    METRIC_GATED = 2, /* without being asked for */
    METRIC_LOSS = 4   /* counts requests that got no answer */
};

typedef struct {
    const char *path; /* into a run: "ttft_s.p95" */
    OptionType type;
    unsigned flags;
    Tolerance tolerance;
} Metric;

const Metric *metrics_all(size_t *count);
/* NULL, with a message that offers the nearest, if there is none. */
const Metric *metric_find(Arena *arena, const char *path, KvsimError *error);

/* 1 if a higher figure is worse, and otherwise -1. */
static inline double metric_badness(const Metric *metric)
{
    return (metric->flags & METRIC_HIGHER_IS_BETTER) != 0 ? -1 : 1;
}

/* How to show the metric of that path, known or not. */
ShowFunction *metric_shower(const char *path);
/* Its name in a sentence: "p95 TTFT", "prefix hit rate". An unknown path is its own name. */
NEVER_NULL const char *metric_title(Arena *arena, const char *path);

#endif
