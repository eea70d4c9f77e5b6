#include "sim/fleet/fleet.h"

/* Samples cost by simulated time and not by events, so very slow steps would take hours. */
enum {
    MAX_SAMPLES_BETWEEN_ENDS = 5000000
};

static void add_tiers(Fleet *fleet, KvsimSample *sample)
{
    const World *world = &fleet->world;
    for (size_t i = 0; i < world->tiers.count; i++) {
        Tier *tier = world->tiers.items[i];
        const TierLevel *level = tier->level;
        const LinkTraffic traffic = link_traffic(&tier->link, sample->time_ns);
        int64_t *const totals[] = {&sample->tier_used_bytes[level->index],
                                   &sample->tier_read_bytes[level->index],
                                   &sample->tier_written_bytes[level->index]};
        const int64_t blocks[] = {tier_used_blocks(tier), traffic.reads, traffic.writes};
        for (size_t k = 0; k < COUNT_OF(totals); k++) {
            *totals[k] = (int64_t)MIN(*totals[k] + (Wide)blocks[k] * level->block_bytes, INT64_MAX);
        }
    }
}

static int64_t take_sample(Fleet *fleet)
{
    World *world = &fleet->world;
    Sampler *sampler = &fleet->sampler;
    partitions_catch_up(fleet);
    sampler->gauges.count = 0;
    for (size_t i = 0; i < fleet->members.count; i++) {
        const Member *member = fleet->members.items[i];
        KvsimGauges gauges = replica_sample(member->replica);
        gauges.serving = member->state == MEMBER_SERVING || member->state == MEMBER_DRAINING;
        VECTOR_PUSH(world->arena, &sampler->gauges, gauges);
    }
    KvsimSample sample = {
        .time_ns = world->events.now_ns,
        .replicas = sampler->gauges.items,
        .replica_count = (int32_t)sampler->gauges.count,
        .rejected = world->recorder.rejected_with_warmup,
    };
    add_tiers(fleet, &sample);
    return world->observer.sample(world->observer.context, &sample);
}

static void schedule_sample(Fleet *fleet, int64_t time_ns)
{
    if (time_ns <= KVSIM_MAX_TIME_NS) {
        events_set(&fleet->world.events, &fleet->sampler.event,
                   event_key(time_ns, PHASE_SAMPLE, 0));
    }
}

static void sample_fires(Event *event)
{
    Fleet *fleet = OWNER_OF(event, Fleet, sampler.event);
    World *world = &fleet->world;
    const int64_t asked_ns = take_sample(fleet);
    const int64_t next_ns = MAX(asked_ns, world->events.now_ns + 1);
    if (++fleet->sampler.taken_since_an_end > MAX_SAMPLES_BETWEEN_ENDS) {
        world->failed = true;
        error_set(world->error, KVSIM_BAD_INPUT,
                  "no request ended in %d readings, %g s apart: check the step time, "
                  "or read less often",
                  MAX_SAMPLES_BETWEEN_ENDS, ns_to_s(next_ns - world->events.now_ns));
    } else if (fleet->in_flight == 0) {
        fleet->sampler.held_until_ns = next_ns;
    } else {
        schedule_sample(fleet, next_ns);
    }
}

void sampler_init(Fleet *fleet)
{
    fleet->sampler.event.fire = sample_fires;
    fleet->sampler.held_until_ns = fleet->world.observer.sample != NULL ? 0 : -1;
}

void sampler_wake(Fleet *fleet)
{
    if (fleet->sampler.held_until_ns >= 0) {
        schedule_sample(fleet, MAX(fleet->sampler.held_until_ns, fleet->world.events.now_ns));
        fleet->sampler.held_until_ns = -1;
    }
}

void sampler_finish(Fleet *fleet)
{
    if (fleet->world.observer.sample != NULL) {
        take_sample(fleet);
    }
}
