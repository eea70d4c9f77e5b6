/* `kvsim tiers`, from figures and on a cycle of documents whose working set is known. */
#include <math.h>

#include <string.h>

#include "sim/base/text.h"
#include "tests/support/command.h"

#define LOAD "--request-rate 500 --tokens-per-request 50 --target-hit-rate 0.95 "

/* 40 documents of 100 blocks in turn, ten times over, one a second. The pool holds two of them,
 * and a block is 16 KiB. */
static const char *cycle(Arena *arena)
{
    Text trace = {.arena = arena};
    text_add(&trace, "arrival_s,prompt_tokens,output_tokens,prefix_id,prefix_tokens\n");
    for (int i = 0; i < 400; i++) {
        text_add(&trace, "%d,1601,1,doc%d,1600\n", i, i % 40);
    }
    return text_format(arena,
                       "--trace %s --kv-bytes-per-token 1KiB --kv-blocks 200 --step-time 0.05 "
                       "--max-num-batched-tokens 256 --policy lru",
                       temporary_file(arena, "cycle.csv", trace.bytes));
}

static void the_worked_example_comes_out_exactly(void **state)
{
    const char *study =
        "tiers --bytes-per-token 256 --working-set-tokens 10000000 --headroom 1.3 " LOAD;
    const cJSON *result = command_json(*state, "%s", study);
    assert_near(figure_at(result, "capacity_bytes"), 3.328e9, 0);
    assert_near(figure_at(result, "capacity_before_headroom_bytes"), 2.56e9, 0);
    assert_near(figure_at(result, "iops"), 1250, 0);
    assert_near(figure_at(result, "bandwidth_bytes_per_s"), 320000, 0);
    assert_contains(command_run(*state, "%s", study).out,
                    "3.328 GB (2.56 GB before headroom), able to sustain 1,250 IOPS and 320 kB/s");
}

static void every_figure_has_its_place(void **state)
{
    const cJSON *result = command_json(
        *state,
        "tiers --bytes-per-token 256 --metadata-bytes 44 --contexts 1000 --context-tokens 4000 "
        "--reuse 25%% --redundancy 1 --headroom 1.5 --reads-per-miss 2 --writes-per-miss 1 " LOAD);
    assert_near(figure_at(result, "capacity_bytes"), 300 * 1e6 * 2 * 1.5, 0);
    assert_near(figure_at(result, "iops"), 1250 * (2 + 1 * 2), 0);
    assert_near(figure_at(result, "bandwidth_bytes_per_s"), 5000 * 300, 0);
    result =
        command_json(*state, "tiers --model llama-3.1-8b --working-set-tokens 1000 --headroom 1");
    assert_near(figure_at(result, "capacity_bytes"), 131072000, 0);

    command_refused(*state, "or a working set", "tiers");
    command_refused(*state, "needs all of",
                    "tiers --bytes-per-token 1 --working-set-tokens 1 --request-rate 1");
    command_refused(*state, "for figures alone", "tiers %s --request-rate 1", cycle(*state));
}

static void the_working_set_is_what_was_used_within_the_ttl(void **state)
{
    const cJSON *result = command_json(*state, "tiers %s", cycle(*state));
    assert_near(figure_at(result, "ttl_s"), 40.5, 0.5);
    assert_near(figure_at(result, "working_set_tokens"), 64000, 0);
    assert_near(figure_at(result, "capacity_bytes"), 64000 * 1024 * 1.3, 1);
    assert_near(figure_at(result, "ttl_hit_rate"), 0.9 * 1600 / 1601, 1e-12);
    /* Each request writes its 100 blocks or reads them. */
    assert_near(figure_at(result, "iops"), 100, 1);
    assert_near(figure_at(result, "write_iops"), 10, 0.1);
    assert_near(figure_at(result, "peak_iops"), 100, 1);
    assert_near(figure_at(result, "bandwidth_bytes_per_s"), 100 * 16384, 16384);

    result = command_json(*state, "tiers %s --ttl 9.5s --redundancy 1 --max-dram 0", cycle(*state));
    assert_near(figure_at(result, "working_set_tokens"), 16000, 0);
    assert_near(figure_at(result, "capacity_bytes"), 16000 * 1024 * 2 * 1.3, 1);
    assert_near(figure_at(result, "ttl_hit_rate"), 0, 0);
    assert_near(figure_at(result, "write_iops"), 20, 0.2);
}

