/* kvsim import: scrapes of /metrics, and Prometheus queries. */
#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

/* A replica that has served `requests` of 150 + 20 tokens in 2 s each. `end` ends each line, and
 * `more` has further lines. */
static const char *scrape(Arena *arena, int requests, const char *end, const char *more)
{
    Text text = {.arena = arena};
    text_add(&text, "%svllm:e2e_request_latency_seconds_count %d%s\n", with_quotes(arena, more),
             requests, end);
    text_add(&text, "vllm:e2e_request_latency_seconds_sum %d%s\n", 2 * requests, end);
    text_add(&text, "vllm:request_prompt_tokens_bucket{le=\"100.0\"} 0%s\n", end);
    text_add(&text, "vllm:request_prompt_tokens_bucket{le=\"200.0\"} %d%s\n", requests, end);
    text_add(&text, "vllm:request_prompt_tokens_count %d%s\n", requests, end);
    text_add(&text, "vllm:request_prompt_tokens_sum %d%s\n", 150 * requests, end);
    text_add(&text, "vllm:generation_tokens_total %d%s\n", 20 * requests, end);
    return temporary_file(arena, "m.prom", text.bytes);
}

static double rate_of(const cJSON *result)
{
    return figure_at(result, "scenario.workload.arrivals.rate");
}

static const char *printed(Arena *arena, const cJSON *result, const char *key)
{
    return json_print(arena, json_at(result, key), false);
}

static void the_time_between_scrapes_comes_from_the_best_evidence(void **state)
{
    const char *running = "vllm:num_requests_running 16\n";
    const char *before = scrape(*state, 1000, "", running);
    const char *after = scrape(*state, 7000, "", running);
    assert_near(
        rate_of(command_json(*state, "import %s %s", scrape(*state, 7000, " 1780000600000", ""),
                             scrape(*state, 1000, " 1780000000000", ""))),
        10, 0);
    assert_near(rate_of(command_json(*state, "import %s %s --interval 5m", after, before)), 20, 0);
    command_shell(*state, "touch -d @1780000000 %s; touch -d @1780000500 %s", before, after);
    assert_near(rate_of(command_json(*state, "import %s %s", before, after)), 12, 0);
    /* Within hours the files are believed, since the load at two moments may be unusual. */
    command_shell(*state, "touch -d @1780006000 %s", after);
    const cJSON *doubted = command_json(*state, "import %s %s", before, after);
    assert_near(rate_of(doubted), 1, 0);
    assert_contains(printed(*state, doubted, "warnings"), "in flight suggest 8");
    /* Files that were copied a day apart say 0.07 a second, but 16 in flight for 2 s each say 8. */
    command_shell(*state, "touch -d @1780086400 %s", after);
    const cJSON *rough = command_json(*state, "import %s %s", before, after);
    assert_near(rate_of(rough), 8, 0);
    assert_contains(printed(*state, rough, "warnings"), "--interval");
}

static void one_scrape_covers_the_time_since_the_start(void **state)
{
    const cJSON *result =
        command_json(*state, "import %s",
                     scrape(*state, 3000, " 1780001000000", "process_start_time_seconds 1.78e9\n"));
    assert_near(rate_of(result), 3, 0);
    assert_contains(json_string_at(result, "most_useful_file", ""), "start-up log");
}

static void lengths_lie_in_their_buckets_and_have_the_measured_mean(void **state)
{
    const char *out = temporary_path(*state, "out.json");
    const cJSON *result =
        command_json(*state, "import %s --interval 100 --out %s", scrape(*state, 500, "", ""), out);
    const cJSON *stats = command_json(
        *state, "trace stats --workload %s",
        temporary_file(*state, "w.json", printed(*state, result, "scenario.workload")));
    assert_near(figure_at(stats, "prompt_tokens.mean"), 150, 1.5);
    assert_true(figure_at(stats, "prompt_tokens.min") > 100 &&
                figure_at(stats, "prompt_tokens.max") <= 200);
    assert_near(figure_at(stats, "output_tokens.mean"), 20, 0.6);
}

