#include "analysis/studies/sweep/marks.h"

#include <math.h>
#include <string.h>

#include "analysis/common/provenance.h"
#include "analysis/common/run_facts.h"
#include "analysis/studies/sweep/shapes.h"
#include "sim/base/hash.h"
#include "sim/base/map.h"
#include "sim/base/text.h"

#define LEAST_SPREAD 1.1     /* a curve that stays within this factor is flat */
#define NEGLIGIBLE_LOSS 0.01 /* as a share of the requests offered */

/* One policy at one point. */
typedef struct {
    cJSON *point;
    const cJSON *run;
    double figure, cost;
    bool loses_requests, is_knee, is_on_frontier;
} Row;

/* The rows of one policy that agree in `values`. */
typedef struct {
    cJSON *json;
    VECTOR(Dot) dots;
} Series;

typedef struct {
    Series *items;
    size_t count;
} AllSeries;

typedef struct {
    Arena *arena;
    const Metric *metric;
    const char *axis; /* along which the curves run; may be NULL */
    VECTOR(Row) rows;
} Marking;

typedef bool KeyTest(const Marking *marking, const char *key);

static void gather_rows(Marking *marking, cJSON *points)
{
    cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        const cJSON *runs = json_at(point, "runs");
        const cJSON *run = NULL;
        cJSON_ArrayForEach (run, runs) {
            VECTOR_PUSH(
                marking->arena, &marking->rows,
                (Row){point, run, .figure = json_number_at(run, marking->metric->path, NAN)});
        }
    }
}

/* The numeric axis with the most values, and the last of equals. Seeds have no order. */
static const char *choose_axis(const cJSON *axes)
{
    const char *chosen = NULL;
    int most = 2;
    const cJSON *axis = NULL;
    cJSON_ArrayForEach (axis, axes) {
        const char *key = json_string_at(axis, "key", "seed");
        const int count = cJSON_GetArraySize(json_at(axis, "values"));
        if (cJSON_IsTrue(json_at(axis, "numeric")) && strcmp(key, "seed") != 0 && count >= most) {
            chosen = key;
            most = count;
        }
    }
    return chosen;
}

/* Returns the unit. GPU time stands in for money unless every run has a price. */
static const char *settle_costs(Marking *marking)
{
    static const char priced_path[] = "cost.per_million_output_tokens";
    bool is_priced = true;
    for (size_t i = 0; i < marking->rows.count; i++) {
        is_priced &= json_at(marking->rows.items[i].run, priced_path) != NULL;
    }
    for (size_t i = 0; i < marking->rows.count; i++) {
        Row *row = &marking->rows.items[i];
        row->cost = is_priced ? json_number_at(row->run, priced_path, NAN)
                              : json_number_at(row->run, "gpu_hours", NAN) * 1e6 /
                                    json_number_at(row->run, "output_tokens", NAN);
    }
    return is_priced ? "price_per_million_output_tokens" : "gpu_hours_per_million_output_tokens";
}

static double lost_share(const Row *row)
{
    return 1 - share_of(json_number_at(row->run, "requests.completed", 0),
                        json_number_at(row->run, "requests.offered", 0));
}

/* A pool that turns the long requests away looks fast, and must not win by it. Requests that every
 * point loses count against none. */
static void find_losers(Marking *marking)
{
    double least = 1;
    for (size_t i = 0; i < marking->rows.count; i++) {
        least = fmin(least, lost_share(&marking->rows.items[i]));
    }
    for (size_t i = 0; i < marking->rows.count; i++) {
        Row *row = &marking->rows.items[i];
        row->loses_requests = lost_share(row) > least + NEGLIGIBLE_LOSS;
    }
}

static bool can_be_marked(const Marking *marking, const Row *row)
{
    return isfinite(row->figure) &&
           (!row->loses_requests ||
            strncmp(marking->metric->path, "requests.", strlen("requests.")) == 0);
}

static bool is_fixed_on_a_curve(const Marking *marking, const char *key)
{
    return marking->axis != NULL && strcmp(key, marking->axis) != 0 && strcmp(key, "policy") != 0;
}

/* Other traffic is no alternative that anyone could choose. */
static bool is_fixed_on_a_frontier(const Marking *marking, const char *key)
{
    (void)marking;
    return provenance_names_traffic(key) || strcmp(key, "seed") == 0;
}

static cJSON *series_of(const Marking *marking, const Row *row, KeyTest *is_fixed)
{
    Arena *arena = marking->arena;
    cJSON *json = json_object(arena);
    json_add_string(arena, json, "policy", policy_name_of(row->run));
    cJSON *fixed = json_add_object(arena, json, "values");
    const cJSON *values = json_at(row->point, "values");
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, values) {
        if (value->string != NULL && is_fixed(marking, value->string)) {
            json_add_copy(arena, fixed, value->string, value);
        }
    }
    return json;
}

/* Each dot's id is its row. `places` gives every row's x. */
static AllSeries group_rows(const Marking *marking, KeyTest *is_fixed, const double *places)
{
    Arena *arena = marking->arena;
    AllSeries all = {ARENA_ARRAY(arena, Series, marking->rows.count), 0};
    Map by_name = {0};
    for (size_t i = 0; i < marking->rows.count; i++) {
        if (!isfinite(places[i])) {
            continue;
        }
        const Row *row = &marking->rows.items[i];
        cJSON *json = series_of(marking, row, is_fixed);
        const char *name = json_print(arena, json, false);
        MapValue *known = map_put(arena, &by_name, hash_text(name, strlen(name)));
        if (known->pointer == NULL) {
            known->pointer = &all.items[all.count];
            all.items[all.count++].json = json;
        }
        Series *series = known->pointer;
        VECTOR_PUSH(arena, &series->dots,
                    (Dot){places[i], metric_badness(marking->metric) * row->figure, i});
    }
    for (size_t i = 0; i < all.count; i++) {
        dots_sort(all.items[i].dots.items, all.items[i].dots.count);
    }
    return all;
}

