#include "sim/fleet/fleet.h"

#define POLL_NS (NS_PER_S / 10)

static const KvsimWatermarks *watermarks_of(const Fleet *fleet)
{
    return &fleet->config->door.watermarks;
}

static PressureLevel level_at(const KvsimWatermarks *watermarks, PressureLevel was,
                              int64_t free_blocks)
{
    if (free_blocks < watermarks->emergency_blocks) {
        return PRESSURE_EMERGENCY;
    }
    if (free_blocks < watermarks->low_blocks) {
        return was == PRESSURE_EMERGENCY ? PRESSURE_EMERGENCY : PRESSURE_LOW_WATER;
    }
    const bool recovered = was == PRESSURE_NONE || free_blocks >= watermarks->recovery_blocks;
    return recovered ? PRESSURE_NONE : PRESSURE_LOW_WATER;
}

static void observe(Fleet *fleet, Member *member)
{
    Replica *replica = member->replica;
    replica_catch_up(replica);
    Pressure *seen = &member->seen_pressure;
    const PressureLevel level =
        level_at(watermarks_of(fleet), seen->level, replica->kv.pool.free_blocks);
    if (level == seen->level) {
        return;
    }
    if (seen->level == PRESSURE_NONE) {
        seen->max_in_flight = MAX(replica->running.count, 1);
    }
    seen->level = level;
    seen->from_ns = fleet_now(fleet) + watermarks_of(fleet)->reaction_ns;
    VECTOR_PUSH(fleet->world.arena, &fleet->watermarks.pending,
                (PressureChange){member, member->life, *seen});
}

static void set_pressure(Fleet *fleet, Member *member, Pressure pressure)
{
    const double lasted_s = ns_to_s(pressure.from_ns - member->pressure.from_ns);
    fleet->result.low_water_s += member->pressure.level == PRESSURE_LOW_WATER ? lasted_s : 0;
    fleet->result.emergency_s += member->pressure.level == PRESSURE_EMERGENCY ? lasted_s : 0;
    member->pressure = pressure;
}

static void apply_due_changes(Fleet *fleet)
{
    Watermarks *watermarks = &fleet->watermarks;
    PressureChange *pending = watermarks->pending.items;
    size_t first = watermarks->first_pending;
    for (; first < watermarks->pending.count && pending[first].pressure.from_ns <= fleet_now(fleet);
         first++) {
        if (pending[first].life == pending[first].member->life) {
            set_pressure(fleet, pending[first].member, pending[first].pressure);
        }
    }
    if (2 * first > watermarks->pending.count) {
        watermarks->pending.count -= first;
        memmove(pending, pending + first, watermarks->pending.count * sizeof *pending);
        first = 0;
    }
    watermarks->first_pending = first;
}

/* Free blocks change only at an event or, unseen, at the end of a step in a fast-forward. The
 * polls before that would read what this one did, so they are left out. */
static void poll_fires(Event *event)
{
    Fleet *fleet = OWNER_OF(event, Fleet, watermarks.poll);
    int64_t change_ns = KVSIM_NEVER;
    for (size_t i = 0; i < fleet->groups[0].serving.count; i++) {
        Member *member = fleet->groups[0].serving.items[i];
        observe(fleet, member);
        change_ns = MIN(change_ns, replica_next_unseen_step_ns(member->replica));
    }
    change_ns = MIN(change_ns, periodic_horizon_ns(fleet));
    fleet_schedule(fleet, event, periodic_turn_from(fleet, change_ns, POLL_NS), CONTROL_WATERMARKS);
}

static bool is_on(const Fleet *fleet)
{
    return watermarks_of(fleet)->low_blocks > 0;
}

static void start(Fleet *fleet)
{
    fleet->watermarks.poll.fire = poll_fires;
    fleet_schedule(fleet, &fleet->watermarks.poll, periodic_turn_from(fleet, 0, POLL_NS),
                   CONTROL_WATERMARKS);
}

const FleetFeature feature_watermarks = {.is_on = is_on, .start = start};

Pressure watermarks_pressure(Fleet *fleet, Member *member)
{
    if (is_on(fleet)) {
        observe(fleet, member);
        apply_due_changes(fleet);
    }
    return member->pressure;
}

void watermarks_forget(Fleet *fleet, Member *member)
{
    apply_due_changes(fleet);
    member->seen_pressure = (Pressure){.from_ns = fleet_now(fleet)};
    set_pressure(fleet, member, member->seen_pressure);
    member->life++;
}

void watermarks_close_tally(Fleet *fleet)
{
    apply_due_changes(fleet);
    for (size_t i = 0; i < fleet->members.count; i++) {
        Member *member = fleet->members.items[i];
        Pressure same = member->pressure;
        same.from_ns = fleet_now(fleet);
        set_pressure(fleet, member, same);
    }
}