static void replicas_are_told_apart_and_those_not_scraped_carry_the_same_load(void **state)
{
    const char *files = "";
    for (int i = 0; i < 4; i++) {
        const char *started =
            i % 2 == 0 ? "process_start_time_seconds 1\n" : "process_start_time_seconds 2\n";
        files = text_format(*state, "%s %s", files,
                            scrape(*state, i < 2 ? 100 * i : 1000 * i, "", started));
    }
    const cJSON *two = command_json(*state, "import %s --interval 100", files);
    assert_near(figure_at(two, "scenario.replicas"), 2, 0);
    assert_near(rate_of(two), 20 + 29, 0);
    assert_near(rate_of(command_json(*state, "import %s --interval 100 --replicas 6", files)),
                3 * 49, 0);
}

static void a_restart_between_scrapes_is_not_a_second_replica(void **state)
{
    const cJSON *result = command_json(
        *state, "import %s %s",
        scrape(*state, 9000, " 1780001000000", "process_start_time_seconds 1.78e9\n"),
        scrape(*state, 500, " 1780001600000", "process_start_time_seconds 1780001500\n"));
    assert_null(json_at(result, "scenario.replicas"));
    assert_near(rate_of(result), 5, 0);
    assert_contains(printed(*state, result, "warnings"), "restarted");
}

static void old_and_new_names_are_never_added_and_ranks_share_the_blocks(void **state)
{
    const cJSON *result = command_json(
        *state, "import %s --interval 100",
        scrape(
            *state, 500, "",
            "vllm:inter_token_latency_seconds_count 10\nvllm:inter_token_latency_seconds_sum 0.2\n"
            "vllm:time_per_output_token_seconds_count 10\nvllm:time_per_output_token_seconds_sum "
            "9\n"
            "vllm:prefix_cache_hits_total 30\nvllm:gpu_prefix_cache_hits_total 30\n"
            "vllm:prefix_cache_queries_total 100\n"
            "vllm:cache_config_info{engine='0',num_gpu_blocks='9000'} 1\n"
            "vllm:cache_config_info{engine='1',num_gpu_blocks='9000'} 1\n"));
    assert_contains(printed(*state, result, "scenario.observed"), "itl_s.mean=0.02,");
    assert_near(figure_at(result, "traffic.prefix_hit_rate"), 0.3, 1e-9);
    assert_near(figure_at(result, "traffic.replayed_hit_rate"), 0.3, 0.03);
    assert_near(figure_at(result, "scenario.data_parallel_size"), 2, 0);
    assert_near(figure_at(result, "scenario.num_gpu_blocks_override"), 4500, 0);
}

/* Two decoders serve 600 requests each in the first minute and 1,800 in the second. One restarts.
 */
static void a_range_query_gives_the_course_of_the_load_and_the_roles(void **state)
{
    static const char *const names[] = {"num_requests_total", "prompt_tokens_total",
                                        "generation_tokens_total"};
    static const int tokens[] = {1, 100, 10};
    Text query = {.arena = *state};
    text_add(&query, "{'status':'success','data':{'resultType':'matrix','result':[");
    for (int i = 0; i < 9; i++) {
        const int pod = i / 3;
        const int each = tokens[i % 3];
        text_add(&query,
                 "%s{'metric':{'__name__':'sglang:%s','pod':'p%d','engine_type':'%s'},"
                 "'values':[[1000,'%d'],[1060,'%d'],[1120,'%d']]}",
                 i > 0 ? "," : "", names[i % 3], pod, pod == 2 ? "prefill" : "decode", 5000 * each,
                 5600 * each, (pod == 1 ? 1800 : 7400) * each);
    }
    const cJSON *result = command_json(
        *state, "import %s",
        temporary_file(*state, "q.json",
                       with_quotes(*state, text_format(*state, "%s]}}", query.bytes))));
    assert_near(rate_of(result), 4800 / 120.0, 0);
    assert_near(figure_at(item_at(result, "scenario.workload.arrivals.ramp", 0), "factor"), 0.5,
                1e-9);
    assert_near(figure_at(item_at(result, "scenario.workload.arrivals.ramp", 1), "factor"), 1.5,
                1e-9);
    assert_near(figure_at(result, "traffic.mean_prompt_tokens"), 100, 1e-9);
    assert_near(figure_at(result, "scenario.replicas"), 2, 0);
    assert_near(figure_at(result, "scenario.prefill_replicas"), 1, 0);
    command_refused(
        *state, "without rate()", "import %s",
        temporary_file(
            *state, "r.json",
            with_quotes(*state, "{'data':{'resultType':'matrix','result':[{'metric':{}}]}}")));
}

