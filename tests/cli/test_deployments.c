/* Parallelism, disaggregation and the other engines, from their options to their results. */

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

#define CHAT "--preset chat --count 20 --policy lru "
#define LLAMA CHAT "--model llama-3.1-8b --gpu h100-sxm "
/* A block is 4 MB, so a prompt of 8 tokens takes 2 s to copy. */
#define SPLIT                                                                                      \
    "--policy lru --step-time 1 --no-async-scheduling --block-size 4 --kv-blocks 100 "             \
    "--kv-bytes-per-token 1MB --prefill-replicas 1 --kv-transfer-bandwidth 4MB/s "

static const char *trace_of(Arena *arena, const char *rows)
{
    return temporary_file(arena, "trace.csv", text_format(arena, CSV_HEADER "%s", rows));
}

static const char *burst_of(Arena *arena, int count, double gap_s, int output_tokens)
{
    Text rows = {.arena = arena};
    for (int i = 0; i < count; i++) {
        text_add(&rows, "%g,8,%d\n", i * gap_s, output_tokens);
    }
    return trace_of(arena, text_string(&rows));
}

static void ttft_is_split_into_its_stages(void **state)
{
    const char *requests = temporary_path(*state, "requests.csv");
    const char *trace = trace_of(*state, "0,8,2\n");
    const cJSON *run =
        first_run(command_json(*state, "run --trace %s --requests %s " SPLIT, trace, requests));
    assert_near(figure_at(run, "disaggregation.prefill_queue_s.mean"), 0, 1e-9);
    assert_near(figure_at(run, "disaggregation.prefill_s.mean"), 1, 1e-9);
    assert_near(figure_at(run, "disaggregation.copy_s.mean"), 2, 1e-9);
    assert_near(figure_at(run, "disaggregation.decode_queue_s.mean"), 1, 1e-9);
    assert_near(figure_at(run, "ttft_s.mean"), 4, 1e-9);
    assert_near(figure_at(run, "disaggregation.copied_bytes"), 8e6, 0);
    assert_contains(read_whole_file(*state, requests),
                    "prefill_replica,prefilled_s,copy_start_s,copy_end_s\n");
    assert_contains(read_whole_file(*state, requests), ",1,1,1,3\n");
    assert_contains(command_run(*state, "run --trace %s " SPLIT, trace).out, "KV copy, mean");
}

static void the_side_that_limits_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"--kv-transfer-bandwidth 1GB/s", "none"},
        {"", "transfer"},
        {"--kv-transfer-bandwidth 1GB/s --prefill max-num-batched-tokens=4 --prefill "
         "max-num-seqs=4",
         "prefill"},
        /* The prefiller's pool fills too, with blocks that wait to be read. */
        {"--kv-transfer-bandwidth 1GB/s --kv-blocks 6", "decode"},
        {"--kv-transfer-bandwidth 1GB/s --kv-blocks 6 --prefill kv-blocks=999", "decode"},
        {"--kv-transfer-bandwidth 1GB/s --max-num-seqs 2 --engine sglang --prefill max-num-seqs=9",
         "decode"},
        {"--kv-transfer-bandwidth 1GB/s --slo 'tpot_s.p95<=500ms'", "decode"},
        /* SGLang's decoder fills with requests that wait for the prefiller. */
        {"--kv-transfer-bandwidth 1GB/s --engine sglang --kv-blocks 9000 --max-num-seqs 16 "
         "--prefill "
         "max-num-batched-tokens=4 --prefill step-time=3",
         "prefill"},
        /* Copies that wait for the link fill both pools. */
        {"--kv-transfer-bandwidth 1MB/s --kv-blocks 12", "transfer"},
        {"--kv-transfer-bandwidth 1GB/s --kv-blocks 99 --prefill kv-blocks=2", "prefill"},
    };
    const char *trace = burst_of(*state, 60, 1, 5);
    const char *with_late_row = temporary_file(
        *state, "late.csv", text_format(*state, "%s86400,8,5\n", read_whole_file(*state, trace)));
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        const cJSON *run =
            first_run(command_json(*state, "run --trace %s " SPLIT "%s",
                                   i % 2 == 0 ? trace : with_late_row, cases[i / 2][0]));
        assert_string_equal(json_string_at(run, "disaggregation.limiting_side", ""),
                            cases[i / 2][1]);
    }
}

