#include "analysis/studies/headroom/trials.h"

#include <math.h>

#include "sim/base/text.h"
#include "traces/transforms/stream.h"

/* A stretch takes in the arrivals that fed its window, and the time that the watermarks take to
 * tell. */
#define MARGIN_NS (10 * NS_PER_S)

static const double SKEW = 2; /* times a fair share */
static const double MAX_SKEWED_SHARE = 0.8;

typedef enum {
    START_WARM,
    START_COLD,
    START_SKEWED
} TrialStart;

static const char *const START_NAMES[] = {"warm", "cold", "skewed"};

typedef struct {
    const WindowDemand *window;
    TrialStart start;
    bool watermarks_on;
    int64_t from_ns, until_ns;
    const KvsimResult *result;
} WatermarkTrial;

typedef struct {
    const Plan *plan;
    const ReplicaDemand *demand;
    const KvsimWatermarks *watermarks;
    VECTOR(WatermarkTrial) all;
} Trials;

typedef struct {
    KvsimSource inner;
    const Routes *routes;
    const WatermarkTrial *trial;
} TrialSource;

/* Only a replay tells when a follower arrives. Those after one that is left out are later still. */
static KvsimNext stretch_next(void *context, KvsimRequest *request, KvsimError *error)
{
    const TrialSource *stretch = context;
    KvsimNext next;
    while ((next = source_next(&stretch->inner, request, error)) == KVSIM_NEXT_REQUEST) {
        const Route *route = request->follows ? routes_find(stretch->routes, request->id) : NULL;
        const int64_t arrival_ns = route != NULL ? route->arrival_ns : request->arrival_ns;
        if (arrival_ns < stretch->trial->until_ns) {
            request->warmup = arrival_ns < stretch->trial->from_ns;
            break;
        }
        if (!request->follows) {
            return KVSIM_NEXT_END;
        }
    }
    return next;
}

static bool stretch_rewind(void *context, KvsimError *error)
{
    const TrialSource *stretch = context;
    return stretch->inner.rewind(stretch->inner.context, error);
}

static void swap_in_a_cold_replica(Arena *arena, const WatermarkTrial *trial, KvsimFleet *fleet)
{
    KvsimReplicaEvent *events = ARENA_ARRAY(arena, KvsimReplicaEvent, fleet->event_count + 2);
    for (int32_t i = 0; i < fleet->event_count; i++) {
        events[i] = fleet->events[i];
    }
    events[fleet->event_count++] = (KvsimReplicaEvent){trial->from_ns, KVSIM_REPLICA_JOINS, -1};
    events[fleet->event_count++] =
        (KvsimReplicaEvent){trial->from_ns + 1, KVSIM_REPLICA_DRAINS, trial->window->replica};
    fleet->events = events;
}

static double skewed_share(const KvsimFleet *fleet)
{
    return MIN(SKEW / fleet->replicas, MAX_SKEWED_SHARE);
}

static bool run_trial(void *context, const Task *task, KvsimError *error)
{
    const Trials *trials = context;
    WatermarkTrial *trial = &trials->all.items[task->index];
    Plan plan = *trials->plan;
    KvsimFleet *fleet = &plan.config.fleet;
    if (trial->watermarks_on) {
        fleet->door.watermarks = *trials->watermarks;
    }
    if (trial->start == START_COLD) {
        swap_in_a_cold_replica(task->scratch, trial, fleet);
    } else if (trial->start == START_SKEWED) {
        fleet->router =
            text_format(task->scratch, "skewed:share=%g:replica=%d", skewed_share(fleet),
                        MIN(trial->window->replica, fleet->replicas - 1));
    }
    TrialSource stretch = {traffic_source(task->scratch, plan.traffic), &trials->demand->routes,
                           trial};
    const KvsimSource source = {&stretch, stretch_next, stretch_rewind};
    const Replay replay = {.plan = &plan, .policy = plan.config.policy, .source = &source};
    return replay_run(task->arena, &replay, &trial->result, error);
}

static void list_trials(Arena *arena, Trials *trials, const WindowDemand *window)
{
    const Ticks *ticks = &trials->demand->ticks;
    const int64_t start_ns = ticks->start_ns + window->active->worst_tick * ticks->tick_ns;
    const TrialStart last = trials->plan->config.fleet.replicas > 1 ? START_SKEWED : START_COLD;
    WatermarkTrial trial = {.window = window,
                            .from_ns = MAX(ticks->start_ns, start_ns - MARGIN_NS),
                            .until_ns = start_ns + s_to_ns(window->window_s) + MARGIN_NS};
    for (trial.start = START_WARM; trial.start <= last; trial.start++) {
        for (int on = 0; on <= (trials->watermarks->low_blocks > 0); on++) {
            trial.watermarks_on = on;
            VECTOR_PUSH(arena, &trials->all, trial);
        }
    }
}

static void trial_to_json(Arena *arena, const Trials *trials, const WatermarkTrial *trial,
                          cJSON *object)
{
    const KvsimResult *result = trial->result;
    const int64_t origin_ns = trials->demand->ticks.start_ns;
    int64_t lowest_free = trials->plan->config.engine.kv_blocks;
    for (int32_t i = 0; i < result->replica_count; i++) {
        lowest_free = MIN(lowest_free, result->replicas[i].lowest_free_blocks);
    }
    json_add_number(arena, object, "window_s", trial->window->window_s);
    json_add_string(arena, object, "start", START_NAMES[trial->start]);
    json_add_number(arena, object, "skewed_share",
                    trial->start == START_SKEWED ? skewed_share(&trials->plan->config.fleet) : NAN);
    json_add_bool(arena, object, "marks", trial->watermarks_on);
    json_add_number(arena, object, "from_s", ns_to_s(trial->from_ns - origin_ns));
    json_add_number(arena, object, "until_s", ns_to_s(trial->until_ns - origin_ns));
    json_add_integer(arena, object, "requests", result->requests.offered);
    json_add_integer(arena, object, "lowest_free_blocks", lowest_free);
    json_add_integer(arena, object, "preemptions", result->preemptions);
    json_add_integer(arena, object, "rejected",
                     result->requests.rejected + result->requests.timed_out);
    json_add_integer(arena, object, "evictions", result->evictions);
    json_add_integer(arena, object, "cached_tokens", result->cached_tokens);
    result_add_distribution(arena, object, "ttft_s", &result->ttft_s);
    result_add_distribution(arena, object, "itl_s", &result->itl_s);
}

bool trials_run(Arena *arena, const Plan *plan, const ReplicaDemand *demand,
                const KvsimWatermarks *watermarks, Progress progress, cJSON *trials,
                KvsimError *error)
{
    Trials listed = {.plan = plan, .demand = demand, .watermarks = watermarks};
    for (size_t i = 0; i < demand->ticks.window_count; i++) {
        if (demand->windows[i].active->growth.total > 0) {
            list_trials(arena, &listed, &demand->windows[i]);
        }
    }
    const Tasks tasks = {.count = listed.all.count,
                         .threads = scenario_integer(plan->scenario, "jobs"),
                         .context = &listed,
                         .work = run_trial,
                         .progress = progress};
    if (!tasks_run(arena, &tasks, error)) {
        return false;
    }
    for (size_t i = 0; i < listed.all.count; i++) {
        trial_to_json(arena, &listed, &listed.all.items[i], json_add_object(arena, trials, NULL));
    }
    return true;
}
