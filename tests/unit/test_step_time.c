/* The step-time function, by worked cases and by the contract that skipping steps relies on. */
#include <gsl/gsl_randist.h>

#include "sim/base/numbers.h"
#include "sim/base/random.h"
#include "sim/timing/step_time.h"
#include "tests/support/testing.h"

static double time_s(KvsimStepModel model, StepShape shape)
{
    return (double)step_time(&model, &shape).time_ps * 1e-12;
}

static StepShape decodes(int64_t count, int64_t context_tokens)
{
    return (StepShape){.sequences = count, .tokens = count, .context_tokens = context_tokens};
}

static void fixed_alone_is_an_exact_constant(void **state)
{
    (void)state;
    const StepShape busy = {.sequences = 100,
                            .tokens = 8192,
                            .prefill_tokens = 8000,
                            .attention_pairs = 32000000,
                            .context_tokens = 900000};
    assert_int_equal(step_time(&(KvsimStepModel){.fixed_s = 0.1}, &busy).time_ps, 100000000000);
}

static void weights_are_read_once_until_compute_takes_longer(void **state)
{
    (void)state;
    KvsimStepModel model = {.weight_read_s = 10, .token_s = 1};
    assert_near(time_s(model, decodes(4, 0)), 10, 1e-9);
    assert_near(time_s(model, decodes(25, 0)), 25, 1e-9);
    model.serial_share = 0.5;
    assert_near(time_s(model, decodes(4, 0)), 10 + 2, 1e-9);
    assert_near(time_s(model, decodes(25, 0)), 25 + 5, 1e-9);
}

static void each_term_counts_its_own_part_of_the_batch(void **state)
{
    (void)state;
    const KvsimStepModel model = {.fixed_s = 1,
                                  .sequence_s = 10,
                                  .token_overhead_s = 100,
                                  .kv_read_s = 0.1,
                                  .mixed_kv_read_s = 0.2,
                                  .attention_pair_s = 0.001};
    assert_near(time_s(model, decodes(2, 7)), 1 + 20 + 200 + 0.7, 1e-9);
    const StepShape mixed = {.sequences = 3,
                             .tokens = 5,
                             .prefill_tokens = 3,
                             .attention_pairs = 6,
                             .context_tokens = 7};
    assert_near(time_s(model, mixed), 1 + 30 + 500 + 2.1 + 0.006, 1e-9);
}

static void a_batch_reads_only_the_experts_that_it_touches(void **state)
{
    (void)state;
    const KvsimStepModel model = {.fixed_s = 1, .expert_read_s = 64, .expert_share = 0.25};
    assert_near(time_s(model, decodes(1, 0)), 1 + 16, 1e-9);
    assert_near(time_s(model, decodes(3, 0)), 1 + 64 - 27, 1e-9);
    assert_near(time_s(model, decodes(5000, 0)), 1 + 64, 1e-6);
}

static void window_layers_stop_growing_at_their_window(void **state)
{
    (void)state;
    const KvsimStepModel model = {
        .fixed_s = 1, .window_kv_read_s = 1, .window_pair_s = 1, .window_tokens = 100};
    assert_near(time_s(model, decodes(2, 150)), 1 + 150, 1e-9);
    assert_near(time_s(model, decodes(2, 5000)), 1 + 200, 1e-9);
    const StepShape late_chunk = {
        .sequences = 1, .tokens = 10, .prefill_tokens = 10, .attention_pairs = 90000};
    assert_near(time_s(model, late_chunk), 1 + 1000, 1e-9);
}

static void overlap_hides_traffic_only_while_there_is_compute(void **state)
{
    (void)state;
    KvsimStepModel model = {.fixed_s = 1, .token_s = 1, .kv_read_s = 1, .tile_overlap = 0.25};
    assert_near(time_s(model, decodes(10, 8)), 1 + 10 + 6, 1e-9);
    assert_near(time_s(model, decodes(10, 80)), 1 + 80, 1e-9);
    model.tile_overlap = 1;
    assert_near(time_s(model, decodes(10, 8)), 1 + 10, 1e-9);
}

static double operator_time_s(KvsimStepModel model, KvsimStepOperators operators, StepShape shape)
{
    return (double)step_time_by_operator(&model, &operators, &shape).time_ps * 1e-12;
}

