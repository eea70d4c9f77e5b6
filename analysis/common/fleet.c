#include "analysis/common/fleet.h"

#include <math.h>

#include "analysis/common/run_facts.h"
#include "scenarios/fleet/tiers.h"

#define SECONDS_PER_HOUR 3600.0

/* A replica drowns if it has this many times the others' mean preemptions, and no few. */
#define DROWNING_RATIO 10
#define DROWNING_PREEMPTIONS 10
/* Leaving out this share of the requests can hide all of a p99. */
#define TELLING_LOST_SHARE 0.01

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
    }
}

static void add_changes(Arena *arena, const KvsimResult *result, cJSON *run)
{
    cJSON *fleet = json_add_object(arena, run, "fleet");
    json_add_number(arena, fleet, "mean_replicas",
                    share_of(result->replica_seconds, result->duration_s));
    json_add_integer(arena, fleet, "peak_replicas", result->fleet.peak_replicas);
    json_add_integer(arena, fleet, "started", result->fleet.started);
    json_add_integer(arena, fleet, "drained", result->fleet.drained);
    json_add_integer(arena, fleet, "failed", result->fleet.failed);
    json_add_integer(arena, fleet, "rerouted", result->fleet.rerouted);
    json_add_integer(arena, fleet, "sessionless", result->fleet.sessionless);
    json_add_integer(arena, fleet, "missed_events", result->fleet.missed_events);
}

static void add_door(Arena *arena, const KvsimResult *result, cJSON *run)
{
    static const char *const causes[KVSIM_REFUSAL_COUNT] = {
        "max_concurrency", "max_queued_requests", "rate_limit", "low_water", "emergency", "policy"};
    cJSON *door = json_add_object(arena, run, "front_door");
    cJSON *refusals = json_add_object(arena, door, "refusals");
    for (size_t cause = 0; cause < COUNT_OF(causes); cause++) {
        json_add_integer(arena, refusals, causes[cause], result->fleet.refusals[cause]);
    }
    json_add_number(arena, door, "low_water_share",
                    share_of(result->fleet.low_water_s, result->replica_seconds));
    json_add_number(arena, door, "emergency_share",
                    share_of(result->fleet.emergency_s, result->replica_seconds));
}

/* A tier that --tier did not name is the swap space, which comes with the host. */
static TierSpec spec_of_tier(Arena *arena, const Plan *plan, size_t index)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(plan->scenario, "tier", &count);
    TierSpec spec;
    KvsimError unused;
    if (index >= count || !tier_parse(arena, items[index].text, &plan->hardware, &spec, &unused)) {
        spec = (TierSpec){"swap", plan->config.tiers[index], 0};
    }
    return spec;
}

static double tier_cost(const TierSpec *spec, const KvsimResult *result)
{
    const double paid_s = spec->tier.fleet_wide ? result->duration_s : result->replica_seconds;
    return (double)spec->tier.capacity_bytes / BYTES_PER_GIB * spec->price_per_gib_month * paid_s /
           (SECONDS_PER_HOUR * HOURS_PER_MONTH);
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
    json_add_number(arena, object, "cost", tier_cost(spec, result));
}

/* Returns what they cost. */
static double add_tiers(Arena *arena, const Plan *plan, const KvsimResult *result, cJSON *run)
{
    cJSON *tiers = json_add_array(arena, run, "tiers");
    double cost = 0;
    for (size_t i = 0; i < (size_t)plan->config.tier_count; i++) {
        const TierSpec spec = spec_of_tier(arena, plan, i);
        add_tier(arena, &spec, &result->tiers[i], result, json_add_object(arena, tiers, NULL));
        cost += tier_cost(&spec, result);
    }
    return cost;
}

