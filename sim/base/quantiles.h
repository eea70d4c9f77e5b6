/* Percentiles of non-negative integers, interpolated linearly as NumPy's are.
 * A Histogram has fixed memory and is within 0.5%. A Sample is exact up to a million values, and
 * is that histogram beyond. Both start zeroed. */
#ifndef SIM_BASE_QUANTILES_H
#define SIM_BASE_QUANTILES_H

#include "sim/base/numbers.h"
#include "sim/base/vector.h"

/* Each doubling has 128 buckets, so a bucket's middle is within 0.4% of anything in it. */
enum {
    HISTOGRAM_STEP_BITS = 7,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_STEP_BITS) << HISTOGRAM_STEP_BITS,
    SAMPLE_EXACT_LIMIT = 1000000
};

typedef struct {
    Wide sum;
    int64_t count, min, max;
    int64_t buckets[HISTOGRAM_BUCKETS];
} Histogram;

/* Values go into the histogram in batches, which keeps its buckets out of a replay's way. */
typedef struct {
    Histogram histogram;    /* read it through sample_histogram() */
    VECTOR(int64_t) values; /* all; or the latest, once there are too many */
    size_t counted;         /* those of them that the histogram has */
} Sample;

static inline size_t histogram_bucket(int64_t value)
{
    const int shift =
        63 - HISTOGRAM_STEP_BITS - __builtin_clzll((uint64_t)value | 1U << HISTOGRAM_STEP_BITS);
    return ((size_t)shift << HISTOGRAM_STEP_BITS) + (size_t)(value >> shift);
}

static inline void histogram_add(Histogram *histogram, int64_t value, int64_t times)
{
    histogram->min = histogram->count == 0 ? value : MIN(histogram->min, value);
    histogram->max = MAX(histogram->max, value);
    histogram->count += times;
    histogram->sum += (Wide)value * times;
    histogram->buckets[histogram_bucket(value)] += times;
}

/* Adds first, first + rise, ... (`terms` of them), each `times` times, a bucket at a time. */
void histogram_add_series(Histogram *histogram, int64_t first, int64_t rise, int64_t terms,
                          int64_t times);
void histogram_merge(Histogram *histogram, const Histogram *other);
/* `share` is from 0 to 1. An empty histogram gives 0. */
double histogram_quantile(const Histogram *histogram, double share);

const Histogram *sample_histogram(Sample *sample);
double sample_quantile(Arena *arena, Sample *sample, double share);
NEVER_NULL Sample *sample_copy(Arena *arena, const Sample *sample);

static inline bool sample_is_exact(const Sample *sample)
{
    const size_t uncounted = sample->values.count - sample->counted;
    return sample->histogram.count + (int64_t)uncounted <= SAMPLE_EXACT_LIMIT;
}

/* For sample_add(): grows the values, or drops them once there are too many. */
void sample_make_room(Arena *arena, Sample *sample);

static inline void sample_add(Arena *arena, Sample *sample, int64_t value)
{
    if (sample->values.count == sample->values.capacity) {
        sample_make_room(arena, sample);
    }
    sample->values.items[sample->values.count++] = value;
}

/* The usual summary, each value divided by `units_per_s`. */
KvsimDistribution histogram_summary(const Histogram *histogram, double units_per_s);
KvsimDistribution sample_summary(Arena *arena, Sample *sample, double units_per_s);

#endif
