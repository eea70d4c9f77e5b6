/* The page that `report` and --html write. tests/browser/ opens it. */
#include <string.h>
#include <unistd.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

#define SMALL "--preset chat --count 200 --kv-blocks 900 --step-time 10ms"
#define T4 "scenarios/examples/t4-long-context.json"

static const char *page_of_results(Arena *arena, const char *paths)
{
    const Ran ran = command_run(arena, "report %s --out -", paths);
    assert_int_equal(ran.status, 0);
    return ran.out;
}

static const char *page_of_runs(Arena *arena, const char *runs)
{
    const char *result =
        text_format(arena, "{\"schema\": 1, \"command\": \"run\", \"runs\": [%s]}", runs);
    return page_of_results(arena, temporary_file(arena, "result.json", result));
}

static const char *between(Arena *arena, const char *text, const char *start, const char *end)
{
    const char *from = strstr(text, start);
    assert_non_null(from);
    from += strlen(start);
    const char *to = strstr(from, end);
    assert_non_null(to);
    return text_copy(arena, from, (size_t)(to - from));
}

/* What a reader who copies it gets. */
static const char *command_on(Arena *arena, const char *page)
{
    Text text = {.arena = arena};
    for (const char *at = between(arena, page, "<pre class=\"command\">kvsim ", "</pre>");
         *at != '\0'; at++) {
        if (*at == '<') {
            at += strcspn(at, ">");
        } else if (*at == '&') {
            text_add(&text, "%c", 10 * (at[2] - '0') + at[3] - '0');
            at += strlen("&#00");
        } else {
            text_add_bytes(&text, at, 1);
        }
    }
    return text_string(&text);
}

static void each_study_has_its_chart_and_a_command_that_reproduces_it(void **state)
{
    static const char *const studies[][2] = {
        {"run " SMALL " --slo 'ttft_s.p95<=2' --replicas 2 --no-async-scheduling",
         "Load by replica"},
        {"run " T4 " --duration 60s --gpu-memory-utilization 0.92", "KV blocks under lru"},
        {"sweep " SMALL " --policy lru --vary replicas=1..3", "against replicas"},
        {"capacity " SMALL " --policy lru --slo 'ttft_s.p95<=1' --find replicas", "SLO: 1.00 s"},
        {"headroom " SMALL " --window 2s", "Growth of active blocks within 2 s"},
        {"tiers " SMALL " --kv-bytes-per-token 100000", "Hit rate against capacity"},
        {"cache --preset chat --count 200", "ceiling, with no eviction"},
        {"size --model llama-3.1-8b --gpu h100-sxm", "activation reserve"},
        {"validate " T4 " --observed rate=0.2,latency_s.p95=5", "Simulated against observed"},
        {"trace stats --preset chat --count 200", "Lengths"},
    };
    const char *path = temporary_path(*state, "page.html");
    for (size_t i = 0; i < COUNT_OF(studies); i++) {
        const Ran first = command_run(*state, "%s --json --html %s", studies[i][0], path);
        assert_non_null(first.json);
        const char *page = read_whole_file(*state, path);
        assert_contains(between(*state, page, "<figure", "<h2>Details"), studies[i][1]);
        assert_string_equal(command_run(*state, "%s --json", command_on(*state, page)).out,
                            first.out);
    }
}

static void html_gives_the_page_that_report_makes_of_the_result(void **state)
{
    const char *result = temporary_path(*state, "r.json");
    const char *direct = command_run(*state, "run " SMALL " --html -").out;
    assert_int_equal(command_run(*state, "run " SMALL " --jobs 2 --out %s", result).status, 0);
    assert_contains(direct, "KV blocks under predictive");
    assert_string_equal(between(*state, direct, "<h1>", "</html>"),
                        between(*state, page_of_results(*state, result), "<h1>", "</html>"));
}

static void the_page_leads_with_the_best_policy_that_serves_everyone(void **state)
{
    const char *page = page_of_runs(
        *state, "{\"policy\": \"a\", \"ttft_s\": {\"p95\": 4}, \"prefix_hit_rate\": 0.25},"
                "{\"policy\": \"b\", \"ttft_s\": {\"p95\": 3}, \"prefix_hit_rate\": 0.2},"
                "{\"policy\": \"bound\", \"ttft_s\": {\"p95\": 1}, \"sees_future\": true},"
                "{\"policy\": \"sheds\", \"ttft_s\": {\"p95\": 1}, \"requests\": {\"offered\": 9, "
                "\"completed\": 2}}");
    assert_string_equal(between(*state, page, "<h1>", "</h1>"),
                        "b cuts p95 TTFT by 25% against a, from 4.00 s to 3.00 s.");
    assert_contains(page, "Under sheds, 7 requests went unserved.");
    assert_contains(page, "3.00 s <small class=\"good\">-25%</small>");
    assert_contains(page, "20.0% <small class=\"bad\">-5.0 pt</small>");
}

static void overload_comes_before_any_gain(void **state)
{
    const char *page = page_of_runs(
        *state, "{\"policy\": \"a\", \"ttft_s\": {\"p95\": 90}, \"overloaded\": true},"
                "{\"policy\": \"b\", \"ttft_s\": {\"p95\": 60}, \"overloaded\": true}");
    assert_string_equal(between(*state, page, "<h1>", "</h1>"),
                        "The load is more than this fleet can serve.");
}

