#include "sim/base/quantiles.h"

#include <gsl/gsl_sort_long.h>

_Static_assert(sizeof(long) == sizeof(int64_t), "GSL sorts the values as longs");

enum {
    SUMMARY_POINTS = 4
};
static const double SUMMARY_SHARES[SUMMARY_POINTS] = {0.5, 0.9, 0.95, 0.99};

static int bucket_shift(size_t bucket)
{
    return MAX((int)(bucket >> HISTOGRAM_STEP_BITS) - 1, 0);
}

static int64_t bucket_least(size_t bucket)
{
    const int shift = bucket_shift(bucket);
    return (int64_t)(bucket - ((size_t)shift << HISTOGRAM_STEP_BITS)) << shift;
}

static int64_t bucket_most(size_t bucket)
{
    return bucket_least(bucket) + ((INT64_C(1) << bucket_shift(bucket)) - 1);
}

void histogram_add_series(Histogram *histogram, int64_t first, int64_t rise, int64_t terms,
                          int64_t times)
{
    const int64_t last = first + rise * (terms - 1);
    histogram->least = histogram->count == 0 ? first : MIN(histogram->least, first);
    histogram->most = MAX(histogram->most, last);
    histogram->count += terms * times;
    histogram->sum += (((Wide)first + last) * terms >> 1) * times;
    const size_t last_bucket = histogram_bucket(last);
    for (size_t bucket = histogram_bucket(first); bucket != last_bucket;
         bucket = histogram_bucket(first)) {
        const int64_t inside = (bucket_most(bucket) - first) / rise + 1;
        histogram->buckets[bucket] += inside * times;
        first += inside * rise;
        terms -= inside;
    }
    histogram->buckets[last_bucket] += terms * times;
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
    size_t bucket = histogram_bucket(histogram->least);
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
    const int64_t least = MAX(bucket_least(bucket), histogram->least);
    const int64_t most = MIN(bucket_most(bucket), histogram->most);
    return least + (most - least) / 2;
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

void sample_add(Arena *arena, Sample *sample, int64_t value)
{
    histogram_add(&sample->histogram, value, 1);
    if (sample_is_exact(sample)) {
        VECTOR_PUSH(arena, &sample->values, value);
    } else if (sample->values.items != NULL) {
        arena_free(sample->values.items);
        sample->values.items = NULL;
        sample->values.count = sample->values.capacity = 0;
    }
}

/* The histogram says which buckets hold the two ranks, so only their values are sorted. */
double sample_quantile(Arena *arena, const Sample *sample, double share)
{
    const Histogram *histogram = &sample->histogram;
    if (!sample_is_exact(sample) || histogram->least == histogram->most) {
        return histogram_quantile(histogram, share);
    }
    const Position at = locate(histogram, share);
    const int64_t least = bucket_least(at.bucket[0]);
    const uint64_t width = (uint64_t)(bucket_most(at.bucket[1]) - least);
    if (width == 0) {
        return (double)least;
    }
    const int64_t room = histogram->buckets[at.bucket[0]] + histogram->buckets[at.bucket[1]];
    long *near = ARENA_ARRAY(arena, long, room);
    size_t count = 0;
    for (size_t i = 0; i < sample->values.count; i++) {
        if ((uint64_t)(sample->values.items[i] - least) <= width) {
            near[count++] = sample->values.items[i];
        }
    }
    gsl_sort_long(near, 1, count);
    const double value =
        between(near[at.rank[0] - at.count_below], near[at.rank[1] - at.count_below], at.fraction);
    arena_free(near);
    return value;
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
        .max = (double)histogram->most / units_per_s,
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

KvsimDistribution sample_summary(Arena *arena, const Sample *sample, double units_per_s)
{
    double points[SUMMARY_POINTS];
    for (int i = 0; i < SUMMARY_POINTS; i++) {
        points[i] = sample_quantile(arena, sample, SUMMARY_SHARES[i]);
    }
    return summary_of(&sample->histogram, points, units_per_s);
}
