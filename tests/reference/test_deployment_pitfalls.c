/* The mistakes of test_engine_pitfalls.c, under each other engine, KV layout and kind of fleet. */
#include "tests/reference/worked.h"

enum {
    BLOCK_TOKENS = 4
};

typedef struct {
    const char *name;
    KvsimScheduler scheduler;
    bool vllm_0_19, disaggregated;
    int32_t stages, ranks;
    KvsimKvGroup side; /* beside full attention, unless it is that */
} Deployment;

static const Deployment DEPLOYMENTS[] = {
    {"SGLang", .scheduler = KVSIM_SCHEDULER_SGLANG},
    {"TensorRT-LLM", .scheduler = KVSIM_SCHEDULER_TRTLLM},
    {"a window", .side = {.type = KVSIM_KV_WINDOW, .span_tokens = 8}},
    {"chunked attention", .side = {.type = KVSIM_KV_CHUNKED, .span_tokens = 8}},
    {"a state", .side = {.type = KVSIM_KV_STATE}},
    {"a pipeline", .stages = 2},
    {"lockstep", .ranks = 2},
    {"prefillers", .disaggregated = true},
    {"vLLM 0.19's prefillers", .vllm_0_19 = true, .disaggregated = true},
    {"SGLang's prefillers", .scheduler = KVSIM_SCHEDULER_SGLANG, .disaggregated = true},
    {"prefillers with a window", .disaggregated = true,
     .side = {.type = KVSIM_KV_WINDOW, .span_tokens = 8}},
};

#define FOR_EACH_DEPLOYMENT(deployment)                                                            \
    for (const Deployment *(deployment) = DEPLOYMENTS;                                             \
         (deployment) < DEPLOYMENTS + COUNT_OF(DEPLOYMENTS); (deployment)++)

