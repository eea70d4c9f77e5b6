/* A study is a function from a scenario to a JSON result. It prints nothing: the study's report
 * renders any result, fresh or stored, from its JSON alone. */
#ifndef ANALYSIS_COMMON_STUDY_H
#define ANALYSIS_COMMON_STUDY_H

#include "analysis/common/tasks.h"
#include "scenarios/parse/notes.h"
#include "scenarios/parse/scenario.h"

enum {
    RESULT_SCHEMA = 1
};

/* What a study is given. */
typedef struct {
    Arena *arena;
    Scenario *scenario;
    const char *const *arguments; /* the command's positional ones */
    size_t argument_count;
    Progress progress;
    /* Where its output files wait until the command has succeeded. */
    struct Outputs *outputs;
} Study;

typedef bool StudyFunction(const Study *study, cJSON **result, KvsimError *error);

/* A new result, with "schema", "version", "command" and, given a scenario, "config". */
NEVER_NULL cJSON *result_create(Arena *arena, const char *command, const Scenario *scenario);
/* Marks a result as a failed check, for which the command exits 1: adds "passed". */
void result_set_passed(Arena *arena, cJSON *result, bool passed);

/* Adds {"mean", "p50", "p90", "p95", "p99", "max"}, all null if it counted nothing. */
void result_add_distribution(Arena *arena, cJSON *parent, const char *key,
                             const KvsimDistribution *distribution);

#endif
