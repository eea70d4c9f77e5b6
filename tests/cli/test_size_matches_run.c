/* `size` and `run` on the same seeded random deployments: they refuse the same ones for the same
 * reason, get the same pool, and hold as many requests. */
#include <string.h>

#include "models/catalogue.h"
#include "sim/base/numbers.h"
#include "sim/base/random.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

#define PICK(rng, choices) (choices)[gsl_rng_uniform_int(rng, COUNT_OF(choices))]

static const char *const ENGINES[] = {"vllm", "vllm", "vllm-0.19", "vllm-v0", "sglang", "trtllm"};

static const char *any_name(Arena *arena, gsl_rng *rng, Catalogue catalogue)
{
    const size_t index = gsl_rng_uniform_int(rng, catalogue_count(catalogue));
    return catalogue_entry(arena, catalogue, index).name;
}

static const char *any_deployment(Arena *arena, gsl_rng *rng)
{
    static const char *const splits[] = {"",
                                         "-tp 2",
                                         "-tp 4",
                                         "-tp 8",
                                         "-tp 8",
                                         "-tp 4 -pp 2",
                                         "-tp 2 -dp 4 -ep",
                                         "-tp 8 -dcp 2",
                                         "-tp 2 -dp 2 -pp 2"};
    static const char *const extras[] = {"",
                                         "",
                                         "--kv-cache-dtype fp8",
                                         "--quantization awq",
                                         "--max-num-seqs 16",
                                         "--gpu-memory-utilization 1",
                                         "--kv-cache-memory-bytes 30GiB",
                                         "--no-enable-chunked-prefill",
                                         "--no-enable-prefix-caching"};
    Text options = {.arena = arena};
    text_add(&options, "--model %s", any_name(arena, rng, CATALOGUE_LLMS));
    text_add(&options, " --gpu %s", any_name(arena, rng, CATALOGUE_GPUS));
    text_add(&options, " --engine %s", PICK(rng, ENGINES));
    text_add(&options, " %s", PICK(rng, splits));
    text_add(&options, " %s", PICK(rng, extras));
    return text_string(&options);
}

typedef enum {
    BAD_OPTIONS,
    REFUSED,
    STARTED,
    OUTCOME_COUNT
} StartOutcome;

/* `size --context` judges the length that `run` takes as --max-model-len. */
static StartOutcome compare_start_ups(Arena *arena, const char *options, int length)
{
    const Ran size = command_run(arena, "size %s %s --json", options,
                                 length > 0 ? text_format(arena, "--context %d", length) : "");
    const Ran run = command_run(
        arena,
        "run %s %s --prompt-tokens 40 --output-tokens 2 --clients 1 --count 1 --policy lru --json",
        options, length > 0 ? text_format(arena, "--max-model-len %d", length) : "");
    if (size.json == NULL) {
        assert_string_equal(run.err, size.err);
        return BAD_OPTIONS;
    }
    /* What the engine runs and a replay cannot, `size` has warned of. */
    if (run.json == NULL && strstr(run.err, "not model") != NULL) {
        assert_contains(size.out, "a replay needs");
        return BAD_OPTIONS;
    }
    const char *refusal = json_string_at(size.json, "refusal", NULL);
    if (refusal != NULL) {
        assert_false(cJSON_IsTrue(json_at(size.json, "fits")));
        assert_contains(text_format(arena, "%s%s", run.err, run.out),
                        figure_at(size.json, "kv_blocks") == 0 ? "does not fit on" : refusal);
        return REFUSED;
    }
    assert_string_equal(run.json != NULL ? "" : run.err, "");
    assert_null(strstr(run.out, "would refuse to start"));
    assert_near(figure_at(run.json, "setup.kv_blocks"), figure_at(size.json, "kv_blocks"), 0);
    assert_near(figure_at(run.json, "setup.kv_tokens"), figure_at(size.json, "kv_tokens"), 0);
    assert_near(figure_at(run.json, "setup.block_size"), figure_at(size.json, "block_size"), 0);
    assert_near(figure_at(first_run(run.json), "requests.completed"), 1, 0);
    return STARTED;
}

static void both_start_or_both_give_the_same_reason(void **state)
{
    static const int lengths[] = {0, 2048, 32768, 131072};
    gsl_rng *rng = random_stream(*state, 1, "deployments", 0);
    int outcomes[OUTCOME_COUNT] = {0};
    for (int trial = 0; trial < 50; trial++) {
        const char *options = any_deployment(*state, rng);
        const int length = PICK(rng, lengths);
        print_message("%s, length %d\n", options, length);
        outcomes[compare_start_ups(*state, options, length)]++;
    }
    assert_true(outcomes[BAD_OPTIONS] > 0 && outcomes[REFUSED] >= 10 && outcomes[STARTED] >= 10);
}

/* Outputs are long enough for every request to be admitted before the first one ends. */
static const cJSON *run_at_once(Arena *arena, const char *options, int context, double requests)
{
    return first_run(command_json(arena,
                                  "run %s --prompt-tokens %d --output-tokens 600 --clients %.0f "
                                  "--count %.0f --step-time 10ms --policy lru",
                                  options, context - 600, requests, requests));
}

static void a_replay_holds_the_requests_that_size_counts_and_few_more(void **state)
{
    static const char *const models[] = {"llama-3.1-8b",
                                         "gemma-3-27b",
                                         "gemma-4-31b",
                                         "gpt-oss-120b",
                                         "glm-5",
                                         "mimo-v2-flash",
                                         "qwen3-next-80b-a3b",
                                         "llama-4-scout-17b-16e",
                                         "qwen3.5-27b",
                                         "step-3.7-flash",
                                         "nemotron-3-nano-30b-a3b"};
    static const char *const engines[] = {"vllm", "vllm --no-async-scheduling", "vllm-0.19",
                                          "vllm-0.19 --enable-prefix-caching"};
    static const int contexts[] = {16384, 24576, 32768};
    gsl_rng *rng = random_stream(*state, 1, "demands", 0);
    for (size_t trial = 0; trial < COUNT_OF(models); trial++) {
        const int context = PICK(rng, contexts);
        const char *options = text_format(*state,
                                          "--model %s --max-model-len %d --max-num-seqs 64 "
                                          "--max-num-batched-tokens 8192 --engine %s",
                                          models[trial], context, PICK(rng, engines));
        const double bytes = figure_at(command_json(*state, "size %s --concurrency 24", options),
                                       "kv_bytes_within_windows");
        options = text_format(*state, "%s --kv-cache-memory-bytes %.0f", options, 1.5 * bytes);
        const double held = figure_at(command_json(*state, "size %s", options), "max_concurrency");
        print_message("%s: %.0f requests\n", options, held);
        const cJSON *full = run_at_once(*state, options, context, held);
        assert_near(figure_at(full, "peak_running"), held, 0);
        assert_near(figure_at(full, "preemptions"), 0, 0);
        const double more = ceil(1.3 * held);
        const cJSON *crowded = run_at_once(*state, options, context, more);
        assert_true(figure_at(crowded, "peak_running") < more ||
                    figure_at(crowded, "preemptions") > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(both_start_or_both_give_the_same_reason),
        ARENA_TEST(a_replay_holds_the_requests_that_size_counts_and_few_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
