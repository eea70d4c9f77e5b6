/* kvsim tune, against a full search and against replays of what it advises. */
#include <string.h>

#include "sim/base/numbers.h"
#include "tests/support/command.h"

#define TRAFFIC "--preset chat --count 300 --rate 60 --policy lru"
#define SMALL "--model llama-3.1-8b --gpu l40s --max-model-len 16384 "
#define SLO " --slo 'ttft_s.p95<=0.6' --slo 'tpot_s.p95<=60ms'"

static double cheapest_of_all(const cJSON *sweep)
{
    double cheapest = INFINITY;
    const cJSON *point = NULL;
    cJSON_ArrayForEach (point, json_at(sweep, "points")) {
        const cJSON *run = first_run(point);
        bool passes =
            cJSON_IsFalse(json_at(run, "overloaded")) && figure_at(run, "requests.rejected") == 0;
        const cJSON *objective = NULL;
        cJSON_ArrayForEach (objective, json_at(run, "slo")) {
            passes &= cJSON_IsTrue(json_at(objective, "met"));
        }
        const double gpus = figure_at(point, "values.replicas") *
                            json_number_at(point, "values.tensor_parallel_size", 1);
        cheapest = passes ? fmin(cheapest, gpus) : cheapest;
    }
    return cheapest;
}

static void three_spaces_give_the_cheapest_of_a_full_search_in_a_fifth_of_its_replays(void **state)
{
    static const char *const spaces[] = {
        SMALL TRAFFIC SLO " --vary replicas=1..12 --vary tensor-parallel-size=1,2,4 --vary "
                          "max-num-batched-tokens=256,1024,4096,16384",
        SMALL "--preset rag --count 150 --rate 10 --policy lru --slo 'ttft_s.p95<=1.5' --slo "
              "'tpot_s.p95<=80ms' --vary replicas=1..16 --vary "
              "router=round-robin,prefix-aware,least-loaded --vary max-num-seqs=4,16,64",
        "--step-time 10ms --kv-blocks 1500 " TRAFFIC
        " --slo 'ttft_s.p95<=0.3' --vary replicas=1..12 --vary max-num-seqs=8,16,32,64 --vary "
        "router=round-robin,least-loaded"};
    for (size_t i = 0; i < COUNT_OF(spaces); i++) {
        const cJSON *sweep = command_json(*state, "sweep %s", spaces[i]);
        const cJSON *tuned = command_json(*state, "tune %s", spaces[i]);
        assert_true(cheapest_of_all(sweep) > 1);
        assert_near(figure_at(tuned, "best.gpus") / cheapest_of_all(sweep), 1, 0.02);
        assert_in_range(figure_at(tuned, "replays"), 1,
                        cJSON_GetArraySize(json_at(sweep, "points")) / 5);
    }
}

static void assert_same_run(const cJSON *run, const cJSON *advised)
{
    static const char *const figures[] = {"ttft_s.p95", "tpot_s.mean", "prefix_hit_rate",
                                          "kv_blocks"};
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        assert_near(figure_at(run, figures[i]), figure_at(advised, figures[i]), 0);
    }
}

/* A launch line says nothing of the GPU, the number of replicas or the router. */
static void assert_command_reads_back(Arena *arena, const cJSON *tuned, const char *flag,
                                      const char *rest)
{
    const cJSON *best = json_at(tuned, "best");
    const char *line = temporary_file(arena, "line", json_string_at(best, "command", ""));
    const cJSON *result = command_json(
        arena, "run --%s \"$(cat %s)\" --gpu %s --replicas %g --prefill-replicas %g --router %s %s",
        flag, line, json_string_at(tuned, "setup.gpu", ""), figure_at(best, "values.replicas"),
        json_number_at(best, "values.prefill_replicas", 0),
        json_string_at(best, "values.router", "round-robin"), rest);
    assert_same_run(first_run(result), json_at(best, "run"));
}