#define assert_under(deployment, holds)                                                            \
    do {                                                                                           \
        if (!(holds)) {                                                                            \
            fail_msg("with %s: %s is false", (deployment)->name, #holds);                          \
        }                                                                                          \
    } while (0)

/* Steps are short, so that no request waits long enough for a copy to time out. */
static Trial trial_with(Arena *arena, const Deployment *deployment, int64_t kv_blocks)
{
    Trial trial = trial_of(kv_blocks);
    KvsimConfig *config = &trial.config;
    config->step.fixed_s = 0.001;
    config->engine.max_num_seqs = 256;
    config->engine.max_num_batched_tokens = 256;
    config->engine.reuse_empty_blocks_first = !deployment->vllm_0_19;
    config->scheduler = deployment->scheduler;
    config->vllm_0_19 = deployment->vllm_0_19;
    config->sglang.schedule_conservativeness = 0.1;
    config->trtllm_capacity_policy = KVSIM_MAX_UTILIZATION;
    config->pipeline_parallel_size = deployment->stages;
    config->data_parallel_size = deployment->ranks;
    config->data_parallel_lockstep = true;
    config->fleet.router = "recorded";
    if (deployment->side.type != KVSIM_KV_FULL) {
        KvsimKvGroup *groups = ARENA_ARRAY(arena, KvsimKvGroup, 2);
        groups[1] = deployment->side;
        config->kv_groups = groups;
        config->kv_group_count = 2;
        config->mamba_cache_mode = KVSIM_STATE_CACHE_ALIGN;
    }
    if (deployment->disaggregated) {
        KvsimConfig *prefill = ARENA_NEW(arena, KvsimConfig);
        *prefill = *config;
        prefill->fleet.router = NULL;
        config->prefill = prefill;
        config->kv_transfer.time_ns = NS_PER_S / 1000;
    }
    return trial;
}

static KvsimRequest *add_to_first_rank(Arena *arena, Trial *trial, double arrival_s,
                                       int32_t prompt_tokens, int32_t output_tokens)
{
    KvsimRequest *request = trial_add(arena, trial, arrival_s, prompt_tokens, output_tokens);
    request->replica = 0;
    return request;
}

/* Neither a request's own blocks nor those that its prefiller sends are a hit. */
static void unrelated_prompts_under_pressure_all_finish_with_no_hit(void **state)
{
    FOR_EACH_DEPLOYMENT (deployment) {
        Trial trial = trial_with(*state, deployment, 1000);
        for (int i = 0; i < 20; i++) {
            add_to_first_rank(*state, &trial, 0, 100, 1000);
        }
        const KvsimResult *result = trial_replay(*state, &trial).result;
        assert_under(deployment, result->preemptions > 0);
        assert_under(deployment, result->requests.completed == 20);
        assert_under(deployment, result->prefix_hit_rate == 0);
        assert_under(deployment, result->prompt_tokens == 2000);
        assert_under(deployment, result->output_tokens == 20000);
    }
}

static void hit_rate_goes_by_tokens_and_leaves_the_warm_up_out(void **state)
{
    FOR_EACH_DEPLOYMENT (deployment) {
        Trial trial = trial_with(*state, deployment, 1000);
        trial_name(*state, add_to_first_rank(*state, &trial, 0, 101, 1), "a", 100);
        trial_name(*state, add_to_first_rank(*state, &trial, 50, 101, 1), "a", 100);
        add_to_first_rank(*state, &trial, 51, 899, 1);
        trial.requests[0].warmup = true;
        const KvsimResult *result = trial_replay(*state, &trial).result;
        assert_under(deployment, result->requests.offered == 2);
        assert_under(deployment, result->prompt_tokens == 1000 && result->cached_tokens == 100);
    }
}

/* vLLM 0.19's idle prefiller is the exception: it releases only when it next steps. */
static void at_the_end_blocks_are_cached_and_none_is_in_use(void **state)
{
    FOR_EACH_DEPLOYMENT (deployment) {
        Trial trial = trial_with(*state, deployment, 1000);
        trial_name(*state, add_to_first_rank(*state, &trial, 0, 10, 4), "ab", BLOCK_TOKENS);
        const TrialReplay replay =
            trial_watch(*state, &trial, (TrialWatch){.sample_every_ns = NS_PER_S / 1000});
        const KvsimGauges *last = replay.samples.items[replay.samples.count - 1].replicas;
        assert_under(deployment, last[0].active_blocks == 0 && last[0].cached_blocks >= 3);
        if (deployment->disaggregated) {
            assert_under(deployment, last[1].active_blocks == (deployment->vllm_0_19 ? 3 : 0));
        }
    }
}

static void a_prompt_of_57_blocks_in_a_pool_of_50_is_rejected_and_blocks_no_one(void **state)
{
    FOR_EACH_DEPLOYMENT (deployment) {
        Trial trial = trial_with(*state, deployment, 50);
        add_to_first_rank(*state, &trial, 0, 57 * BLOCK_TOKENS, 2);
        add_to_first_rank(*state, &trial, 0, 8, 2);
        const TrialReplay replay = trial_replay(*state, &trial);
        assert_under(deployment, replay.outcomes[0].end == KVSIM_EXCEEDS_POOL);
        assert_under(deployment, replay.result->requests.offered == 2);
        assert_under(deployment, replay.result->requests.completed == 1);
    }
}

static void a_fifth_long_prompt_waits_and_preempts_no_one(void **state)
{
    FOR_EACH_DEPLOYMENT (deployment) {
        Trial trial = trial_with(*state, deployment, 4 * 40000 / BLOCK_TOKENS * 10 / 9);
        for (int i = 0; i < 5; i++) {
            add_to_first_rank(*state, &trial, 0.2 * i, 40000, 1000);
        }
        const TrialReplay replay = trial_replay(*state, &trial);
        assert_under(deployment, replay.result->preemptions == 0);
        assert_under(deployment, replay.outcomes[3].first_token_ns < replay.outcomes[0].finish_ns);
        assert_under(deployment, replay.outcomes[4].first_token_ns > replay.outcomes[0].finish_ns);
    }
}

static double closed_loop_tokens_per_s(Arena *arena, const Deployment *deployment, int clients)
{
    Trial trial = trial_with(arena, deployment, 1000);
    for (int i = 0; i < 512; i++) {
        add_to_first_rank(arena, &trial, 0, 200, 40)->follows = i % (512 / clients) > 0;
    }
    return trial_replay(arena, &trial).result->output_tokens_per_s;
}

static void more_clients_than_there_is_room_for_add_no_throughput(void **state)
{
    FOR_EACH_DEPLOYMENT (deployment) {
        const double crowd = closed_loop_tokens_per_s(*state, deployment, 64);
        assert_under(deployment, closed_loop_tokens_per_s(*state, deployment, 256) < 1.02 * crowd);
    }
}

static void a_common_first_block_does_not_draw_the_predictive_router_to_one_replica(void **state)
{
    Trial trial = trial_of_full_size(20000);
    trial.config.fleet.replicas = 4;
    trial.config.fleet.router = "predictive";
    for (int i = 0; i < 200; i++) {
        trial_name(*state, trial_add(*state, &trial, 0.05 * i, 2000, 200), "a", 512);
    }
    const TrialReplay replay = trial_replay(*state, &trial);
    int requests[4] = {0};
    for (int32_t i = 0; i < replay.count; i++) {
        requests[replay.outcomes[i].replica]++;
    }
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        assert_in_range(requests[i], 30, 70);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(unrelated_prompts_under_pressure_all_finish_with_no_hit),
        ARENA_TEST(hit_rate_goes_by_tokens_and_leaves_the_warm_up_out),
        ARENA_TEST(at_the_end_blocks_are_cached_and_none_is_in_use),
        ARENA_TEST(a_prompt_of_57_blocks_in_a_pool_of_50_is_rejected_and_blocks_no_one),
        ARENA_TEST(a_fifth_long_prompt_waits_and_preempts_no_one),
        ARENA_TEST(more_clients_than_there_is_room_for_add_no_throughput),
        ARENA_TEST(a_common_first_block_does_not_draw_the_predictive_router_to_one_replica),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