static double point_number(const Row *row)
{
    return json_number_at(row->point, "index", NAN);
}

static cJSON *add_series(const Marking *marking, cJSON *list, const Series *series)
{
    cJSON *object = json_add_copy(marking->arena, list, NULL, series->json);
    cJSON *points = json_add_array(marking->arena, object, "points");
    for (size_t i = 0; i < series->dots.count; i++) {
        json_add_number(marking->arena, points, NULL,
                        point_number(&marking->rows.items[series->dots.items[i].id]));
    }
    return object;
}

/* Times are taken by their logarithm: past saturation they grow a thousandfold, and on a plain
 * scale the knee would fall among waits of minutes. It uses up the series. */
static Row *find_knee(const Marking *marking, Series *series)
{
    Dot *dots = series->dots.items;
    size_t count = 0;
    double least = INFINITY;
    double most = 0;
    for (size_t i = 0; i < series->dots.count; i++) {
        const Row *row = &marking->rows.items[dots[i].id];
        if (can_be_marked(marking, row)) {
            least = fmin(least, row->figure);
            most = fmax(most, row->figure);
            dots[count++] = dots[i];
        }
    }
    for (size_t i = 0; i < count && marking->metric->type == OPTION_TIME; i++) {
        dots[i].badness = log(dots[i].badness + marking->metric->tolerance.absolute);
    }
    const Dot *knee = most > LEAST_SPREAD * least ? knee_of(dots, count) : NULL;
    return knee != NULL ? &marking->rows.items[knee->id] : NULL;
}

static void add_curves(const Marking *marking, cJSON *curves)
{
    double *places = ARENA_ARRAY(marking->arena, double, marking->rows.count);
    for (size_t i = 0; i < marking->rows.count; i++) {
        const cJSON *values = json_at(marking->rows.items[i].point, "values");
        places[i] = marking->axis != NULL ? json_number_at(values, marking->axis, NAN) : NAN;
    }
    const AllSeries all = group_rows(marking, is_fixed_on_a_curve, places);
    for (size_t i = 0; i < all.count; i++) {
        cJSON *curve = add_series(marking, curves, &all.items[i]);
        Row *knee = find_knee(marking, &all.items[i]);
        json_add_number(marking->arena, curve, "knee", knee != NULL ? point_number(knee) : NAN);
        if (knee != NULL) {
            knee->is_knee = true;
        }
    }
}

/* A fleet that falls behind is cheap but no choice, unless every one does. */
static void drop_overloaded(const Marking *marking, Series *series)
{
    size_t kept = 0;
    for (size_t i = 0; i < series->dots.count; i++) {
        const Dot dot = series->dots.items[i];
        if (!run_is_overloaded(marking->rows.items[dot.id].run)) {
            series->dots.items[kept++] = dot;
        }
    }
    series->dots.count = kept > 0 ? kept : series->dots.count;
}

static void add_frontiers(const Marking *marking, cJSON *frontiers)
{
    double *places = ARENA_ARRAY(marking->arena, double, marking->rows.count);
    for (size_t i = 0; i < marking->rows.count; i++) {
        const Row *row = &marking->rows.items[i];
        places[i] = can_be_marked(marking, row) ? row->cost : NAN;
    }
    const AllSeries all = group_rows(marking, is_fixed_on_a_frontier, places);
    for (size_t i = 0; i < all.count; i++) {
        Series *series = &all.items[i];
        drop_overloaded(marking, series);
        series->dots.count = frontier_of(series->dots.items, series->dots.count);
        add_series(marking, frontiers, series);
        for (size_t k = 0; k < series->dots.count; k++) {
            marking->rows.items[series->dots.items[k].id].is_on_frontier = true;
        }
    }
}

static void add_marks(const Marking *marking, cJSON *points)
{
    Arena *arena = marking->arena;
    size_t next = 0;
    cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        cJSON *marks = json_add_array(arena, point, "marks");
        for (; next < marking->rows.count && marking->rows.items[next].point == point; next++) {
            const Row *row = &marking->rows.items[next];
            cJSON *mark = json_add_object(arena, marks, NULL);
            json_add_string(arena, mark, "policy", policy_name_of(row->run));
            json_add_number(arena, mark, "figure", row->figure);
            json_add_number(arena, mark, "cost", row->cost);
            json_add_bool(arena, mark, "knee", row->is_knee);
            json_add_bool(arena, mark, "frontier", row->is_on_frontier);
            json_add_bool(arena, mark, "loses_requests", row->loses_requests);
        }
    }
}

void sweep_mark(Arena *arena, const Metric *metric, cJSON *result)
{
    Arena *scratch = arena_child(arena);
    cJSON *points = cJSON_GetObjectItemCaseSensitive(result, "points");
    Marking marking = {scratch, metric, .axis = choose_axis(json_at(result, "axes"))};
    gather_rows(&marking, points);
    find_losers(&marking);
    json_add_string(arena, result, "metric", metric->path);
    json_add_string(arena, result, "better", metric_badness(metric) > 0 ? "lower" : "higher");
    json_add_string(arena, result, "axis", marking.axis);
    json_add_string(arena, result, "cost_unit", settle_costs(&marking));
    add_curves(&marking, json_add_array(arena, result, "curves"));
    add_frontiers(&marking, json_add_array(arena, result, "frontiers"));
    add_marks(&marking, points);
    arena_destroy(scratch);
}
