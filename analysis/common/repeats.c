#include "analysis/common/repeats.h"

#include <math.h>

#include "analysis/common/interval.h"
#include "analysis/common/metrics.h"
#include "sim/base/text.h"

static const Option rows[] = {
    {.name = "repeat",
     .type = OPTION_INTEGER,
     .min = 1,
     .max = MAX_REPEATS,
     .default_text = "1",
     .help = "replay this many times, on seeds that count up from --seed, and give confidence "
             "intervals; a recorded trace gets --jitter 1ms unless it has its own"},
};
const OptionGroup options_repeat = {"repeat", "Policies", NULL, rows, COUNT_OF(rows)};

void repeats_settle_jitter(Scenario *scenario)
{
    if (scenario_integer(scenario, "repeat") > 1 && scenario_has(scenario, "trace") &&
        !scenario_has(scenario, "clients")) {
        scenario_default(scenario, "jitter", "1ms");
    }
}

Repeats repeats_create(Arena *arena, const Plan *plan)
{
    size_t metric_count = 0;
    metrics_all(&metric_count);
    const size_t count = (size_t)scenario_integer(plan->scenario, "repeat");
    const size_t figure_count = plan->policies.count * metric_count * count;
    return (Repeats){plan, count, ARENA_ARRAY(arena, double, figure_count)};
}

static double *samples_of(const Repeats *repeats, size_t policy, size_t metric)
{
    size_t metric_count = 0;
    metrics_all(&metric_count);
    return &repeats->figures[(policy * metric_count + metric) * repeats->count];
}

static void record(const Repeats *repeats, size_t policy, size_t repeat, const cJSON *run)
{
    size_t count = 0;
    const Metric *metrics = metrics_all(&count);
    for (size_t i = 0; i < count; i++) {
        samples_of(repeats, policy, i)[repeat] = json_number_at(run, metrics[i].path, NAN);
    }
}

bool repeats_replay(const Repeats *repeats, size_t policy, size_t repeat, const Task *task,
                    KvsimError *error)
{
    Arena *arena = task->scratch;
    Plan plan = *repeats->plan;
    plan.scenario = scenario_copy(arena, plan.scenario);
    plan.notes = (Notes){.arena = arena};
    plan.config.seed += repeat;
    const Replay replay = {
        .plan = &plan, .policy = plan.policies.items[policy], .progress = task->progress};
    const KvsimResult *result = NULL;
    if (!scenario_set_number(plan.scenario, "seed", (double)plan.config.seed, error) ||
        !traffic_open(arena, plan.scenario, repeats->plan->traffic, &plan.notes, &plan.traffic,
                      error) ||
        !replay_run(arena, &replay, &result, error)) {
        error_prefix(error, "repeat %zu", repeat + 1);
        return false;
    }
    cJSON *run = json_object(arena);
    replay_to_json(arena, &replay, result, run);
    record(repeats, policy, repeat, run);
    return true;
}

/* The object at a dotted path, made if it is not there. */
static cJSON *object_at(Arena *arena, cJSON *object, const char *path)
{
    size_t count = 0;
    char **keys = text_split(arena, path, '.', &count);
    for (size_t i = 0; i < count; i++) {
        cJSON *member = cJSON_GetObjectItemCaseSensitive(object, keys[i]);
        object = member != NULL ? member : json_add_object(arena, object, keys[i]);
    }
    return object;
}

/* Returns whether any figure differs between repeats. */
static bool add_intervals(Arena *arena, const Repeats *repeats, size_t policy, cJSON *run)
{
    size_t count = 0;
    const Metric *metrics = metrics_all(&count);
    cJSON *intervals = json_add_object(arena, run, "intervals");
    bool varies = false;
    for (size_t i = 0; i < count; i++) {
        if (json_at(run, metrics[i].path) == NULL) {
            continue;
        }
        const double *samples = samples_of(repeats, policy, i);
        const Interval interval = interval_of(samples, repeats->count, CONFIDENCE);
        cJSON *object = object_at(arena, intervals, metrics[i].path);
        json_add_number(arena, object, "mean", interval.mean);
        json_add_number(arena, object, "low", interval.low < 0 ? 0 : interval.low);
        json_add_number(arena, object, "high", interval.high);
        cJSON *values = json_add_array(arena, object, "values");
        for (size_t repeat = 0; repeat < repeats->count; repeat++) {
            json_add_number(arena, values, NULL, samples[repeat]);
        }
        varies |= interval.high > interval.low;
    }
    return varies;
}

void repeats_to_json(Arena *arena, const Repeats *repeats, cJSON *result, Notes *notes)
{
    if (repeats->count < 2) {
        return;
    }
    cJSON *object = json_add_object(arena, result, "repeats");
    json_add_integer(arena, object, "count", (int64_t)repeats->count);
    json_add_integer(arena, object, "first_seed", (int64_t)repeats->plan->config.seed);
    json_add_number(arena, object, "confidence", CONFIDENCE);
    bool varies = false;
    size_t policy = 0;
    cJSON *runs = cJSON_GetObjectItemCaseSensitive(result, "runs");
    cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        record(repeats, policy, 0, run);
        varies |= add_intervals(arena, repeats, policy++, run);
    }
    if (!varies) {
        notes_warn(notes, "Every repeat gave the same figures, so the intervals say nothing of "
                          "noise: the seed moves nothing here. Arrival times can take --jitter.");
    }
}
