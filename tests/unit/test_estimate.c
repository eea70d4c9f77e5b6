/* The datasheet estimate and its error bar, by what must hold whatever its constants are. */
#include "scenarios/plan.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/testing.h"

#define LLAMA "model=llama-3.1-8b "
#define DEEPSEEK "model=deepseek-v3 max-model-len=4096 "

/* From OPTION=VALUE pairs between spaces. */
static Plan plan_of(Arena *arena, const char *settings)
{
    KvsimError error;
    Scenario *scenario = scenario_create(arena, "replay");
    size_t count = 0;
    char **pairs =
        text_split(arena, text_format(arena, "kv-blocks=100000 %s", settings), ' ', &count);
    for (size_t i = 0; i < count; i++) {
        char **sides = text_split(arena, pairs[i], '=', &(size_t){0});
        assert_ok(scenario_set(scenario, sides[0], sides[1], &error), &error);
    }
    Plan plan;
    assert_ok(plan_configure(arena, scenario, &plan, &error), &error);
    return plan;
}

static StepCosts costs_of(Arena *arena, const char *settings)
{
    const Plan plan = plan_of(arena, settings);
    return costs_of_config(&plan.config);
}

static double decode_s(Arena *arena, const char *settings, int64_t batch, int64_t context_tokens)
{
    const StepCosts costs = costs_of(arena, settings);
    return costs_step_s(&costs, &(StepShape){.sequences = batch,
                                             .tokens = batch,
                                             .context_tokens = batch * context_tokens});
}

static void no_estimate_beats_the_datasheet(void **state)
{
    const KvsimStepModel model = costs_of(*state, LLAMA "gpu=h100-sxm").step;
    assert_in_range(100 * model.weight_read_s / (15.01e9 / 3350e9), 100, 125);
    assert_in_range(100 * model.kv_read_s / (131072 / 3350e9), 100, 135);
    assert_in_range(100 * model.token_s / (2 * 6.98e9 / 989e12), 100, 170);
}

static void narrow_formats_are_faster_only_where_there_are_units_for_them(void **state)
{
    const KvsimStepModel plain = costs_of(*state, LLAMA "gpu=h100-sxm").step;
    const KvsimStepModel fp8 =
        costs_of(*state, LLAMA "gpu=h100-sxm quantization=fp8 kv-cache-dtype=fp8").step;
    assert_near(fp8.kv_read_s / plain.kv_read_s, 0.5, 1e-9);
    assert_near(fp8.weight_read_s / plain.weight_read_s, (6.98 + 1.05) / 15.01, 0.001);
    assert_true(fp8.token_s < plain.token_s);
    assert_near(
        decode_s(*state, LLAMA "gpu=a100-80gb quantization=fp8 kv-cache-dtype=fp8", 8, 4000) /
            decode_s(*state, LLAMA "gpu=a100-80gb", 8, 4000),
        1, 1e-3);

    assert_near(costs_of(*state, LLAMA "gpu=h100-sxm quantization=nvfp4").step.token_s,
                plain.token_s, 1e-12);
    assert_true(costs_of(*state, LLAMA "gpu=b200 quantization=nvfp4").step.token_s <
                costs_of(*state, LLAMA "gpu=b200 quantization=fp8").step.token_s);
}

static void tensor_parallelism_splits_reads_and_pays_for_its_link(void **state)
{
    const KvsimStepModel one = costs_of(*state, LLAMA "gpu=a100-80gb").step;
    const KvsimStepModel nvlink =
        costs_of(*state, LLAMA "gpu=a100-80gb tensor-parallel-size=4").step;
    const KvsimStepModel pcie =
        costs_of(*state, LLAMA "gpu=a100-80gb-pcie tensor-parallel-size=4").step;
    assert_near(nvlink.weight_read_s / one.weight_read_s, 0.25, 0.001);
    assert_true(one.fixed_s < nvlink.fixed_s && nvlink.fixed_s < pcie.fixed_s);
    assert_true(pcie.token_overhead_s > 64 * 8192 * 1.5 / 32e9);
    assert_true(nvlink.token_overhead_s < pcie.token_overhead_s / 3);
}

/* Sixteen H200s are two nodes. Sixteen GB200s share one NVLink domain. */
static void a_replica_that_spans_nodes_pays_for_the_network(void **state)
{
    assert_true(decode_s(*state, DEEPSEEK "gpu=h200 tensor-parallel-size=16", 8, 1000) >
                decode_s(*state, DEEPSEEK "gpu=h200 tensor-parallel-size=8", 8, 1000));
    assert_true(decode_s(*state, DEEPSEEK "gpu=gb200 tensor-parallel-size=16", 8, 1000) <
                decode_s(*state, DEEPSEEK "gpu=gb200 tensor-parallel-size=8", 8, 1000));
    const char *wide = DEEPSEEK "data-parallel-size=16 enable-expert-parallel=true";
    assert_true(
        costs_of(*state, text_format(*state, "%s gpu=h200", wide)).step.token_overhead_s >
        3 * costs_of(*state, text_format(*state, "%s gpu=gb200", wide)).step.token_overhead_s);
}