static void the_cheapest_stack_holds_when_replayed(void **state)
{
    const char *study =
        text_format(*state, "tiers %s --target-hit-rate 85%% --json --jobs", cycle(*state));
    const Ran ran = command_run(*state, "%s 1", study);
    assert_string_equal(ran.out, command_run(*state, "%s 3", study).out);
    const char *options = json_string_at(ran.json, "recommended.options", "");
    assert_string_equal(options, "--tier dram:88MiB"); /* 62.5 MiB, as 64, x 1.3, rounded up */
    const cJSON *replay = command_json(*state, "run %s %s", cycle(*state), options);
    assert_near(figure_at(first_run(replay), "prefix_hit_rate"), 0.9 * 1600 / 1601, 1e-12);
    assert_near(figure_at(ran.json, "recommended.cost_per_month"), 88.0 / 1024 * 3, 1e-12);

    const cJSON *result = command_json(*state, "%s 2 --tier nvme:1GiB:price=2", study);
    assert_string_equal(json_string_at(result, "recommended.options", ""),
                        "--tier nvme:88MiB:price=2");
}

static void a_slow_tier_misses_the_budget_and_is_slower_in_a_rebuild(void **state)
{
    /* A document takes 0.1 s to load, and 0.2 s at half the speed. */
    const char *study = text_format(
        *state, "tiers %s --tier nvme:1GiB:bandwidth=16000KiB:latency=0:price=0.08 --redundancy 1",
        cycle(*state));
    const cJSON *result = command_json(*state, "%s --latency-budget 150ms", study);
    assert_contains(json_string_at(result, "recommended.options", ""), "nvme");
    assert_near(figure_at(result, "examined.added_latency_s.p95"), 0.1, 0.005);
    assert_near(figure_at(result, "rebuild.added_latency_s.p95"), 0.2, 0.005);
    assert_true(cJSON_IsTrue(json_at(result, "examined.within_budget")));
    assert_true(cJSON_IsFalse(json_at(result, "rebuild.within_budget")));
    result = command_json(*state, "%s --latency-budget 50ms", study);
    assert_contains(json_string_at(result, "recommended.options", ""), "--tier dram");
}

static void recomputing_can_be_the_better_buy(void **state)
{
    const char *study = text_format(*state, "tiers %s", cycle(*state));
    const cJSON *result = command_json(*state, "%s --gpu-price 0.00001", study);
    assert_string_equal(json_string_at(result, "answer", ""), "recompute");
    assert_string_equal(json_string_at(result, "recommended.options", ""), "--tier none");
    /* Nine requests in ten are spared 1,600 tokens, at 256 in 0.05 s. */
    assert_near(figure_at(result, "examined.spared_gpus"), 0.9 * 1600 / 256 * 0.05, 0.002);

    result = command_json(*state, "%s --gpu-price 0.00001 --slo 'ttft_s.p50<=0.2'", study);
    assert_string_equal(json_string_at(result, "answer", ""), "tier");
    result = command_json(*state, "%s --kv-blocks 5000", study);
    assert_string_equal(json_string_at(result, "answer", ""), "none_needed");
    const Ran ran = command_run(*state, "%s --target-hit-rate 95%%", study);
    assert_int_equal(ran.status, 1);
    assert_contains(ran.out, "No stack reaches a hit rate of 95.0%");
}

