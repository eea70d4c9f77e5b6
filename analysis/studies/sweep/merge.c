/* Puts the shards of a sweep together again. */
#include <math.h>
#include <string.h>

#include "analysis/common/outputs.h"
#include "analysis/studies/sweep/conclude.h"
#include "analysis/studies/sweep/report.h"
#include "analysis/studies/sweep/shard.h"
#include "analysis/studies/sweep/sweep.h"
#include "scenarios/parse/axis.h"

enum {
    MAX_NAMED = 20
};

/* The first part says what the others must be. */
typedef struct {
    const StoredResult *first;
    size_t shard_count, point_count;
    const StoredResult **shards; /* by index, from 1 */
    const cJSON **points;
} Merge;

/* 0 unless it is a whole number from 1 to `most`. */
static size_t count_at(const cJSON *json, const char *path, size_t max)
{
    const double number = json_number_at(json, path, 0);
    return number >= 1 && number <= (double)max && number == floor(number) ? (size_t)number : 0;
}

static bool check_is_a_shard(const StoredResult *part, KvsimError *error)
{
    const size_t count = count_at(part->json, "shard.count", MAX_SHARDS);
    if (strcmp(json_string_at(part->json, "command", ""), "sweep") != 0 ||
        json_at(part->json, "shard") == NULL) {
        return FAIL(error, "%s is no shard; merge takes the results of `sweep --shard I/N`",
                    part->path);
    }
    return (count_at(part->json, "shard.index", count) > 0 &&
            count_at(part->json, "point_count", MAX_POINTS) > 0 &&
            json_string_at(part->json, "sweep_id", NULL) != NULL &&
            cJSON_IsArray(json_at(part->json, "points"))) ||
           FAIL(error, "%s is damaged; run that shard again", part->path);
}

/* For the message alone: paths may differ between shards of one sweep. */
static const char *first_difference(Arena *arena, const cJSON *first, const cJSON *other)
{
    if (!cJSON_Compare(json_at(first, "version"), json_at(other, "version"), true)) {
        return "kvsim's version";
    }
    const cJSON *config = json_at(first, "config");
    const cJSON *a = cJSON_IsObject(config) ? config->child : NULL;
    const cJSON *b = cJSON_GetArrayItem(json_at(other, "config"), 0);
    for (; a != NULL && b != NULL; a = a->next, b = b->next) {
        if (strcmp(json_print(arena, a, false), json_print(arena, b, false)) != 0) {
            return a->string;
        }
    }
    return "the content of a trace or another file";
}

static bool add_shard(Arena *arena, Merge *merge, const StoredResult *part, KvsimError *error)
{
    const cJSON *first = merge->first->json;
    if (!check_is_a_shard(part, error)) {
        return false;
    }
    if (strcmp(json_string_at(part->json, "sweep_id", ""), json_string_at(first, "sweep_id", "")) !=
        0) {
        return FAIL(error, "%s is from a different sweep than %s: they differ in %.60s", part->path,
                    merge->first->path, first_difference(arena, first, part->json));
    }
    const size_t count = count_at(part->json, "shard.count", MAX_SHARDS);
    if (count != merge->shard_count) {
        return FAIL(error, "%s is one of %zu shards, but %s is one of %zu; merge one set",
                    part->path, count, merge->first->path, merge->shard_count);
    }
    const size_t index = count_at(part->json, "shard.index", count);
    if (merge->shards[index] != NULL) {
        return FAIL(error, "shard %zu/%zu is repeated, in %s and %s; give each once", index, count,
                    merge->shards[index]->path, part->path);
    }
    merge->shards[index] = part;
    return true;
}

static bool check_none_is_missing(Arena *arena, const Merge *merge, KvsimError *error)
{
    Text named = {.arena = arena};
    size_t missing = 0;
    for (size_t index = 1; index <= merge->shard_count; index++) {
        if (merge->shards[index] == NULL && missing++ < MAX_NAMED) {
            text_add(&named, "%s%zu/%zu", missing > 1 ? ", " : "", index, merge->shard_count);
        }
    }
    return missing == 0 ||
           FAIL(error, "%s missing: %s%s; run what is missing, and merge them all",
                missing > 1 ? text_format(arena, "%zu shards are", missing) : "a shard is",
                named.bytes, missing > MAX_NAMED ? ", ..." : "");
}

/* Each shard lists its own points, in order, and no others. */
static bool gather_points(Arena *arena, Merge *merge, KvsimError *error)
{
    const cJSON **next = ARENA_ARRAY(arena, const cJSON *, merge->shard_count + 1);
    for (size_t shard = 1; shard <= merge->shard_count; shard++) {
        next[shard] = cJSON_GetArrayItem(json_at(merge->shards[shard]->json, "points"), 0);
    }
    for (size_t index = 0; index < merge->point_count; index++) {
        const size_t shard = shard_of(index, merge->shard_count);
        const cJSON *point = next[shard];
        if (point == NULL || json_number_at(point, "index", -1) != (double)index ||
            !cJSON_IsObject(json_at(point, "values")) || !cJSON_IsArray(json_at(point, "runs"))) {
            return FAIL(error, "%s is damaged: point %zu is missing; run that shard again",
                        merge->shards[shard]->path, index);
        }
        merge->points[index] = point;
        next[shard] = point->next;
    }
    for (size_t shard = 1; shard <= merge->shard_count; shard++) {
        if (next[shard] != NULL) {
            return FAIL(error, "%s is damaged: it has points that are not its own; run it again",
                        merge->shards[shard]->path);
        }
    }
    return true;
}

static cJSON *result_of(Arena *arena, const Merge *merge)
{
    cJSON *result = json_object(arena);
    static const char *const keys[] = {"schema",   "version",     "command", "config",
                                       "sweep_id", "point_count", "axes"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_add_copy(arena, result, keys[i], json_at(merge->shards[1]->json, keys[i]));
    }
    cJSON *points = json_add_array(arena, result, "points");
    for (size_t index = 0; index < merge->point_count; index++) {
        sweep_point_append(arena, points, merge->points[index]);
    }
    return result;
}

bool merge_results(Arena *arena, const StoredResult *parts, size_t count, cJSON **result,
                   KvsimError *error)
{
    Merge merge = {.first = parts,
                   .shard_count = count_at(parts->json, "shard.count", MAX_SHARDS),
                   .point_count = count_at(parts->json, "point_count", MAX_POINTS)};
    merge.shards = ARENA_ARRAY(arena, const StoredResult *, merge.shard_count + 1);
    merge.points = ARENA_ARRAY(arena, const cJSON *, merge.point_count);
    for (size_t i = 0; i < count; i++) {
        if (!add_shard(arena, &merge, &parts[i], error)) {
            return false;
        }
    }
    if (!check_none_is_missing(arena, &merge, error) || !gather_points(arena, &merge, error)) {
        return false;
    }
    *result = result_of(arena, &merge);
    return sweep_conclude(arena, *result, error);
}

bool merge_study(const Study *study, cJSON **result, KvsimError *error)
{
    const char *csv = scenario_text(study->scenario, "csv");
    const StoredResult *parts = NULL;
    return results_load(study, KEEP_DETAIL_AS_TEXT, &parts, error) &&
           merge_results(study->arena, parts, study->argument_count, result, error) &&
           (csv == NULL ||
            outputs_write(study->outputs, csv, sweep_csv(study->arena, *result), error));
}
