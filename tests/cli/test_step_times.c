/* Where a result's step times come from, the client's TTFT, and calibration of larger deployments.
 */
#include <string.h>

#include "sim/base/text.h"
#include "tests/support/command.h"

#define LOOP "--policy lru --prompt-tokens 500 --output-tokens 20 --count 8 "
#define SERVER "--model llama-3.1-8b --gpu l40s " LOOP
#define MEASURED                                                                                   \
    "--model llama-3.3-70b --quantization fp8 --kv-cache-dtype fp8 --gpu h200 --clients 2 " LOOP
#define EXPERTS                                                                                    \
    "--model qwen3-30b-a3b --gpu h100-sxm --data-parallel-size 2 --enable-expert-parallel " LOOP
#define TOY "--kv-blocks 500 --step-time 1 --no-async-scheduling --clients 1 " LOOP

static double of_run(const cJSON *result, const char *path)
{
    return figure_at(first_run(result), path);
}

static const char *source_of(const cJSON *result)
{
    return json_string_at(result, "setup.step_time.source", "");
}

static void a_client_waits_for_the_front_end_too(void **state)
{
    const cJSON *plain = command_json(*state, "run " TOY);
    const cJSON *fronted = command_json(*state, "run " TOY "--front-end-time 250ms");
    assert_near(of_run(plain, "client_ttft_s.p95"), 1, 1e-9);
    assert_near(of_run(fronted, "client_ttft_s.p95"), 1.25, 1e-9);
    assert_near(of_run(fronted, "ttft_s.p95"), 1, 1e-9);

    assert_contains(command_run(*state, "run " TOY "--front-end-time 250ms").out,
                    "at the client, p95");
    assert_null(strstr(command_run(*state, "run " TOY).out, "at the client"));

    const cJSON *estimated = command_json(*state, "run " SERVER "--clients 1");
    assert_in_range(
        1e3 * (of_run(estimated, "client_ttft_s.mean") - of_run(estimated, "ttft_s.mean")), 1, 100);
}

static void an_slo_judges_the_ttft_that_it_names(void **state)
{
    const Ran engine =
        command_run(*state, "run " TOY "--front-end-time 250ms --slo 'ttft_s.p95<=1.1' --json");
    const Ran client = command_run(
        *state, "run " TOY "--front-end-time 250ms --slo 'client_ttft_s.p95<=1.1' --json");

    assert_true(of_run(engine.json, "goodput_per_s") > 0);
    assert_non_null(strstr(json_print(*state, client.json, false), "client_ttft_s.p95<=1.1"));
    assert_near(of_run(client.json, "goodput_per_s"), 0, 0);
}

static void a_datasheet_result_mentions_the_measured_profile_that_applies(void **state)
{
    const cJSON *datasheet = command_json(*state, "run " MEASURED "-tp 4");
    const cJSON *measured = command_json(*state, "run " MEASURED "-tp 4 --profile measured");
    assert_contains(json_string_at(datasheet, "setup.step_time.label", ""), "--profile measured");
    assert_string_equal(source_of(measured), "calibrated");
    assert_contains(json_string_at(measured, "setup.step_time.measured.source", ""), "Inference");
    assert_contains(json_string_at(measured, "setup.step_time.measured.engine_version", ""),
                    "0.10");
    assert_true(figure_at(measured, "setup.step_time.error") <
                figure_at(datasheet, "setup.step_time.error"));
    assert_true(of_run(measured, "tpot_s.mean") != of_run(datasheet, "tpot_s.mean"));

    const cJSON *other = command_json(*state, "run " SERVER "--clients 1");
    assert_null(strstr(json_string_at(other, "setup.step_time.label", ""), "--profile"));
}

static void a_measured_profile_is_rescaled_or_refused_for_what_was_not_measured(void **state)
{
    assert_string_equal(
        source_of(command_json(*state, "run " MEASURED "-tp 2 -pp 2 --profile measured")),
        "rescaled");
    command_refused(*state, "The nearest are llama-3.1-8b on",
                    "run " SERVER "--clients 1 --profile measured");
}