static void scrapes_with_no_clock_are_timed_by_the_steps_of_a_busy_engine(void **state)
{
    Text text = {.arena = *state};
    for (int i = 1; i <= 2; i++) {
        text_add(
            &text,
            "vllm:num_requests_running 10\nvllm:request_success_total "
            "%d\nvllm:iteration_tokens_total_count %d\n"
            "vllm:inter_token_latency_seconds_count %d\nvllm:inter_token_latency_seconds_sum %d\n",
            300 * i, 5000 * i, 50000 * i, 1000 * i);
    }
    const cJSON *result =
        command_json(*state, "import %s", temporary_file(*state, "both.prom", text.bytes));
    assert_near(figure_at(result, "traffic.duration_s"), 5000 * 0.02, 1e-9);
    assert_near(figure_at(result, "traffic.requests_per_s"), 3, 1e-9);
}

static void a_ttft_that_is_mostly_queueing_is_kept_out_of_the_calibration(void **state)
{
    static const char *const evidence[] = {
        "vllm:request_queue_time_seconds_count 1000\nvllm:request_queue_time_seconds_sum 9000\n",
        "vllm:time_to_first_token_seconds_bucket{le=\"1\"} "
        "600\nvllm:time_to_first_token_seconds_bucket{le=\"+Inf\"} 1000\n",
        ""};
    for (size_t i = 0; i < 3; i++) {
        const char *text = text_format(
            *state,
            "vllm:request_success_total 1000\nvllm:prompt_tokens_total "
            "90000\nvllm:generation_tokens_total 9000\n"
            "vllm:inter_token_latency_seconds_count 8000\nvllm:inter_token_latency_seconds_sum "
            "160\nvllm:time_to_first_token_seconds_count "
            "1000\nvllm:time_to_first_token_seconds_sum 10000\n%s",
            evidence[i]);
        const cJSON *result = command_json(*state, "import %s --interval 100",
                                           temporary_file(*state, "a.prom", text));
        assert_string_equal(cJSON_GetStringValue(item_at(result, "scenario.observed", 0)),
                            i < 2 ? "itl_s.mean=0.02" : "ttft_s.mean=10,itl_s.mean=0.02");
    }
}

static void a_pod_counts_once_whoever_scraped_it_and_however_it_is_labelled(void **state)
{
    static const struct {
        const char *labels[2];
        double pods;
    } rows[] = {
        {{"'pod':'a','job':'pods'", "'pod':'a','job':'services'"}, 1},
        {{"'pod':'a','prometheus_replica':'0'", "'pod':'a','prometheus_replica':'1'"}, 1},
        {{"'kubernetes_pod_name':'a'", "'kubernetes_pod_name':'b'"}, 2},
        {{"'pod':'collector','exported_pod':'a'", "'pod':'collector','exported_pod':'b'"}, 2},
        {{"'pod':'a','namespace':'east'", "'pod':'a','namespace':'west'"}, 2}};
    static const char series[] =
        "{'metric':{'__name__':'vllm:request_success_total',%s},'values':[[0,'%d'],[60,'%d']]}";
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *query = text_format(*state, "{'resultType':'matrix','result':[%s,%s]}",
                                        text_format(*state, series, rows[i].labels[0], 100, 400),
                                        text_format(*state, series, rows[i].labels[1], 90, 390));
        const cJSON *result = command_json(
            *state, "import %s", temporary_file(*state, "q.json", with_quotes(*state, query)));
        assert_near(figure_at(result, "traffic.requests_per_s"), 5 * rows[i].pods, 1e-9);
        assert_near(json_number_at(result, "scenario.replicas", 1), rows[i].pods, 0);
    }
}