/* An attempt takes 2 + 2 + 6 s, and times out. The idle prefiller still holds its blocks, so the
 * retry finds one on each side, and takes 1 + 1 + 6 s. */
static void a_retry_hits_the_prefill_of_its_earlier_attempt(void **state)
{
    const cJSON *run = first_run(command_json(
        *state,
        "run --trace %s " SPLIT
        "--engine vllm-0.19 --timeout 8.5 --retries 1 --prefill max-num-batched-tokens=4",
        trace_of(*state, "0,8,6\n")));
    assert_near(figure_at(run, "requests.completed"), 1, 0);
}

/* The prompt's 8 MB leave the prefiller at half the rate at which the decoder could take them. */
static void the_slower_end_of_a_link_sets_its_rate(void **state)
{
    const cJSON *result =
        command_json(*state, "run --trace %s " SPLIT "--prefill kv-transfer-bandwidth=2MB/s",
                     trace_of(*state, "0,8,2\n"));
    assert_near(figure_at(first_run(result), "disaggregation.copy_s.mean"), 4, 1e-9);
}

static void sglangs_token_limit_only_makes_the_pool_smaller(void **state)
{
    const char *line = "run " LLAMA "--engine sglang --block-size 16";
    const double tokens = figure_at(command_json(*state, "%s", line), "setup.kv_tokens");
    assert_near(
        figure_at(command_json(*state, "%s --max-total-tokens 90M", line), "setup.kv_tokens"),
        tokens, 0);
    assert_near(
        figure_at(command_json(*state, "%s --max-total-tokens 200001", line), "setup.kv_tokens"),
        200000, 0);
}

static void what_the_engine_would_change_is_warned_of(void **state)
{
    static const char *const cases[][2] = {
        {"--engine sglang -pp 2 --async-scheduling", "does not overlap"},
        {"--engine sglang --num-speculative-tokens 2 --enable-mixed-chunk", "turns it off"},
        {"--engine trtllm --reserve-cudagraph-memory", "vLLM's memory rule"},
        {"--replicas 2 --router weighted:kv_events=on:cpu_prefix_weight=1", "without --tier"},
        {"--no-enable-prefix-caching --tier dram:1TB:write=back", "stays empty"},
        {"--num-speculative-tokens 2 --async-scheduling --step-time 1", "scheduled synchronously"},
        {"--max-total-tokens 9000", "without --engine sglang"},
        {"--model qwen3-30b-a3b -dp 2 --no-data-parallel-lockstep", "always step together"},
        {"--engine sglang --no-enable-prefix-caching", "ignore_eos"},
        {"--prefill-replicas 1 --prefill pp=2", "to or from a pipeline"},
        {"--engine vllm-0.19 -pp 2 --async-scheduling", "can form other batches"},
        {"--prefill-replicas 1 --kv-blocks 100 --max-model-len 1600 --prompt-tokens 100 "
         "--output-tokens 900 --clients 8",
         "expect more preemptions"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *result = command_json(*state, "run " LLAMA "%s", cases[i][0]);
        assert_contains(json_print(*state, json_at(result, "warnings"), false), cases[i][1]);
    }
}

/* The request ends after 5 s. The decoders are 3 x 2 ranks of 2 GPUs, and the prefiller has 4. */
static void gpus_and_cost_count_both_roles_and_every_rank(void **state)
{
    const cJSON *result = command_json(
        *state,
        "run --trace %s " SPLIT
        "--kv-transfer-time 2 --kv-transfer-bandwidth 1000TB/s --replicas 3 -tp 2 -dp 2 "
        "--gpu-price 3600 --prefill tp=4 --prefill dp=1 --prefill gpu-price=7200",
        trace_of(*state, "0,8,2\n"));
    assert_near(figure_at(result, "setup.gpus"), 16, 0);
    assert_near(figure_at(first_run(result), "gpu_hours"), 16 * 5 / 3600.0, 1e-9);
    assert_near(figure_at(first_run(result), "cost.total"), (12 + 2 * 4) * 5, 1e-4);
    assert_near(figure_at(item_at(first_run(result), "groups", 0), "peak_replicas"), 3, 0);
    assert_near(figure_at(first_run(result), "fleet.mean_replicas"), 4, 1e-9);
    assert_near(figure_at(first_run(result), "fleet.peak_replicas"), 4, 0);
}

static void a_decoder_prefills_what_its_rule_says(void **state)
{
    static const struct {
        const char *rule;
        double local_prefills;
    } cases[] = {{"never", 0},
                 {"llm-d", 1},
                 {"llm-d:non_cached_tokens=8", 0},
                 {"llm-d:non_cached_tokens=0", 2},
                 {"llm-d:prompt_tokens=17", 2},
                 {"dynamo", 0},
                 /* all of each prompt is uncached */};
    const char *trace = trace_of(*state, "0,8,2\n20,16,2\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *result = command_json(*state, "run --trace %s " SPLIT "--local-prefill %s",
                                           trace, cases[i].rule);
        assert_near(figure_at(first_run(result), "disaggregation.local_prefills"),
                    cases[i].local_prefills, 0);
    }
}

