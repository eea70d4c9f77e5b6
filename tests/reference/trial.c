#include "tests/reference/trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

Trial trial_of(int64_t kv_blocks)
{
    Trial trial = {.config = kvsim_default_config()};
    trial.config.policy = "lru";
    trial.config.engine = (KvsimEngine){
        .kv_blocks = kv_blocks,
        .block_size = 4,
        .max_num_seqs = 8,
        .max_num_batched_tokens = 1024,
        .enable_prefix_caching = true,
        .enable_chunked_prefill = true,
        .scheduler_reserve_full_isl = true,
    };
    trial.config.step.fixed_s = 1;
    trial.config.check_invariants = true;
    return trial;
}

Trial trial_under(const char *policy, int64_t kv_blocks)
{
    Trial trial = trial_of(kv_blocks);
    trial.config.policy = policy;
    return trial;
}

Trial trial_of_full_size(int64_t kv_blocks)
{
    Trial trial = {.config = kvsim_default_config()};
    trial.config.engine.kv_blocks = kv_blocks;
    trial.config.engine.max_num_seqs = 1024;
    trial.config.engine.max_num_batched_tokens = 8192;
    trial.config.step =
        (KvsimStepModel){.weight_read_s = 6e-3, .token_s = 25e-6, .kv_read_s = 5e-8};
    return trial;
}

KvsimRequest *trial_add(Arena *arena, Trial *trial, double arrival_s, int32_t prompt_tokens,
                        int32_t output_tokens)
{
    const size_t count = (size_t)trial->count;
    if ((count & (count - 1)) == 0) {
        trial->requests =
            arena_resize(arena, trial->requests, MAX(2 * count, 1), sizeof(KvsimRequest));
    }
    KvsimRequest *request = &trial->requests[count];
    *request = (KvsimRequest){
        .id = trial->count++,
        .arrival_ns = s_to_ns(arrival_s),
        .prompt_tokens = prompt_tokens,
        .output_tokens = output_tokens,
        .replica = -1,
    };
    return request;
}

void trial_name(Arena *arena, KvsimRequest *request, const char *letters, int32_t tokens_each)
{
    request->segment_count = (int32_t)strlen(letters);
    KvsimSegment *segments = ARENA_ARRAY(arena, KvsimSegment, request->segment_count);
    for (int32_t i = 0; i < request->segment_count; i++) {
        segments[i] = (KvsimSegment){(unsigned char)letters[i], (i + 1) * tokens_each};
    }
    request->segments = segments;
}

KvsimRequest *trial_add_named(Arena *arena, Trial *trial, double arrival_s, int32_t prompt_tokens,
                              int32_t output_tokens, const char *letters)
{
    KvsimRequest *request = trial_add(arena, trial, arrival_s, prompt_tokens, output_tokens);
    trial_name(arena, request, letters, trial->config.engine.block_size);
    return request;
}

Trial trial_copy(Arena *arena, const Trial *trial)
{
    Trial copy = {.config = trial->config};
    for (int32_t i = 0; i < trial->count; i++) {
        *trial_add(arena, &copy, 0, 0, 0) = trial->requests[i];
    }
    return copy;
}

/* ---- Describing ---- */

static void describe_number(Text *text, const char *name, double value)
{
    if (value != 0) {
        text_add(text, " %s=%.17g", name, value);
    }
}

#define DESCRIBE(text, owner, field) describe_number(text, #field, (double)(owner)->field)

