/* Answers that kvsim once gave wrongly and with confidence, each on the input that showed it. */
#include <string.h>
#include <sys/stat.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

#define H100 "--model llama-3.1-8b --gpu h100-sxm --policy lru "
#define AGENTS "--model qwen3-30b-a3b --gpu h200 --max-model-len 262144 --policy lru "

static const cJSON *lead(const cJSON *result)
{
    return item_at(result, "answers", 0);
}

static const char *finding_of(const cJSON *result)
{
    return json_string_at(result, "finding", "");
}

static void a_row_a_day_late_does_not_make_the_reserve_fit(void **state)
{
    const char *trace = temporary_path(*state, "chat.jsonl");
    command_json(*state, "trace generate --preset chat --rate 20 --duration 3m --out %s", trace);
    const char *study = "headroom " H100 "--kv-blocks 8000 --window 2s --json --trace";
    const Ran plain = command_run(*state, "%s %s", study, trace);
    command_shell(*state,
                  "echo '{\"arrival_s\":87000,\"prompt_tokens\":100,\"output_tokens\":10}' >>%s",
                  trace);
    const Ran late = command_run(*state, "%s %s", study, trace);
    assert_int_equal(plain.status, 1);
    assert_int_equal(late.status, 1);
    assert_near(figure_at(item_at(late.json, "windows", 0), "slack_blocks"),
                figure_at(item_at(plain.json, "windows", 0), "slack_blocks"), 20);
    assert_contains(late.out, "No request was in flight for 24.1 h");
}

static void more_replicas_can_raise_the_hit_rate(void **state)
{
    const cJSON *result =
        command_json(*state,
                     "capacity --trace %s " H100 "--router prefix-aware --step-time 20ms "
                     "--slo 'prefix_hit_rate>=20%%' --slo 'ttft_s.p95<=5'",
                     shared_data(*state, "traces/mooncake-conversation.jsonl"));
    assert_in_range(figure_at(lead(result), "value"), 5, 12);
    assert_true(figure_at(lead(result), "run.prefix_hit_rate") >= 0.2);
}

/* Each client of the answer makes 16 requests, though each of the 4 it started from made 500. */
static void a_closed_loop_that_is_too_short_says_so(void **state)
{
    const char *study = "capacity --preset chat " H100 "--clients 4 --find clients --json";
    Ran ran = command_run(*state, "%s --count 2000 --slo 'tpot_s.p95<=20ms'", study);
    assert_true(cJSON_IsTrue(json_at(lead(ran.json), "too_short")));
    assert_contains(finding_of(ran.json), "too short to settle");
    assert_contains(ran.err, "the clients start at once");

    ran = command_run(*state,
                      "capacity --prompt-tokens 16 --output-tokens 5 --count 500 --clients 1 "
                      "--find clients --step-time 1 --kv-blocks 99 --max-num-seqs 3 --policy lru "
                      "--no-async-scheduling --slo 'queue_delay_s.p95<=1' --json");
    assert_near(figure_at(lead(ran.json), "value"), 3, 0);
    assert_true(cJSON_IsFalse(json_at(lead(ran.json), "too_short")));
}

static void traffic_whose_reuse_is_still_building_up_says_so(void **state)
{
    static const char *const studies[] = {"cache --policy lru", "tiers " H100,
                                          "capacity " H100
                                          "--find kv-blocks --slo 'prefix_hit_rate>=10%'"};
    for (size_t i = 0; i < COUNT_OF(studies); i++) {
        assert_contains(command_run(*state, "%s --preset chat --count 300", studies[i]).err,
                        "too short for its reuse to settle");
    }
    assert_string_equal(command_run(*state, "cache --policy lru --preset chat").err, "");
    assert_string_equal(
        command_run(*state, "cache --policy lru --preset chat --count 3000 --warmup 5m").err, "");
}

static void the_router_that_gives_an_answer_is_advised(void **state)
{
    const Ran ran = command_run(*state, "capacity --preset agent --count 300 --seed 101 --model "
                                        "llama-3.1-8b --gpu l40s --policy lru --slo "
                                        "'ttft_s.p95<=5' --json");
    assert_int_equal(ran.status, 1);
    assert_contains(finding_of(ran.json), "(--router kv-cost): then the answer is");
    const cJSON *advice = item_at(ran.json, "advice", 0);
    while (strcmp(json_string_at(advice, "flags", "--router kv-cost"), "--router kv-cost") != 0) {
        advice = advice->next;
    }
    assert_in_range(figure_at(advice, "value"), 3, 7);
}

