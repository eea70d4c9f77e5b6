/* A run from start to end. */
#include "sim/fleet/fleet.h"

#include "sim/fleet/check.h"
#include "sim/fleet/result.h"
#include "sim/fleet/simulate.h"

/* With no warm-up to leave out, what befell replicas before the first arrival counts too. */
static void start_measuring(Fleet *fleet, bool warmed_up)
{
    World *world = &fleet->world;
    partitions_catch_up(fleet);
    fleet->measuring = true;
    world->recorder.start_ns = fleet_now(fleet);
    load_phases_start(world->arena, &world->recorder.load_phases, fleet_now(fleet));
    watermarks_close_tally(fleet);
    const KvsimFleetResult before = fleet->result;
    fleet->result = (KvsimFleetResult){.missed_events = before.missed_events};
    if (!warmed_up) {
        fleet->result.started = before.started;
        FOR_EACH_GROUP (group, fleet) {
            fleet->result.started -= group->config->replicas;
        }
        fleet->result.drained = before.drained;
        fleet->result.failed = before.failed;
    }
    members_restart_tally(fleet);
    for (size_t i = 0; i < world->tiers.count; i++) {
        tier_restart_tally(world->tiers.items[i]);
    }
}

static int64_t backlog(Fleet *fleet)
{
    partitions_catch_up(fleet);
    int64_t requests = fleet->backing_off;
    for (size_t i = 0; i < fleet->members.count; i++) {
        requests += fleet->members.items[i]->replica->waiting;
    }
    return requests;
}

void fleet_note_arrival(Fleet *fleet, Request *request)
{
    /* A follower waits for a replica, and the end of the run for all of them. */
    if (request->follower != NULL || fleet->intake.ahead == NULL) {
        partitions_end(fleet);
    }
    const bool pauses = request == fleet->intake.newest && intake_pauses_next(&fleet->intake);
    const bool ends = intake_advance(fleet, request);
    if (ends) {
        fleet->final_backlog = backlog(fleet);
    }
    const bool first = !fleet->started;
    if (first) {
        fleet->started = true;
        features_start(fleet);
    }
    if (!fleet->measuring && !request->job.warmup) {
        start_measuring(fleet, !first);
    }
    LoadPhases *phases = &fleet->world.recorder.load_phases;
    if (fleet->measuring && (pauses || ends)) {
        load_phases_stop(phases, backlog(fleet));
    }
    if (fleet->measuring && pauses) {
        load_phases_start(fleet->world.arena, phases, fleet->intake.newest->job.view.arrival_ns);
    }
}

static bool audit(Fleet *fleet)
{
    KvsimError *error = fleet->world.error;
    int64_t in_flight = 0;
    for (size_t i = 0; i < fleet->members.count; i++) {
        const Member *member = fleet->members.items[i];
        if (!replica_audit(member->replica, error) || !member_audit(member, error)) {
            error_prefix(error, "a fault in kvsim, on replica %zu", i);
            return false;
        }
        in_flight += member->group == fleet->groups ? member->in_flight : 0;
    }
    return in_flight == fleet->in_flight ||
           FAIL(error, "a fault in kvsim: the fleet has lost count of its requests");
}

static bool run_events(Fleet *fleet)
{
    World *world = &fleet->world;
    while (fleet->open_requests > 0 && !world->failed) {
        const HeapEntry *next = heap_top(&world->events.heap);
        if (next == NULL ||
            (event_is_periodic(next->key) && periodic_horizon_ns(fleet) == PERIODIC_NO_HORIZON)) {
            return FAIL(world->error, "a fault in kvsim: requests wait, and nothing will happen");
        }
        if (next->key.major > KVSIM_MAX_TIME_NS) {
            return FAIL(world->error, "the run would last over 100 years: check the step time, "
                                      "the tiers' speeds and the trace's time unit");
        }
        events_fire_next(&world->events);
        if (world->config.check_invariants && !world->failed && fleet->partitions == NULL &&
            !audit(fleet)) {
            return false;
        }
    }
    return !world->failed;
}

static KvsimResult *summarize(Fleet *fleet)
{
    if (!fleet->measuring) {
        start_measuring(fleet, fleet->started);
    }
    watermarks_close_tally(fleet);
    return result_build(fleet);
}

static bool init_groups(Fleet *fleet, KvsimError *error)
{
    World *world = &fleet->world;
    FOR_EACH_GROUP (group, fleet) {
        const EngineGroup *engines = &world->groups[group - fleet->groups];
        *group =
            (MemberGroup){.fleet = fleet, .engines = engines, .config = &engines->config.fleet};
        if (!routing_init(&group->routing, fleet, engines, error)) {
            return false;
        }
    }
    world->job_ended = attempt_job_ended;
    world->first_token = fleet->groups[0].routing.tracks_requests ? attempt_first_token : NULL;
    handoffs_init(fleet);
    FOR_EACH_GROUP (group, fleet) {
        members_init(group);
    }
    return true;
}

typedef struct {
    const KvsimConfig *config;
    const KvsimSource *source;
    const KvsimObserver *observer;
    KvsimResult *result;
} Simulation;

static bool run_fleet(Arena *arena, void *context, KvsimError *error)
{
    Simulation *run = context;
    Fleet *fleet = ARENA_NEW(arena, Fleet);
    fleet->config = &fleet->world.config.fleet;
    if (!world_init(&fleet->world, arena, run->config, run->observer, error) ||
        !fleet_check(run->config, error) || !init_groups(fleet, error)) {
        return false;
    }
    admission_init(&fleet->admission, &fleet->config->door);
    sampler_init(fleet);
    partitions_start(fleet);
    intake_start(fleet, run->source);
    if (!run_events(fleet)) {
        return false;
    }
    partitions_end(fleet);
    sampler_finish(fleet);
    run->result = summarize(fleet);
    return true;
}

KvsimResult *fleet_simulate(Arena *scratch, const KvsimConfig *config, const KvsimSource *source,
                            const KvsimObserver *observer, KvsimError *error)
{
    Simulation run = {config, source, observer, NULL};
    return run_fleet(scratch, &run, error) ? run.result : NULL;
}

KvsimResult *kvsim_run(const KvsimConfig *config, const KvsimSource *source,
                       const KvsimObserver *observer, KvsimError *error)
{
    Simulation run = {config, source, observer, NULL};
    return arena_run(run_fleet, &run, error) ? run.result : NULL;
}
