#include "analysis/common/probe.h"

#include <math.h>

#include "sim/base/text.h"

bool steps_scale(Scenario *scenario, double factor, KvsimError *error)
{
    static const char *const names[] = {"step-time-scale", "prefill.step-time-scale"};
    for (size_t i = 0; i < COUNT_OF(names) && factor != 1; i++) {
        if (scenario_has(scenario, names[i]) &&
            !scenario_set_number(scenario, names[i], scenario_number(scenario, names[i]) * factor,
                                 error)) {
            return false;
        }
    }
    return true;
}

static void read_stopped(Arena *arena, const Slos *slos, const EarlyStop *stop, Probe *probe)
{
    probe->verdict = early_stop_verdict(arena, stop);
    probe->rejected_share = early_stop_rejected_share(stop);
    probe->stopped_after = early_stop_ended_requests(stop);
    for (size_t i = 0; i < slos->count; i++) {
        probe->figures[i] = early_stop_figure(stop, i);
    }
}

static void read_finished(Arena *arena, const Replay *replay, double max_rejected, Probe *probe)
{
    const Plan *plan = replay->plan;
    const KvsimResult *result = probe->result;
    probe->verdict = verdict_of(arena, &plan->slos, result, max_rejected);
    probe->rejected_share = rejected_share(result);
    for (size_t i = 0; i < plan->slos.count; i++) {
        probe->figures[i] = slo_figure(&plan->slos.items[i], result);
    }
    probe->bottleneck = bottleneck_of(&plan->config, result);
    probe->cost = cost_of(arena, plan, result);
    if (probe_meets_slo(probe)) {
        KvsimResult judged = *result;
        judged.overloaded = false;
        cJSON *run = json_object(arena);
        replay_to_json(arena, replay, &judged, run);
        probe->run = run;
    }
}

bool probe_run(Arena *arena, const Replay *replay, int64_t stop_within, Probe *probe,
               KvsimError *error)
{
    const Slos *slos = &replay->plan->slos;
    const double max_rejected = scenario_number(replay->plan->scenario, "max-rejected");
    Arena *scratch = arena_child(arena);
    Replay watched = *replay;
    if (stop_within > 0) {
        watched.stop =
            early_stop_create(scratch, slos, max_rejected, stop_within, replay->observer);
    }
    *probe = (Probe){.figures = ARENA_ARRAY(arena, double, slos->count + 1)};
    const bool replayed = replay_run(arena, &watched, &probe->result, error);
    if (replayed && probe->result == NULL) {
        read_stopped(arena, slos, watched.stop, probe);
    } else if (replayed) {
        read_finished(arena, replay, max_rejected, probe);
    }
    arena_destroy(scratch);
    return replayed;
}

bool probe_not_started(Arena *arena, const KvsimError *error, Probe *probe)
{
    *probe = (Probe){.verdict = {.excess = INFINITY}, .rejected_share = NAN};
    verdict_add_miss(arena, &probe->verdict, MISSED_BY_NOT_STARTING,
                     text_format(arena, "%s", error->message));
    return error->status == KVSIM_BAD_INPUT;
}

void probe_to_json(Arena *arena, const Slos *slos, const Probe *probe, cJSON *object)
{
    json_add_bool(arena, object, "met", probe_meets_slo(probe));
    json_add_string(arena, object, "missed", probe->verdict.reason);
    cJSON *figures = json_add_array(arena, object, "figures");
    for (size_t i = 0; i < slos->count; i++) {
        json_add_number(arena, figures, NULL, probe->figures != NULL ? probe->figures[i] : NAN);
    }
    json_add_number(arena, object, "rejected_share", probe->rejected_share);
    json_add_bool(arena, object, "overloaded",
                  (probe->verdict.misses & MISSED_BY_FALLING_BEHIND) != 0);
    json_add_number(arena, object, "stopped_after",
                    probe->stopped_after > 0 ? (double)probe->stopped_after : NAN);
}
