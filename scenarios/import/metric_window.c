#include "scenarios/import/metric_window.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "sim/base/text.h"

typedef struct {
    double order;
    MetricPoint point;
} OrderedPoint;

static int compare_points(const void *first, const void *second)
{
    const OrderedPoint *a = first;
    const OrderedPoint *b = second;
    return a->order != b->order
               ? (a->order > b->order) - (a->order < b->order)
               : (a->point.scrape > b->point.scrape) - (a->point.scrape < b->point.scrape);
}

static OrderedPoint ordered(const MetricWindow *window, MetricPoint point)
{
    return (OrderedPoint){window->has_times ? point.time_s
                                            : window->metrics->scrapes.items[point.scrape].tokens,
                          point};
}

static bool comes_before(const MetricWindow *window, MetricPoint a, MetricPoint b)
{
    const OrderedPoint pair[] = {ordered(window, a), ordered(window, b)};
    return pair[0].order < pair[1].order;
}

static void sort_points(MetricWindow *window, MetricSeries *series)
{
    const size_t count = series->points.count;
    TargetWindow *target = &window->targets[series->target];
    OrderedPoint *points = ARENA_ARRAY(window->metrics->arena, OrderedPoint, count);
    for (size_t i = 0; i < count; i++) {
        points[i] = ordered(window, series->points.items[i]);
    }
    qsort(points, count, sizeof *points, compare_points);
    for (size_t i = 0; i < count; i++) {
        const MetricPoint point = series->points.items[i] = points[i].point;
        if (!target->has_points || comes_before(window, point, target->first)) {
            target->first = point;
        }
        if (!target->has_points || comes_before(window, target->last, point)) {
            target->last = point;
        }
        target->has_points = true;
        window->was_reset |=
            i > 0 && metric_is_cumulative(series->name) && point.value < points[i - 1].point.value;
    }
    arena_free(points);
}

MetricWindow metric_window_create(Metrics *metrics)
{
    MetricWindow window = {.metrics = metrics,
                           .targets =
                               ARENA_ARRAY(metrics->arena, TargetWindow, metrics->targets.count),
                           .since_start = true,
                           .has_times = true};
    for (size_t i = 0; i < metrics->series.count; i++) {
        for (size_t k = 0; k < metrics->series.items[i].points.count; k++) {
            window.has_times &= !isnan(metrics->series.items[i].points.items[k].time_s);
        }
    }
    for (size_t i = 0; i < metrics->series.count; i++) {
        sort_points(&window, &metrics->series.items[i]);
    }
    for (size_t i = 0; i < metrics->series.count; i++) {
        const MetricSeries *series = &metrics->series.items[i];
        const size_t count = series->points.count;
        if (count > 1 &&
            (comes_before(&window, series->points.items[0], series->points.items[count - 1]) ||
             !window.has_times)) {
            window.targets[series->target].counts = true;
            window.since_start = false;
        }
    }
    for (size_t i = 0; window.since_start && i < metrics->targets.count; i++) {
        window.targets[i].counts = window.targets[i].has_points;
    }
    return window;
}

/* SGLang can report one scheduler's figures from each of its GPUs. */
static bool is_copy(const cJSON *labels)
{
    return strcmp(json_string_at(labels, "pp_rank", "0"), "0") != 0 ||
           (strcmp(json_string_at(labels, "tp_rank", "0"), "0") != 0 &&
            json_at(labels, "dp_rank") == NULL);
}

static bool matches(const MetricWindow *window, MetricQuery query, const MetricSeries *series)
{
    const TargetWindow *target = &window->targets[series->target];
    const char *model = json_string_at(series->labels, "model_name", NULL);
    return series->points.count > 0 && !is_copy(series->labels) &&
           (query.target != NULL ? series->target == *query.target
                                 : target->counts && target->prefills == query.of_prefillers) &&
           (model == NULL || window->model == NULL || strcmp(model, window->model) == 0);
}

MetricMatches metric_select(const MetricWindow *window, MetricQuery query)
{
    const Metrics *metrics = window->metrics;
    MetricMatches found = {0};
    for (const char *name = query.names; *name != '\0' && found.count == 0;
         name += strspn(name, " ")) {
        const size_t length = strcspn(name, " ");
        for (size_t i = 0; i < metrics->series.count; i++) {
            const MetricSeries *series = &metrics->series.items[i];
            if ((query.target == NULL || series->target == *query.target) &&
                strncmp(series->name, name, length) == 0 && series->name[length] == '\0' &&
                matches(window, query, series)) {
                VECTOR_PUSH(metrics->arena, &found, series);
            }
        }
        name += length;
    }
    return found;
}

