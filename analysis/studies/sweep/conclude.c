#include "analysis/studies/sweep/conclude.h"

#include <string.h>

#include "analysis/render/values.h"
#include "analysis/studies/sweep/annotations.h"
#include "analysis/studies/sweep/report.h"

enum {
    MAX_SENTENCES = 12 /* each point keeps all of its own */
};

static void pass_on_remarks(const cJSON *point, Notes *notes)
{
    const cJSON *sentences = json_at(point, "notes");
    const cJSON *sentence = NULL;
    cJSON_ArrayForEach (sentence, sentences) {
        if (cJSON_IsString(sentence) && notes->notes.count < MAX_SENTENCES) {
            notes_add(notes, "%s", sentence->valuestring);
        }
    }
    sentences = json_at(point, "warnings");
    cJSON_ArrayForEach (sentence, sentences) {
        if (cJSON_IsString(sentence) && notes->warnings.count < MAX_SENTENCES) {
            notes_warn(notes, "%s", sentence->valuestring);
        }
    }
}

static bool review_points(const cJSON *points, bool is_whole, Notes *notes, KvsimError *error)
{
    const cJSON *first_failed = NULL;
    int failed = 0;
    const cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        pass_on_remarks(point, notes);
        if (json_at(point, "error") != NULL && failed++ == 0) {
            first_failed = point;
        }
    }
    if (failed == 0) {
        return true;
    }
    const char *where = show_values(notes->arena, json_at(first_failed, "values"));
    const char *why = json_string_at(first_failed, "error", "");
    const int count = cJSON_GetArraySize(points);
    notes_warn(notes, "%d of %s could not run. At %s: %s", failed,
               show_counted(notes->arena, count, "point"), where, why);
    return failed < count || !is_whole || FAIL(error, "no point can run. At %s: %s", where, why);
}

static void warn_of_missing_prices(const cJSON *result, Notes *notes)
{
    const bool is_priced = sweep_is_priced(result);
    const bool prices_each_gpu =
        is_priced && cJSON_GetArraySize(json_at(result, "config.gpu_prices")) > 0;
    const cJSON *axes = json_at(result, "axes");
    const cJSON *axis = NULL;
    cJSON_ArrayForEach (axis, axes) {
        const char *key = json_string_at(axis, "key", "");
        if (strcmp(key, "gpu") == 0 && !prices_each_gpu) {
            notes_warn(notes, "The cost counts every GPU alike; price each of them, as in "
                              "--gpu-prices h100-sxm=2.5,h200=3.5.");
        } else if (strcmp(key, "tier") == 0 && !is_priced) {
            notes_warn(notes, "Without --gpu-price the cost is GPU time, in which tiers are free.");
        }
    }
}

bool sweep_conclude(Arena *arena, cJSON *result, KvsimError *error)
{
    const bool is_whole = json_at(result, "shard") == NULL;
    const Metric *metric = metric_find(arena, json_string_at(result, "config.metric", ""), error);
    Notes notes = {.arena = arena};
    if (metric == NULL || !review_points(json_at(result, "points"), is_whole, &notes, error)) {
        return false;
    }
    if (is_whole) {
        sweep_annotate(arena, metric, result);
        warn_of_missing_prices(result, &notes);
    }
    json_add_string(arena, result, "summary", sweep_summary(arena, result));
    notes_to_json(arena, &notes, result);
    return true;
}
