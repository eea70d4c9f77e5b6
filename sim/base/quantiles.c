#include "sim/base/quantiles.h"

#include <gsl/gsl_statistics_long.h>

_Static_assert(sizeof(long) == sizeof(int64_t), "GSL selects among the values as longs");

enum {
    SUMMARY_POINTS = 4,
    SMALL_SAMPLE = 1024
};
static const double SUMMARY_SHARES[SUMMARY_POINTS] = {0.5, 0.9, 0.95, 0.99};

static int bucket_shift(size_t bucket)
{
    return MAX((int)(bucket >> HISTOGRAM_STEP_BITS) - 1, 0);
}

static int64_t bucket_min(size_t bucket)
{
    const int shift = bucket_shift(bucket);
    return (int64_t)(bucket - ((size_t)shift << HISTOGRAM_STEP_BITS)) << shift;
}

static int64_t bucket_max(size_t bucket)
{
    return bucket_min(bucket) + ((INT64_C(1) << bucket_shift(bucket)) - 1);
}

void histogram_add_series(Histogram *histogram, int64_t first, int64_t rise, int64_t terms,
                          int64_t times)
{
    const int64_t last = first + rise * (terms - 1);
    histogram->min = histogram->count == 0 ? first : MIN(histogram->min, first);
    histogram->max = MAX(histogram->max, last);
    histogram->count += terms * times;
    histogram->sum += (((Wide)first + last) * terms >> 1) * times;
    const size_t last_bucket = histogram_bucket(last);
    for (size_t bucket = histogram_bucket(first); bucket != last_bucket;
         bucket = histogram_bucket(first)) {
        const int64_t inside = (bucket_max(bucket) - first) / rise + 1;
        histogram->buckets[bucket] += inside * times;
        first += inside * rise;
        terms -= inside;
    }
    histogram->buckets[last_bucket] += terms * times;
}

void histogram_merge(Histogram *histogram, const Histogram *other)
{
    if (other->count == 0) {
        return;
    }
    histogram->min = histogram->count == 0 ? other->min : MIN(histogram->min, other->min);
    histogram->max = MAX(histogram->max, other->max);
    histogram->count += other->count;
    histogram->sum += other->sum;
    for (size_t i = histogram_bucket(other->min); i <= histogram_bucket(other->max); i++) {
        histogram->buckets[i] += other->buckets[i];
    }
}

/* Where a quantile falls: between the values of two neighbouring ranks. */
typedef struct {
    int64_t rank[2];
    size_t bucket[2];
    int64_t count_below; /* values in buckets before bucket[0] */
    double fraction;
} Position;

static Position locate(const Histogram *histogram, double share)
{
    const double place = share * (double)(histogram->count - 1);
    Position position = {.rank = {(int64_t)place, MIN((int64_t)place + 1, histogram->count - 1)}};
    position.fraction = place - (double)position.rank[0];
    size_t bucket = histogram_bucket(histogram->min);
    int64_t below = 0;
    for (int side = 0; side < 2; side++) {
        while (below + histogram->buckets[bucket] <= position.rank[side]) {
            below += histogram->buckets[bucket++];
        }
        position.bucket[side] = bucket;
        if (side == 0) {
            position.count_below = below;
        }
    }
    return position;
}

static double between(int64_t low, int64_t high, double fraction)
{
    return (double)low + (double)(high - low) * fraction;
}

static int64_t bucket_middle(const Histogram *histogram, size_t bucket)
{
    const int64_t min = MAX(bucket_min(bucket), histogram->min);
    const int64_t max = MIN(bucket_max(bucket), histogram->max);
    return min + (max - min) / 2;
}

double histogram_quantile(const Histogram *histogram, double share)
{
    if (histogram->count == 0) {
        return 0;
    }
    const Position at = locate(histogram, share);
    return between(bucket_middle(histogram, at.bucket[0]), bucket_middle(histogram, at.bucket[1]),
                   at.fraction);
}

const Histogram *sample_histogram(Sample *sample)
{
    Histogram *histogram = &sample->histogram;
    const size_t count = sample->values.count;
    if (sample->counted == count) {
        return histogram;
    }
    const int64_t *restrict values = sample->values.items;
    int64_t min = histogram->count > 0 ? histogram->min : INT64_MAX;
    int64_t max = histogram->max;
    Wide sum = histogram->sum;
    for (size_t i = sample->counted; i < count; i++) {
        min = MIN(min, values[i]);
        max = MAX(max, values[i]);
        sum += values[i];
        histogram->buckets[histogram_bucket(values[i])]++;
    }
    histogram->min = min;
    histogram->max = max;
    histogram->sum = sum;
    histogram->count += (int64_t)(count - sample->counted);
    sample->counted = count;
    return histogram;
}

