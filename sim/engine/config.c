#include "sim/engine/config.h"

#include <inttypes.h>

#include "sim/base/numbers.h"
#include "sim/engine/step_time.h"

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

bool check_range(const char *name, double value, double least, double most, KvsimError *error)
{
    return (value >= least && value <= most) ||
           FAIL(error, "%s is %.15g; it must be from %.15g to %.15g", name, value, least, most);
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
           engine_check(&config->engine, error) && step_model_check(&config->step, error) &&
           tiers_check(config, error);
}

static bool segments_check(const KvsimRequest *request, KvsimError *error)
{
    int32_t start_token = 0;
    for (int32_t i = 0; i < request->segment_count; i++) {
        if (request->segments[i].end_token < start_token) {
            return FAIL(error, "segment %d ends before the one before it", i);
        }
        start_token = request->segments[i].end_token;
    }
    return start_token < INT32_MAX || FAIL(error, "its segments are too long");
}

static bool within(int64_t value, int64_t least, int64_t most)
{
    return value >= least && value <= most;
}

bool request_check(const KvsimRequest *request, KvsimError *error)
{
    const int64_t time_ns = request->follows ? request->think_ns : request->arrival_ns;
    const bool ok = ((within(request->prompt_tokens, 1, KVSIM_MAX_TOKENS) &&
                      within(request->output_tokens, 1, KVSIM_MAX_TOKENS)) ||
                     FAIL(error, "its prompt and output must each have from 1 to %d tokens",
                          KVSIM_MAX_TOKENS)) &&
                    (within(time_ns, 0, KVSIM_MAX_TIME_NS) ||
                     FAIL(error, "its arrival or think time must be from 0 to 100 years")) &&
                    ((request->max_tokens >= 0 && request->segment_count >= 0) ||
                     FAIL(error, "it has a negative count")) &&
                    segments_check(request, error);
    if (!ok) {
        error_prefix(error, "request %" PRId64, request->id);
    }
    return ok;
}
