/* A replay stands in for a server. From two scrapes of it alone, import and calibrate should give a
 * scenario that behaves as it does. */
#include <string.h>

#include "sim/base/text.h"
#include "tests/support/command.h"
#include "tests/support/scrapes.h"

#define SERVER                                                                                     \
    "--model llama-3.1-8b --gpu l40s --max-model-len 16384 --num-gpu-blocks-override 11000 "       \
    "--step-time-scale 1.25 --policy lru --preset chat --rate 5 --count 4000"
#define TWICE_THE_LOAD "--rate-scale 2 --slo 'tpot_s.p95<=50ms' --slo 'ttft_s.p95<=1'"

static void two_scrapes_give_back_the_traffic_the_step_times_and_the_fleet(void **state)
{
    Arena *arena = *state;
    const char *rows = temporary_path(arena, "requests.csv");
    const char *scenario = temporary_path(arena, "server.json");
    const char *profile = temporary_path(arena, "profile.json");
    const cJSON *truth = first_run(command_json(arena, "run " SERVER " --requests %s", rows));
    ScrapeOf of = {"meta-llama/Llama-3.1-8B-Instruct", 11000, 0, 60, true};
    const char *before =
        temporary_file(arena, "a.prom", scrape_of_replay(arena, read_whole_file(arena, rows), of));
    of.time_s = 760;
    const char *after =
        temporary_file(arena, "b.prom", scrape_of_replay(arena, read_whole_file(arena, rows), of));

    command_json(arena, "import %s %s --gpu l40s --max-model-len 16384 --out %s", after, before,
                 scenario);
    const cJSON *calibrated =
        command_json(arena, "calibrate %s --count 1500 --out %s", scenario, profile);
    assert_null(strstr(json_print(arena, json_at(calibrated, "warnings"), false), "fit is poor"));
    const cJSON *run =
        first_run(command_json(arena, "run %s --profile %s --policy lru", scenario, profile));
    const double requests = figure_at(run, "requests.completed");
    assert_near(figure_at(run, "kv_blocks"), 10999, 0);
    assert_near(requests / figure_at(run, "duration_s") / 5, 1, 0.05);
    assert_near(figure_at(run, "prompt_tokens") / requests /
                    (figure_at(truth, "prompt_tokens") / 4000),
                1, 0.05);
    assert_near(figure_at(run, "output_tokens") / requests /
                    (figure_at(truth, "output_tokens") / 4000),
                1, 0.05);
    assert_near(figure_at(run, "prefix_hit_rate"), figure_at(truth, "prefix_hit_rate"), 0.05);
    assert_near(figure_at(run, "tpot_s.mean") / figure_at(truth, "tpot_s.mean"), 1, 0.05);

    const cJSON *needed = command_json(arena, "capacity " SERVER " " TWICE_THE_LOAD);
    const cJSON *found =
        command_json(arena, "capacity %s --count 4000 --profile %s --policy lru " TWICE_THE_LOAD,
                     scenario, profile);
    assert_true(figure_at(item_at(needed, "answers", 0), "value") > 1);
    assert_near(figure_at(item_at(found, "answers", 0), "value"),
                figure_at(item_at(needed, "answers", 0), "value"), 1);

    const Ran validated = command_run(arena, "validate %s --profile %s --json", scenario, profile);
    assert_near(figure_at(validated.json, "server.figures.prefix_hit_rate.simulated"),
                figure_at(validated.json, "server.figures.prefix_hit_rate.observed"), 0.05);
    double shares_apart = 0;
    const cJSON *bucket = NULL;
    cJSON_ArrayForEach (bucket, json_at(validated.json, "server.histograms.latency_s.buckets")) {
        shares_apart += fabs(figure_at(bucket, "observed") - figure_at(bucket, "simulated")) / 2;
    }
    assert_true(shares_apart > 0 && shares_apart < 0.15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(two_scrapes_give_back_the_traffic_the_step_times_and_the_fleet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