static void add_cost(Arena *arena, const Plan *plan, const KvsimResult *result, double tiers_cost,
                     cJSON *run)
{
    const double gpu_hours =
        result->replica_seconds * plan->hardware.gpus_per_replica / SECONDS_PER_HOUR;
    json_add_number(arena, run, "gpu_hours", gpu_hours);
    if (!scenario_has(plan->scenario, "gpu-price")) {
        return;
    }
    const double gpus_cost = gpu_hours * scenario_number(plan->scenario, "gpu-price");
    const double total = gpus_cost + tiers_cost;
    const double output_tokens = (double)result->output_tokens;
    cJSON *cost = json_add_object(arena, run, "cost");
    json_add_number(arena, cost, "gpus", gpus_cost);
    json_add_number(arena, cost, "tiers", tiers_cost);
    json_add_number(arena, cost, "total", total);
    json_add_number(arena, cost, "per_hour", total * SECONDS_PER_HOUR / result->duration_s);
    json_add_number(arena, cost, "per_million_tokens",
                    total * 1e6 / ((double)result->completed_prompt_tokens + output_tokens));
    json_add_number(arena, cost, "per_million_output_tokens", total * 1e6 / output_tokens);
}

void fleet_to_json(Arena *arena, const Plan *plan, const KvsimResult *result, cJSON *run)
{
    add_replicas(arena, result, run);
    add_changes(arena, result, run);
    add_door(arena, result, run);
    add_cost(arena, plan, result, add_tiers(arena, plan, result, run), run);
}

static void note_drowning_replica(Notes *notes, const cJSON *run)
{
    const cJSON *replicas = json_at(run, "replicas");
    const cJSON *worst = NULL;
    const cJSON *replica = NULL;
    cJSON_ArrayForEach (replica, replicas) {
        if (json_number_at(replica, "preemptions", 0) > json_number_at(worst, "preemptions", 0)) {
            worst = replica;
        }
    }
    const double others = cJSON_GetArraySize(replicas) - 1;
    const double all = json_number_at(run, "preemptions", 0);
    const double own = json_number_at(worst, "preemptions", 0);
    if (others > 0 && own >= DROWNING_PREEMPTIONS && own >= DROWNING_RATIO * (all - own) / others) {
        notes_add(notes, "Under %s, replica %.0f alone had %.0f of the %.0f preemptions.",
                  policy_name_of(run), json_number_at(worst, "replica", NAN), own, all);
    }
}

static const cJSON *least_completed(const cJSON *runs)
{
    const cJSON *worst = NULL;
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        if (json_number_at(run, "requests.completed", 0) <
            json_number_at(worst, "requests.completed", INFINITY)) {
            worst = run;
        }
    }
    return worst;
}

static void note_losses(Notes *notes, const cJSON *run)
{
    const double offered = json_number_at(run, "requests.offered", 0);
    const double lost = run_lost_requests(run);
    if (share_of(lost, offered) >= TELLING_LOST_SHARE) {
        notes_add(notes,
                  "Under %s, %.0f of the %.0f requests did not complete. The percentiles leave "
                  "them out, so losing requests can look like a gain.",
                  policy_name_of(run), lost, offered);
    }
}

static void warn_of_fleet(Notes *notes, const cJSON *run)
{
    note_drowning_replica(notes, run);
    if (json_number_at(run, "fleet.sessionless", 0) >=
        fmax(json_number_at(run, "requests.offered", 0), 1)) {
        notes_warn(notes, "These requests name no session, so the session router took turns "
                          "as round-robin does; prefix-aware follows their prompts instead.");
    }
    if (json_number_at(run, "fleet.missed_events", 0) > 0) {
        notes_warn(notes, "A --replica-event had no effect: it came after the last request "
                          "had ended, or its replica was not there.");
    }
}

void fleet_warn(Notes *notes, const cJSON *runs)
{
    note_losses(notes, least_completed(runs));
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        warn_of_fleet(notes, run);
    }
}

void fleet_warn_of_run(Notes *notes, const cJSON *run)
{
    note_losses(notes, run);
    warn_of_fleet(notes, run);
}
