#include "tests/support/command.h"

#include <string.h>

#include "sim/base/text.h"

/* Two requests of 6 + 9 tokens outgrow six blocks of 4 at 7 s, and the later one is preempted. It
 * resumes at 9 s on 8 of its own tokens. One more request comes a day later. */
static const char *crowded(Arena *arena)
{
    const char *trace = temporary_file(
        arena, "t.csv", "arrival_s,prompt_tokens,output_tokens\n0,6,9\n0,6,9\n86400,2,1\n");
    return text_format(arena,
                       "run --trace %s --step-time 1 --kv-blocks 6 --block-size 4 --policy lru "
                       "--no-async-scheduling",
                       trace);
}

static double total(const cJSON *run, const char *path, bool greatest)
{
    double total = 0;
    const cJSON *values = json_at(run, path);
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, values) {
        total = !greatest                    ? total + value->valuedouble
                : value->valuedouble > total ? value->valuedouble
                                             : total;
    }
    return total;
}

static void a_brief_preemption_survives_in_the_timeline_of_a_long_quiet_run(void **state)
{
    const cJSON *run = json_at(command_json(*state, "%s", crowded(*state)), "runs")->child;
    assert_true(json_number_at(run, "block_utilization.mean", 1) < 0.001);
    assert_in_range(cJSON_GetArraySize(json_at(run, "timeline.time_s")), 100, 200);
    assert_near(total(run, "timeline.preemptions", false), 1, 0);
    assert_near(total(run, "timeline.peak_active_blocks", true), 6, 0);
    assert_near(total(run, "timeline.output_tokens", false), 19, 0);
    assert_near(total(run, "curves.latency_s", true), 11, 11 * 0.005);
    assert_null(json_at(run, "timeline.forecast_blocks"));
}

static void timeline_file_has_a_row_for_each_busy_interval(void **state)
{
    const char *path = temporary_path(*state, "timeline.csv");
    command_json(*state, "%s --timeline %s --timeline-interval 4s", crowded(*state), path);
    const char *csv = read_whole_file(*state, path);
    assert_contains(csv, "policy,time_s,replicas,pool_blocks,active_blocks,reserved_blocks,");
    /* At 8 s the first request holds 4 blocks, and the victim's other 2 are cached. Its 13 tokens
     * would need 4. Since 4 s there have been 1 preemption, 1 eviction and 7 tokens. */
    assert_contains(csv, "\nlru,8,1,6,4,0,2,0,1,1,8,,6,1,1,1,0,7\n");
    assert_true(strlen(csv) < 1000);
}

static void perfetto_file_is_json_with_matched_slices(void **state)
{
    const char *path = temporary_path(*state, "trace.json");
    command_json(*state, "%s --perfetto %s", crowded(*state), path);
    const char *text = read_whole_file(*state, path);
    KvsimError error;
    cJSON *document = NULL;
    assert_ok(json_parse(*state, path, text, strlen(text), &document, &error), &error);
    int phases[128] = {0};
    const cJSON *events = json_at(document, "traceEvents");
    const cJSON *event = NULL;
    cJSON_ArrayForEach (event, events) {
        const char phase = json_string_at(event, "ph", "?")[0];
        phases[(int)phase]++;
        if (phase == 'i') {
            assert_near(json_number_at(event, "ts", 0), 7e6, 0);
            assert_near(json_number_at(event, "args.id", 0), 1, 0);
        }
    }
    assert_int_equal(phases['b'], 3 * 4);
    assert_int_equal(phases['e'], 3 * 4);
    assert_int_equal(phases['i'], 1);
    assert_true(phases['C'] > 0);
}

static void explain_tells_the_wait_the_hit_and_the_preemption(void **state)
{
    const Ran ran = command_run(*state, "%s --explain 1", crowded(*state));
    assert_contains(ran.out, "7.000 s   was preempted with 12 tokens computed: request 0 needed 1");
    assert_contains(ran.out, "9.000 s   had waited 2.00 s for KV blocks");
    assert_contains(ran.out, "9.000 s   resumed, with 8 tokens found in the cache");
    assert_contains(ran.out, "11.000 s   ended as completed");
    command_refused(*state, "no request with id 3", "%s --explain 3", crowded(*state));
}

static void closer_looks_change_no_result(void **state)
{
    const char *command = crowded(*state);
    const Ran plain = command_run(*state, "%s --json", command);
    const Ran watched = command_run(*state, "%s --json --timeline /dev/null --perfetto %s", command,
                                    temporary_path(*state, "trace.json"));
    assert_non_null(plain.json);
    assert_string_equal(plain.out, watched.out);
    command_refused(*state, "--timeline-interval", "%s --timeline-interval 1s", command);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_brief_preemption_survives_in_the_timeline_of_a_long_quiet_run),
        ARENA_TEST(timeline_file_has_a_row_for_each_busy_interval),
        ARENA_TEST(perfetto_file_is_json_with_matched_slices),
        ARENA_TEST(explain_tells_the_wait_the_hit_and_the_preemption),
        ARENA_TEST(closer_looks_change_no_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