/* Kernel timings of Kimi's INT4 experts are about the same on the two GPUs. */
static void widened_experts_gain_little_from_blackwell(void **state)
{
    const char *kimi = "model=kimi-k2.5 max-model-len=4096 tensor-parallel-size=8";
    const KvsimStepModel hopper = costs_of(*state, text_format(*state, "%s gpu=h200", kimi)).step;
    const KvsimStepModel blackwell =
        costs_of(*state, text_format(*state, "%s gpu=b200", kimi)).step;
    assert_near(blackwell.expert_read_s / hopper.expert_read_s, 0.9, 0.1);
    assert_near(blackwell.expert_token_s / hopper.expert_token_s, 0.9, 0.1);
}

static void a_norm_across_heads_takes_a_third_all_reduce_in_each_layer(void **state)
{
    const Hardware hardware =
        plan_of(*state, "model=minimax-m2.5 gpu=h200 tensor-parallel-size=4").hardware;
    assert_near(operators_of(&hardware.deployment, &hardware.step_settings).all_reduces.count,
                3 * 62, 0);
}

static void a_pipeline_adds_only_its_sends_to_a_batch(void **state)
{
    const double whole_s = decode_s(*state, LLAMA "gpu=h100-sxm", 4, 1000);
    const double staged_s =
        decode_s(*state, LLAMA "gpu=h100-sxm pipeline-parallel-size=4", 4, 1000);
    assert_true(staged_s > whole_s && staged_s < 1.05 * whole_s);
}

static void context_parallelism_splits_the_kv_reads_of_latent_attention(void **state)
{
    const KvsimStepModel copied = costs_of(*state, DEEPSEEK "gpu=h200 tensor-parallel-size=8").step;
    const KvsimStepModel spread =
        costs_of(*state, DEEPSEEK "gpu=h200 tensor-parallel-size=8 decode-context-parallel-size=2")
            .step;
    assert_near(spread.kv_read_s / copied.kv_read_s, 0.5, 1e-9);
    assert_true(spread.fixed_s > copied.fixed_s);
}

static void window_layers_stop_adding_to_a_long_context(void **state)
{
    const KvsimStepModel model = costs_of(*state, "model=gpt-oss-120b gpu=h200").step;
    assert_near(model.window_tokens, 128, 0);
    assert_near(model.window_kv_read_s, model.kv_read_s, 1e-15); /* every other layer slides */
}

static void eager_mode_slows_small_steps_and_not_large_ones(void **state)
{
    assert_true(decode_s(*state, LLAMA "gpu=h200 enforce-eager=true", 1, 100) >
                1.3 * decode_s(*state, LLAMA "gpu=h200", 1, 100));
    assert_near(decode_s(*state, LLAMA "gpu=h200 enforce-eager=true", 256, 4000),
                decode_s(*state, LLAMA "gpu=h200", 256, 4000), 1e-12);
}

static void each_engine_captures_its_own_graphs(void **state)
{
    assert_int_equal(costs_of(*state, LLAMA "gpu=h200 max-num-seqs=48").operators.graph_tokens, 96);
    assert_int_equal(costs_of(*state, LLAMA "gpu=h200").operators.graph_tokens, 512);
    assert_int_equal(
        costs_of(*state, LLAMA "gpu=h200 max-cudagraph-capture-size=24").operators.graph_tokens,
        24);
    const KvsimStepOperators sglang =
        costs_of(*state, LLAMA "gpu=h200 engine=sglang max-num-seqs=48").operators;
    assert_int_equal(sglang.graph_tokens, 48);
    assert_false(sglang.graphs_take_prefills);
}

static void the_error_bar_is_wider_where_nothing_was_measured(void **state)
{
    const Hardware measured = plan_of(*state, LLAMA "gpu=h200").hardware;
    assert_near(measured.step_error, MEASURED_ERRORS[RUNTIME_VLLM][KIND_DENSE].tpot, 0);
    assert_true(measured.ttft_error > measured.step_error && measured.step_error > 0.05);
    static const char *const unmeasured[][2] = {{"gpu=h200 pipeline-parallel-size=2", "pipeline"},
                                                {"gpu=h200 quantization=awq", "format of weights"},
                                                {"gpu=l40s tensor-parallel-size=2", "PCIe"},
                                                {"gpu=a100-80gb", "generation"},
                                                {"gpu=h200 prefill-replicas=1", "on this engine"}};
    for (size_t i = 0; i < COUNT_OF(unmeasured); i++) {
        const Hardware hardware =
            plan_of(*state, text_format(*state, LLAMA "%s", unmeasured[i][0])).hardware;
        assert_true(hardware.step_error > 1.2 * measured.step_error);
        assert_contains(hardware.step_label, unmeasured[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(no_estimate_beats_the_datasheet),
        ARENA_TEST(narrow_formats_are_faster_only_where_there_are_units_for_them),
        ARENA_TEST(tensor_parallelism_splits_reads_and_pays_for_its_link),
        ARENA_TEST(a_replica_that_spans_nodes_pays_for_the_network),
        ARENA_TEST(widened_experts_gain_little_from_blackwell),
        ARENA_TEST(a_norm_across_heads_takes_a_third_all_reduce_in_each_layer),
        ARENA_TEST(a_pipeline_adds_only_its_sends_to_a_batch),
        ARENA_TEST(context_parallelism_splits_the_kv_reads_of_latent_attention),
        ARENA_TEST(window_layers_stop_adding_to_a_long_context),
        ARENA_TEST(eager_mode_slows_small_steps_and_not_large_ones),
        ARENA_TEST(each_engine_captures_its_own_graphs),
        ARENA_TEST(the_error_bar_is_wider_where_nothing_was_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