static void assert_warns(Arena *arena, const char *option, const char *command)
{
    const Ran ran = command_run(arena, "%s", command);
    assert_int_equal(ran.status, 0);
    assert_contains(ran.err, text_format(arena, "%s has no effect", option));
}

static void options_that_can_have_no_effect_get_a_warning(void **state)
{
    assert_warns(*state, "--enforce-eager", "run " TOY "--enforce-eager");
    assert_warns(*state, "--max-cudagraph-capture-size",
                 "run " SERVER "--clients 1 --enforce-eager --max-cudagraph-capture-size 8");
    assert_warns(*state, "--enable-dbo", "run " SERVER "--clients 1 --enable-dbo");
    assert_warns(*state, "--enforce-eager",
                 "run scenarios/examples/t4-long-context.json --enforce-eager");
}

/* What a server shows whose steps take 1.3 times the estimate, behind a front end of 120 ms. */
static const char *observed(Arena *arena, const char *deployment)
{
    Text points = {.arena = arena};
    for (int clients = 1; clients <= 8; clients *= 8) {
        const cJSON *result =
            command_json(arena, "run %s --clients %d --step-time-scale 1.3 --front-end-time 120ms",
                         deployment, clients);
        text_add(&points,
                 "--observed clients=%d,tpot_s.mean=%g,ttft_s.mean=%g,client_ttft_s.mean=%g ",
                 clients, of_run(result, "tpot_s.mean"), of_run(result, "ttft_s.mean"),
                 of_run(result, "client_ttft_s.mean"));
    }
    return text_string(&points);
}

static const cJSON *assert_calibrates(Arena *arena, const char *deployment)
{
    const char *profile = temporary_path(arena, "profile.json");
    const cJSON *fit = command_json(arena, "calibrate %s %s --out %s", deployment,
                                    observed(arena, deployment), profile);
    const cJSON *truth = command_json(
        arena, "run %s --clients 4 --step-time-scale 1.3 --front-end-time 120ms", deployment);
    const cJSON *replay =
        command_json(arena, "run %s --clients 4 --profile %s", deployment, profile);
    assert_string_equal(source_of(replay), "calibrated");
    assert_near(of_run(replay, "tpot_s.mean") / of_run(truth, "tpot_s.mean"), 1, 0.04);
    assert_near(of_run(replay, "client_ttft_s.mean") - of_run(replay, "ttft_s.mean"), 0.12, 0.01);
    return fit;
}

static void calibration_fits_data_parallel_ranks_and_the_front_end(void **state)
{
    const cJSON *fit = assert_calibrates(*state, EXPERTS);
    assert_near(figure_at(fit, "profile.data_parallel_size"), 2, 0);
    command_refused(*state, "schema 1",
                    "run " EXPERTS "--gpu t4 --kv-blocks 999 --clients 1 --profile "
                    "scenarios/examples/profiles/t4-long-context.json");
}

static void calibration_fits_both_sides_of_a_disaggregated_fleet(void **state)
{
    const cJSON *fit =
        assert_calibrates(*state, "--model llama-3.1-8b --gpu h100-sxm --prefill-replicas 1 "
                                  "--prefill tensor-parallel-size=2 " LOOP);
    assert_near(figure_at(fit, "profile.tensor_parallel_size"), 1, 0);
    assert_near(figure_at(fit, "profile.prefill.tensor_parallel_size"), 2, 0);
    command_refused(
        *state, "only some",
        "calibrate " SERVER
        "--clients 1 --observed tpot_s.mean=20ms --observed prefill-replicas=1,tpot_s.mean=20ms");
}

