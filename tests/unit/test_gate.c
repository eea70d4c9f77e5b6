/* The gate's verdicts on small results that are written out here. */
#include <math.h>
#include <string.h>

#include "analysis/common/interval.h"
#include "analysis/studies/compare/compare.h"
#include "analysis/studies/compare/report.h"
#include "scenarios/parse/words.h"
#include "tests/support/testing.h"

#define P95(seconds) "'ttft_s':{'p95':" #seconds "}"

typedef struct {
    const cJSON *result; /* NULL if the results were refused */
    KvsimError error;
} GateOutcome;

/* JSON with ' for ". */
static StoredResult stored(Arena *arena, const char *text)
{
    char *json = text_copy(arena, text, strlen(text));
    for (char *quote = strchr(json, '\''); quote != NULL; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    cJSON *document = NULL;
    KvsimError error;
    assert_ok(json_parse(arena, "test", json, strlen(json), &document, &error), &error);
    return (StoredResult){"test.json", document};
}

/* `option` is NAME=VALUE, or NULL. */
static GateOutcome judge(Arena *arena, const char *base, const char *candidate, const char *option)
{
    GateOutcome outcome = {0};
    Scenario *options = scenario_create(arena, "compare");
    if (option != NULL) {
        const size_t length = strcspn(option, "=");
        assert_true(scenario_set(options, text_copy(arena, option, length), option + length + 1,
                                 &outcome.error));
    }
    const StoredResult sides[] = {stored(arena, base), stored(arena, candidate)};
    cJSON *result = NULL;
    if (compare_results(arena, options, &sides[0], &sides[1], &result, &outcome.error)) {
        outcome.result = result;
    }
    return outcome;
}

static const char *run_with(Arena *arena, const char *figures)
{
    return text_format(arena, "{'runs':[{'policy':'lru',%s}]}", figures);
}

static const cJSON *first_check(GateOutcome outcome)
{
    assert_ok(outcome.result != NULL, &outcome.error);
    const cJSON *comparison = cJSON_GetArrayItem(json_at(outcome.result, "comparisons"), 0);
    return cJSON_GetArrayItem(json_at(comparison, "checks"), 0);
}

static void verdicts_follow_direction_and_tolerance(void **state)
{
    static const char *const cases[][4] = {
        {P95(1), P95(1.05), NULL, "ok"},
        {P95(1), P95(1.051), NULL, "regressed"},
        {P95(1), P95(0.9), NULL, "improved"},
        {P95(0.001), P95(0.0019), NULL, "ok"}, /* within the default's millisecond */
        {P95(0.001), P95(0.0019), "tolerance=ttft_s.p95=5%", "regressed"},
        {P95(1), P95(1.2), "tolerance=ttft_s.p95=20%", "ok"},
        {P95(1), P95(1.2), "tolerance=ttft_s.p95=200ms", "ok"},
        {P95(1), P95(1.2), "tolerance=ttft_s.p95=0.19", "regressed"},
        {P95(1), P95(1.2), "tolerance=ttft_s.p95=200ms,ttft_s.p95=1%", "ok"},
        {P95(1), P95(1.2), "tolerance=ttft_s=25%", "ok"},
        {P95(1), P95(1.2), "tolerance=ttft_s.p95=1%,ttft_s=25%,all=50%", "regressed"},
        {P95(1), P95(1.001), "tolerance=all=0", "regressed"},
        {P95(1), P95(null), NULL, "missing"},
        {"'ttft_s':{'max':1}", "'ttft_s':{'max':2}", "tolerance=ttft_s.max=5%", "regressed"},
        {"'prefix_hit_rate':0.5", "'prefix_hit_rate':0.45", NULL, "regressed"},
        {"'prefix_hit_rate':0.5", "'prefix_hit_rate':0.55", NULL, "improved"},
        {"'prefix_hit_rate':0.5", "'prefix_hit_rate':0.45", "tolerance=prefix_hit_rate=0.05", "ok"},
        {"'output_tokens_per_s':100", "'output_tokens_per_s':97", NULL, "regressed"},
        {"'preemptions':0", "'preemptions':5", NULL, "ok"},
        {"'preemptions':0", "'preemptions':6", NULL, "regressed"},
        {"'requests':{'rejected':900}", "'requests':{'rejected':901}", "tolerance=50%",
         "regressed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const GateOutcome outcome = judge(*state, run_with(*state, cases[i][0]),
                                          run_with(*state, cases[i][1]), cases[i][2]);
        const char *verdict = json_string_at(first_check(outcome), "verdict", "");
        if (strcmp(verdict, cases[i][3]) != 0) {
            fail_msg("case %zu is %s", i, verdict);
        }
        assert_int_equal(cJSON_IsFalse(json_at(outcome.result, "passed")),
                         words_include("regressed missing", ' ', verdict));
    }
}

static void what_cannot_be_judged_is_refused(void **state)
{
    static const char *const cases[][3] = {
        {P95(1), "tolerance=ttft_s.p59=5%", "did you mean"},
        {P95(1), "tolerance=gpu_busy=5%", "no metric"},
        {P95(1), "tolerance=ttft_s.p95=-5%", "negative"},
        {P95(1), "tolerance=all=3", "percentage"},
        {P95(1), "tolerance=prefix_hit_rate=2", "from 0 to 1"},
        {P95(1), "tolerance=ttft_s.p95", "write it as"},
        {P95(1), "tolerance=all=off", "no gated figure"},
        {P95(1), "base-policy=fifo", "no policy 'fifo'"},
        {P95('1'), NULL, "ttft_s.p95 must be a number"},
        {P95(1e999), NULL, "ttft_s.p95 must be a number"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *run = run_with(*state, cases[i][0]);
        const GateOutcome outcome = judge(*state, run, run, cases[i][1]);
        assert_null(outcome.result);
        assert_contains(outcome.error.message, cases[i][2]);
    }
    assert_contains(judge(*state, "{'runs':[]}", "{'runs':[]}", NULL).error.message, "no policy");
}

/* The sample's deviation is 1, and tables give t = 4.303 at 2 degrees of freedom. */
static void an_interval_follows_students_t(void **state)
{
    (void)state;
    const Interval interval = interval_of((const double[]){1, 2, 3}, 3, 0.95);
    assert_near(interval.mean, 2, 1e-12);
    assert_near(interval.high, 2 + 4.303 / sqrt(3), 1e-3);
    assert_near(interval.low, 2 - 4.303 / sqrt(3), 1e-3);
}

static const char *repeated(Arena *arena, const char *values)
{
    return text_format(arena,
                       "{'repeats':{'count':4},'runs':[{'policy':'lru'," P95(
                           1) ","
                              "'intervals':{'ttft_s':{'p95':{'values':[%s]}}}}]}",
                       values);
}

/* The seeds differ eightfold, which would hide either change from a test without pairs. */
static void pairs_tell_noise_from_change(void **state)
{
    const char *base = repeated(*state, "1,2,4,8");
    const GateOutcome steady = judge(*state, base, repeated(*state, "1.4,2.5,4.5,8.6"), NULL);
    const GateOutcome erratic = judge(*state, base, repeated(*state, "3,1,6,7"), NULL);
    assert_near(json_number_at(first_check(steady), "change", NAN), 0.5, 1e-9);
    assert_near(json_number_at(first_check(erratic), "change", NAN), 0.5, 1e-9);
    assert_string_equal(json_string_at(first_check(steady), "verdict", ""), "regressed");
    assert_string_equal(json_string_at(first_check(erratic), "verdict", ""), "noise");
    assert_true(cJSON_IsTrue(json_at(erratic.result, "passed")));
    assert_contains(json_string_at(erratic.result, "summary", ""), "higher --repeat");
    assert_contains(judge(*state, base, repeated(*state, "1,2"), NULL).error.message,
                    "each repeat");
}

static const char *configured(Arena *arena, const char *keys)
{
    return text_format(arena, "{%s,'runs':[{'policy':'lru'," P95(1) "}]}", keys);
}

static void results_match_by_content_and_not_by_path(void **state)
{
    static const char *const cases[][3] = {
        {"'config':{'trace':'/a/t'},'trace':{'checksum':'1'}",
         "'config':{'trace':'/b/t'},'trace':{'checksum':'1'}", NULL},
        {"'config':{'trace':'/a/t'},'trace':{'checksum':'1'}",
         "'config':{'trace':'/a/t'},'trace':{'checksum':'2'}", "--allow-different trace"},
        {"'config':{'profile':'/a/p'},'files':{'profile':'1'}",
         "'config':{'profile':'/b/p'},'files':{'profile':'1'}", NULL},
        {"'config':{'profile':'/a/p'},'files':{'profile':'1'}",
         "'config':{'profile':'/a/p'},'files':{'profile':'2'}", "--allow-different settings"},
        {"'config':{}", "'config':{'block_size':16}", NULL}, /* an option newer than the base */
        {"'config':{}", "'config':{'block_size':32}", "block_size 16, then 32"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *base = configured(*state, cases[i][0]);
        const char *candidate = configured(*state, cases[i][1]);
        const GateOutcome outcome = judge(*state, base, candidate, NULL);
        assert_int_equal(outcome.result == NULL, cases[i][2] != NULL);
        assert_contains(outcome.error.message, cases[i][2] != NULL ? cases[i][2] : "");
        assert_non_null(judge(*state, base, candidate, "allow-different=trace,settings").result);
    }
}

static void a_changed_plugin_is_judged_and_named(void **state)
{
    const GateOutcome outcome =
        judge(*state, configured(*state, "'plugins':[{'file':'mine.so','checksum':'1a'}]"),
              configured(*state, "'plugins':[{'file':'mine.so','checksum':'2b'}]"), NULL);
    assert_non_null(outcome.result);
    assert_contains(json_print(*state, json_at(outcome.result, "notes"), false),
                    "mine.so 1a, then mine.so 2b");
}

static void names_stay_text_in_markdown_and_xml(void **state)
{
    const char *base = "{'runs':[{'policy':'<b>&|[x](y)`@me\\n\\u0001\\uffff\xff'}]}";
    const cJSON *result = judge(*state, base, "{'runs':[]}", NULL).result;
    assert_non_null(result);
    assert_contains(compare_markdown(*state, result),
                    "| &lt;b&gt;&amp;\\|\\[x\\](y)\\`@&#8203;me\\\\x0a\\\\x01");
    const char *xml = compare_junit(*state, result);
    assert_contains(xml, "classname=\"&lt;b&gt;&amp;|[x](y)`@me\\x0a\\x01&#xFFFD;\\xff\"");
    assert_contains(xml, "tests=\"1\" failures=\"1\"");
    assert_null(strstr(xml, "<b>"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(verdicts_follow_direction_and_tolerance),
        ARENA_TEST(what_cannot_be_judged_is_refused),
        ARENA_TEST(an_interval_follows_students_t),
        ARENA_TEST(pairs_tell_noise_from_change),
        ARENA_TEST(results_match_by_content_and_not_by_path),
        ARENA_TEST(a_changed_plugin_is_judged_and_named),
        ARENA_TEST(names_stay_text_in_markdown_and_xml),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