static void describe_engine(Text *text, const KvsimEngine *engine)
{
    DESCRIBE(text, engine, kv_blocks);
    DESCRIBE(text, engine, block_size);
    DESCRIBE(text, engine, max_num_seqs);
    DESCRIBE(text, engine, max_num_batched_tokens);
    DESCRIBE(text, engine, max_model_len);
    DESCRIBE(text, engine, long_prefill_token_threshold);
    DESCRIBE(text, engine, enable_prefix_caching);
    DESCRIBE(text, engine, enable_chunked_prefill);
    DESCRIBE(text, engine, async_scheduling);
    DESCRIBE(text, engine, scheduler_reserve_full_isl);
    DESCRIBE(text, engine, reuse_empty_blocks_first);
    DESCRIBE(text, engine, priority_scheduling);
    DESCRIBE(text, engine, prefill_first);
    DESCRIBE(text, engine, swap_on_preemption);
    DESCRIBE(text, engine, watermark);
    DESCRIBE(text, engine, state_blocks);
    DESCRIBE(text, engine, block_bytes);
    DESCRIBE(text, engine, max_loras);
    DESCRIBE(text, engine, lora_load_ns);
    DESCRIBE(text, engine, num_speculative_tokens);
    DESCRIBE(text, engine, lookahead_tokens);
    DESCRIBE(text, engine, acceptance_rate);
    DESCRIBE(text, engine, draft_token_ns);
}

static void describe_step(Text *text, const KvsimStepModel *step)
{
    DESCRIBE(text, step, fixed_s);
    DESCRIBE(text, step, sequence_s);
    DESCRIBE(text, step, weight_read_s);
    DESCRIBE(text, step, token_s);
    DESCRIBE(text, step, kv_read_s);
    DESCRIBE(text, step, attention_pair_s);
    DESCRIBE(text, step, window_kv_read_s);
    DESCRIBE(text, step, window_tokens);
    DESCRIBE(text, step, tile_overlap);
    DESCRIBE(text, step, mixed_kv_read_s);
    DESCRIBE(text, step, expert_read_s);
    DESCRIBE(text, step, expert_token_s);
    DESCRIBE(text, step, expert_share);
    DESCRIBE(text, step, serial_share);
}

static void describe_fleet(Text *text, const KvsimFleet *fleet)
{
    DESCRIBE(text, fleet, replicas);
    DESCRIBE(text, fleet, router_lag_ns);
    DESCRIBE(text, &fleet->door, max_concurrency);
    DESCRIBE(text, &fleet->door, max_queued_requests);
    DESCRIBE(text, &fleet->door, bucket_per_s);
    DESCRIBE(text, &fleet->door, bucket_size);
    DESCRIBE(text, &fleet->door, priority_reserve);
    DESCRIBE(text, &fleet->door.watermarks, low_blocks);
    DESCRIBE(text, &fleet->door.watermarks, emergency_blocks);
    DESCRIBE(text, &fleet->door.watermarks, recovery_blocks);
    DESCRIBE(text, &fleet->door.watermarks, reaction_ns);
    DESCRIBE(text, &fleet->clients, retries);
    DESCRIBE(text, &fleet->clients, back_off_ns);
    DESCRIBE(text, &fleet->clients, jitter);
    DESCRIBE(text, &fleet->clients, timeout_ns);
    DESCRIBE(text, &fleet->autoscaler, max_replicas);
    DESCRIBE(text, &fleet->autoscaler, interval_ns);
    DESCRIBE(text, &fleet->autoscaler, scale_down_window_ns);
    DESCRIBE(text, &fleet->autoscaler, startup_ns);
    for (int metric = 0; metric < KVSIM_SCALE_METRIC_COUNT; metric++) {
        describe_number(text, text_format(text->arena, "targets[%d]", metric),
                        fleet->autoscaler.targets[metric]);
    }
    for (int32_t i = 0; i < fleet->event_count; i++) {
        const KvsimReplicaEvent *event = &fleet->events[i];
        text_add(text, " event=%" PRId64 ":%d:%d", event->time_ns, event->action, event->replica);
    }
}

static void describe_tier(Text *text, const KvsimTier *tier)
{
    text_add(text, "\ntier: eviction=%s", tier->eviction != NULL ? tier->eviction : "(the policy)");
    DESCRIBE(text, tier, capacity_bytes);
    DESCRIBE(text, tier, fleet_wide);
    DESCRIBE(text, tier, latency_ns);
    DESCRIBE(text, tier, latency_p99_ns);
    DESCRIBE(text, tier, bandwidth_bytes_per_s);
    DESCRIBE(text, tier, iops);
    DESCRIBE(text, tier, write_policy);
    DESCRIBE(text, tier, replication);
    DESCRIBE(text, tier, fail_ns);
    DESCRIBE(text, tier, rebuild_ns);
    DESCRIBE(text, tier, rebuild_bandwidth_share);
}