static void each_role_has_the_defaults_of_its_own_gpu_and_a_result_keeps_them(void **state)
{
    const char *first = temporary_path(*state, "first.json");
    const cJSON *result = command_json(
        *state, "run " LLAMA "--prefill-replicas 1 --prefill gpu=l40s --out %s", first);
    assert_near(figure_at(result, "config.max_num_batched_tokens"), 8192, 0);
    assert_near(figure_at(result, "config.prefill.max_num_batched_tokens"), 2048, 0);
    assert_true(figure_at(result, "setup.prefill.kv_blocks") <
                figure_at(result, "setup.kv_blocks"));
    assert_true(cJSON_Compare(command_json(*state, "run %s", first), result, true));

    const cJSON *lined =
        command_json(*state, "run %s --prefill vllm-args='vllm serve llama-3.1-8b -tp 2'", first);
    assert_near(figure_at(lined, "setup.prefill.gpus_per_replica"), 2, 0);
    assert_string_equal(json_string_at(lined, "setup.prefill.gpu", ""), "l40s");
}

static void the_prefillers_line_takes_nothing_from_the_decoders_line(void **state)
{
    const cJSON *result =
        command_json(*state, "run " LLAMA "--prefill-replicas 1 --max-num-seqs 7 "
                             "--vllm-args 'vllm serve llama-3.1-8b -dp 4 --kv-offloading-size 9 "
                             "--max-num-batched-tokens 512' "
                             "--prefill vllm-args='vllm serve llama-3.1-8b -tp 2'");
    assert_near(figure_at(result, "setup.gpus"), 4 + 2, 0);
    assert_true(cJSON_IsNull(json_at(result, "config.prefill.max_num_batched_tokens")));
    assert_null(json_at(result, "config.prefill.max_num_seqs"));
    assert_int_equal(cJSON_GetArraySize(json_at(item_at(first_run(result), "groups", 0), "tiers")),
                     1);
    assert_int_equal(cJSON_GetArraySize(json_at(item_at(first_run(result), "groups", 1), "tiers")),
                     0);
}

/* Rank 3 is the second of the second decoder, and the prefiller's ranks follow it. */
static void ranks_are_numbered_through_the_decoders_and_then_the_prefillers(void **state)
{
    const char *requests = temporary_path(*state, "requests.csv");
    const char *trace = temporary_file(*state, "ranks.csv",
                                       "arrival_s,prompt_tokens,output_tokens,replica\n0,8,2,3\n");
    command_json(*state,
                 "run --trace %s --requests %s " SPLIT
                 "--replicas 2 -dp 2 --prefill dp=1 --router recorded",
                 trace, requests);
    assert_contains(read_whole_file(*state, requests), ",3,completed,0,0,0,4,");
    assert_contains(command_run(*state, "run --trace %s " SPLIT "-dp 4", trace).out, "\nRanks ");
    command_refused(*state, "on rank 3", "run --trace %s " SPLIT "-dp 2 --router recorded", trace);
}

