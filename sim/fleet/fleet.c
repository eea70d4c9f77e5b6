/* A run from start to end. */
#include "sim/fleet/fleet.h"

#include <inttypes.h>

#include "sim/engine/config.h"
#include "sim/metrics/result.h"

static void job_ended(World *world, Job *job, KvsimEnd end, int64_t back_off_ns)
{
    (void)back_off_ns;
    Request *request = OWNER_OF(job, Request, job);
    const KvsimOutcome outcome = {
        .id = job->view.id,
        .end = end,
        .arrival_ns = job->view.arrival_ns,
        .scheduled_ns = job->scheduled_ns,
        .first_token_ns = job->first_token_ns,
        .finish_ns = world->events.now_ns,
        .prompt_tokens = job->view.prompt_tokens,
        .output_tokens = job->view.generated_tokens,
        .cached_tokens = job->view.cached_tokens,
        .preemptions = job->view.preemptions,
        .replica = request->replica,
        .priority = job->view.priority,
        .warmup = job->warmup,
        .has_observed = request->has_observed,
        .observed = request->observed,
    };
    recorder_add(&world->recorder, &outcome);
    const KvsimObserver *observer = &world->observer;
    if (observer->request_ended != NULL && !world->failed) {
        world->failed = !observer->request_ended(observer->context, &outcome, world->error);
    }
    request->fleet->in_flight--;
    intake_retire(request->fleet, request);
}

static void start_measuring(Fleet *fleet)
{
    World *world = &fleet->world;
    fleet->measuring = true;
    world->recorder.start_ns = world->events.now_ns;
    for (size_t i = 0; i < fleet->replicas.count; i++) {
        replica_restart_tally(fleet->replicas.items[i]);
    }
    for (size_t i = 0; i < world->tiers.count; i++) {
        tier_restart_tally(world->tiers.items[i]);
    }
}

static int32_t route(Fleet *fleet, const Request *request)
{
    const int32_t count = (int32_t)fleet->replicas.count;
    if (!fleet->recorded_routing) {
        return (int32_t)(fleet->arrivals++ % count);
    }
    if (request->recorded_replica < 0 || request->recorded_replica >= count) {
        fleet->world.failed = true;
        error_set(fleet->world.error, KVSIM_BAD_INPUT,
                  "request %" PRId64 " names no replica from 0 to %d", request->job.view.id,
                  count - 1);
        return 0;
    }
    return request->recorded_replica;
}

void request_arrives(Event *event)
{
    Request *request = OWNER_OF(event, Request, arrival);
    Fleet *fleet = request->fleet;
    const bool from_source = request == fleet->intake.newest;
    intake_advance(fleet, request);
    if (from_source && fleet->intake.newest == NULL) {
        for (size_t i = 0; i < fleet->replicas.count; i++) {
            fleet->final_backlog += fleet->replicas.items[i]->waiting;
        }
    }
    if (!fleet->measuring && !request->job.warmup) {
        start_measuring(fleet);
    }
    sampler_wake(fleet);
    job_reset(&request->job, fleet->world.note_bytes);
    request->replica = route(fleet, request);
    fleet->in_flight++;
    replica_submit(fleet->replicas.items[request->replica], &request->job);
}

static bool audit(Fleet *fleet)
{
    for (size_t i = 0; i < fleet->replicas.count; i++) {
        if (!replica_audit(fleet->replicas.items[i], fleet->world.error)) {
            error_prefix(fleet->world.error, "a fault in kvsim, on replica %zu", i);
            return false;
        }
    }
    return true;
}

static bool run_events(Fleet *fleet)
{
    World *world = &fleet->world;
    while (fleet->open_requests > 0 && !world->failed) {
        const HeapEntry *next = heap_top(&world->events.heap);
        if (next == NULL) {
            return FAIL(world->error, "a fault in kvsim: requests wait, and nothing will happen");
        }
        if (next->key.major > KVSIM_MAX_TIME_NS) {
            return FAIL(world->error, "the run would last over 100 years: check the step time, "
                                      "the tiers' speeds and the trace's time unit");
        }
        events_fire_next(&world->events);
        if (world->config.check_invariants && !world->failed && !audit(fleet)) {
            return false;
        }
    }
    return !world->failed;
}

static KvsimResult *summarize(Fleet *fleet)
{
    World *world = &fleet->world;
    if (!fleet->measuring) {
        start_measuring(fleet);
    }
    ServedReplica *served = ARENA_ARRAY(world->arena, ServedReplica, fleet->replicas.count);
    for (size_t i = 0; i < fleet->replicas.count; i++) {
        served[i] = (ServedReplica){fleet->replicas.items[i],
                                    world->events.now_ns - world->recorder.start_ns};
    }
    return result_build(world, served, (int32_t)fleet->replicas.count, fleet->final_backlog);
}

typedef struct {
    const KvsimConfig *config;
    const KvsimSource *source;
    const KvsimObserver *observer;
    KvsimResult *result;
} Run;

static bool run_fleet(Arena *arena, void *context, KvsimError *error)
{
    Run *run = context;
    const KvsimFleet *config = &run->config->fleet;
    Fleet *fleet = ARENA_NEW(arena, Fleet);
    if (!check_range("replicas", config->replicas, 1, KVSIM_MAX_REPLICAS, error) ||
        !world_init(&fleet->world, arena, run->config, run->observer, error)) {
        return false;
    }
    fleet->world.job_ended = job_ended;
    fleet->recorded_routing = config->router != NULL && strcmp(config->router, "recorded") == 0;
    if (config->router != NULL && !fleet->recorded_routing &&
        strcmp(config->router, "round-robin") != 0) {
        return FAIL(error, "unknown router \"%.80s\"", config->router);
    }
    for (int32_t i = 0; i < config->replicas; i++) {
        VECTOR_PUSH(arena, &fleet->replicas, replica_create(&fleet->world, i));
    }
    sampler_init(fleet);
    intake_start(fleet, run->source);
    if (!run_events(fleet)) {
        return false;
    }
    sampler_finish(fleet);
    run->result = summarize(fleet);
    return true;
}

KvsimResult *kvsim_run(const KvsimConfig *config, const KvsimSource *source,
                       const KvsimObserver *observer, KvsimError *error)
{
    Run run = {config, source, observer, NULL};
    return arena_run(run_fleet, &run, error) ? run.result : NULL;
}
