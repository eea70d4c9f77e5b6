/* The engine against the reference simulator, on seeded random trials that mix KV groups. */
#include "tests/reference/difference.h"
#include "tests/reference/property.h"
#include "tests/reference/random_draws.h"
#include "tests/reference/reference.h"

enum {
    TRIALS = 1500,
    MAX_GROUPS = 5,
    FEWEST_TRIALS_REACHING = 10
};

/* How many trials had hits, unusable tokens and preemptions, by the types of their groups. */
typedef struct {
    int64_t hit[KVSIM_KV_STATE + 1], unusable[KVSIM_KV_STATE + 1], preempted[KVSIM_KV_STATE + 1];
} HybridReach;

static KvsimKvGroup draw_local_group(gsl_rng *random, int32_t block_size)
{
    KvsimKvGroup group = {.type = (KvsimKvType)between(random, KVSIM_KV_WINDOW, KVSIM_KV_STATE)};
    if (group.type == KVSIM_KV_WINDOW) {
        group.span_tokens = between(random, 2, 4 * block_size);
    } else if (group.type == KVSIM_KV_CHUNKED) {
        group.span_tokens = block_size * between(random, 1, 4);
    }
    return group;
}

static void add_groups(Arena *arena, Trial *trial, void *context)
{
    (void)context;
    KvsimConfig *config = &trial->config;
    KvsimEngine *engine = &config->engine;
    gsl_rng *random = random_stream(arena, config->seed, "groups", 0);
    KvsimKvGroup *groups = ARENA_ARRAY(arena, KvsimKvGroup, MAX_GROUPS);
    const int32_t count = between(random, 2, MAX_GROUPS);
    const int32_t full = between(random, 0, count - 1);
    bool has_state = false;
    for (int32_t i = 0; i < count; i++) {
        const bool repeats = i > 0 && chance(random, 0.4);
        if (i != full) {
            groups[i] = repeats ? groups[i - 1] : draw_local_group(random, engine->block_size);
        }
        has_state |= groups[i].type == KVSIM_KV_STATE;
    }
    const bool has_longer_blocks = !has_state && chance(random, 0.2);
    for (int32_t i = 0; has_longer_blocks && i < count; i++) {
        groups[i].block_size = groups[i].type == KVSIM_KV_FULL ? 2 * engine->block_size : 0;
    }
    config->policy = "lru";
    config->kv_groups = groups;
    config->kv_group_count = count;
    config->vllm_0_19 = chance(random, 0.5);
    config->mamba_cache_mode =
        chance(random, 0.6) ? KVSIM_STATE_CACHE_ALIGN : KVSIM_STATE_CACHE_ALL;
    if (!has_state || !engine->enable_prefix_caching) {
        config->mamba_cache_mode = KVSIM_STATE_CACHE_NONE;
    }
    engine->kv_blocks = engine->kv_blocks * between(random, count, 2 * count) / 2;
    engine->prefill_first = false;
    engine->state_blocks = 0;
    if (config->mamba_cache_mode == KVSIM_STATE_CACHE_ALIGN) {
        engine->enable_chunked_prefill = true;
    }
    /* vLLM 0.19 starts only if a step can hold a block. */
    if (config->mamba_cache_mode == KVSIM_STATE_CACHE_ALIGN && config->vllm_0_19) {
        engine->max_num_batched_tokens = MAX(engine->max_num_batched_tokens, engine->block_size);
        engine->long_prefill_token_threshold *=
            engine->long_prefill_token_threshold >= engine->block_size;
    }
}

static const char *agrees_either_way(Arena *arena, const Trial *trial, void *context)
{
    HybridReach *reach = context;
    Trial stepped = *trial;
    stepped.config.plain_walk = true;
    const TrialReplay reference = reference_replay(arena, trial, &(Corners){0});
    const TrialReplay slow = trial_try(arena, &stepped, (TrialWatch){0});
    const char *difference = difference_from_reference(arena, &slow, &reference);
    if (difference != NULL) {
        return difference;
    }
    for (int32_t i = 0; i < trial->count; i++) {
        REQUIRE(slow.outcomes[i].unusable_tokens == reference.outcomes[i].unusable_tokens);
    }
    for (int32_t i = 0; i < trial->config.kv_group_count; i++) {
        const KvsimKvType type = trial->config.kv_groups[i].type;
        reach->hit[type] += slow.result->cached_tokens > 0;
        reach->unusable[type] += slow.result->unusable_tokens > 0;
        reach->preempted[type] += slow.result->preemptions > 0;
    }
    const TrialReplay fast = trial_try(arena, trial, (TrialWatch){0});
    return difference_in_results(arena, &fast, &slow);
}

static void hybrids_agree_with_the_reference_with_and_without_fast_paths(void **state)
{
    HybridReach reach = {0};
    property_holds(*state, (Property){add_groups, agrees_either_way, &reach}, TRIALS);
    for (int type = KVSIM_KV_WINDOW; type <= KVSIM_KV_STATE; type++) {
        assert_true(reach.hit[type] >= FEWEST_TRIALS_REACHING);
        assert_true(reach.unusable[type] >= FEWEST_TRIALS_REACHING);
        assert_true(reach.preempted[type] >= FEWEST_TRIALS_REACHING);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(hybrids_agree_with_the_reference_with_and_without_fast_paths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
