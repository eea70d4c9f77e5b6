#include "scenarios/fleet/fleet.h"

#include <inttypes.h>
#include <string.h>

#include "scenarios/fleet/scaling.h"
#include "scenarios/fleet/tiers.h"
#include "scenarios/parse/unused.h"
#include "sim/fleet/routing.h"

static void warn_of_idle_options(const Scenario *scenario, const KvsimFleet *fleet, Notes *notes)
{
    const KvsimFrontDoor *admission = &fleet->door;
    if (admission->bucket_per_s == 0) {
        warn_of_unused(scenario, "rate-limit-burst rate-limit-unit", "--rate-limit", notes);
    }
    if (admission->max_concurrency == 0 && admission->max_queued_requests == 0 &&
        admission->bucket_per_s == 0) {
        warn_of_unused(scenario, "priority-reserve",
                       "--max-concurrency, --max-queued-requests or --rate-limit", notes);
    }
    if (admission->watermarks.low_blocks == 0) {
        warn_of_unused(scenario, "emergency-blocks recovery-blocks reaction-time",
                       "--low-water-blocks", notes);
    }
    if (fleet->clients.retries == 0) {
        warn_of_unused(scenario, "back-off back-off-jitter", "--retries", notes);
    }
    if (!scenario_has(scenario, "autoscale")) {
        warn_of_unused(scenario,
                       "min-replicas max-replicas startup-delay autoscale-interval "
                       "autoscale-tolerance scale-down-window",
                       "--autoscale", notes);
    }
}

/* A router's own record can stand for a tier, but the engines report none that they lack. */
static bool weighs_missing_tier(const Scenario *scenario, const RouterSpec *spec)
{
    bool weighs = false;
    bool has_events = false;
    for (size_t i = 0; spec->router->parameters != NULL && spec->router->parameters[i].name != NULL;
         i++) {
        const char *name = spec->router->parameters[i].name;
        weighs |= strcmp(name, "cpu_prefix_weight") == 0 && spec->values[i] > 0;
        has_events |= strcmp(name, "kv_events") == 0 && spec->values[i] != 0;
    }
    return weighs && has_events && !scenario_has(scenario, "tier");
}

static bool read_router(Arena *arena, const Scenario *scenario, KvsimConfig *config, Notes *notes,
                        KvsimError *error)
{
    KvsimFleet *fleet = &config->fleet;
    fleet->router = scenario_text(scenario, "router");
    fleet->router_lag_ns = scenario_time_ns(scenario, "router-lag");
    RouterSpec spec;
    if (!routing_parse(arena, config, &spec, error)) {
        return false;
    }
    if (fleet->router_lag_ns > 0 && spec.router->ignores_replicas) {
        notes_warn(notes, "--router-lag has no effect: the %s router never looks at the replicas.",
                   spec.router->name);
    }
    if (weighs_missing_tier(scenario, &spec)) {
        notes_warn(notes, "With kv_events, cpu_prefix_weight has no effect without --tier.");
    }
    return true;
}

static int64_t integer_or(const Scenario *scenario, const char *name, int64_t otherwise)
{
    return scenario_has(scenario, name) ? scenario_integer(scenario, name) : otherwise;
}

/* The defaults are not echoed, so that a result's `config` can be run with another watermark. */
static bool read_watermarks(const Scenario *scenario, int64_t kv_blocks,
                            KvsimWatermarks *watermarks, KvsimError *error)
{
    const int64_t low = scenario_integer(scenario, "low-water-blocks");
    if (low == 0) {
        return true;
    }
    *watermarks = (KvsimWatermarks){
        .low_blocks = low,
        .emergency_blocks = integer_or(scenario, "emergency-blocks", low / 2),
        .recovery_blocks = integer_or(scenario, "recovery-blocks", MIN(low + low / 2, kv_blocks)),
        .reaction_ns = scenario_time_ns(scenario, "reaction-time"),
    };
    return (watermarks->emergency_blocks <= low && low <= watermarks->recovery_blocks &&
            watermarks->recovery_blocks <= kv_blocks) ||
           FAIL(error,
                "the watermarks count free blocks, so they must rise in this order: "
                "--emergency-blocks "
                "(%" PRId64 "), --low-water-blocks (%" PRId64 "), --recovery-blocks (%" PRId64
                "), the pool (%" PRId64 ")",
                watermarks->emergency_blocks, low, watermarks->recovery_blocks, kv_blocks);
}

static KvsimFrontDoor read_limits(const Scenario *scenario)
{
    const double rate = scenario_number(scenario, "rate-limit");
    return (KvsimFrontDoor){
        .max_concurrency = scenario_integer(scenario, "max-concurrency"),
        .max_queued_requests = scenario_integer(scenario, "max-queued-requests"),
        .bucket_per_s = rate,
        .bucket_size = scenario_number_or(scenario, "rate-limit-burst", MAX(rate, 1)),
        .bucket_counts_tokens = scenario_is(scenario, "rate-limit-unit", "prompt-tokens"),
        .priority_reserve = scenario_number(scenario, "priority-reserve"),
    };
}

bool fleet_configure(Arena *arena, Scenario *scenario, const Hardware *hardware,
                     KvsimConfig *config, Notes *notes, KvsimError *error)
{
    if (config->data_parallel_size > 1) {
        scenario_default(scenario, "router", "%s", router_default(config));
    }
    KvsimFleet *fleet = &config->fleet;
    *fleet = (KvsimFleet){
        .replicas = (int32_t)scenario_integer(scenario, "replicas"),
        .door = read_limits(scenario),
        .clients = {.retries = (int32_t)scenario_integer(scenario, "retries"),
                    .back_off_ns = scenario_time_ns(scenario, "back-off"),
                    .jitter = scenario_number(scenario, "back-off-jitter"),
                    .timeout_ns = scenario_time_ns(scenario, "timeout")},
    };
    if (!scaling_configure(arena, scenario, fleet, error) ||
        !read_router(arena, scenario, config, notes, error) ||
        !read_watermarks(scenario, config->engine.kv_blocks, &fleet->door.watermarks, error) ||
        !tiers_configure(arena, scenario, hardware, config, notes, error)) {
        return false;
    }
    warn_of_idle_options(scenario, fleet, notes);
    if (config->tier_count > 0 && config->tiers[0].write_policy == KVSIM_WRITE_BACK &&
        !config->engine.enable_prefix_caching && hardware->role != KVSIM_ROLE_DECODE) {
        notes_warn(notes, "A tier with write=back takes what the GPU's prefix cache evicts, so it "
                          "stays empty while that is off.");
    }
    return true;
}

void fleet_note_traffic(Arena *arena, const KvsimConfig *config, const TrafficFacts *traffic,
                        Notes *notes)
{
    RouterSpec spec;
    KvsimError unused;
    if (traffic->has_identity || !routing_parse(arena, config, &spec, &unused)) {
        return;
    }
    if (spec.router->follows_prefixes) {
        notes_add(notes, "With no prefix identity, the %s router can only spread the load.",
                  spec.router->name);
    }
    if (config->tier_count > 0 && config->tiers[0].write_policy != KVSIM_WRITE_NONE) {
        notes_add(notes, "With no prefix identity, what a tier would gain cannot be told.");
    }
}