void sample_make_room(Arena *arena, Sample *sample)
{
    const size_t count = sample->values.count;
    if (count < SAMPLE_EXACT_LIMIT && sample_is_exact(sample)) {
        /* Pages that are never touched cost nothing, and growing by steps would copy. */
        VECTOR_RESERVE(arena, &sample->values,
                       count < SMALL_SAMPLE ? count + 1 : SAMPLE_EXACT_LIMIT);
        return;
    }
    sample_histogram(sample);
    sample->values.items = arena_resize(arena, sample->values.items, SMALL_SAMPLE, sizeof(int64_t));
    sample->values.capacity = SMALL_SAMPLE;
    sample->values.count = sample->counted = 0;
}

Sample *sample_copy(Arena *arena, const Sample *sample)
{
    Sample *copy = ARENA_NEW(arena, Sample);
    *copy = *sample;
    copy->values.items = arena_resize(arena, NULL, sample->values.capacity, sizeof(int64_t));
    for (size_t i = 0; i < sample->values.count; i++) {
        copy->values.items[i] = sample->values.items[i];
    }
    return copy;
}

static double exact_value(const Position *at, long *near, size_t count)
{
    if (at->bucket[0] == at->bucket[1] && bucket_min(at->bucket[0]) == bucket_max(at->bucket[0])) {
        return (double)bucket_min(at->bucket[0]);
    }
    const long low = gsl_stats_long_select(near, 1, count, (size_t)(at->rank[0] - at->count_below));
    const long high =
        gsl_stats_long_select(near, 1, count, (size_t)(at->rank[1] - at->count_below));
    return between(low, high, at->fraction);
}

/* The histogram says which buckets hold each quantile's two ranks, so only their values are
 * searched, and one pass gathers them all. There are at most SUMMARY_POINTS shares. */
static void exact_quantiles(Arena *arena, const Sample *sample, const double *shares, int count,
                            double *quantiles)
{
    const Histogram *histogram = &sample->histogram;
    uint8_t wanted_by[HISTOGRAM_BUCKETS] = {0};
    Position at[SUMMARY_POINTS];
    long *near[SUMMARY_POINTS];
    size_t gathered[SUMMARY_POINTS] = {0};
    for (int point = 0; point < count; point++) {
        at[point] = locate(histogram, shares[point]);
        const size_t *buckets = at[point].bucket;
        wanted_by[buckets[0]] |= (uint8_t)(1 << point);
        wanted_by[buckets[1]] |= (uint8_t)(1 << point);
        near[point] = ARENA_ARRAY(arena, long,
                                  histogram->buckets[buckets[0]] + histogram->buckets[buckets[1]]);
    }
    for (size_t i = 0; i < sample->values.count; i++) {
        const int64_t value = sample->values.items[i];
        const unsigned wanted = wanted_by[histogram_bucket(value)];
        for (int point = 0; wanted != 0 && point < count; point++) {
            if (wanted >> point & 1) {
                near[point][gathered[point]++] = value;
            }
        }
    }
    for (int point = 0; point < count; point++) {
        quantiles[point] = exact_value(&at[point], near[point], gathered[point]);
        arena_free(near[point]);
    }
}

static void sample_quantiles(Arena *arena, Sample *sample, const double *shares, int count,
                             double *quantiles)
{
    const Histogram *histogram = sample_histogram(sample);
    if (sample_is_exact(sample) && histogram->min != histogram->max) {
        exact_quantiles(arena, sample, shares, count, quantiles);
        return;
    }
    for (int point = 0; point < count; point++) {
        quantiles[point] = histogram_quantile(histogram, shares[point]);
    }
}

double sample_quantile(Arena *arena, Sample *sample, double share)
{
    double quantile = 0;
    sample_quantiles(arena, sample, &share, 1, &quantile);
    return quantile;
}

static KvsimDistribution summary_of(const Histogram *histogram, const double *points,
                                    double units_per_s)
{
    return (KvsimDistribution){
        .count = histogram->count,
        .mean = share_of((double)histogram->sum, (double)histogram->count) / units_per_s,
        .p50 = points[0] / units_per_s,
        .p90 = points[1] / units_per_s,
        .p95 = points[2] / units_per_s,
        .p99 = points[3] / units_per_s,
        .max = (double)histogram->max / units_per_s,
    };
}

KvsimDistribution histogram_summary(const Histogram *histogram, double units_per_s)
{
    double points[SUMMARY_POINTS];
    for (int i = 0; i < SUMMARY_POINTS; i++) {
        points[i] = histogram_quantile(histogram, SUMMARY_SHARES[i]);
    }
    return summary_of(histogram, points, units_per_s);
}

KvsimDistribution sample_summary(Arena *arena, Sample *sample, double units_per_s)
{
    double points[SUMMARY_POINTS];
    sample_quantiles(arena, sample, SUMMARY_SHARES, SUMMARY_POINTS, points);
    return summary_of(&sample->histogram, points, units_per_s);
}