static void an_answer_that_a_better_router_would_halve_says_so(void **state)
{
    const cJSON *result = command_json(
        *state, "capacity --preset agent --count 600 --clients 30 " H100 "--slo 'ttft_s.mean<=1'");
    assert_contains(finding_of(result), "prompts that were computed before");
    assert_true(figure_at(item_at(result, "advice", 0), "value") <
                figure_at(lead(result), "value"));
}

static void advice_for_the_prefillers_can_be_pasted(void **state)
{
    const char *study =
        "capacity --prompt-tokens 3000 --output-tokens 20 --rate 6 --count 100 --policy lru "
        "--step-time 50ms --kv-blocks 99999 --kv-bytes-per-token 131072 --router least-loaded "
        "--prefill-replicas 1 --kv-transfer-bandwidth 500MB/s --slo 'ttft_s.p95<=2' --json";
    const Ran ran = command_run(*state, "%s", study);
    assert_contains(finding_of(ran.json), "(--prefill router=round-robin)");
    assert_int_equal(command_run(*state, "%s --prefill router=round-robin", study).status, 0);
}

static void a_result_hands_on_its_gpu_its_price_and_its_router(void **state)
{
    const char *saved = temporary_path(*state, "capacity.json");
    const cJSON *sized = command_json(
        *state,
        "capacity --preset agent --count 100 --model llama-3.1-8b --policy lru --slo "
        "'ttft_s.p95<=3' --vary gpu=b200,h200 --gpu-prices h200=3.5,b200=60 --replicas 2 "
        "--find rate-scale --vary router=random,kv-cost --out %s",
        saved);
    assert_string_equal(json_string_at(sized, "settled.router", ""), "kv-cost");
    const cJSON *tiers = command_json(*state, "tiers %s", saved);
    assert_string_equal(json_string_at(tiers, "config.gpu", ""), "h200");
    assert_near(figure_at(tiers, "config.gpu_price"), 3.5, 0);
    assert_string_equal(json_string_at(tiers, "config.router", ""), "kv-cost");
    assert_contains(command_run(*state, "capacity %s", saved).out, "kv-cost\nTiming");
}

static void a_tier_costs_its_links_and_not_the_memory_that_is_there(void **state)
{
    const char *study = "tiers --preset chat --count 600 --rate 10 --replicas 2 --kv-blocks 2000 "
                        "--gpu-price 2.5 " H100;
    const cJSON *result = command_json(*state, "%s --tier nvme-of:1TiB", study);
    const cJSON *stacks = json_at(result, "stacks");
    const cJSON *given = cJSON_GetArrayItem(stacks, cJSON_GetArraySize(stacks) - 1);
    /* 1,024 GiB at $0.10, and 45 GB/s at $40. */
    assert_near(figure_at(item_at(given, "points", 0), "cost_per_month"), 102.4 + 1800, 1e-6);
    assert_near(figure_at(item_at(stacks->child, "points", 0), "cost_per_month"), 0, 0);
    assert_contains(finding_of(result), "The cost assumes that");
}

static void a_thrashing_cache_is_named(void **state)
{
    const char *study = "run --preset agent --count 600 --clients 12 " AGENTS;
    const cJSON *run = first_run(command_json(*state, "%s --kv-blocks 20000", study));
    assert_string_equal(json_string_at(run, "limited_by", ""), "cache_thrashing");
    run = first_run(command_json(*state, "%s --kv-blocks 2000000", study));
    assert_near(figure_at(run, "reprefilled_share"), 0, 0);

    const Ran ran = command_run(*state, "run --trace %s --clients 16 " AGENTS,
                                shared_data(*state, "traces/weka-agents.jsonl.gz"));
    assert_contains(ran.out, "Limited by  the prefix cache, which thrashes");
}

/* Blanks stand in for thousands of points, which `make soak` sweeps for real. */
static void a_sweep_of_over_64_mib_is_read_back(void **state)
{
    const char *shard = temporary_path(*state, "shard.json");
    const char *page = temporary_path(*state, "page.html");
    command_json(*state,
                 "sweep --preset chat --count 9 --step-time 1 --kv-blocks 999 --policy lru "
                 "--vary max-num-seqs=1..3 --shard 1/1 --out %s",
                 shard);
    command_shell(*state, "head -c %d /dev/zero | tr '\\0' ' ' >>%s", 64 << 20, shard);
    struct stat facts;
    assert_int_equal(stat(shard, &facts), 0);
    assert_true(facts.st_size > 64 << 20);
    assert_int_equal(cJSON_GetArraySize(json_at(command_json(*state, "merge %s", shard), "points")),
                     3);
    assert_int_equal(command_run(*state, "report %s --out %s", shard, page).status, 0);
    assert_int_equal(command_run(*state, "compare %s %s", shard, shard).status, 0);
    assert_int_equal(command_run(*state, "run %s", shard).status, 0);
}

