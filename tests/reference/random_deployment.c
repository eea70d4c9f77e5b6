#include "tests/reference/random_deployment.h"

#include "tests/reference/random_draws.h"
#include "tests/reference/random_trial.h"

enum {
    BLOCK_BYTES = 1024,
    MAX_DRAWN_KV_GROUPS = 3
};

/* For the schedulers whose chunks are whole blocks. */
static void allow_a_whole_block(KvsimEngine *engine)
{
    engine->long_prefill_token_threshold = 0;
    engine->max_num_batched_tokens = MAX(engine->max_num_batched_tokens, engine->block_size);
}

static void draw_scheduler(gsl_rng *random, KvsimConfig *config)
{
    KvsimEngine *engine = &config->engine;
    engine->prefill_first = false;
    config->scheduler =
        (KvsimScheduler)sometimes(random, 0.5, KVSIM_SCHEDULER_SGLANG, KVSIM_SCHEDULER_TRTLLM);
    config->vllm_0_19 = chance(random, 0.5) && config->scheduler == KVSIM_SCHEDULER_VLLM;
    if (config->scheduler == KVSIM_SCHEDULER_VLLM) {
        return;
    }
    allow_a_whole_block(engine);
    engine->watermark = 0;
    engine->priority_scheduling = engine->swap_on_preemption = false;
    engine->scheduler_reserve_full_isl = true;
    config->trtllm_capacity_policy =
        chance(random, 0.4) ? KVSIM_MAX_UTILIZATION : KVSIM_GUARANTEED_NO_EVICT;
    config->sglang.schedule_conservativeness = chance(random, 0.5) ? 1 : 0.1;
    config->sglang.max_prefill_tokens = sometimes(random, 0.3, 1, 40);
    config->sglang.prefill_max_requests = sometimes(random, 0.2, 1, 2);
    config->sglang.enable_mixed_chunk = chance(random, 0.3);
}

static void draw_kv_groups(Arena *arena, gsl_rng *random, KvsimConfig *config)
{
    KvsimEngine *engine = &config->engine;
    KvsimKvGroup *groups = ARENA_ARRAY(arena, KvsimKvGroup, MAX_DRAWN_KV_GROUPS);
    config->kv_group_count = between(random, 2, MAX_DRAWN_KV_GROUPS);
    const int32_t full = between(random, 0, config->kv_group_count - 1);
    const int32_t span_tokens = between(random, 1, 4) * engine->block_size;
    for (int32_t i = 0; i < config->kv_group_count; i++) {
        if (i != full) {
            groups[i].type = (KvsimKvType)between(random, KVSIM_KV_WINDOW, KVSIM_KV_STATE);
            groups[i].span_tokens = groups[i].type != KVSIM_KV_STATE ? span_tokens : 0;
        }
    }
    config->kv_groups = groups;
    config->mamba_cache_mode =
        (KvsimStateCache)between(random, KVSIM_STATE_CACHE_NONE, KVSIM_STATE_CACHE_ALIGN);
    engine->enable_chunked_prefill |= config->mamba_cache_mode == KVSIM_STATE_CACHE_ALIGN;
    engine->kv_blocks *= config->kv_group_count;
    engine->state_blocks = 0;
    allow_a_whole_block(engine);
}

/* A pipeline whose ranks are in lockstep is not modelled. */
static void draw_parallelism(gsl_rng *random, KvsimConfig *config)
{
    config->data_parallel_size = sometimes(random, 0.4, 2, 3);
    config->data_parallel_lockstep = chance(random, 0.75) && config->data_parallel_size > 1;
    config->pipeline_parallel_size =
        sometimes(random, config->data_parallel_lockstep ? 0 : 0.3, 2, 4);
}

static void draw_link(gsl_rng *random, int64_t step_ns, KvsimKvTransfer *transfer)
{
    const double blocks_per_s = 1 / ns_to_s(step_ns);
    transfer->block_bytes = BLOCK_BYTES;
    transfer->time_ns = step_ns * sometimes(random, 0.6, 1, 8) / 4;
    transfer->send_bytes_per_s = BLOCK_BYTES * blocks_per_s * sometimes(random, 0.6, 1, 8);
    transfer->receive_bytes_per_s = BLOCK_BYTES * blocks_per_s * sometimes(random, 0.6, 1, 8);
}

/* Their pool is from half to twice the decoders', so that either side may be the one to fill. */
static void draw_prefillers(Arena *arena, gsl_rng *random, Trial *trial)
{
    KvsimConfig *config = &trial->config;
    KvsimConfig *prefill = ARENA_NEW(arena, KvsimConfig);
    *prefill = *config;
    prefill->fleet = (KvsimFleet){.replicas = between(random, 1, 2)};
    prefill->fleet.router = chance(random, 0.5) ? "least-loaded" : "kv-cost";
    if (chance(random, 0.3)) {
        prefill->fleet.autoscaler = config->fleet.autoscaler;
        prefill->fleet.autoscaler.max_replicas = 3;
    }
    if (chance(random, 0.2)) {
        prefill->fleet.events = config->fleet.events;
        prefill->fleet.event_count = config->fleet.event_count;
    }
    const int64_t blocks = config->engine.kv_blocks * between(random, 1, 4) / 2;
    prefill->engine.kv_blocks = MAX(blocks, 3);
    prefill->engine.async_scheduling = chance(random, 0.5);
    prefill->tier_count =
        chance(random, 0.5) && !config->engine.swap_on_preemption ? 0 : config->tier_count;
    draw_parallelism(random, prefill);
    config->prefill = prefill;
    draw_link(random, random_trial_step_ns(trial), &config->kv_transfer);
    config->local_prefill.below_prompt_tokens = sometimes(random, 0.15, 1, 20);
    config->local_prefill.below_uncached_tokens = sometimes(random, 0.15, 1, 20);
    config->local_prefill.below_uncached_share = sometimes(random, 0.15, 1, 10) / 10.0;
}

void random_trial_add_deployment(Arena *arena, Trial *trial)
{
    KvsimConfig *config = &trial->config;
    gsl_rng *random = random_stream(arena, config->seed, "trial deployment", 0);
    draw_scheduler(random, config);
    if (chance(random, 0.35)) {
        draw_kv_groups(arena, random, config);
    }
    draw_parallelism(random, config);
    if (chance(random, 0.55)) {
        draw_prefillers(arena, random, trial);
    }
}