/* Otherwise each rank stalls the rest with prefills of its own. */
static void tensorrt_ranks_prefill_together_unless_told_otherwise(void **state)
{
    const char *run =
        "run --model qwen3-30b-a3b --gpu h200 --engine trtllm --data-parallel-size 4 "
        "--enable-expert-parallel --policy lru "
        "--clients 32 --count 128 --workload '{\"prompt_tokens\": 4000, \"output_tokens\": "
        "{\"distribution\": \"uniform\", \"min\": 100, \"max\": 400}}'";
    const cJSON *together = command_json(*state, "%s", run);
    const cJSON *apart = command_json(*state, "%s --prefill-schedule-interval 1", run);
    assert_true(of_run(together, "tpot_s.mean") < 0.9 * of_run(apart, "tpot_s.mean"));
    assert_contains(json_print(*state, json_at(together, "notes"), false), "enable_balance");
}

/* SGLang reserves 1.5 MiB for each token of a chunk, which at this size is more than the GPU has.
 */
static void a_replay_goes_on_where_sglangs_default_share_leaves_no_memory(void **state)
{
    const char *server =
        "--model llama-3.1-8b --gpu h100-sxm --engine sglang --max-num-batched-tokens 65536";
    const Ran ran = command_run(*state, "run %s --clients 1 " LOOP, server);
    assert_int_equal(ran.status, 0);
    assert_contains(ran.err, "SGLang would refuse to start");
    assert_true(cJSON_IsFalse(json_at(command_run(*state, "size %s --json", server).json, "fits")));
    command_refused(*state, "does not fit", "run %s --gpu-memory-utilization 0.1 --clients 1 " LOOP,
                    server);

    const Ran decoder = command_run(
        *state,
        "run %s --prefill-replicas 1 --prefill max-num-batched-tokens=8192 --clients 1 " LOOP,
        server);
    assert_int_equal(decoder.status, 0);
    assert_null(strstr(decoder.err, "refuse to start"));
}

/* A cold start triples one TTFT, and says nothing of the server's steps. */
static void one_wild_ttft_does_not_bend_a_calibration(void **state)
{
    Text points = {.arena = *state};
    for (int clients = 1; clients <= 16; clients *= 4) {
        const cJSON *result =
            command_json(*state, "run " SERVER "--clients %d --step-time-scale 1.2", clients);
        text_add(&points, "--observed clients=%d,tpot_s.mean=%g,client_ttft_s.mean=%g ", clients,
                 of_run(result, "tpot_s.mean"),
                 (clients == 16 ? 3 : 1) * of_run(result, "client_ttft_s.mean"));
    }
    const char *profile = temporary_path(*state, "profile.json");
    command_json(*state, "calibrate " SERVER "%s --out %s", text_string(&points), profile);
    const cJSON *replay = command_json(*state, "run " SERVER "--clients 8 --profile %s", profile);
    const cJSON *truth = command_json(*state, "run " SERVER "--clients 8 --step-time-scale 1.2");
    assert_near(of_run(replay, "tpot_s.mean") / of_run(truth, "tpot_s.mean"), 1, 0.02);
    assert_near(of_run(replay, "client_ttft_s.mean") / of_run(truth, "client_ttft_s.mean"), 1, 0.1);
    /* Three points say only so much of other loads, however well they are matched. */
    assert_true(figure_at(replay, "setup.step_time.error") > 0.05);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_client_waits_for_the_front_end_too),
        ARENA_TEST(an_slo_judges_the_ttft_that_it_names),
        ARENA_TEST(a_datasheet_result_mentions_the_measured_profile_that_applies),
        ARENA_TEST(a_measured_profile_is_rescaled_or_refused_for_what_was_not_measured),
        ARENA_TEST(options_that_can_have_no_effect_get_a_warning),
        ARENA_TEST(tensorrt_ranks_prefill_together_unless_told_otherwise),
        ARENA_TEST(a_replay_goes_on_where_sglangs_default_share_leaves_no_memory),
        ARENA_TEST(one_wild_ttft_does_not_bend_a_calibration),
        ARENA_TEST(calibration_fits_data_parallel_ranks_and_the_front_end),
        ARENA_TEST(calibration_fits_both_sides_of_a_disaggregated_fleet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
