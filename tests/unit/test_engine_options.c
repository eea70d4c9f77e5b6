/* Engine presets, pasted vLLM lines and service objectives. */
#include <math.h>

#include "scenarios/fleet/slo.h"
#include "scenarios/fleet/tiers.h"
#include "scenarios/hardware/engine.h"
#include "scenarios/launch/launch.h"
#include "sim/base/text.h"
#include "tests/support/testing.h"

typedef struct {
    Scenario *scenario;
    Hardware hardware;
    KvsimConfig config;
    Notes notes;
    KvsimError error;
    bool ok;
} Configured;

static Configured configure(Arena *arena, const char *keys)
{
    Configured made = {.scenario = scenario_create(arena, "replay"), .notes = {.arena = arena}};
    const char *path = temporary_file(arena, "s.json", text_format(arena, "{%s}", keys));
    assert_ok(scenario_load(made.scenario, path, &made.error), &made.error);
    made.ok = engine_configure(arena, made.scenario, &made.hardware, &made.config.engine,
                               &made.notes, &made.error);
    return made;
}

static KvsimEngine engine_of(Arena *arena, const char *keys)
{
    const Configured made = configure(arena, keys);
    assert_ok(made.ok, &made.error);
    return made.config.engine;
}

#define ON_H100 "\"model\": \"llama-3.1-8b\", \"gpu\": \"h100-sxm\""

static void batch_limits_follow_the_gpu(void **state)
{
    const KvsimEngine large = engine_of(*state, ON_H100);
    assert_int_equal(large.max_num_seqs, 1024);
    assert_int_equal(large.max_num_batched_tokens, 8192);
    const KvsimEngine a100 =
        engine_of(*state, "\"model\": \"llama-3.1-8b\", \"gpu\": \"a100-80gb\"");
    assert_int_equal(a100.max_num_seqs, 256);
    assert_int_equal(a100.max_num_batched_tokens, 2048);
}

static void a_defaulted_budget_is_raised_and_capped(void **state)
{
    assert_int_equal(
        engine_of(*state, ON_H100 ", \"enable_chunked_prefill\": false").max_num_batched_tokens,
        131072);
    assert_int_equal(engine_of(*state, ON_H100 ", \"max_num_seqs\": 4, \"max_model_len\": 100")
                         .max_num_batched_tokens,
                     400);
    assert_int_equal(engine_of(*state, ON_H100 ", \"max_num_batched_tokens\": 512").max_num_seqs,
                     512);
    const Configured unchunked = configure(
        *state, ON_H100 ", \"enable_chunked_prefill\": false, \"max_num_batched_tokens\": 2048");
    assert_contains(unchunked.notes.warnings.items[0], "prompts over --max-num-batched-tokens");
    const Configured refused =
        configure(*state, "\"max_num_seqs\": 64, \"max_num_batched_tokens\": 63");
    assert_false(refused.ok);
    assert_contains(refused.error.message, "below --max-num-seqs");
}

static void an_engine_is_only_a_set_of_defaults(void **state)
{
    const KvsimEngine now = engine_of(*state, "");
    assert_true(now.async_scheduling && now.reuse_empty_blocks_first && now.enable_prefix_caching);
    assert_false(engine_of(*state, "\"engine\": \"vllm-0.19\"").reuse_empty_blocks_first);

    const KvsimEngine v0 = engine_of(*state, ON_H100 ", \"engine\": \"vllm-v0\"");
    assert_true(v0.prefill_first);
    assert_false(v0.enable_prefix_caching || v0.enable_chunked_prefill || v0.async_scheduling);
    assert_near(v0.watermark, 0.01, 0);
    assert_int_equal(v0.max_num_seqs, 256);

    const KvsimEngine changed =
        engine_of(*state, "\"engine\": \"vllm-v0\", \"enable_chunked_prefill\": true");
    assert_true(changed.enable_chunked_prefill);
    assert_false(changed.prefill_first);
}

static void speculation_turns_async_off_and_holds_lookahead(void **state)
{
    const KvsimEngine engine = engine_of(*state, "\"num_speculative_tokens\": 3");
    assert_false(engine.async_scheduling);
    assert_int_equal(engine.lookahead_tokens, 3);
    const Configured both =
        configure(*state, "\"num_speculative_tokens\": 3, \"async_scheduling\": true");
    assert_true(both.ok && !both.config.engine.async_scheduling);
    assert_contains(both.notes.notes.items[0], "a step sooner");
    assert_contains(configure(*state, "\"acceptance_rate\": 0.5").notes.warnings.items[0],
                    "no effect");
}

static void swap_space_is_per_gpu(void **state)
{
    Configured made = configure(*state, ON_H100 ", \"tensor_parallel_size\": 2,"
                                                "\"preemption_mode\": \"swap\", \"swap_space\": 8");
    made.config.engine.block_bytes = 1 << 21;
    tiers_add_swap_space(made.scenario, &made.hardware, &made.config, &made.notes);
    assert_int_equal(made.config.tier_count, 1);
    assert_int_equal(made.config.tiers[0].capacity_bytes, 16LL << 30);
    assert_int_equal(made.config.tiers[0].write_policy, KVSIM_WRITE_NONE);
}

