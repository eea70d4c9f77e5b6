#include "analysis/common/study.h"

#include <math.h>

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