static void the_default_search_saves_gpus_and_its_answer_replays_alike(void **state)
{
    Arena *arena = *state;
    const char *path = temporary_path(arena, "tuned.json");
    const cJSON *tuned =
        command_json(arena,
                     "tune " SMALL TRAFFIC SLO
                     " --replicas 12 --max-num-seqs 4 --gpu-prices l40s=1,h100-sxm=2.5 --out %s",
                     path);
    const double cost = figure_at(tuned, "best.cost_per_hour");
    assert_near(figure_at(tuned, "current.gpus"), 12, 0);
    assert_near(figure_at(tuned, "current.cost_per_hour"), 12, 1e-9);
    assert_true(cost < 12);
    assert_near(figure_at(tuned, "saving.cost_per_hour"), 12 - cost, 1e-9);
    assert_true(figure_at(tuned, "best.values.max_num_seqs") > 4);
    assert_true(figure_at(tuned, "range.faster_steps.cost_per_hour") <= cost);
    assert_true(figure_at(tuned, "range.slower_steps.cost_per_hour") >= cost);
    assert_contains(json_print(arena, json_at(tuned, "predictive.values"), false), "predictive");
    assert_null(strstr(json_print(arena, json_at(tuned, "searched"), false), "FP8"));

    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_at(tuned, "changes")) {
        assert_false(figure_at(item, "cost_per_hour_without") < cost);
    }
    assert_non_null(item_at(tuned, "runners_up", 0));
    cJSON_ArrayForEach (item, json_at(tuned, "runners_up")) {
        assert_true(cJSON_IsTrue(json_at(item, "met")) && figure_at(item, "cost_per_hour") >= cost);
    }
    assert_non_null(item_at(tuned, "frontier", 1));
    for (item = item_at(tuned, "frontier", 0); item->next != NULL; item = item->next) {
        assert_true(figure_at(item->next, "cost_per_hour") > figure_at(item, "cost_per_hour"));
        assert_true(figure_at(item->next, "latency_s") < figure_at(item, "latency_s"));
    }
    assert_same_run(first_run(command_json(arena, "run %s", path)), json_at(tuned, "best.run"));
    assert_command_reads_back(arena, tuned, "vllm-args", TRAFFIC);

    const char *page = temporary_path(arena, "page.html");
    assert_int_equal(command_run(arena, "report %s --out %s", path, page).status, 0);
    const char *html = read_whole_file(arena, page);
    assert_contains(html, "a month saved");
    assert_contains(html, "95% of requests get their first token within");
    assert_true(strstr(html, "<h3>Confidence") < strstr(html, "<pre class=\"command\">vllm serve"));
}