static void a_missed_slo_leads_only_if_every_policy_misses_it(void **state)
{
    const char *misses = "{\"policy\": \"a\", \"slo\": [{\"met\": false}]}";
    const char *meets = "{\"policy\": \"b\", \"slo\": [{\"met\": true}]}";
    assert_contains(page_of_runs(*state, misses), "<h1>This fleet misses the SLO.</h1>");
    const char *page = page_of_runs(*state, text_format(*state, "%s, %s", misses, meets));
    assert_contains(page, "The SLO is missed only under a.");
    assert_null(strstr(page, "This fleet misses"));
}

static void names_stay_text(void **state)
{
    const char *page = page_of_runs(
        *state, "{\"policy\": \"</script><b>\\\"'&\\u001b\xff\", \"ttft_s\": {\"p95\": 1}}");
    assert_contains(page, "&#60;/script&#62;&#60;b&#62;&#34;&#39;&#38;\\x1b\\xff");
    assert_null(strstr(page, "<b>"));
    assert_string_equal(strstr(page, "</script>"), "</script></body></html>\n");
}

static const char *long_run(Arena *arena, int points)
{
    Text times = {.arena = arena};
    Text waiting = {.arena = arena};
    for (int i = 1; i <= points; i++) {
        text_add(&times, "%s%d", i > 1 ? "," : "", i);
        text_add(&waiting, "%s%d", i > 1 ? "," : "", i == points / 3 ? 98765 : i % 7);
    }
    return text_format(arena,
                       "{\"policy\": \"p\", \"timeline\": {\"interval_s\": 1, \"time_s\": [%s], "
                       "\"peak_waiting\": [%s], \"active_blocks\": [%s]}}",
                       times.bytes, waiting.bytes, waiting.bytes);
}

static void thinning_keeps_the_peak(void **state)
{
    const char *page = page_of_runs(*state, long_run(*state, 30000));
    assert_contains(page, "|98,765|");
    assert_true(strlen(page) < 100000);
}

static void the_page_stays_under_2_mb_and_says_what_it_left_out(void **state)
{
    Text runs = {.arena = *state};
    const char *run = long_run(*state, 400);
    for (int i = 0; i < 150; i++) {
        text_add(&runs, "%s%s", i > 0 ? "," : "", run);
    }
    const char *page = page_of_runs(*state, runs.bytes);
    assert_in_range(strlen(page), 1000000, 2000000);
    assert_contains(page, "left out to keep this page small");
    assert_contains(page, "To reproduce it");
}

static void several_results_share_a_page(void **state)
{
    const char *size = temporary_path(*state, "size.json");
    const char *cache = temporary_path(*state, "cache.json");
    command_json(*state, "size --model llama-3.1-8b --gpu h100-sxm --out %s", size);
    command_json(*state, "cache --preset chat --count 200 --out %s", cache);
    const char *contents =
        between(*state, page_of_results(*state, text_format(*state, "%s %s", size, cache)), "<nav>",
                "</nav>");
    assert_contains(contents, "llama-3.1-8b fits on 1 x h100-sxm");
    assert_contains(contents, "LRU needs");
}

static void what_is_no_result_is_refused_and_nothing_is_written(void **state)
{
    const char *page = temporary_path(*state, "page.html");
    const char *list =
        temporary_file(*state, "list.json", "{\"schema\": 1, \"command\": \"list gpus\"}");
    command_refused(*state, "not the result of a study", "report %s --out %s", list, page);
    command_refused(*state, "not a kvsim result", "report " T4 " --out %s", page);
    command_refused(*state, "--out report.html", "report %s", list);
    command_refused(*state, "would replace", "report %s --out %s", list, list);
    command_refused(*state, "cannot share standard output", "run " SMALL " --html - --json");
    command_refused(*state, "missing.csv", "trace stats missing.csv --html %s", page);
    assert_int_equal(access(page, F_OK), -1);
}

static void a_search_does_not_draw_replays_that_are_fast_by_refusing(void **state)
{
    const char *result = temporary_file(
        *state, "search.json",
        "{\"schema\": 1, \"command\": \"capacity\", \"find\": \"replicas\", \"objectives\": "
        "[{\"path\": \"ttft_s.p95\", \"limit\": 2}], \"answers\": [{\"policy\": \"a\", \"points\": "
        "["
        "{\"value\": 1, \"figures\": [1.11], \"rejected_share\": 0.6},"
        "{\"value\": 2, \"figures\": [3.33], \"rejected_share\": 0.001}]}]}");
    const char *chart = between(*state, page_of_results(*state, result), "<figure", "</figure>");
    assert_contains(chart, "3.33 s");
    assert_null(strstr(chart, "1.11 s"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_study_has_its_chart_and_a_command_that_reproduces_it),
        ARENA_TEST(html_gives_the_page_that_report_makes_of_the_result),
        ARENA_TEST(the_page_leads_with_the_best_policy_that_serves_everyone),
        ARENA_TEST(overload_comes_before_any_gain),
        ARENA_TEST(a_missed_slo_leads_only_if_every_policy_misses_it),
        ARENA_TEST(names_stay_text),
        ARENA_TEST(thinning_keeps_the_peak),
        ARENA_TEST(the_page_stays_under_2_mb_and_says_what_it_left_out),
        ARENA_TEST(several_results_share_a_page),
        ARENA_TEST(what_is_no_result_is_refused_and_nothing_is_written),
        ARENA_TEST(a_search_does_not_draw_replays_that_are_fast_by_refusing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
