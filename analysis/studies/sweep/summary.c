/* The sentences that a sweep opens with. They speak of lru where it ran, as that is what can be
 * deployed today. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "analysis/common/metrics.h"
#include "analysis/common/run_facts.h"
#include "analysis/render/values.h"
#include "analysis/studies/sweep/report.h"
#include "analysis/studies/sweep/shapes.h"

typedef struct {
    Text text;
    const cJSON *result;
    const char *policy, *metric;
} Summary;

static const char *leading_policy(const cJSON *result)
{
    const char *first = NULL;
    for (SweepRow row = {.result = result}; sweep_next_row(&row);) {
        const char *policy = json_string_at(row.run, "policy", NULL);
        if (policy != NULL && (first == NULL || strcmp(policy, "lru") == 0)) {
            first = policy;
        }
    }
    return first != NULL ? first : "?";
}

static bool is_led(const Summary *summary, const cJSON *object)
{
    return strcmp(json_string_at(object, "policy", ""), summary->policy) == 0;
}

static SweepRow row_at(const Summary *summary, const cJSON *index)
{
    SweepRow row = {.result = summary->result};
    while (sweep_next_row(&row) &&
           !(json_number_at(row.point, "index", -1) == cJSON_GetNumberValue(index) &&
             is_led(summary, row.run))) {
    }
    return row;
}

static const char *figure_of(const Summary *summary, const SweepRow *row)
{
    return metric_shower(summary->metric)(summary->text.arena,
                                          json_number_at(row->annotation, "figure", NAN));
}

/* "replicas=4 (p95 TTFT 1.20 s)". */
static const char *describe(const Summary *summary, const SweepRow *row)
{
    Arena *arena = summary->text.arena;
    return text_format(arena, "%s (%s %s)", show_values(arena, json_at(row->point, "values")),
                       metric_title(arena, summary->metric), figure_of(summary, row));
}

static void say_what_meets_the_slo(Summary *summary)
{
    SweepRow cheapest = {0};
    bool has_slo = false;
    for (SweepRow row = {.result = summary->result}; sweep_next_row(&row);) {
        has_slo |= run_has_slo(row.run);
        if (is_led(summary, row.run) && run_meets_slo(row.run) &&
            !cJSON_IsTrue(json_at(row.annotation, "loses_requests")) &&
            !run_is_overloaded(row.run) &&
            json_number_at(row.annotation, "cost", NAN) * SAME_COST <
                json_number_at(cheapest.annotation, "cost", INFINITY)) {
            cheapest = row;
        }
    }
    if (cheapest.run != NULL) {
        text_add(&summary->text, " The cheapest point that meets the SLO is %s",
                 describe(summary, &cheapest));
        if (run_lost_requests(cheapest.run) > 0) {
            text_add(&summary->text, ", but the percentiles leave out the %s that it loses",
                     show_counted(summary->text.arena, run_lost_requests(cheapest.run), "request"));
        }
        text_add(&summary->text, ".");
    } else if (has_slo) {
        text_add(&summary->text, " No point keeps up and meets the SLO.");
    }
}

/* Of several curves, the first with a knee is named. */
static void say_where_the_knee_is(Summary *summary)
{
    const cJSON *curves = json_at(summary->result, "curves");
    const cJSON *curve = NULL;
    cJSON_ArrayForEach (curve, curves) {
        if (is_led(summary, curve) && cJSON_IsNumber(json_at(curve, "knee"))) {
            break;
        }
    }
    const char *axis = json_string_at(summary->result, "axis", NULL);
    if (curve == NULL) {
        if (axis != NULL) {
            text_add(&summary->text, " The %s has no knee along %s in this range.",
                     metric_title(summary->text.arena, summary->metric), axis);
        }
        return;
    }
    const cJSON *points = json_at(curve, "points");
    const SweepRow knee = row_at(summary, json_at(curve, "knee"));
    const SweepRow ends[] = {
        row_at(summary, cJSON_GetArrayItem(points, 0)),
        row_at(summary, cJSON_GetArrayItem(points, cJSON_GetArraySize(points) - 1))};
    text_add(&summary->text, " The knee is at %s", describe(summary, &knee));
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const cJSON *value = json_at(json_at(ends[i].point, "values"), axis);
        const bool loses = cJSON_IsTrue(json_at(ends[i].annotation, "loses_requests"));
        text_add(&summary->text, "%s %s %s%s", i == 0 ? ", where" : " and",
                 show_value(summary->text.arena, axis, value), loses ? "loses requests" : "gives ",
                 loses ? "" : figure_of(summary, &ends[i]));
    }
    text_add(&summary->text, ".");
}

static void say_what_the_frontier_spans(Summary *summary)
{
    const cJSON *frontiers = json_at(summary->result, "frontiers");
    const cJSON *frontier = NULL;
    cJSON_ArrayForEach (frontier, frontiers) {
        if (is_led(summary, frontier)) {
            break;
        }
    }
    const cJSON *points = json_at(frontier, "points");
    const int count = cJSON_GetArraySize(points);
    if (count == 0) {
        text_add(&summary->text, " No point serves its requests and has a figure for %s.",
                 metric_title(summary->text.arena, summary->metric));
        return;
    }
    const SweepRow cheapest = row_at(summary, points->child);
    const SweepRow best = row_at(summary, cJSON_GetArrayItem(points, count - 1));
    if (run_is_overloaded(best.run)) {
        text_add(&summary->text, " Every point is overloaded, even %s.", describe(summary, &best));
        return;
    }
    if (count == 1) {
        text_add(&summary->text, " No point is cheaper or better than %s.",
                 describe(summary, &best));
        return;
    }
    const double ratio = json_number_at(best.annotation, "cost", NAN) /
                         json_number_at(cheapest.annotation, "cost", NAN);
    text_add(&summary->text, " Choose on the frontier, from %s to %s at %s times the cost.",
             describe(summary, &cheapest), describe(summary, &best),
             show_number(summary->text.arena, ratio));
}

const char *sweep_summary(Arena *arena, const cJSON *result)
{
    if (json_at(result, "shard") != NULL) {
        return text_format(arena,
                           "Shard %.0f/%.0f has %d of the %.0f points; `kvsim merge` joins "
                           "it to the others.",
                           json_number_at(result, "shard.index", 0),
                           json_number_at(result, "shard.count", 0),
                           cJSON_GetArraySize(json_at(result, "points")),
                           json_number_at(result, "point_count", 0));
    }
    Summary summary = {
        {.arena = arena}, result, leading_policy(result), json_string_at(result, "metric", "?")};
    say_what_meets_the_slo(&summary);
    say_where_the_knee_is(&summary);
    say_what_the_frontier_spans(&summary);
    const char *sentences = text_string(&summary.text) + 1; /* each starts with a space */
    return text_format(arena, "Under %s, %c%s", summary.policy, tolower(sentences[0]),
                       sentences + 1);
}
