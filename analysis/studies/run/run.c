#include "analysis/studies/run/run.h"

#include <math.h>

#include "analysis/common/caveats.h"
#include "analysis/common/cost.h"
#include "analysis/common/length_limits.h"
#include "analysis/common/outputs.h"
#include "analysis/common/provenance.h"
#include "analysis/common/repeats.h"
#include "analysis/common/units.h"
#include "analysis/studies/run/report.h"
#include "analysis/studies/run/requests_csv.h"
#include "analysis/studies/run/watch/exports.h"
#include "analysis/studies/run/watch/series.h"

enum {
    REQUESTS_WORTH_THREADS = 50000
};

typedef struct {
    Plan plan;
    Outputs *outputs;
    FILE *requests; /* NULL without --requests */
    const KvsimResult **results;
    SeriesRecorder **recorder; /* NULL where only the table is wanted */
    Repeats repeats;
    LengthLimits limits; /* the same under every policy, so the first counts them */
} Runs;

static bool run_policy(void *context, const Task *task, KvsimError *error)
{
    Runs *runs = context;
    Replay replay = {.plan = &runs->plan,
                     .policy = runs->plan.policies.items[task->index],
                     .progress = task->progress,
                     .threads = task->threads};
    KvsimSource counted;
    if (task->index == 0) {
        runs->limits = (LengthLimits){.inner = traffic_source(task->scratch, runs->plan.traffic),
                                      .max_model_len = runs->plan.config.engine.max_model_len};
        counted = length_limits_source(&runs->limits);
        replay.source = &counted;
    }
    KvsimObserver observer;
    if (runs->requests != NULL) {
        observer = requests_csv_observer(task->scratch, runs->outputs, runs->requests,
                                         &runs->plan.config, replay.policy);
        replay.observer = &observer;
    }
    if (runs->recorder != NULL) {
        runs->recorder[task->index] =
            run_series_create(task->arena, &replay.plan->config, replay.observer);
        observer = run_series_observer(runs->recorder[task->index]);
        replay.observer = &observer;
    }
    return replay_run(task->arena, &replay, &runs->results[task->index], error);
}

static bool run_or_repeat(void *context, const Task *task, KvsimError *error)
{
    const Runs *runs = context;
    const size_t policies = runs->plan.policies.count;
    return task->index < policies ? run_policy(context, task, error)
                                  : repeats_replay(&runs->repeats, task->index % policies,
                                                   task->index / policies, task, error);
}

/* The policies take turns at the file of requests. */
static int64_t threads_for(const Runs *runs)
{
    const Plan *plan = &runs->plan;
    const int64_t asked = scenario_integer(plan->scenario, "jobs");
    const bool is_short = runs->repeats.count == 1 &&
                          traffic_facts(plan->traffic)->expected_requests < REQUESTS_WORTH_THREADS;
    return runs->requests != NULL || (asked == 0 && is_short) ? 1 : asked;
}

static void note_service(const Runs *runs, Notes *notes)
{
    const PolicyNames *policies = &runs->plan.policies;
    size_t worst = 0;
    for (size_t i = 1; i < policies->count; i++) {
        if (runs->results[i]->requests.completed < runs->results[worst]->requests.completed) {
            worst = i;
        }
    }
    caveats_of_losses(notes, policies->items[worst], runs->results[worst]);
    caveats_of_idle_time(notes, runs->results[0]);
    caveats_of_cost(notes, &runs->plan);
    const Cost cost = cost_of(notes->arena, &runs->plan, runs->results[0]);
    if (cost.active_share < 1 && isfinite(cost.per_million_tokens)) {
        notes_add(notes, "Without the idle time, a million tokens cost %s under %s.",
                  show_money(notes->arena, cost.per_million_tokens * cost.active_share),
                  policies->items[0]);
    }
    caveats_of_sessions(notes, &runs->plan, runs->results[0]);
    if (scenario_has(runs->plan.scenario, "clients") &&
        replay_is_too_short(&runs->plan, runs->results[0])) {
        notes_add(notes, "The clients all start at once and make few requests each, so that first "
                         "wave weighs on the percentiles.");
    }
    Text overloaded = {.arena = notes->arena};
    for (size_t i = 0; i < policies->count; i++) {
        caveats_of_fleet(notes, policies->items[i], runs->results[i]);
        caveats_of_scheduler(notes, &runs->plan.config, runs->results[i]);
        if (runs->results[i]->overloaded) {
            text_add(&overloaded, "%s%s", overloaded.length > 0 ? ", " : "", policies->items[i]);
        }
    }
    if (overloaded.length > 0) {
        notes_warn(notes, "%s", overload_warning(notes->arena, overloaded.bytes));
    }
}

static cJSON *result_of(Arena *arena, Runs *runs)
{
    Plan *plan = &runs->plan;
    cJSON *result = result_create(arena, "run", plan->scenario);
    plan_describe(arena, plan, result);
    provenance_add_files(arena, plan->scenario, result);
    cJSON *array = json_add_array(arena, result, "runs");
    for (size_t i = 0; i < plan->policies.count; i++) {
        const Replay replay = {.plan = plan, .policy = plan->policies.items[i]};
        cJSON *run = json_add_object(arena, array, NULL);
        replay_to_json(arena, &replay, runs->results[i], run);
        if (runs->recorder != NULL) {
            run_series_to_json(arena, runs->recorder[i], run);
        }
        caveats_of_method(&plan->notes, replay.policy, runs->results[i]);
    }
    length_limits_warn(&runs->limits, &plan->notes);
    note_service(runs, &plan->notes);
    repeats_to_json(arena, &runs->repeats, result, &plan->notes);
    notes_to_json(arena, &plan->notes, result);
    return result;
}

/* Whether the result goes anywhere that a report could be made from. */
static bool keeps_result(const Scenario *scenario)
{
    return scenario_bool(scenario, "json") || scenario_has(scenario, "out") ||
           scenario_has(scenario, "html");
}

bool run_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    Runs runs = {.outputs = study->outputs};
    repeats_settle_jitter(study->scenario);
    if (!plan_build(arena, study->scenario, NULL, &runs.plan, error)) {
        return false;
    }
    const char *path = scenario_text(study->scenario, "requests");
    if (path != NULL &&
        !requests_csv_open(study->outputs, &runs.plan.config, path, &runs.requests, error)) {
        return false;
    }
    Exports exports;
    if (!exports_open(&exports, study->scenario, study->outputs, error)) {
        return false;
    }
    if (keeps_result(study->scenario)) {
        runs.recorder = ARENA_ARRAY(arena, SeriesRecorder *, runs.plan.policies.count);
    }
    runs.results = ARENA_ARRAY(arena, const KvsimResult *, runs.plan.policies.count);
    runs.repeats = repeats_create(arena, &runs.plan);
    const Tasks tasks = {.count = runs.plan.policies.count * runs.repeats.count,
                         .threads = threads_for(&runs),
                         .context = &runs,
                         .work = run_or_repeat,
                         .progress = study->progress};
    if (!tasks_run(arena, &tasks, error)) {
        return false;
    }
    *result = result_of(arena, &runs);
    return exports_make(arena, &exports, &runs.plan, cJSON_GetObjectItem(*result, "runs"), error);
}
