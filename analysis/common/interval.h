/* The confidence interval of a mean, by Student's t. */
#ifndef ANALYSIS_COMMON_INTERVAL_H
#define ANALYSIS_COMMON_INTERVAL_H

#include <stddef.h>

#define CONFIDENCE 0.95

enum {
    MAX_REPEATS = 1000
};

typedef struct {
    double mean, low, high;
} Interval;

/* Two-sided. Of one value, or of equal ones, it has no width. */
Interval interval_of(const double *values, size_t count, double confidence);

#endif
