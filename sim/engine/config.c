#include "sim/engine/config.h"

#include "sim/base/numbers.h"
#include "sim/timing/step_model.h"

#define MOST_DRAFTS 1024

KvsimConfig kvsim_default_config(void)
{
    return (KvsimConfig){
        .policy = "lru",
        .engine = {.block_size = 16,
                   .max_num_seqs = 256,
                   .max_num_batched_tokens = 2048,
                   .enable_prefix_caching = true,
                   .enable_chunked_prefill = true,
                   .async_scheduling = true,
                   .scheduler_reserve_full_isl = true,
                   .reuse_empty_blocks_first = true},
        .fleet = {.replicas = 1},
    };
}

static bool engine_check(const KvsimEngine *engine, KvsimError *error)
{
    return IN_RANGE(engine, kv_blocks, 1, KVSIM_MAX_BLOCKS) &&
           IN_RANGE(engine, block_size, 1, KVSIM_MAX_BLOCK_SIZE) &&
           IN_RANGE(engine, max_num_seqs, 1, INT32_MAX) &&
           IN_RANGE(engine, max_num_batched_tokens, 1, INT32_MAX) &&
           IN_RANGE(engine, max_model_len, 0, INT32_MAX) &&
           IN_RANGE(engine, long_prefill_token_threshold, 0, INT32_MAX) &&
           IN_RANGE(engine, watermark, 0, 1) && IN_RANGE(engine, state_blocks, 0, INT32_MAX) &&
           IN_RANGE(engine, max_loras, 0, INT32_MAX) &&
           IN_RANGE(engine, lora_load_ns, 0, MOST_DELAY_NS) &&
           IN_RANGE(engine, num_speculative_tokens, 0, MOST_DRAFTS) &&
           IN_RANGE(engine, lookahead_tokens, 0, MOST_DRAFTS) &&
           IN_RANGE(engine, acceptance_rate, 0, 1) &&
           IN_RANGE(engine, draft_token_ns, 0, MOST_DELAY_NS / MOST_DRAFTS);
}

static bool tier_check(const KvsimTier *tier, KvsimError *error)
{
    return IN_RANGE(tier, capacity_bytes, 0, INT64_MAX) &&
           IN_RANGE(tier, latency_ns, 0, MOST_DELAY_NS) &&
           IN_RANGE(tier, latency_p99_ns, 0, MOST_DELAY_NS) &&
           IN_RANGE(tier, bandwidth_bytes_per_s, 1, 1e18) && IN_RANGE(tier, iops, 0, 1e18) &&
           IN_RANGE(tier, write_policy, 0, KVSIM_WRITE_NONE) &&
           IN_RANGE(tier, replication, 0, 64) && IN_RANGE(tier, fail_ns, 0, KVSIM_MAX_TIME_NS) &&
           IN_RANGE(tier, rebuild_ns, 0, KVSIM_MAX_TIME_NS) &&
           (tier->rebuild_ns == 0 || IN_RANGE(tier, rebuild_bandwidth_share, 1e-6, 1));
}

static bool tiers_check(const KvsimConfig *config, KvsimError *error)
{
    if (!IN_RANGE(config, tier_count, 0, KVSIM_MAX_TIERS)) {
        return false;
    }
    for (int32_t i = 0; i < config->tier_count; i++) {
        if (!IN_RANGE(&config->engine, block_bytes, 1, 1e15) ||
            !tier_check(&config->tiers[i], error)) {
            error_prefix(error, "tier %d", i + 1);
            return false;
        }
        if (i > 0 && config->tiers[i - 1].fleet_wide && !config->tiers[i].fleet_wide) {
            return FAIL(error, "tier %d belongs to one replica, so put it above the fleet-wide one",
                        i + 1);
        }
    }
    return true;
}

bool config_check(const KvsimConfig *config, KvsimError *error)
{
    return (config->policy != NULL || FAIL(error, "no policy is named")) &&
           engine_check(&config->engine, error) && timing_check(config, error) &&
           tiers_check(config, error);
}