static void without_identity_it_cannot_tell(void **state)
{
    const char *trace = temporary_file(
        *state, "plain.csv", "arrival_s,prompt_tokens,output_tokens\n0,900,5\n9,2000,5\n");
    const char *study =
        text_format(*state, "tiers --trace %s --model llama-3.1-8b --gpu h100-sxm", trace);
    const cJSON *result = command_json(*state, "%s", study);
    assert_string_equal(json_string_at(result, "answer", ""), "cannot_tell");
    assert_true(cJSON_IsNull(json_at(result, "capacity_bytes")));
    assert_true(cJSON_IsNull(json_at(result, "iops")));
    assert_int_equal(cJSON_GetArraySize(json_at(result, "what_if")), 3);
    assert_contains(command_run(*state, "%s", study).out, "Cannot tell");
}

static void sizes_just_above_the_pool_are_tried(void **state)
{
    /* The documents take 40 x 100 x 10 KiB = 39.1 MiB, and the pool 35.2: 64 MiB is too much. */
    const cJSON *result = command_json(
        *state, "tiers %s --kv-bytes-per-token 640 --kv-blocks 3600 --headroom 1", cycle(*state));
    assert_string_equal(json_string_at(result, "recommended.options", ""), "--tier dram:44MiB");
}

static void a_batch_that_arrives_at_once_is_no_overload(void **state)
{
    const char *trace = cycle(*state);
    assert_int_equal(command_run(*state, "tiers %s --rate-scale 1000", trace).status, 1);
    Text batch = {.arena = *state};
    text_add(&batch, "arrival_s,prompt_tokens,output_tokens,prefix_id,prefix_tokens\n");
    for (int i = 0; i < 400; i++) {
        text_add(&batch, "0,1601,1,doc%d,1600\n", i % 40);
    }
    const cJSON *result = command_json(*state, "tiers %s --trace %s", trace,
                                       temporary_file(*state, "batch.csv", batch.bytes));
    assert_string_equal(json_string_at(result, "answer", ""), "tier");
}

static void lost_requests_are_named(void **state)
{
    /* A request with no hit takes seven steps of 50 ms, so each document's first times out. */
    const Ran ran = command_run(*state, "tiers %s --timeout 0.2", cycle(*state));
    assert_contains(ran.out, "requests did not complete");
}

static void a_long_trace_tries_dram_in_front_only_of_flash_that_is_too_slow(void **state)
{
    Text trace = {.arena = *state};
    text_add(&trace, "arrival_s,prompt_tokens,output_tokens,prefix_id,prefix_tokens\n");
    for (int i = 0; i < 20000; i++) {
        text_add(&trace, "%d,17,1,%d,16\n", i, 1 + i % 7);
    }
    const char *study = text_format(*state,
                                    "tiers --trace %s --kv-blocks 4 --step-time 0.1 "
                                    "--kv-bytes-per-token 100000 --target-hit-rate 50%% --json",
                                    temporary_file(*state, "long.csv", trace.bytes));
    assert_null(strstr(command_run(*state, "%s", study).out, "dram+nvme"));
    /* A load from flash takes 0.3 ms. */
    assert_contains(command_run(*state, "%s --latency-budget 0.2ms", study).out, "dram+nvme");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_worked_example_comes_out_exactly),
        ARENA_TEST(every_figure_has_its_place),
        ARENA_TEST(the_working_set_is_what_was_used_within_the_ttl),
        ARENA_TEST(the_cheapest_stack_holds_when_replayed),
        ARENA_TEST(a_slow_tier_misses_the_budget_and_is_slower_in_a_rebuild),
        ARENA_TEST(recomputing_can_be_the_better_buy),
        ARENA_TEST(without_identity_it_cannot_tell),
        ARENA_TEST(sizes_just_above_the_pool_are_tried),
        ARENA_TEST(a_batch_that_arrives_at_once_is_no_overload),
        ARENA_TEST(lost_requests_are_named),
        ARENA_TEST(a_long_trace_tries_dram_in_front_only_of_flash_that_is_too_slow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
