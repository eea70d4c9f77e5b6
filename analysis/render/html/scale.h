/* A chart's axis: its range, its unit and its ticks. */
#ifndef ANALYSIS_RENDER_HTML_SCALE_H
#define ANALYSIS_RENDER_HTML_SCALE_H

#include "analysis/common/units.h"
#include "sim/base/vector.h"

typedef struct {
    const char *title;   /* times, shares and bytes gain their unit */
    ShowFunction *show;  /* tells what kind of quantity it is, too */
    double min, max;     /* it reaches at least these */
    bool may_be_log;     /* if every value is positive, and they are far apart */
    const double *ticks; /* in place of round numbers */
    size_t tick_count;
} ChartAxis;

typedef struct {
    double value;
    const char *label;
} Tick;

typedef struct {
    const char *title;
    double low, high;
    bool is_log;
    VECTOR(Tick) ticks;
} Scale;

/* Whether a chart can hold the value. */
bool scale_takes(double value);
/* For values from `min` to `max`. If `rounded`, it ends on a tick or just past one. */
Scale scale_fit(Arena *arena, const ChartAxis *axis, double min, double max, bool rounded);
/* How far along a value is, from 0 to 100. */
double scale_percent(const Scale *scale, double value);

/* A share of the requests as a place on an axis that stretches the tail, and that place's name. */
double percentile_place(double share);
NEVER_NULL const char *show_percentile(Arena *arena, double place);

#endif