static void sglangs_ranks_are_replicas_unless_they_share_a_tp_group(void **state)
{
    const char *line = temporary_file(
        *state, "run.sh", "python -m sglang.launch_server --model-path Qwen/Qwen3-8B --dp-size 2");
    for (int shared = 0; shared < 2; shared++) {
        const char *path = temporary_file(
            *state, "m.prom",
            text_format(*state,
                        "sglang:max_total_num_tokens{dp_rank=\"0\",tp_rank=\"0\"} 9000\n"
                        "sglang:max_total_num_tokens{dp_rank=\"1\",tp_rank=\"%d\"} 9000\n"
                        "sglang:num_requests_total 500\n",
                        shared));
        for (int has_line = 0; has_line <= !shared; has_line++) {
            const cJSON *result =
                command_json(*state, "import %s %s --interval 100", path, has_line ? line : "");
            assert_near(json_number_at(result, "scenario.replicas", 1), shared ? 1 : 2, 0);
            assert_near(json_number_at(result, "scenario.data_parallel_size", 1), shared ? 2 : 1,
                        0);
            assert_near(figure_at(result, "traffic.requests_per_s"), 5, 1e-9);
        }
    }
}

/* Of 500 requests, 200 have one token, and the others take 20 ms for each. */
static void requests_of_one_token_do_not_lower_the_tpot(void **state)
{
    for (int zeros = 0; zeros <= 200; zeros += 200) {
        const char *more = text_format(
            *state,
            "vllm:request_generation_tokens_bucket{le='1.0'} 200\n"
            "vllm:request_generation_tokens_count 500\nvllm:request_generation_tokens_sum 10000\n"
            "vllm:request_time_per_output_token_seconds_bucket{le='0.01'} %d\n"
            "vllm:request_time_per_output_token_seconds_count %d\n"
            "vllm:request_time_per_output_token_seconds_sum 6\n",
            zeros, 300 + zeros);
        const cJSON *result =
            command_json(*state, "import %s --interval 100", scrape(*state, 500, "", more));
        assert_contains(printed(*state, result, "scenario.observed"), "tpot_s.mean=0.02,");
    }
}

/* vLLM's last edge for a context of 4,096 is 2,000. */
static void prompts_that_were_served_fit_the_models_own_context(void **state)
{
    const char *out = temporary_path(*state, "out.json");
    const char *text =
        "vllm:request_success_total 1000\nvllm:generation_tokens_total 2000\n"
        "vllm:request_prompt_tokens_bucket{le=\"2000\"} 0\n"
        "vllm:request_prompt_tokens_count 1000\nvllm:request_prompt_tokens_sum 3300000\n";
    command_json(*state, "import %s --model llama-2-7b --gpu h200 --interval 500 --out %s",
                 temporary_file(*state, "m.prom", text), out);
    const cJSON *run = first_run(command_json(*state, "run %s --count 2000 --policy lru", out));
    assert_near(figure_at(run, "requests.rejected"), 0, 0);
    assert_near(figure_at(run, "prompt_tokens") / 2000, 3300, 50);
}

static void replicas_that_were_first_scraped_before_any_request_all_count(void **state)
{
    const cJSON *result = command_json(
        *state, "import %s %s %s %s", scrape(*state, 0, " 1780000000000", ""),
        scrape(*state, 0, " 1780000000000", ""), scrape(*state, 300, " 1780000100000", ""),
        scrape(*state, 700, " 1780000100000", ""));
    assert_near(figure_at(result, "scenario.replicas"), 2, 0);
    assert_near(rate_of(result), 10, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_time_between_scrapes_comes_from_the_best_evidence),
        ARENA_TEST(one_scrape_covers_the_time_since_the_start),
        ARENA_TEST(lengths_lie_in_their_buckets_and_have_the_measured_mean),
        ARENA_TEST(replicas_are_told_apart_and_those_not_scraped_carry_the_same_load),
        ARENA_TEST(a_restart_between_scrapes_is_not_a_second_replica),
        ARENA_TEST(old_and_new_names_are_never_added_and_ranks_share_the_blocks),
        ARENA_TEST(a_range_query_gives_the_course_of_the_load_and_the_roles),
        ARENA_TEST(scrapes_with_no_clock_are_timed_by_the_steps_of_a_busy_engine),
        ARENA_TEST(a_pod_counts_once_whoever_scraped_it_and_however_it_is_labelled),
        ARENA_TEST(sglangs_ranks_are_replicas_unless_they_share_a_tp_group),
        ARENA_TEST(requests_of_one_token_do_not_lower_the_tpot),
        ARENA_TEST(prompts_that_were_served_fit_the_models_own_context),
        ARENA_TEST(replicas_that_were_first_scraped_before_any_request_all_count),
        ARENA_TEST(a_ttft_that_is_mostly_queueing_is_kept_out_of_the_calibration),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