static void eager_steps_leave_the_graphs_memory_to_the_pool(void **state)
{
    const double with_graphs = figure_at(command_json(*state, "run " LLAMA), "setup.kv_blocks");
    const double eager =
        figure_at(command_json(*state, "run " LLAMA "--enforce-eager"), "setup.kv_blocks");
    assert_true(eager > with_graphs);
    assert_near(
        figure_at(command_json(*state, "size --model llama-3.1-8b --gpu h100-sxm --enforce-eager"),
                  "kv_blocks"),
        eager, 0);
}

static void async_scheduling_hides_the_schedulers_time_under_speculation_too(void **state)
{
    const char *line = "run " LLAMA "--num-speculative-tokens 2";
    const cJSON *overlapped = command_json(*state, "%s --async-scheduling", line);
    assert_true(figure_at(first_run(overlapped), "tpot_s.mean") <
                figure_at(first_run(command_json(*state, "%s", line)), "tpot_s.mean"));
    assert_int_equal(cJSON_GetArraySize(json_at(overlapped, "warnings")), 0);
}

static void a_sweep_varies_the_prefillers_options(void **state)
{
    const cJSON *sweep = command_json(
        *state, "sweep " LLAMA "--prefill-replicas 1 --vary prefill.tensor-parallel-size=1,2");
    const char *path = "values.prefill.tensor_parallel_size";
    assert_near(figure_at(item_at(sweep, "points", 1), path), 2, 0);
    assert_true(figure_at(first_run(item_at(sweep, "points", 1)), "disaggregation.prefill_s.mean") <
                figure_at(first_run(item_at(sweep, "points", 0)), "disaggregation.prefill_s.mean"));
}

static void each_engine_has_its_own_defaults(void **state)
{
    static const struct {
        const char *options;
        double block_size, budget_tokens, seqs;
    } cases[] = {
        {"--engine sglang", 1, 8192, 2048},
        {"--engine sglang --max-model-len 4096 --gpu l40s", 1, 4096, 4096},
        {"--engine sglang --model qwen3-30b-a3b -dp 4", 1, 2048, 4096},
        {"--engine sglang --gpu b200", 64, 16384, 4096},
        {"--engine trtllm", 32, 8192, 2048},
        {"--gpu b200", 16, 16384, 1024},
        {"--gpu b200 --engine vllm-0.19", 16, 8192, 1024},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *result = command_json(*state, "run " LLAMA "%s", cases[i].options);
        assert_near(figure_at(result, "setup.block_size"), cases[i].block_size, 0);
        assert_near(figure_at(result, "config.max_num_batched_tokens"), cases[i].budget_tokens, 0);
        assert_near(figure_at(result, "config.max_num_seqs"), cases[i].seqs, 0);
    }
}

/* With room for 100 tokens each, two requests do not fit 160 together. */
static void the_limit_that_clients_send_holds_requests_back(void **state)
{
    const char *line = text_format(*state,
                                   "run --trace %s --policy lru --step-time 1 --engine trtllm "
                                   "--no-async-scheduling --kv-blocks 5",
                                   burst_of(*state, 2, 0, 5));
    assert_near(figure_at(first_run(command_json(*state, "%s", line)), "ttft_s.max"), 1, 1e-9);
    assert_near(
        figure_at(first_run(command_json(*state, "%s --max-tokens 100", line)), "ttft_s.max"), 6,
        1e-9);
}

static void a_tier_serves_hits_with_the_gpu_cache_off(void **state)
{
    const char *trace = temporary_file(
        *state, "trace.jsonl",
        with_quotes(
            *state,
            "{'timestamp': 0, 'input_length': 1025, 'output_length': 2, 'hash_ids': [1, 2, 3]}\n"
            "{'timestamp': 9000, 'input_length': 1025, 'output_length': 2, 'hash_ids': [1, 2, "
            "3]}\n"));
    const cJSON *result =
        command_json(*state,
                     "run --trace %s --model llama-3.1-8b --gpu h100-sxm --policy lru "
                     "--no-enable-prefix-caching --kv-offloading-size 12",
                     trace);
    assert_near(figure_at(item_at(first_run(result), "tiers", 0), "hit_tokens"), 1024, 0);
    assert_int_equal(cJSON_GetArraySize(json_at(result, "warnings")), 0);
}

