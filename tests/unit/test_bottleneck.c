/* Naming what limited a run. */
#include "analysis/common/bottleneck.h"
#include "tests/support/testing.h"

static const char *limit_of(int32_t budget_tokens, KvsimResult result)
{
    const KvsimConfig config = {.engine = {.max_num_batched_tokens = budget_tokens},
                                .step = {.fixed_s = 1e-3, .weight_read_s = 5e-3, .token_s = 25e-6}};
    result.requests.offered = 1000;
    return limit_key(bottleneck_of(&config, &result).limit);
}

/* 64 tokens compute for 1.6 ms of a 6 ms step; 8,192 for 205 ms of 206. */
static void a_spent_budget_is_the_limit_only_if_a_larger_one_would_help(void **state)
{
    (void)state;
    const KvsimResult held = {.wait_share = {[KVSIM_WAIT_TOKEN_BUDGET] = 0.6}};
    assert_string_equal(limit_of(64, held), "token_budget");
    assert_string_equal(limit_of(8192, held), "gpu_time");
}

static void the_longest_wait_names_the_limit(void **state)
{
    (void)state;
    const KvsimResult held = {
        .wait_share = {[KVSIM_WAIT_KV_BLOCKS] = 0.2, [KVSIM_WAIT_MAX_NUM_SEQS] = 0.3}};
    assert_string_equal(limit_of(8192, held), "max_num_seqs");
}

static void rare_waits_are_no_limit_but_frequent_preemptions_are(void **state)
{
    (void)state;
    KvsimResult result = {.wait_share = {[KVSIM_WAIT_MAX_NUM_SEQS] = 0.01}, .preemptions = 1};
    assert_string_equal(limit_of(8192, result), "nothing");
    result.preemptions = 50;
    assert_string_equal(limit_of(8192, result), "kv_blocks");
}

static void a_queue_kept_short_by_refusals_is_limited_by_admission_control(void **state)
{
    (void)state;
    KvsimResult result = {.fleet.refusals[KVSIM_REFUSED_RATE] = 9};
    assert_string_equal(limit_of(8192, result), "nothing");
    result.fleet.refusals[KVSIM_REFUSED_QUEUE] = 1;
    assert_string_equal(limit_of(8192, result), "front_door");
    result.overloaded = true; /* by clients that wait to retry */
    assert_string_equal(limit_of(8192, result), "front_door");
}

static void time_that_goes_on_evicted_prompts_is_a_cache_problem(void **state)
{
    (void)state;
    KvsimResult result = {.wait_share = {[KVSIM_WAIT_TOKEN_BUDGET] = 0.6},
                          .prompt_tokens = 1000,
                          .cached_tokens = 200,
                          .output_tokens = 100,
                          .reprefilled_tokens = 400};
    assert_string_equal(limit_of(8192, result), "gpu_time");
    result.reprefilled_tokens = 500; /* of the 900 that were computed */
    assert_string_equal(limit_of(8192, result), "cache_thrashing");
}

static void a_tail_with_long_waits_always_has_a_limit(void **state)
{
    (void)state;
    KvsimResult result = {.wait_share = {[KVSIM_WAIT_MAX_NUM_SEQS] = 0.001}};
    result.queue_delay_s.p95 = 103;
    assert_string_equal(limit_of(8192, result), "max_num_seqs");
    result.queue_delay_s.p95 = 0;
    result.tail_queue_s = 20;
    assert_string_equal(limit_of(8192, result), "max_num_seqs");
}

static void the_tail_comes_from_its_longest_phase(void **state)
{
    (void)state;
    KvsimResult result = {.tail_queue_s = 3, .tail_prefill_s = 2, .tail_decode_s = 1};
    assert_null(bottleneck_tail(&result));
    result.requests.completed = 1;
    assert_string_equal(bottleneck_tail(&result), "queueing");
    result.tail_queue_s = 0;
    assert_string_equal(bottleneck_tail(&result), "prefill");
    result.tail_prefill_s = 0;
    assert_string_equal(bottleneck_tail(&result), "decode");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spent_budget_is_the_limit_only_if_a_larger_one_would_help),
        cmocka_unit_test(the_longest_wait_names_the_limit),
        cmocka_unit_test(rare_waits_are_no_limit_but_frequent_preemptions_are),
        cmocka_unit_test(a_queue_kept_short_by_refusals_is_limited_by_admission_control),
        cmocka_unit_test(time_that_goes_on_evicted_prompts_is_a_cache_problem),
        cmocka_unit_test(a_tail_with_long_waits_always_has_a_limit),
        cmocka_unit_test(the_tail_comes_from_its_longest_phase),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
