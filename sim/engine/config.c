#include "sim/engine/config.h"

#include "sim/base/numbers.h"
#include "sim/kv/layout.h"
#include "sim/timing/step_model.h"

#define MAX_DRAFTS 1024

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
        .sglang = {.schedule_conservativeness = 1},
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
           IN_RANGE(engine, lora_load_ns, 0, MAX_DELAY_NS) &&
           IN_RANGE(engine, num_speculative_tokens, 0, MAX_DRAFTS) &&
           IN_RANGE(engine, lookahead_tokens, 0, MAX_DRAFTS) &&
           IN_RANGE(engine, acceptance_rate, 0, 1) &&
           IN_RANGE(engine, draft_token_ns, 0, MAX_DELAY_NS / MAX_DRAFTS);
}

static bool tier_check(const KvsimTier *tier, KvsimError *error)
{
    return IN_RANGE(tier, capacity_bytes, 0, INT64_MAX) &&
           IN_RANGE(tier, latency_ns, 0, MAX_DELAY_NS) &&
           IN_RANGE(tier, latency_p99_ns, 0, MAX_DELAY_NS) &&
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

static bool scheduler_check(const KvsimConfig *config, KvsimError *error)
{
    const KvsimEngine *engine = &config->engine;
    const KvsimSglang *sglang = &config->sglang;
    if (!IN_RANGE(config, scheduler, 0, KVSIM_SCHEDULER_TRTLLM) ||
        !IN_RANGE(config, trtllm_capacity_policy, 0, KVSIM_MAX_UTILIZATION) ||
        !IN_RANGE(sglang, max_prefill_tokens, 0, INT32_MAX) ||
        !IN_RANGE(sglang, prefill_max_requests, 0, INT32_MAX) ||
        !IN_RANGE(sglang, schedule_conservativeness, 0, 1e6)) {
        return false;
    }
    const bool vllm = config->scheduler == KVSIM_SCHEDULER_VLLM;
    if (!vllm && engine->prefill_first) {
        return FAIL(error, "prefill_first is vLLM V0's scheduler, so leave `scheduler` at vLLM");
    }
    bool aligns = false;
    for (int32_t i = 0; i < config->kv_group_count; i++) {
        aligns |= config->kv_groups[i].type == KVSIM_KV_STATE && engine->enable_prefix_caching &&
                  config->mamba_cache_mode == KVSIM_STATE_CACHE_ALIGN;
    }
    if (aligns && !engine->enable_chunked_prefill) {
        return FAIL(error, "the align mode of the state cache needs chunked prefill");
    }
    const int32_t threshold = engine->long_prefill_token_threshold;
    const int32_t chunk =
        MIN(engine->max_num_batched_tokens, threshold > 0 ? threshold : INT32_MAX);
    const bool whole_blocks = vllm ? aligns && config->vllm_0_19 : engine->enable_chunked_prefill;
    return !whole_blocks || chunk >= kv_layout_block_size(config) ||
           FAIL(error,
                "a prefill chunk here is whole blocks of %d tokens, and a step allows only %d: "
                "raise max_num_batched_tokens or long_prefill_token_threshold",
                kv_layout_block_size(config), chunk);
}

static bool parallelism_check(const KvsimConfig *config, KvsimError *error)
{
    if (!IN_RANGE(config, data_parallel_size, 0, KVSIM_MAX_DATA_PARALLEL_RANKS) ||
        !IN_RANGE(config, pipeline_parallel_size, 0, KVSIM_MAX_PIPELINE_STAGES) ||
        !IN_RANGE(config, prefill_schedule_interval, 0, INT32_MAX)) {
        return false;
    }
    if (config->pipeline_parallel_size <= 1) {
        return true;
    }
    return (!config->engine.prefill_first ||
            FAIL(error, "kvsim does not model vLLM V0's pipeline parallelism")) &&
           (config->data_parallel_size <= 1 || !config->data_parallel_lockstep ||
            FAIL(error,
                 "kvsim does not model pipelines whose data-parallel ranks are in lockstep"));
}

static bool group_check(const KvsimConfig *config, KvsimError *error)
{
    return engine_check(&config->engine, error) && timing_check(config, error) &&
           tiers_check(config, error) && kv_layout_check(config, error) &&
           scheduler_check(config, error) && parallelism_check(config, error);
}

static bool same_kv_groups(const KvsimConfig *a, const KvsimConfig *b)
{
    bool same = a->kv_group_count == b->kv_group_count &&
                kv_layout_block_size(a) == kv_layout_block_size(b);
    for (int32_t i = 0; same && i < a->kv_group_count; i++) {
        same = a->kv_groups[i].type == b->kv_groups[i].type &&
               a->kv_groups[i].span_tokens == b->kv_groups[i].span_tokens;
    }
    return same;
}

static bool disaggregation_check(const KvsimConfig *config, KvsimError *error)
{
    const KvsimKvTransfer *transfer = &config->kv_transfer;
    const KvsimLocalPrefill *local = &config->local_prefill;
    if (!group_check(config->prefill, error)) {
        error_prefix(error, "prefillers");
        return false;
    }
    if (config->prefill->scheduler != config->scheduler || config->engine.prefill_first ||
        config->prefill->engine.prefill_first) {
        return FAIL(error, "prefillers and decoders must run the same engine, and not vLLM V0");
    }
    if (!same_kv_groups(config, config->prefill)) {
        return FAIL(error, "prefillers and decoders must have the same KV groups and block size");
    }
    return IN_RANGE(transfer, time_ns, 0, MAX_DELAY_NS) &&
           IN_RANGE(transfer, block_bytes, 0, 1e15) &&
           (transfer->send_bytes_per_s == 0 || IN_RANGE(transfer, send_bytes_per_s, 1, 1e21)) &&
           (transfer->receive_bytes_per_s == 0 ||
            IN_RANGE(transfer, receive_bytes_per_s, 1, 1e21)) &&
           IN_RANGE(local, below_prompt_tokens, 0, INT32_MAX) &&
           IN_RANGE(local, below_uncached_tokens, 0, INT32_MAX) &&
           IN_RANGE(local, below_uncached_share, 0, 1);
}

bool config_check(const KvsimConfig *config, KvsimError *error)
{
    return (config->policy != NULL || FAIL(error, "no policy is named")) &&
           group_check(config, error) &&
           (config->prefill == NULL || disaggregation_check(config, error));
}