static void a_tier_stores_one_copy_of_latent_kv_if_asked(void **state)
{
    const char *line = "run " CHAT "--model deepseek-v3 --gpu h200 -tp 8 --tier dram:1TiB";
    const cJSON *each = command_json(*state, "%s", line);
    const cJSON *one = command_json(*state, "%s --tier-copies one", line);
    assert_near(figure_at(item_at(first_run(one), "tiers", 0), "capacity_blocks"),
                8 * figure_at(item_at(first_run(each), "tiers", 0), "capacity_blocks"), 7);
    assert_near(figure_at(one, "setup.kv_bytes"), figure_at(each, "setup.kv_bytes"), 0);
    assert_contains(json_print(*state, json_at(each, "notes"), false), "store each GPU's copy");
    assert_contains(json_print(*state, json_at(one, "notes"), false), "store one copy");
}

static void what_cannot_run_or_is_not_modelled_is_refused_with_its_reason(void **state)
{
    static const char *const cases[][2] = {
        {"--model qwen2.5-7b -tp 2 --prefill-replicas 1 --prefill tp=7", "prefillers"},
        {"--prefill-replicas 1 --engine vllm-v0", "not modelled for vllm-v0"},
        {"--prefill-replicas 1 --prefill model=qwen3-32b", "same for the whole fleet"},
        {"--prefill-replicas 1 --prefill max-num-sqs=1", "did you mean max-num-seqs?"},
        {"--prefill-replicas 1 --prefill gpu", "needs a value"},
        {"--prefill-replicas 1 --local-prefill llm-d:share=1", "non_cached_tokens"},
        {"--prefill-replicas 1 --model deepseek-v3 --gpu h200 -tp 8 -dcp 2 --prefill "
         "decode-context-parallel-size=1",
         "not modelled"},
        {"--prefill-replicas 1 --model qwen3-next-80b-a3b --gpu h200 -tp 2 --engine vllm-0.19",
         "hybrid"},
        {"--prefill-replicas 1 --model qwen3-next-80b-a3b --gpu h200 -tp 2 --engine vllm-0.19 "
         "--no-disable-hybrid-kv-cache-manager --prefill tp=4",
         "equal TP"},
        {"--prefill-replicas 1 --model qwen3-next-80b-a3b --gpu h200 -tp 2 --engine vllm-0.19 "
         "--no-disable-hybrid-kv-cache-manager --enable-prefix-caching",
         "align mode"},
        {"--engine sglang --model qwen3-next-80b-a3b --gpu h200 -tp 2",
         "--no-enable-prefix-caching"},
        {"--engine sglang --watermark 1%", "rule of vLLM's scheduler"},
        {"--engine trtllm --scheduling-policy priority", "only for vLLM"},
        {"--prefill-replicas 1 --prefill kv-cache-dtype=fp8",
         "65536 bytes in fp8 on the prefillers"},
        {"--prefill-replicas 1 --prefill block-size=32", "32 tokens on the prefillers and 16"},
        {"--prefill-replicas 1 --prefill kv-groups=full,window:64", "KV groups number 2"},
        {"--prefill-replicas 1 --engine sglang --local-prefill dynamo", "decoders cannot prefill"},
        {"--prefill-replicas 1 --replica-event 1s:fail:1", "--prefill replica-event"},
        {"--engine sglang -pp 2 --num-speculative-tokens 2", "in a pipeline"},
        {"--engine sglang --block-size 64 --max-num-batched-tokens 1000", "whole pages"},
        {"--engine sglang --no-enable-prefix-caching --tier dram:1TB", "without its radix cache"},
        {"--engine trtllm --block-size 48", "power of two"},
        {"--model qwen3-30b-a3b -dp 2 -pp 2", "step together is not modelled"},
        {"--vllm-args m --sglang-args m", "give one"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        command_refused(*state, cases[i][1], "run " LLAMA "%s", cases[i][0]);
    }
    command_refused(*state, "multiple of the smaller", "run " CHAT SPLIT "-tp 2 --prefill tp=3");
    command_refused(*state, "--kv-transfer-time",
                    "run " CHAT "--step-time 1 --kv-blocks 999 --prefill-replicas 1");
}

static void data_parallel_ranks_hold_more_latent_kv_than_tensor_parallelism(void **state)
{
    const cJSON *ranks =
        command_json(*state, "run scenarios/examples/deepseek-dp8.json --duration 12m");
    const cJSON *tensor =
        command_json(*state, "run scenarios/examples/deepseek-dp8.json --duration 12m -dp 1 -tp 8");
    assert_near(figure_at(ranks, "setup.gpus"), figure_at(tensor, "setup.gpus"), 0);
    assert_true(8 * figure_at(ranks, "setup.kv_tokens") > 3 * figure_at(tensor, "setup.kv_tokens"));
    assert_near(figure_at(first_run(ranks), "preemptions"), 0, 0);
    assert_true(figure_at(first_run(tensor), "preemptions") > 0);
    assert_true(figure_at(first_run(ranks), "dummy_steps") > 0);
    assert_int_equal(cJSON_GetArraySize(json_at(first_run(ranks), "replicas")), 8);
}

static void disaggregation_trades_ttft_for_steady_decodes(void **state)
{
    const cJSON *split =
        command_json(*state, "run scenarios/examples/disaggregated.json --duration 1m");
    const cJSON *whole =
        command_json(*state, "run scenarios/examples/aggregated.json --duration 1m");
    assert_near(figure_at(first_run(split), "requests.offered"),
                figure_at(first_run(whole), "requests.offered"), 0);
    assert_near(figure_at(split, "setup.gpus"), figure_at(whole, "setup.gpus"), 0);
    assert_true(3 * figure_at(first_run(split), "itl_s.p99") <
                figure_at(first_run(whole), "itl_s.p99"));
    assert_true(figure_at(first_run(split), "ttft_s.mean") >
                figure_at(first_run(whole), "ttft_s.mean"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(ttft_is_split_into_its_stages),
        ARENA_TEST(the_side_that_limits_is_named),
        ARENA_TEST(a_retry_hits_the_prefill_of_its_earlier_attempt),
        ARENA_TEST(the_slower_end_of_a_link_sets_its_rate),
        ARENA_TEST(sglangs_token_limit_only_makes_the_pool_smaller),
        ARENA_TEST(what_the_engine_would_change_is_warned_of),
        ARENA_TEST(gpus_and_cost_count_both_roles_and_every_rank),
        ARENA_TEST(a_decoder_prefills_what_its_rule_says),
        ARENA_TEST(each_role_has_the_defaults_of_its_own_gpu_and_a_result_keeps_them),
        ARENA_TEST(the_prefillers_line_takes_nothing_from_the_decoders_line),
        ARENA_TEST(ranks_are_numbered_through_the_decoders_and_then_the_prefillers),
        ARENA_TEST(eager_steps_leave_the_graphs_memory_to_the_pool),
        ARENA_TEST(async_scheduling_hides_the_schedulers_time_under_speculation_too),
        ARENA_TEST(a_sweep_varies_the_prefillers_options),
        ARENA_TEST(each_engine_has_its_own_defaults),
        ARENA_TEST(the_limit_that_clients_send_holds_requests_back),
        ARENA_TEST(a_tier_serves_hits_with_the_gpu_cache_off),
        ARENA_TEST(a_tier_stores_one_copy_of_latent_kv_if_asked),
        ARENA_TEST(what_cannot_run_or_is_not_modelled_is_refused_with_its_reason),
        ARENA_TEST(data_parallel_ranks_hold_more_latent_kv_than_tensor_parallelism),
        ARENA_TEST(disaggregation_trades_ttft_for_steady_decodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
