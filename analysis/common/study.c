#include "analysis/common/study.h"

#include <math.h>

#include "scenarios/parse/files.h"

cJSON *result_create(Arena *arena, const char *command, const Scenario *scenario)
{
    cJSON *result = json_object(arena);
    json_add_integer(arena, result, "schema", RESULT_SCHEMA);
    json_add_string(arena, result, "version", KVSIM_VERSION);
    json_add_string(arena, result, "command", command);
    if (scenario != NULL) {
        scenario_echo(arena, scenario, json_add_object(arena, result, "config"));
    }
    return result;
}

void result_set_passed(Arena *arena, cJSON *result, bool passed)
{
    json_add_bool(arena, result, "passed", passed);
}

static bool result_load(Arena *arena, const char *path, cJSON **result, KvsimError *error)
{
    if (!file_read_json(arena, path, result, error)) {
        return false;
    }
    const double schema = json_number_at(*result, "schema", 0);
    if (schema < 1) {
        return FAIL(error, "%s is not a kvsim result; write one with --out", path);
    }
    if (schema > RESULT_SCHEMA) {
        return FAIL(error, "%s has schema %g, and this kvsim reads up to %d; use a newer kvsim",
                    path, schema, RESULT_SCHEMA);
    }
    return true;
}

bool results_load(const Study *study, const StoredResult **results, KvsimError *error)
{
    StoredResult *loaded = ARENA_ARRAY(study->arena, StoredResult, study->argument_count);
    for (size_t i = 0; i < study->argument_count; i++) {
        cJSON *json = NULL;
        if (!result_load(study->arena, study->arguments[i], &json, error)) {
            return false;
        }
        loaded[i] = (StoredResult){study->arguments[i], json};
    }
    *results = loaded;
    return true;
}

void result_add_distribution(Arena *arena, cJSON *parent, const char *key,
                             const KvsimDistribution *distribution)
{
    static const char *const names[] = {"mean", "p50", "p90", "p95", "p99", "max"};
    const double values[] = {distribution->mean, distribution->p50, distribution->p90,
                             distribution->p95,  distribution->p99, distribution->max};
    cJSON *object = json_add_object(arena, parent, key);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_add_number(arena, object, names[i], distribution->count > 0 ? values[i] : NAN);
    }
}