double metric_series_increase(const MetricWindow *window, const MetricSeries *series)
{
    const MetricPoint *points = series->points.items;
    /* A series is made when it first counts something, so one that a scrape lacks was 0 then. */
    const bool from_zero = window->since_start ||
                           (!window->metrics->scrapes.items[points[0].scrape].is_query &&
                            points[0].scrape != window->targets[series->target].first.scrape &&
                            comes_before(window, window->targets[series->target].first, points[0]));
    double increase = from_zero ? points[0].value : 0;
    for (size_t i = 1; i < series->points.count; i++) {
        increase +=
            points[i].value - (points[i].value < points[i - 1].value ? 0 : points[i - 1].value);
    }
    return increase;
}

double metric_increase(const MetricWindow *window, MetricQuery query)
{
    const MetricMatches found = metric_select(window, query);
    double sum = found.count > 0 ? 0 : NAN;
    for (size_t i = 0; i < found.count; i++) {
        sum += metric_series_increase(window, found.items[i]);
    }
    return sum;
}

double metric_gauge_sum(const MetricWindow *window, MetricQuery query)
{
    const MetricMatches found = metric_select(window, query);
    double sum = found.count > 0 ? 0 : NAN;
    for (size_t i = 0; i < found.count; i++) {
        for (size_t k = 0; k < found.items[i]->points.count; k++) {
            sum += found.items[i]->points.items[k].value / (double)found.items[i]->points.count;
        }
    }
    return sum;
}

double metric_gauge_mean(const MetricWindow *window, MetricQuery query)
{
    return metric_gauge_sum(window, query) / fmax((double)metric_select(window, query).count, 1);
}

typedef struct {
    double edge, count; /* of all up to the edge */
} Bucket;

static int compare_buckets(const void *first, const void *second)
{
    const Bucket *a = first;
    const Bucket *b = second;
    return (a->edge > b->edge) - (a->edge < b->edge);
}

static void add_buckets(const MetricWindow *window, MetricQuery query, double total,
                        cJSON *histogram)
{
    Arena *arena = window->metrics->arena;
    const MetricMatches found = metric_select(window, query);
    VECTOR(Bucket) buckets = {0};
    for (size_t i = 0; i < found.count; i++) {
        const double edge = strtod(json_string_at(found.items[i]->labels, "le", "inf"), NULL);
        if (edge >= 0 && edge < 1e15) {
            VECTOR_PUSH(arena, &buckets,
                        (Bucket){edge, metric_series_increase(window, found.items[i])});
        }
    }
    if (buckets.count == 0) {
        return;
    }
    qsort(buckets.items, buckets.count, sizeof(Bucket), compare_buckets);
    cJSON *edges = json_add_array(arena, histogram, "le");
    cJSON *counts = json_add_array(arena, histogram, "counts");
    double below = 0;
    for (size_t i = 0; i < buckets.count;) {
        const double edge = buckets.items[i].edge;
        double up_to = 0;
        for (; i < buckets.count && buckets.items[i].edge == edge; i++) {
            up_to += buckets.items[i].count;
        }
        json_add_number(arena, edges, NULL, edge);
        json_add_number(arena, counts, NULL, fmax(up_to - below, 0));
        below = fmax(below, up_to);
    }
    json_add_number(arena, counts, NULL, fmax(total - below, 0));
}

cJSON *metric_histogram(const MetricWindow *window, MetricQuery query)
{
    Arena *arena = window->metrics->arena;
    size_t count = 0;
    char **names = text_split(arena, query.names, ' ', &count);
    for (size_t i = 0; i < count; i++) {
        query.names = text_format(arena, "%s_count", names[i]);
        const double total = metric_increase(window, query);
        query.names = text_format(arena, "%s_sum", names[i]);
        const double sum = metric_increase(window, query);
        if (total > 0 && !isnan(sum)) {
            cJSON *histogram = json_object(arena);
            query.names = text_format(arena, "%s_bucket", names[i]);
            json_add_number(arena, histogram, "mean", sum / total);
            add_buckets(window, query, total, histogram);
            return histogram;
        }
    }
    return NULL;
}