static Scenario *pasted(Arena *arena, const char *line, Notes *notes)
{
    Scenario *scenario = scenario_create(arena, "replay");
    KvsimError error;
    *notes = (Notes){.arena = arena};
    assert_ok(vllm_args_apply(arena, scenario, line, LINE_WINS, notes, &error), &error);
    return scenario;
}

static void a_vllm_line_becomes_options(void **state)
{
    Notes notes;
    const Scenario *scenario = pasted(
        *state,
        "CUDA_VISIBLE_DEVICES=0,1 vllm serve --trust-remote-code meta-llama/Llama-3.1-8B \\\r\n"
        "  -tp 2 --max_model_len=32K --no-enable-prefix-caching --api-key hunter2 --seed 7 \\\n"
        "  --served-model-name a b --enforce-eager --brand-new 1 --enable-lora \\\n"
        "  --speculative-config '{\"method\": \"ngram\", \"num_speculative_tokens\": 4}' 2>&1 | "
        "tee",
        &notes);
    assert_string_equal(scenario_text(scenario, "model"), "meta-llama/Llama-3.1-8B");
    assert_int_equal(scenario_integer(scenario, "tensor-parallel-size"), 2);
    assert_int_equal(scenario_integer(scenario, "max-model-len"), 32768);
    assert_int_equal(scenario_integer(scenario, "num-speculative-tokens"), 4);
    assert_int_equal(scenario_integer(scenario, "max-loras"), 1);
    assert_int_equal(scenario_integer(scenario, "seed"), 0);
    assert_true(scenario_is(scenario, "num-lookahead-slots", "0"));
    assert_true(scenario_is(scenario, "enable-prefix-caching", "false"));
    assert_contains(notes.notes.items[0],
                    ": --trust-remote-code, --api-key, --seed, --served-model-name.");
    assert_true(scenario_bool(scenario, "enforce-eager"));
    assert_contains(notes.warnings.items[0], "may matter: --brand-new.");
}

static void a_container_line_starts_at_its_image(void **state)
{
    Notes notes;
    const Scenario *scenario = pasted(
        *state, "docker run --gpus all -p 80:80 vllm/vllm-openai:latest --model \"my model\"",
        &notes);
    assert_string_equal(scenario_text(scenario, "model"), "my model");
    assert_int_equal(notes.warnings.count, 0);
}

static void goodput_takes_the_loosest_limit_of_a_metric(void **state)
{
    const Configured made =
        configure(*state, "\"slo\": [\"ttft_s.p99<=5\", \"ttft_s.p50 <= 1\", \"tpot_s.mean<=50ms\","
                          "\"prefix_hit_rate>=30%\"]");
    Slos slos;
    KvsimError error;
    assert_ok(slos_read(*state, made.scenario, &slos, &error), &error);
    const KvsimSlo limits = slos_per_request(&slos);
    assert_int_equal(limits.ttft_ns, 5 * NS_PER_S);
    assert_int_equal(limits.tpot_ns, 50000000);
    assert_int_equal(limits.latency_ns, 0);
    assert_string_equal(slos.items[1].path, "ttft_s.p50");
    assert_true(slo_is_met(&slos.items[1], 1));
    assert_false(slo_is_met(&slos.items[1], 1.001));
    assert_false(slo_is_met(&slos.items[1], NAN));
    assert_true(slo_is_met(&slos.items[3], 0.31));
    assert_false(slo_is_met(&slos.items[3], 0.29));
}

static void a_bad_objective_says_how_to_write_it(void **state)
{
    static const char *const cases[][2] = {
        {"ttft_s.p95", "with the quotes"},     {"ttft.p95<=2", "did you mean ttft_s?"},
        {"ttft_s<=2", "as in ttft_s.p95"},     {"ttft_s.p97<=2", "p90, p95"},
        {"ttft_s.p95>=2", "takes <="},         {"ttft_s.p95<=-1", "from 0"},
        {"ttft_s.p95<=soon", "is not a time"}, {"preemptions.max<=1", "no percentiles"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Slo slo;
        KvsimError error;
        assert_false(slo_parse(*state, cases[i][0], &slo, &error));
        assert_contains(error.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(batch_limits_follow_the_gpu),
        ARENA_TEST(a_defaulted_budget_is_raised_and_capped),
        ARENA_TEST(an_engine_is_only_a_set_of_defaults),
        ARENA_TEST(speculation_turns_async_off_and_holds_lookahead),
        ARENA_TEST(swap_space_is_per_gpu),
        ARENA_TEST(a_vllm_line_becomes_options),
        ARENA_TEST(a_container_line_starts_at_its_image),
        ARENA_TEST(goodput_takes_the_loosest_limit_of_a_metric),
        ARENA_TEST(a_bad_objective_says_how_to_write_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