static StepShape prefill(int64_t tokens)
{
    return (StepShape){.sequences = 1, .tokens = tokens, .prefill_tokens = tokens};
}

/* One of two ranks in lockstep. */
static StepShape beside(StepShape shape, int64_t other_tokens)
{
    shape.all_rank_tokens = shape.tokens + other_tokens;
    shape.largest_rank_tokens = MAX(shape.tokens, other_tokens);
    shape.smallest_rank_tokens = MIN(shape.tokens, other_tokens);
    return shape;
}

static void a_batch_is_padded_to_the_next_cuda_graph(void **state)
{
    (void)state;
    static const int64_t sizes[][2] = {{1, 1},     {2, 2},     {3, 4},     {5, 8},    {9, 16},
                                       {250, 256}, {257, 272}, {497, 500}, {501, 501}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_near(operator_time_s((KvsimStepModel){.token_s = 1},
                                    (KvsimStepOperators){.graph_tokens = 500},
                                    decodes(sizes[i][0], 0)),
                    sizes[i][1], 1e-9);
    }
}

static void ranks_in_lockstep_are_padded_together_or_not_at_all(void **state)
{
    (void)state;
    const KvsimStepModel model = {.token_s = 1, .expert_token_s = 1000, .expert_share = 1};
    const KvsimStepOperators operators = {.graph_tokens = 512, .expert_ranks = 2};
    assert_near(operator_time_s(model, operators, beside(decodes(3, 0), 20)), 24 + 48000, 1e-6);
    assert_near(operator_time_s(model, operators, beside(decodes(3, 0), 600)), 3 + 603000, 1e-6);
}

static void launches_set_a_floor_under_a_step_with_no_graph(void **state)
{
    (void)state;
    const KvsimStepModel model = {.token_s = 1};
    KvsimStepOperators operators = {.graph_tokens = 16, .launch_s = 40};
    assert_near(operator_time_s(model, operators, decodes(8, 0)), 8, 1e-9);
    assert_near(operator_time_s(model, operators, prefill(8)), 40, 1e-9);
    assert_near(operator_time_s(model, operators, prefill(50)), 50, 1e-9);
    operators.graphs_take_prefills = true;
    assert_near(operator_time_s(model, operators, prefill(8)), 8, 1e-9);
    assert_near(operator_time_s(model, operators, prefill(17)), 40, 1e-9);
}

static void a_ring_takes_over_once_it_is_quicker_than_one_shot(void **state)
{
    (void)state;
    const KvsimStepModel model = {.fixed_s = 1, .token_overhead_s = 1};
    const KvsimStepOperators operators = {.one_shot_token_s = 3, .ring_latency_s = 30};
    assert_near(operator_time_s(model, operators, decodes(5, 0)), 1 + 5 * 4, 1e-9);
    assert_near(operator_time_s(model, operators, decodes(50, 0)), 1 + 30 + 50, 1e-9);
}

/* One token reads its 16 of 64 experts. Three read half of them, where even routing gives 58%. */
static void uneven_routing_touches_fewer_experts_and_loads_one_gpu_most(void **state)
{
    (void)state;
    const KvsimStepModel model = {.fixed_s = 1, .expert_read_s = 64, .expert_share = 0.25};
    assert_near(operator_time_s(model, (KvsimStepOperators){0}, decodes(1, 0)), 1 + 16, 1e-9);
    assert_near(operator_time_s(model, (KvsimStepOperators){0}, decodes(3, 0)), 1 + 32, 1e-9);
    assert_near(
        operator_time_s(model, (KvsimStepOperators){.expert_imbalance = 0.5}, decodes(3, 0)),
        1 + 48, 1e-9);
    assert_near(operator_time_s(model, (KvsimStepOperators){.expert_imbalance = 9}, decodes(3, 0)),
                1 + 64, 1e-9);
}

static void two_half_batches_hide_the_exchange_if_every_rank_has_enough_tokens(void **state)
{
    (void)state;
    const KvsimStepModel model = {.fixed_s = 1, .weight_read_s = 2, .token_overhead_s = 1};
    const KvsimStepOperators operators = {.expert_ranks = 2, .dual_batch_share = 0.75};
    assert_near(operator_time_s(model, operators, beside(decodes(32, 0), 40)), 2 * 3 + 10, 1e-9);
    assert_near(operator_time_s(model, operators, beside(decodes(40, 0), 31)), 3 + 40, 1e-9);
    assert_near(operator_time_s(model, operators, beside(prefill(511), 600)), 3 + 511, 1e-9);
}