static void sglang_offload_and_disaggregated_lines_read_back(void **state)
{
    static const char *const cases[][2] = {
        {"sglang-args", "--engine sglang --vary max-num-seqs=4,64 --vary tensor-parallel-size=1,2"},
        {"sglang-args", "--engine sglang --prefill-replicas 2 --vary max-num-seqs=64,128"},
        {"vllm-args", "--prefill-replicas 2 --tier dram:20GiB --vary max-num-seqs=64,128"},
        {"vllm-args", "--kv-blocks 1100 --tier dram:20GiB --vary max-num-seqs=4,64"},
        {"vllm-args",
         "--prefill-replicas 2 --prefill tensor-parallel-size=2 --vary max-num-seqs=64,128"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *tuned = command_json(*state, "tune " SMALL TRAFFIC SLO " %s", cases[i][1]);
        assert_command_reads_back(*state, tuned, cases[i][0], TRAFFIC);
    }
}

static const char *searched_by(Arena *arena, const char *options)
{
    return json_print(
        arena,
        json_at(command_json(arena, "tune " SMALL "--preset chat --count 60 --rate 2" SLO " %s",
                             options),
                "searched"),
        false);
}

static void fix_and_vary_narrow_the_search_and_quality_changes_only_if_allowed(void **state)
{
    const char *fixed = searched_by(
        *state,
        "--fix router,prefill-replicas,tensor-parallel-size,pipeline-parallel-size --allow fp8-kv");
    assert_contains(fixed, "an FP8 KV cache");
    assert_contains(fixed, "CPU offload");
    assert_null(strstr(fixed, "FP8 weights"));
    assert_null(strstr(fixed, "rout"));
    assert_null(strstr(fixed, "TP "));
    assert_null(strstr(fixed, "separate"));
    assert_string_equal(
        searched_by(*state, "--vary max-num-seqs=8,16"),
        with_quotes(*state,
                    "[{'option':'max-num-seqs','values':['max_num_seqs=8','max_num_seqs=16']}]"));
    assert_contains(searched_by(*state, "--engine sglang --fix tier,prefill-replicas"),
                    "longest prefix first");

    const cJSON *tuned = command_json(*state, "tune " SMALL TRAFFIC SLO
                                              " --fix replicas=11 --vary max-num-seqs=1,64");
    assert_near(figure_at(tuned, "best.values.replicas"), 11, 0);
    assert_near(figure_at(tuned, "best.values.max_num_seqs"), 64, 0);
}

/* Activations come out of the pool, so a server that kept its logged one would run out of memory.
 */
static void a_measured_pool_is_not_kept_where_it_would_not_fit(void **state)
{
    const double blocks = figure_at(
        command_json(*state, "run " SMALL TRAFFIC " --max-num-batched-tokens 64 --max-num-seqs 64"),
        "setup.kv_blocks");
    const cJSON *tuned = command_json(
        *state,
        "tune " SMALL TRAFFIC SLO
        " --max-num-batched-tokens 64 --max-num-seqs 64 --num-gpu-blocks-override %g --fix "
        "tier,router,max-num-seqs,prefill-replicas,tensor-parallel-size,pipeline-parallel-size",
        blocks + 1);
    assert_true(figure_at(tuned, "best.values.max_num_batched_tokens") > 64);
    assert_true(figure_at(tuned, "setup.kv_blocks") < blocks);
    assert_null(strstr(json_string_at(tuned, "best.command", ""), "override"));
}

static void an_slo_out_of_reach_gives_the_nearest_miss_and_exit_code_1(void **state)
{
    const char *line = "tune " SMALL TRAFFIC
                       " --slo 'ttft_s.p95<=1ms' --vary replicas=1..4 --vary max-num-seqs=8,64";
    const Ran ran = command_run(*state, "%s --json", line);
    assert_int_equal(ran.status, 1);
    assert_true(cJSON_IsNull(json_at(ran.json, "best")));
    assert_true(cJSON_IsFalse(json_at(ran.json, "nearest.met")));
    assert_contains(command_run(*state, "%s", line).out,
                    "No deployment that was tried meets the SLO");
    assert_contains(
        json_string_at(command_run(*state, "tune " SMALL TRAFFIC SLO
                                           " --max-model-len 512 --vary replicas=8 --json")
                           .json,
                       "finding", ""),
        "raise --max-model-len");
}

static void a_model_that_does_not_fit_as_given_is_spread_over_more_gpus(void **state)
{
    const Ran ran = command_run(
        *state, "tune --model llama-3.1-70b --gpu h100-sxm --max-model-len 16384 --preset chat "
                "--count 60 --rate 2 --fix tier,router,prefill-replicas" SLO);
    assert_int_equal(ran.status, 0);
    assert_contains(ran.out, "Today's deployment cannot run");
    assert_contains(ran.out, "-parallel-size");
}

static void a_long_trace_is_searched_on_its_busiest_part_and_confirmed_whole(void **state)
{
    const char *options =
        "--step-time 10ms --kv-blocks 100 --policy lru --max-num-seqs 1 --slo 'ttft_s.p99<=50ms' "
        "--workload "
        "'{\"schema\":1,\"count\":40000,\"prompt_tokens\":4,\"output_tokens\":1,\"arrivals\":{"
        "\"rate\":100,\"ramp\":[{\"at_s\":0,\"factor\":0.5},{\"at_s\":300,\"factor\":3}]}}'";
    const cJSON *tuned = command_json(*state, "tune %s --vary router=round-robin", options);
    assert_contains(json_print(*state, json_at(tuned, "notes"), false), "busiest 20,000");
    assert_near(figure_at(tuned, "best.run.requests.offered"), 40000, 0);
    assert_near(
        figure_at(tuned, "best.values.replicas"),
        figure_at(item_at(command_json(*state, "capacity %s", options), "answers", 0), "value"), 0);
}

static void slower_steps_may_take_more_of_the_listed_prefillers(void **state)
{
    const cJSON *tuned = command_json(
        *state,
        "tune " SMALL "--prompt-tokens 4000 --output-tokens 2 --count 200 --rate 12 --policy lru "
        "--slo 'ttft_s.p95<=1.5' --vary prefill-replicas=1..16 --fix replicas=1");
    assert_true(figure_at(tuned, "range.slower_steps.values.prefill_replicas") >
                figure_at(tuned, "best.values.prefill_replicas"));
}

static void threads_change_no_byte(void **state)
{
    const char *line = "tune " SMALL TRAFFIC SLO
                       " --vary max-num-seqs=4,16,64 --vary router=round-robin,least-loaded --json";
    assert_string_equal(command_run(*state, "%s --jobs 1", line).out,
                        command_run(*state, "%s --jobs 3", line).out);
}

static void questions_that_it_cannot_answer_are_refused(void **state)
{
    command_refused(*state, "--slo", "tune " SMALL TRAFFIC);
    command_refused(*state, "kvsim sweep", "tune " SMALL TRAFFIC SLO " --vary rate=1,2");
    command_refused(*state, "twice",
                    "tune " SMALL TRAFFIC SLO " --fix router --vary router=random");
    command_refused(*state, "--fix routr", "tune " SMALL TRAFFIC SLO " --fix routr");
    command_refused(*state, "--gpu-prices",
                    "tune " SMALL TRAFFIC SLO " --gpu-prices l40s=1,h1000=2");
    command_refused(*state, "no price", "tune " SMALL TRAFFIC SLO " --gpu-prices h200=2");
    command_refused(*state, "another router", "tune " SMALL TRAFFIC SLO " --router recorded");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(three_spaces_give_the_cheapest_of_a_full_search_in_a_fifth_of_its_replays),
        ARENA_TEST(the_default_search_saves_gpus_and_its_answer_replays_alike),
        ARENA_TEST(sglang_offload_and_disaggregated_lines_read_back),
        ARENA_TEST(fix_and_vary_narrow_the_search_and_quality_changes_only_if_allowed),
        ARENA_TEST(a_measured_pool_is_not_kept_where_it_would_not_fit),
        ARENA_TEST(an_slo_out_of_reach_gives_the_nearest_miss_and_exit_code_1),
        ARENA_TEST(a_model_that_does_not_fit_as_given_is_spread_over_more_gpus),
        ARENA_TEST(a_long_trace_is_searched_on_its_busiest_part_and_confirmed_whole),
        ARENA_TEST(slower_steps_may_take_more_of_the_listed_prefillers),
        ARENA_TEST(threads_change_no_byte),
        ARENA_TEST(questions_that_it_cannot_answer_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
