#include "analysis/studies/sweep/annotations.h"

#include <math.h>
#include <string.h>

#include "analysis/common/provenance.h"
#include "analysis/common/run_facts.h"
#include "analysis/studies/sweep/shapes.h"
#include "sim/base/hash.h"
#include "sim/base/map.h"
#include "sim/base/text.h"

#define MIN_SPREAD 1.1       /* a curve that stays within this factor is flat */
#define NEGLIGIBLE_LOSS 0.01 /* as a share of the requests offered */

/* One policy at one point. */
typedef struct {
    cJSON *point;
    const cJSON *run;
    double figure, cost;
    bool loses_requests, is_knee, is_on_frontier;
} PointRun;

/* The rows of one policy that agree in `values`. */
typedef struct {
    cJSON *json;
    VECTOR(Dot) dots;
} RunSeries;

typedef struct {
    RunSeries *items;
    size_t count;
} AllRunSeries;

typedef struct {
    Arena *arena;
    const Metric *metric;
    const char *axis; /* along which the curves run; may be NULL */
    VECTOR(PointRun) rows;
} Annotator;

typedef bool KeyTest(const Annotator *annotator, const char *key);

static void gather_rows(Annotator *annotator, cJSON *points)
{
    cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        const cJSON *runs = json_at(point, "runs");
        const cJSON *run = NULL;
        cJSON_ArrayForEach (run, runs) {
            VECTOR_PUSH(annotator->arena, &annotator->rows,
                        (PointRun){point, run,
                                   .figure = json_number_at(run, annotator->metric->path, NAN)});
        }
    }
}

/* The numeric axis with the most values, and the last of equals. Seeds have no order. */
static const char *choose_axis(const cJSON *axes)
{
    const char *chosen = NULL;
    int max = 2;
    const cJSON *axis = NULL;
    cJSON_ArrayForEach (axis, axes) {
        const char *key = json_string_at(axis, "key", "seed");
        const int count = cJSON_GetArraySize(json_at(axis, "values"));
        if (cJSON_IsTrue(json_at(axis, "numeric")) && strcmp(key, "seed") != 0 && count >= max) {
            chosen = key;
            max = count;
        }
    }
    return chosen;
}

/* Returns the unit. GPU time stands in for money unless every run has a price. */
static const char *settle_costs(Annotator *annotator)
{
    static const char priced_path[] = "cost.per_million_output_tokens";
    bool is_priced = true;
    for (size_t i = 0; i < annotator->rows.count; i++) {
        is_priced &= json_at(annotator->rows.items[i].run, priced_path) != NULL;
    }
    for (size_t i = 0; i < annotator->rows.count; i++) {
        PointRun *row = &annotator->rows.items[i];
        row->cost = is_priced ? json_number_at(row->run, "active.cost_per_million_output_tokens",
                                               json_number_at(row->run, priced_path, NAN))
                              : json_number_at(run_while_active(row->run), "gpu_hours", NAN) * 1e6 /
                                    json_number_at(row->run, "output_tokens", NAN);
    }
    return is_priced ? "price_per_million_output_tokens" : "gpu_hours_per_million_output_tokens";
}

static double lost_share(const PointRun *row)
{
    return 1 - share_of(json_number_at(row->run, "requests.completed", 0),
                        json_number_at(row->run, "requests.offered", 0));
}

/* A pool that turns the long requests away looks fast, and must not win by it. Requests that every
 * point loses count against none. */
static void find_losers(Annotator *annotator)
{
    double min = 1;
    for (size_t i = 0; i < annotator->rows.count; i++) {
        min = fmin(min, lost_share(&annotator->rows.items[i]));
    }
    for (size_t i = 0; i < annotator->rows.count; i++) {
        PointRun *row = &annotator->rows.items[i];
        row->loses_requests = lost_share(row) > min + NEGLIGIBLE_LOSS;
    }
}

static bool is_eligible(const Annotator *annotator, const PointRun *row)
{
    return isfinite(row->figure) &&
           (!row->loses_requests || text_starts_with(annotator->metric->path, "requests."));
}