static void the_largest_requests_and_workloads_are_read_back(void **state)
{
    static const char *const forms[] = {"longest.jsonl", "longest.csv.gz",
                                        "longest.jsonl --format mooncake"};
    const char *longest = temporary_file(*state, "in.csv",
                                         "arrival_s,prompt_tokens,output_tokens,session\n"
                                         "0,9,9,a\n999999999,100000000,100000000,a\n");
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *copy = temporary_path(*state, forms[i]);
        command_json(*state, "trace convert %s %s", longest, copy);
        const cJSON *stats =
            command_json(*state, "trace stats %.*s", (int)strcspn(copy, " "), copy);
        assert_near(figure_at(stats, "prompt_tokens.max"), 1e8, 0);
        assert_near(figure_at(stats, "duration_s"), 999999999, 0);
    }

    Text tenants = {.arena = *state};
    text_add(&tenants, "{'count':9,'arrivals':{'rate':1},'output_tokens':9,'tenants':[");
    for (int i = 1; i <= 256; i++) {
        text_add(&tenants, "{'name':'t%d','prompt_tokens':%d}%s", i, i, i < 256 ? "," : "]}");
    }
    const char *given = temporary_file(*state, "given.json", with_quotes(*state, tenants.bytes));
    const char *saved = temporary_path(*state, "saved.json");
    command_json(*state, "trace generate %s --save-workload %s", given, saved);
    assert_string_equal(command_run(*state, "trace generate %s --out -", saved).out,
                        command_run(*state, "trace generate %s --out -", given).out);
}

static void a_tie_is_named_in_one_table_and_broken_by_margin(void **state)
{
    const char *study = "capacity --preset chat --count 300 " H100 "--slo 'ttft_s.p95<=5' "
                        "--vary max-num-batched-tokens=512,8192 --vary max-num-seqs=200,256";
    const cJSON *result = command_json(*state, "%s", study);
    assert_near(figure_at(result, "settled.max_num_batched_tokens"), 8192, 0);
    assert_contains(finding_of(result), "It ties on cost with 3 others");
    const char *table = strstr(command_run(*state, "%s", study).out, "each request alone");
    assert_non_null(table);
    assert_null(strstr(table + 1, "each request alone"));
}

static void the_shape_that_size_advises_can_be_run(void **state)
{
    const char *model = "--model deepseek-v3 --gpu h200 -tp 8";
    const char *advice = strstr(
        command_run(*state, "size %s --context 32768 --concurrency 64", model).out, "fit with ");
    assert_non_null(advice);
    advice += strlen("fit with ");
    command_json(*state, "run --preset chat --count 5 --policy lru %s %.*s", model,
                 (int)strcspn(advice, ",\n"), advice);
}

static void headroom_prices_the_fleet(void **state)
{
    assert_contains(finding_of(command_json(*state, "headroom --preset chat --count 300 " H100
                                                    "--window 2s --replicas 2 --gpu-price 2")),
                    "$2,920 a month");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_row_a_day_late_does_not_make_the_reserve_fit),
        ARENA_TEST(more_replicas_can_raise_the_hit_rate),
        ARENA_TEST(a_closed_loop_that_is_too_short_says_so),
        ARENA_TEST(traffic_whose_reuse_is_still_building_up_says_so),
        ARENA_TEST(the_router_that_gives_an_answer_is_advised),
        ARENA_TEST(an_answer_that_a_better_router_would_halve_says_so),
        ARENA_TEST(advice_for_the_prefillers_can_be_pasted),
        ARENA_TEST(a_result_hands_on_its_gpu_its_price_and_its_router),
        ARENA_TEST(a_tier_costs_its_links_and_not_the_memory_that_is_there),
        ARENA_TEST(a_thrashing_cache_is_named),
        ARENA_TEST(a_sweep_of_over_64_mib_is_read_back),
        ARENA_TEST(the_largest_requests_and_workloads_are_read_back),
        ARENA_TEST(a_tie_is_named_in_one_table_and_broken_by_margin),
        ARENA_TEST(the_shape_that_size_advises_can_be_run),
        ARENA_TEST(headroom_prices_the_fleet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
