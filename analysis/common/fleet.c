#include "analysis/common/fleet.h"

#include "analysis/common/cost.h"
#include "analysis/common/groups.h"

static void add_replicas(Arena *arena, const KvsimResult *result, cJSON *run)
{
    cJSON *replicas = json_add_array(arena, run, "replicas");
    for (int32_t i = 0; i < result->replica_count; i++) {
        const KvsimReplicaResult *replica = &result->replicas[i];
        cJSON *object = json_add_object(arena, replicas, NULL);
        json_add_integer(arena, object, "replica", i);
        json_add_integer(arena, object, "requests", replica->requests);
        json_add_integer(arena, object, "completed", replica->completed);
        json_add_number(arena, object, "prefix_hit_rate", replica->prefix_hit_rate);
        json_add_integer(arena, object, "lowest_free_blocks", replica->lowest_free_blocks);
        json_add_integer(arena, object, "preemptions", replica->preemptions);
        json_add_integer(arena, object, "evictions", replica->evictions);
        json_add_integer(arena, object, "peak_waiting", replica->peak_waiting);
        json_add_integer(arena, object, "peak_running", replica->peak_running);
        json_add_number(arena, object, "block_utilization", replica->block_utilization);
        json_add_number(arena, object, "gpu_busy", replica->gpu_busy);
        json_add_number(arena, object, "paid_s", replica->serving_s);
        json_add_string(arena, object, "role", kvsim_role_name(replica->role));
    }
}

static void add_changes(Arena *arena, const Plan *plan, const KvsimResult *result, cJSON *run)
{
    double replica_seconds = 0; /* the result's own counts each rank */
    for (size_t i = 0; i < plan_group_count(plan); i++) {
        const ReplicaGroup group = plan_group(plan, i);
        replica_seconds += result->groups[i].replica_seconds / group_ranks(&group);
    }
    cJSON *fleet = json_add_object(arena, run, "fleet");
    json_add_number(arena, fleet, "mean_replicas", share_of(replica_seconds, result->duration_s));
    json_add_integer(arena, fleet, "peak_replicas", result->fleet.peak_replicas);
    json_add_integer(arena, fleet, "started", result->fleet.started);
    json_add_integer(arena, fleet, "drained", result->fleet.drained);
    json_add_integer(arena, fleet, "failed", result->fleet.failed);
    json_add_integer(arena, fleet, "rerouted", result->fleet.rerouted);
    json_add_integer(arena, fleet, "sessionless", result->fleet.sessionless);
    json_add_integer(arena, fleet, "missed_events", result->fleet.missed_events);
}

static void add_refusals(Arena *arena, const KvsimResult *result, cJSON *run)
{
    static const char *const causes[KVSIM_REFUSAL_COUNT] = {
        "max_concurrency", "max_queued_requests", "rate_limit", "low_water", "emergency", "policy"};
    cJSON *admission = json_add_object(arena, run, "front_door");
    cJSON *refusals = json_add_object(arena, admission, "refusals");
    for (size_t cause = 0; cause < COUNT_OF(causes); cause++) {
        json_add_integer(arena, refusals, causes[cause], result->fleet.refusals[cause]);
    }
    json_add_number(arena, admission, "low_water_share",
                    share_of(result->fleet.low_water_s, result->replica_seconds));
    json_add_number(arena, admission, "emergency_share",
                    share_of(result->fleet.emergency_s, result->replica_seconds));
}

static void add_tier(Arena *arena, const TierSpec *spec, const KvsimTierResult *tier,
                     const KvsimResult *result, cJSON *object)
{
    const double bytes = (double)tier->read_bytes + (double)tier->written_bytes;
    json_add_string(arena, object, "kind", spec->kind);
    json_add_string(arena, object, "write_policy", write_policy_name(spec->tier.write_policy));
    json_add_bool(arena, object, "fleet_wide", spec->tier.fleet_wide);
    json_add_integer(arena, object, "capacity_bytes", spec->tier.capacity_bytes);
    json_add_integer(arena, object, "capacity_blocks", tier->capacity_blocks);
    json_add_integer(arena, object, "peak_blocks", tier->peak_blocks);
    json_add_integer(arena, object, "hit_tokens", tier->hit_tokens);
    json_add_number(arena, object, "hit_rate",
                    share_of((double)tier->hit_tokens, (double)result->prompt_tokens));
    json_add_integer(arena, object, "declined_tokens", tier->declined_tokens);
    json_add_integer(arena, object, "read_bytes", tier->read_bytes);
    json_add_integer(arena, object, "written_bytes", tier->written_bytes);
    json_add_number(arena, object, "bytes_per_s", share_of(bytes, result->duration_s));
    json_add_integer(arena, object, "operations", tier->operations);
    json_add_number(arena, object, "iops", share_of((double)tier->operations, result->duration_s));
    json_add_number(arena, object, "wait_s", tier->wait_s);
    json_add_number(arena, object, "link_busy", tier->busy);
    json_add_integer(arena, object, "evictions", tier->evictions);
    json_add_integer(arena, object, "dropped_blocks", tier->dropped_blocks);
}

void tiers_to_json(Arena *arena, const ReplicaGroup *group, const KvsimGroupResult *figures,
                   const KvsimResult *result, cJSON *parent)
{
    cJSON *tiers = json_add_array(arena, parent, "tiers");
    for (size_t level = 0; level < (size_t)group->config->tier_count; level++) {
        const TierSpec spec = cost_tier_spec(arena, group, level);
        cJSON *object = json_add_object(arena, tiers, NULL);
        add_tier(arena, &spec, &figures->tiers[level], result, object);
        json_add_number(arena, object, "cost", cost_of_tier(&spec, figures, result));
    }
}

void fleet_to_json(Arena *arena, const Plan *plan, const KvsimResult *result, cJSON *run)
{
    add_replicas(arena, result, run);
    add_changes(arena, plan, result, run);
    add_refusals(arena, result, run);
    const ReplicaGroup first = plan_group(plan, 0);
    tiers_to_json(arena, &first, &result->groups[0], result, run);
    const Cost cost = cost_of(arena, plan, result);
    cost_to_json(arena, &cost, run);
    groups_to_json(arena, plan, result, run);
}