static bool is_fixed_on_a_curve(const Annotator *annotator, const char *key)
{
    return annotator->axis != NULL && strcmp(key, annotator->axis) != 0 &&
           strcmp(key, "policy") != 0;
}

/* Other traffic is no alternative that anyone could choose. */
static bool is_fixed_on_a_frontier(const Annotator *annotator, const char *key)
{
    (void)annotator;
    return provenance_names_traffic(key) || strcmp(key, "seed") == 0;
}

static cJSON *series_of(const Annotator *annotator, const PointRun *row, KeyTest *is_fixed)
{
    Arena *arena = annotator->arena;
    cJSON *json = json_object(arena);
    json_add_string(arena, json, "policy", policy_name_of(row->run));
    cJSON *fixed = json_add_object(arena, json, "values");
    const cJSON *values = json_at(row->point, "values");
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, values) {
        if (value->string != NULL && is_fixed(annotator, value->string)) {
            json_add_copy(arena, fixed, value->string, value);
        }
    }
    return json;
}

/* Each dot's id is its row. `places` gives every row's x. */
static AllRunSeries group_rows(const Annotator *annotator, KeyTest *is_fixed, const double *places)
{
    Arena *arena = annotator->arena;
    AllRunSeries all = {ARENA_ARRAY(arena, RunSeries, annotator->rows.count), 0};
    Map by_name = {0};
    for (size_t i = 0; i < annotator->rows.count; i++) {
        if (!isfinite(places[i])) {
            continue;
        }
        const PointRun *row = &annotator->rows.items[i];
        cJSON *json = series_of(annotator, row, is_fixed);
        const char *name = json_print(arena, json, false);
        MapValue *known = map_put(arena, &by_name, hash_text(name, strlen(name)));
        if (known->pointer == NULL) {
            known->pointer = &all.items[all.count];
            all.items[all.count++].json = json;
        }
        RunSeries *series = known->pointer;
        VECTOR_PUSH(arena, &series->dots,
                    (Dot){places[i], metric_badness(annotator->metric) * row->figure, i});
    }
    for (size_t i = 0; i < all.count; i++) {
        dots_sort(all.items[i].dots.items, all.items[i].dots.count);
    }
    return all;
}

static double point_number(const PointRun *row)
{
    return json_number_at(row->point, "index", NAN);
}

static cJSON *add_series(const Annotator *annotator, cJSON *list, const RunSeries *series)
{
    cJSON *object = json_add_copy(annotator->arena, list, NULL, series->json);
    cJSON *points = json_add_array(annotator->arena, object, "points");
    for (size_t i = 0; i < series->dots.count; i++) {
        json_add_number(annotator->arena, points, NULL,
                        point_number(&annotator->rows.items[series->dots.items[i].id]));
    }
    return object;
}

/* Times are taken by their logarithm: past saturation they grow a thousandfold, and on a plain
 * scale the knee would fall among waits of minutes. It uses up the series. */
static PointRun *find_knee(const Annotator *annotator, RunSeries *series)
{
    Dot *dots = series->dots.items;
    size_t count = 0;
    double min = INFINITY;
    double max = 0;
    for (size_t i = 0; i < series->dots.count; i++) {
        const PointRun *row = &annotator->rows.items[dots[i].id];
        if (is_eligible(annotator, row)) {
            min = fmin(min, row->figure);
            max = fmax(max, row->figure);
            dots[count++] = dots[i];
        }
    }
    for (size_t i = 0; i < count && annotator->metric->type == OPTION_TIME; i++) {
        dots[i].badness = log(dots[i].badness + annotator->metric->tolerance.absolute);
    }
    const Dot *knee = max > MIN_SPREAD * min ? knee_of(dots, count) : NULL;
    return knee != NULL ? &annotator->rows.items[knee->id] : NULL;
}

