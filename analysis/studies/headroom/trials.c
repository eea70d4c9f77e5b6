#include "analysis/studies/headroom/trials.h"

#include <math.h>

#include "sim/base/text.h"
#include "traces/transforms/stream.h"

/* A stretch takes in the arrivals that fed its window, and the time that the watermarks take to
 * tell. */
#define MARGIN_NS (10 * NS_PER_S)

static const double SKEW = 2; /* times a fair share */
static const double MAX_SKEWED_SHARE = 0.8;

static const char *const START_NAMES[] = {"warm", "cold", "skewed"};

typedef struct {
    KvsimSource inner;
    const RequestRoutes *routes;
    const WatermarkTrial *trial;
} TrialSource;

/* Only a replay tells when a follower arrives. Those after one that is left out are later still. */
static KvsimNext stretch_next(void *context, KvsimRequest *request, KvsimError *error)
{
    const TrialSource *stretch = context;
    KvsimNext next;
    while ((next = source_next(&stretch->inner, request, error)) == KVSIM_NEXT_REQUEST) {
        const RequestRoute *route =
            request->follows ? routes_find(stretch->routes, request->id) : NULL;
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

static void swap_in_a_cold_replica(Arena *arena, const WatermarkTrial *trial, KvsimConfig *config)
{
    KvsimFleet *fleet = &config->fleet;
    KvsimReplicaEvent *events = ARENA_ARRAY(arena, KvsimReplicaEvent, fleet->event_count + 2);
    for (int32_t i = 0; i < fleet->event_count; i++) {
        events[i] = fleet->events[i];
    }
    events[fleet->event_count++] = (KvsimReplicaEvent){trial->from_ns, KVSIM_REPLICA_JOINS, -1};
    events[fleet->event_count++] =
        (KvsimReplicaEvent){trial->from_ns + 1, KVSIM_REPLICA_DRAINS,
                            trial->window->pool / MAX(1, config->data_parallel_size)};
    fleet->events = events;
}

static int32_t pool_count(const KvsimConfig *config)
{
    return config->fleet.replicas * MAX(1, config->data_parallel_size);
}

static double skewed_share(const KvsimConfig *config)
{
    return MIN(SKEW / pool_count(config), MAX_SKEWED_SHARE);
}

static bool run_trial(void *context, const Task *task, KvsimError *error)
{
    const WatermarkTrials *trials = context;
    WatermarkTrial *trial = &trials->all.items[task->index];
    Plan plan = *trials->demand->plan;
    KvsimFleet *fleet = &plan.config.fleet;
    if (trial->watermarks_on) {
        fleet->door.watermarks = *trials->watermarks;
    }
    if (trial->start == START_COLD) {
        swap_in_a_cold_replica(task->scratch, trial, &plan.config);
    } else if (trial->start == START_SKEWED) {
        fleet->router =
            text_format(task->scratch, "skewed:share=%g:replica=%d", skewed_share(&plan.config),
                        MIN(trial->window->pool, pool_count(&plan.config) - 1));
    }
    TrialSource stretch = {traffic_source(task->scratch, plan.traffic), &trials->demand->routes,
                           trial};
    const KvsimSource source = {&stretch, stretch_next, stretch_rewind};
    const Replay replay = {.plan = &plan, .policy = plan.config.policy, .source = &source};
    return replay_run(task->arena, &replay, &trial->result, error);
}

static void list_trials(Arena *arena, WatermarkTrials *trials, const WindowDemand *window)
{
    const Ticks *ticks = &trials->demand->ticks;
    const int64_t start_ns = ticks->start_ns + window->active->worst_tick * ticks->tick_ns;
    const TrialStart last =
        pool_count(&trials->demand->plan->config) > 1 ? START_SKEWED : START_COLD;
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

static void trial_to_json(Arena *arena, const WatermarkTrials *trials, const WatermarkTrial *trial,
                          cJSON *object)
{
    const KvsimResult *result = trial->result;
    const int64_t origin_ns = trials->demand->ticks.start_ns;
    int64_t lowest_free = trials->demand->plan->config.engine.kv_blocks;
    for (int32_t i = 0; i < result->replica_count; i++) {
        if (result->replicas[i].role != KVSIM_ROLE_PREFILL) {
            lowest_free = MIN(lowest_free, result->replicas[i].lowest_free_blocks);
        }
    }
    json_add_number(arena, object, "window_s", trial->window->window_s);
    json_add_string(arena, object, "start", START_NAMES[trial->start]);
    json_add_number(arena, object, "skewed_share",
                    trial->start == START_SKEWED ? skewed_share(&trials->demand->plan->config)
                                                 : NAN);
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

bool trials_run(Arena *arena, WatermarkTrials *trials, Progress progress, KvsimError *error)
{
    const FleetDemand *demand = trials->demand;
    for (size_t i = 0; i < demand->ticks.window_count; i++) {
        if (demand->groups[0].windows[i].active->growth.total > 0) {
            list_trials(arena, trials, &demand->groups[0].windows[i]);
        }
    }
    const Tasks tasks = {.count = trials->all.count,
                         .threads = demand->options->threads,
                         .context = trials,
                         .work = run_trial,
                         .progress = progress};
    return tasks_run(arena, &tasks, error);
}

void trials_to_json(Arena *arena, const WatermarkTrials *trials, cJSON *list)
{
    for (size_t i = 0; i < trials->all.count; i++) {
        trial_to_json(arena, trials, &trials->all.items[i], json_add_object(arena, list, NULL));
    }
}
