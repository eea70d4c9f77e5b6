#include "scenarios/fleet/scaling.h"

#include <string.h>

#include "scenarios/parse/quantity.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"
#include "sim/fleet/check.h"

static const char *const METRICS[KVSIM_SCALE_METRIC_COUNT] = {"waiting", "running", "in-flight",
                                                              "kv-usage"};
static const char *const ACTIONS[] = {"join", "drain", "fail"};

static bool read_target(Arena *arena, const char *text, double *targets, KvsimError *error)
{
    size_t count = 0;
    char **pieces = text_split(arena, text, '=', &count);
    const size_t metric = name_index(METRICS, COUNT_OF(METRICS), pieces[0]);
    if (count != 2 || metric == COUNT_OF(METRICS)) {
        return FAIL(error, "write METRIC=TARGET, where the metric is waiting, running, in-flight "
                           "or kv-usage");
    }
    if (targets[metric] > 0) {
        return FAIL(error, "%s has a target already", METRICS[metric]);
    }
    const bool is_share = metric == KVSIM_SCALE_ON_KV_USAGE;
    if (!quantity_parse(is_share ? OPTION_SHARE : OPTION_NUMBER, pieces[1], &targets[metric],
                        error)) {
        return false;
    }
    return (targets[metric] > 0 && targets[metric] <= (is_share ? 1 : 1e9)) ||
           FAIL(error, "the target must be above 0 and at most %s", is_share ? "100%" : "1e9");
}

static bool read_autoscaler(Arena *arena, const Scenario *scenario, KvsimFleet *fleet,
                            KvsimError *error)
{
    KvsimAutoscaler *autoscaler = &fleet->autoscaler;
    *autoscaler = (KvsimAutoscaler){
        .min_replicas = (int32_t)scenario_integer(scenario, "min-replicas"),
        .max_replicas = (int32_t)scenario_integer(scenario, "max-replicas"),
        .tolerance = scenario_number(scenario, "autoscale-tolerance"),
        .interval_ns = scenario_time_ns(scenario, "autoscale-interval"),
        .scale_down_window_ns = scenario_time_ns(scenario, "scale-down-window"),
        .startup_ns = scenario_time_ns(scenario, "startup-delay"),
    };
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "autoscale", &count);
    for (size_t i = 0; i < count; i++) {
        if (!read_target(arena, items[i].text, autoscaler->targets, error)) {
            error_prefix(error, "--autoscale %.80s", items[i].text);
            return false;
        }
    }
    return count == 0 ||
           (autoscaler->min_replicas <= fleet->replicas &&
            fleet->replicas <= autoscaler->max_replicas) ||
           FAIL(error,
                "the replicas at the start (%d) must be from --min-replicas (%d) to "
                "--max-replicas (%d)",
                fleet->replicas, autoscaler->min_replicas, autoscaler->max_replicas);
}

static bool read_event(Arena *arena, const char *text, int64_t max_replicas,
                       KvsimReplicaEvent *event, KvsimError *error)
{
    size_t count = 0;
    char **pieces = text_split(arena, text, ':', &count);
    const size_t action = name_index(ACTIONS, COUNT_OF(ACTIONS), pieces[count > 1]);
    if (count < 2 || action == COUNT_OF(ACTIONS) ||
        count > (action == KVSIM_REPLICA_JOINS ? 2 : 3)) {
        return FAIL(error, "write TIME:join, TIME:drain:REPLICA or TIME:fail:REPLICA");
    }
    double time_s = 0;
    double replica = -1;
    if (!quantity_parse(OPTION_TIME, pieces[0], &time_s, error) ||
        (count == 3 && !quantity_parse(OPTION_INTEGER, pieces[2], &replica, error))) {
        return false;
    }
    if (time_s < 0 || time_s > ns_to_s(KVSIM_MAX_TIME_NS)) {
        return FAIL(error, "the time must be from 0 to 100 years");
    }
    if (count == 3 && (replica < 0 || replica >= (double)max_replicas)) {
        return FAIL(error, "this fleet's replicas are numbered from 0 to %lld",
                    (long long)max_replicas - 1);
    }
    *event = (KvsimReplicaEvent){s_to_ns(time_s), (KvsimReplicaAction)action, (int32_t)replica};
    return true;
}

static bool read_events(Arena *arena, const Scenario *scenario, KvsimFleet *fleet,
                        KvsimError *error)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "replica-event", &count);
    int64_t max_replicas = fleet->replicas;
    for (size_t i = 0; i < count; i++) {
        max_replicas += strstr(items[i].text, ":join") != NULL;
    }
    if (autoscaler_is_on(&fleet->autoscaler)) {
        max_replicas = KVSIM_MAX_REPLICAS;
    }
    KvsimReplicaEvent *events = ARENA_ARRAY(arena, KvsimReplicaEvent, count);
    for (size_t i = 0; i < count; i++) {
        if (!read_event(arena, items[i].text, max_replicas, &events[i], error)) {
            error_prefix(
                error, "--replica-event %.80s%s", items[i].text,
                scenario_integer(scenario, "prefill-replicas") > 0
                    ? " (each side counts from 0; --prefill replica-event=... is the prefillers')"
                    : "");
            return false;
        }
    }
    fleet->events = events;
    fleet->event_count = (int32_t)count;
    return true;
}

bool scaling_configure(Arena *arena, const Scenario *scenario, KvsimFleet *fleet, KvsimError *error)
{
    return read_autoscaler(arena, scenario, fleet, error) &&
           read_events(arena, scenario, fleet, error);
}