static void add_curves(const Annotator *annotator, cJSON *curves)
{
    double *places = ARENA_ARRAY(annotator->arena, double, annotator->rows.count);
    for (size_t i = 0; i < annotator->rows.count; i++) {
        const cJSON *values = json_at(annotator->rows.items[i].point, "values");
        places[i] = annotator->axis != NULL ? json_number_at(values, annotator->axis, NAN) : NAN;
    }
    const AllRunSeries all = group_rows(annotator, is_fixed_on_a_curve, places);
    for (size_t i = 0; i < all.count; i++) {
        cJSON *curve = add_series(annotator, curves, &all.items[i]);
        PointRun *knee = find_knee(annotator, &all.items[i]);
        json_add_number(annotator->arena, curve, "knee", knee != NULL ? point_number(knee) : NAN);
        if (knee != NULL) {
            knee->is_knee = true;
        }
    }
}

/* A fleet that falls behind is cheap but no choice, unless every one does. */
static void drop_overloaded(const Annotator *annotator, RunSeries *series)
{
    size_t kept = 0;
    for (size_t i = 0; i < series->dots.count; i++) {
        const Dot dot = series->dots.items[i];
        if (!run_is_overloaded(annotator->rows.items[dot.id].run)) {
            series->dots.items[kept++] = dot;
        }
    }
    series->dots.count = kept > 0 ? kept : series->dots.count;
}

static void add_frontiers(const Annotator *annotator, cJSON *frontiers)
{
    double *places = ARENA_ARRAY(annotator->arena, double, annotator->rows.count);
    for (size_t i = 0; i < annotator->rows.count; i++) {
        const PointRun *row = &annotator->rows.items[i];
        places[i] = is_eligible(annotator, row) ? row->cost : NAN;
    }
    const AllRunSeries all = group_rows(annotator, is_fixed_on_a_frontier, places);
    for (size_t i = 0; i < all.count; i++) {
        RunSeries *series = &all.items[i];
        drop_overloaded(annotator, series);
        series->dots.count = frontier_of(series->dots.items, series->dots.count);
        add_series(annotator, frontiers, series);
        for (size_t k = 0; k < series->dots.count; k++) {
            annotator->rows.items[series->dots.items[k].id].is_on_frontier = true;
        }
    }
}

static void add_annotations(const Annotator *annotator, cJSON *points)
{
    Arena *arena = annotator->arena;
    size_t next = 0;
    cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        cJSON *annotations = json_add_array(arena, point, "marks");
        for (; next < annotator->rows.count && annotator->rows.items[next].point == point; next++) {
            const PointRun *row = &annotator->rows.items[next];
            cJSON *annotation = json_add_object(arena, annotations, NULL);
            json_add_string(arena, annotation, "policy", policy_name_of(row->run));
            json_add_number(arena, annotation, "figure", row->figure);
            json_add_number(arena, annotation, "cost", row->cost);
            json_add_bool(arena, annotation, "knee", row->is_knee);
            json_add_bool(arena, annotation, "frontier", row->is_on_frontier);
            json_add_bool(arena, annotation, "loses_requests", row->loses_requests);
        }
    }
}

void sweep_annotate(Arena *arena, const Metric *metric, cJSON *result)
{
    Arena *scratch = arena_child(arena);
    cJSON *points = cJSON_GetObjectItemCaseSensitive(result, "points");
    Annotator annotator = {scratch, metric, .axis = choose_axis(json_at(result, "axes"))};
    gather_rows(&annotator, points);
    find_losers(&annotator);
    json_add_string(arena, result, "metric", metric->path);
    json_add_string(arena, result, "better", metric_badness(metric) > 0 ? "lower" : "higher");
    json_add_string(arena, result, "axis", annotator.axis);
    json_add_string(arena, result, "cost_unit", settle_costs(&annotator));
    add_curves(&annotator, json_add_array(arena, result, "curves"));
    add_frontiers(&annotator, json_add_array(arena, result, "frontiers"));
    add_annotations(&annotator, points);
    arena_destroy(scratch);
}