static double sometimes(gsl_rng *random, double max)
{
    return gsl_rng_uniform_int(random, 3) == 0 ? 0 : gsl_ran_flat(random, 0, max);
}

static void time_never_falls_and_stays_on_the_line_that_it_names(void **state)
{
    gsl_rng *random = random_stream(*state, 1, "step time", 0);
    int bends = 0;
    for (int trial = 0; trial < 500; trial++) {
        const KvsimStepModel model = {.fixed_s = 1e-3,
                                      .weight_read_s = sometimes(random, 1e-3),
                                      .token_s = sometimes(random, 1e-3),
                                      .kv_read_s = sometimes(random, 1e-5),
                                      .window_kv_read_s = sometimes(random, 1e-5),
                                      .window_tokens = (double)gsl_rng_uniform_int(random, 100),
                                      .serial_share = sometimes(random, 1),
                                      .tile_overlap = sometimes(random, 1)};
        const KvsimStepOperators drawn = {.graph_tokens = (int32_t)gsl_rng_uniform_int(random, 4),
                                          .launch_s = sometimes(random, 1e-2)};
        const KvsimStepOperators *operators = trial % 2 == 0 ? &drawn : NULL;
        StepShape shape = decodes(1 + (int64_t)gsl_rng_uniform_int(random, 4), 0);
        StepTime before = step_time_by_operator(&model, operators, &shape);
        for (shape.context_tokens = 1; shape.context_tokens < 1000; shape.context_tokens++) {
            const StepTime now = step_time_by_operator(&model, operators, &shape);
            assert_true(now.time_ps >= before.time_ps);
            assert_true(now.last_context_tokens >= shape.context_tokens);
            if (shape.context_tokens <= before.last_context_tokens) {
                assert_int_equal(now.time_ps, before.time_ps + before.ps_per_context_token);
            } else {
                bends++;
            }
            before = now;
        }
    }
    assert_true(bends > 400);
}

static void a_model_that_cannot_time_a_step_is_refused(void **state)
{
    (void)state;
    KvsimError error;
    assert_false(step_model_check(&(KvsimStepModel){.kv_read_s = 1}, &error));
    assert_false(step_model_check(&(KvsimStepModel){.fixed_s = 1, .sequence_s = -1}, &error));
    assert_false(step_model_check(&(KvsimStepModel){.fixed_s = 1, .tile_overlap = 2}, &error));
    assert_true(step_model_check(&(KvsimStepModel){.token_s = 1}, &error));
    assert_false(step_operators_check(&(KvsimStepOperators){.launch_s = -1}, &error));
    assert_false(step_operators_check(&(KvsimStepOperators){.dual_batch_share = 2}, &error));
    assert_true(step_operators_check(&(KvsimStepOperators){0}, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixed_alone_is_an_exact_constant),
        cmocka_unit_test(weights_are_read_once_until_compute_takes_longer),
        cmocka_unit_test(each_term_counts_its_own_part_of_the_batch),
        cmocka_unit_test(a_batch_reads_only_the_experts_that_it_touches),
        cmocka_unit_test(window_layers_stop_growing_at_their_window),
        cmocka_unit_test(overlap_hides_traffic_only_while_there_is_compute),
        cmocka_unit_test(a_batch_is_padded_to_the_next_cuda_graph),
        cmocka_unit_test(ranks_in_lockstep_are_padded_together_or_not_at_all),
        cmocka_unit_test(launches_set_a_floor_under_a_step_with_no_graph),
        cmocka_unit_test(a_ring_takes_over_once_it_is_quicker_than_one_shot),
        cmocka_unit_test(uneven_routing_touches_fewer_experts_and_loads_one_gpu_most),
        cmocka_unit_test(two_half_batches_hide_the_exchange_if_every_rank_has_enough_tokens),
        ARENA_TEST(time_never_falls_and_stays_on_the_line_that_it_names),
        cmocka_unit_test(a_model_that_cannot_time_a_step_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