static void describe_group(Text *text, const KvsimConfig *config)
{
    text_add(text, " router=%s",
             config->fleet.router != NULL ? config->fleet.router : "round-robin");
    describe_fleet(text, &config->fleet);
    describe_engine(text, &config->engine);
    describe_step(text, &config->step);
    DESCRIBE(text, config, scheduler);
    DESCRIBE(text, config, vllm_0_19);
    DESCRIBE(text, &config->sglang, max_prefill_tokens);
    DESCRIBE(text, &config->sglang, prefill_max_requests);
    DESCRIBE(text, &config->sglang, schedule_conservativeness);
    DESCRIBE(text, &config->sglang, enable_mixed_chunk);
    DESCRIBE(text, config, trtllm_capacity_policy);
    DESCRIBE(text, config, mamba_cache_mode);
    DESCRIBE(text, config, data_parallel_size);
    DESCRIBE(text, config, data_parallel_lockstep);
    DESCRIBE(text, config, pipeline_parallel_size);
    for (int32_t i = 0; i < config->kv_group_count; i++) {
        const KvsimKvGroup *group = &config->kv_groups[i];
        text_add(text, " kv_group=%d:%d:%d", group->type, group->span_tokens, group->block_size);
    }
    for (int32_t i = 0; i < config->tier_count; i++) {
        describe_tier(text, &config->tiers[i]);
    }
}

static void describe_prefillers(Text *text, const KvsimConfig *config)
{
    text_add(text, "\nprefillers:");
    DESCRIBE(text, &config->kv_transfer, time_ns);
    DESCRIBE(text, &config->kv_transfer, send_bytes_per_s);
    DESCRIBE(text, &config->kv_transfer, receive_bytes_per_s);
    DESCRIBE(text, &config->local_prefill, below_prompt_tokens);
    DESCRIBE(text, &config->local_prefill, below_uncached_tokens);
    DESCRIBE(text, &config->local_prefill, below_uncached_share);
    describe_group(text, config->prefill);
}

static void describe_request(Text *text, const KvsimRequest *request)
{
    text_add(text, "\n%3" PRId64 ":", request->id);
    DESCRIBE(text, request, arrival_ns);
    DESCRIBE(text, request, follows);
    DESCRIBE(text, request, think_ns);
    DESCRIBE(text, request, prompt_tokens);
    DESCRIBE(text, request, output_tokens);
    DESCRIBE(text, request, max_tokens);
    DESCRIBE(text, request, priority);
    DESCRIBE(text, request, adapter);
    DESCRIBE(text, request, session);
    DESCRIBE(text, request, warmup);
    if (request->replica >= 0) {
        text_add(text, " replica=%d", request->replica);
    }
    for (int32_t i = 0; i < request->segment_count; i++) {
        const KvsimSegment *segment = &request->segments[i];
        text_add(text, " %" PRIu64 "@%d", segment->id, segment->end_token);
    }
}

void trial_fail(Arena *arena, const Trial *trial, const char *why)
{
    const KvsimConfig *config = &trial->config;
    Text text = {.arena = arena};
    text_add(&text, "policy=%s", config->policy);
    DESCRIBE(&text, config, seed);
    DESCRIBE(&text, config, plain_walk);
    describe_group(&text, config);
    if (config->prefill != NULL) {
        describe_prefillers(&text, config);
    }
    for (int32_t i = 0; i < trial->count; i++) {
        describe_request(&text, &trial->requests[i]);
    }
    fprintf(stderr, "%s\n", text_string(&text)); /* cmocka would cut it short */
    fail_msg("%s", why);
}
