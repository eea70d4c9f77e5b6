/* The step-time function, by worked cases and by the contract that skipping steps relies on. */
#include <gsl/gsl_randist.h>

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

static double sometimes(gsl_rng *random, double most)
{
    return gsl_rng_uniform_int(random, 3) == 0 ? 0 : gsl_ran_flat(random, 0, most);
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
        StepShape shape = decodes(1 + (int64_t)gsl_rng_uniform_int(random, 4), 0);
        StepTime before = step_time(&model, &shape);
        for (shape.context_tokens = 1; shape.context_tokens < 1000; shape.context_tokens++) {
            const StepTime now = step_time(&model, &shape);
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
        ARENA_TEST(time_never_falls_and_stays_on_the_line_that_it_names),
        cmocka_unit_test(a_model_that_cannot_time_a_step_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
