/* What must hold of every study, on small random traffic: a search agrees with trying every value,
 * the shape of the file changes no verdict, and advice does what it says when it is followed. */
#include <gsl/gsl_randist.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/random.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

#define ENGINE "--step-time 20ms --kv-bytes-per-token 100000 --policy lru --jobs 1 "

enum {
    CASES = 6,
    REQUESTS = 400,
    DOCUMENTS = 30,
    MAX_VALUE = 24
};

typedef enum {
    AS_RECORDED,
    ROW_A_DAY_LATE,
    ROW_A_DAY_EARLY,
    GAP_HALFWAY,
    SHIFTED,
    PROBES_ALL_NIGHT,
    SHAPE_COUNT
} Shape;

static int between(gsl_rng *random, int min, int max)
{
    return min + (int)gsl_rng_uniform_int(random, (unsigned long)(max - min) + 1);
}

static const char *one_of(gsl_rng *random, const char *const *choices, size_t count)
{
    return choices[gsl_rng_uniform_int(random, count)];
}

/* Questions of about 1 s each, on documents of about 20 blocks, ten or so a second. */
static const char *traffic(Arena *arena, uint64_t seed, Shape shape)
{
    gsl_rng *random = random_stream(arena, seed, "traffic", 0);
    const double gap_s = 1.0 / between(random, 6, 14);
    Text text = {.arena = arena};
    text_add(&text, "arrival_s,prompt_tokens,output_tokens,prefix_id,prefix_tokens\n%s",
             shape == ROW_A_DAY_EARLY ? "0,5,1,,\n" : "");
    double time_s = shape == ROW_A_DAY_EARLY || shape == SHIFTED ? 86400 : 0;
    for (int i = 0; i < REQUESTS; i++) {
        const int document = between(random, 1, DOCUMENTS);
        const int prompt_tokens = 160 + 10 * document + between(random, 1, 60);
        text_add(&text, "%.6f,%d,%d,%d,%d\n", time_s, prompt_tokens, between(random, 30, 70),
                 document, 160 + 10 * document);
        time_s += gsl_ran_exponential(random, gap_s);
        time_s += shape == GAP_HALFWAY && i == REQUESTS / 2 ? 40000 : 0;
    }
    const int probes = shape == PROBES_ALL_NIGHT ? 12 : shape == ROW_A_DAY_LATE;
    for (int i = 1; i <= probes; i++) {
        text_add(&text, "%.6f,5,1,,\n", time_s + 86400.0 * i / probes);
    }
    return temporary_file(arena, "traffic.csv", text.bytes);
}

static const cJSON *study(Arena *arena, const char *command, const char *trace, const char *options)
{
    const Ran ran =
        command_run(arena, "%s --trace %s " ENGINE "%s --json", command, trace, options);
    if (ran.json == NULL) {
        fail_msg("%s %s: %s", command, options, ran.err);
    }
    return ran.json;
}

/* 0 if there is none. */
static double answer_of(const cJSON *result)
{
    return json_number_at(item_at(result, "answers", 0), "value", 0);
}

/* ---- Searches ---- */

static bool serves_well(const cJSON *run)
{
    bool good = figure_at(run, "requests.completed") == figure_at(run, "requests.offered") &&
                !(cJSON_IsTrue(json_at(run, "overloaded")) && figure_at(run, "queue_growth") > 0);
    for (const cJSON *slo = item_at(run, "slo", 0); slo != NULL; slo = slo->next) {
        good &= cJSON_IsTrue(json_at(slo, "met")) != 0;
    }
    return good;
}

/* Element v says whether the value v serves well. */
static const bool *try_every(Arena *arena, const char *trace, const char *options,
                             const char *option, int max)
{
    const cJSON *sweep = study(arena, "sweep", trace,
                               text_format(arena, "%s --vary %s=1..%d", options, option, max));
    bool *good = ARENA_ARRAY(arena, bool, max + 2);
    for (int value = 1; value <= max; value++) {
        good[value] = serves_well(first_run(item_at(sweep, "points", value - 1)));
    }
    return good;
}

static const char *random_objectives(Arena *arena, gsl_rng *random, uint64_t seed)
{
    const int ttft_ms = between(random, 60, 600);
    const char *others[] = {
        "", text_format(arena, "--slo 'prefix_hit_rate>=%d%%'", between(random, 10, 60)),
        text_format(arena, "--slo 'output_tokens_per_s>=%d'", between(random, 100, 400))};
    return text_format(arena, "--slo 'ttft_s.p95<=%dms' %s", ttft_ms,
                       others[seed % COUNT_OF(others)]);
}

static void capacity_finds_the_fewest_replicas_that_brute_force_does(void **state)
{
    static const char *const routers[] = {"round-robin", "prefix-aware", "kv-cost", "least-loaded"};
    for (uint64_t seed = 0; seed < CASES; seed++) {
        gsl_rng *random = random_stream(*state, seed, "replicas", 0);
        const char *trace = traffic(*state, seed, AS_RECORDED);
        const char *objectives = random_objectives(*state, random, seed);
        const char *router = one_of(random, routers, COUNT_OF(routers));
        const char *options = text_format(*state, "--max-num-seqs 6 --kv-blocks %d --router %s %s",
                                          between(random, 120, 400), router, objectives);
        const bool *good = try_every(*state, trace, options, "replicas", MAX_VALUE);
        int fewest = 1;
        while (fewest <= MAX_VALUE && !good[fewest]) {
            fewest++;
        }
        const double found = answer_of(study(*state, "capacity", trace, options));
        if (fewest <= MAX_VALUE ? found != fewest : found != 0 && found <= MAX_VALUE) {
            fail_msg("seed %d, %s: %g replicas, not %d", (int)seed, options, found, fewest);
        }
    }
}

/* Where good values lie apart, the answer may be the end of any stretch of them. */
static void capacity_finds_clients_wherever_brute_force_does(void **state)
{
    for (uint64_t seed = 0; seed < CASES; seed++) {
        gsl_rng *random = random_stream(*state, seed, "clients", 0);
        const char *trace = traffic(*state, seed, AS_RECORDED);
        const char *objectives = random_objectives(*state, random, seed);
        const char *options = text_format(*state, "--max-num-seqs 12 --kv-blocks %d %s",
                                          between(random, 200, 500), objectives);
        const bool *good = try_every(*state, trace, options, "clients", MAX_VALUE);
        const int found =
            (int)answer_of(study(*state, "capacity --find clients --clients 2", trace, options));
        const bool any_is_good = memchr(good, true, MAX_VALUE + 1) != NULL;
        if (any_is_good ? found > MAX_VALUE || !good[found] || good[found + 1] : found != 0) {
            fail_msg("seed %d, %s: %d clients", (int)seed, options, found);
        }
    }
}

static void a_working_set_reaches_the_target_and_a_little_less_does_not(void **state)
{
    for (uint64_t seed = 0; seed < CASES; seed++) {
        const double target = between(random_stream(*state, seed, "cache", 0), 10, 70) / 100.0;
        const char *cache =
            text_format(*state, "cache --trace %s --policy %s", traffic(*state, seed, AS_RECORDED),
                        seed % 2 ? "lru" : "arc");
        const cJSON *found = command_json(*state, "%s --target-hit-rate %g", cache, target);
        const int blocks = (int)figure_at(item_at(found, "curves", 0), "working_set_blocks");
        const cJSON *curve = item_at(command_json(*state, "%s --kv-blocks %d,%d,%d", cache,
                                                  blocks / 2, blocks * 9 / 10, blocks),
                                     "curves", 0);
        for (int i = 0; i < 3; i++) {
            assert_int_equal(figure_at(item_at(curve, "points", i), "prefix_hit_rate") >= target,
                             i == 2);
        }
    }
}

static void no_cheaper_dram_reaches_the_target_than_tiers_recommends(void **state)
{
    for (uint64_t seed = 0; seed < CASES / 2; seed++) {
        const double target = between(random_stream(*state, seed, "tiers", 0), 50, 70) / 100.0;
        const char *trace = traffic(*state, seed, AS_RECORDED);
        const cJSON *tiers =
            study(*state, "tiers --headroom 1 --tier dram:1MiB:included=0", trace,
                  text_format(*state, "--kv-blocks 350 --target-hit-rate %g", target));
        const double bytes = figure_at(tiers, "recommended.capacity_bytes");
        assert_true(figure_at(tiers, "recommended.prefix_hit_rate") >= target);
        /* The sizes on offer are up to a quarter apart. */
        for (int tenths = 4; tenths < 8; tenths++) {
            const cJSON *run = first_run(study(
                *state, "run", trace,
                text_format(*state, "--kv-blocks 350 --tier dram:%.0f", bytes * tenths / 10)));
            assert_true(figure_at(run, "prefix_hit_rate") < target);
        }
    }
}

/* ---- The shape of the file ---- */

/* The result must have the same `verdict` in every shape, and a `figure` within a tenth. */
static void check_every_shape(Arena *arena, const char *command, const char *verdict,
                              const char *figure)
{
    for (uint64_t seed = 0; seed < CASES / 3; seed++) {
        const cJSON *plain = NULL;
        for (Shape shape = AS_RECORDED; shape < SHAPE_COUNT; shape++) {
            const cJSON *result = study(arena, command, traffic(arena, seed, shape), "");
            const cJSON *entries = json_at(result, json_at(result, "runs") ? "runs" : "answers");
            result = entries != NULL ? entries->child : result;
            plain = shape == AS_RECORDED ? result : plain;
            if (!cJSON_Compare(json_at(result, verdict), json_at(plain, verdict), true) ||
                !(fabs(figure_at(result, figure) / figure_at(plain, figure) - 1) < 0.1)) {
                fail_msg(
                    "seed %d, shape %d: %s %s and %g, against %s and %g", (int)seed, shape, command,
                    json_print(arena, json_at(result, verdict), false), figure_at(result, figure),
                    json_print(arena, json_at(plain, verdict), false), figure_at(plain, figure));
            }
        }
    }
}

static void idle_time_changes_no_diagnosis(void **state)
{
    check_every_shape(*state, "run --kv-blocks 9999 --max-num-seqs 5", "limited_by",
                      "active.output_tokens_per_s");
    check_every_shape(*state, "run --kv-blocks 9999 --max-num-seqs 5 --gpu-price 2", "overloaded",
                      "active.cost_per_million_tokens");
    check_every_shape(*state, "run --kv-blocks 9999 --autoscale waiting=5 --gpu-price 2",
                      "overloaded", "active.cost_per_million_tokens");
}

static void idle_time_changes_no_capacity(void **state)
{
    check_every_shape(*state,
                      "capacity --kv-blocks 9999 --max-num-seqs 5 --slo 'latency_s.p50<=1.5' "
                      "--slo 'output_tokens_per_s>=250'",
                      "value", "requests_per_s");
    check_every_shape(*state,
                      "capacity --kv-blocks 9999 --max-num-seqs 20 --slo 'ttft_s.p90<=0.2' "
                      "--find rate-scale",
                      "floor.met", "requests_per_s");
}

static void idle_time_changes_no_rate_and_no_fitted_workload(void **state)
{
    for (Shape shape = AS_RECORDED; shape < SHAPE_COUNT; shape++) {
        const cJSON *plain =
            command_json(*state, "trace stats %s", traffic(*state, 0, AS_RECORDED));
        const double per_s = figure_at(plain, "requests_per_s");
        const char *trace = traffic(*state, 0, shape);
        assert_near(
            figure_at(command_json(*state, "trace stats %s", trace), "active_requests_per_s"),
            per_s, per_s / 20);
        assert_near(
            figure_at(command_json(*state, "trace stats --like %s", trace), "requests_per_s"),
            per_s, per_s / 5);
    }
}

static void idle_time_changes_no_reserve(void **state)
{
    check_every_shape(*state, "headroom --kv-blocks 200 --window 1s", "passed", "active_blocks");
}

static void idle_time_changes_no_tier(void **state)
{
    check_every_shape(*state, "tiers --kv-blocks 400", "answer", "examined.capacity_bytes");
}

/* One request every 20 s leaves no gap that counts as idle. */
static void a_trickle_does_not_make_the_reserve_fit(void **state)
{
    Text text = {.arena = *state};
    text_add(&text, "%s", read_whole_file(*state, traffic(*state, 0, AS_RECORDED)));
    const cJSON *plain = study(*state, "headroom", temporary_file(*state, "plain.csv", text.bytes),
                               "--kv-blocks 200 --window 1s");
    for (int i = 5; i < 300; i++) {
        text_add(&text, "%d,5,1,,\n", 20 * i);
    }
    const cJSON *diluted = study(*state, "headroom", temporary_file(*state, "more.csv", text.bytes),
                                 "--kv-blocks 200 --window 1s");
    assert_true(cJSON_IsFalse(json_at(diluted, "passed")));
    assert_near(figure_at(diluted, "active_blocks"), figure_at(plain, "active_blocks"), 10);
}

/* Each request holds 100 blocks, and a batch of 50 comes every minute. */
static void the_gaps_between_regular_batches_are_not_idle(void **state)
{
    Text text = {.arena = *state};
    text_add(&text, CSV_HEADER);
    for (int i = 0; i < 500; i++) {
        text_add(&text, "%.4f,1500,100\n", floor(i / 50.0) * 60 + i % 50 * 1e-4);
    }
    for (int late_rows = 0; late_rows < 2; late_rows++) {
        const char *trace = temporary_file(*state, "batches.csv", text.bytes);
        const char *options = "--kv-blocks 99999 --max-num-batched-tokens 99999";
        assert_near(figure_at(first_run(study(*state, "run", trace, options)), "idle_s"),
                    late_rows * (90000 - 542), 1);
        const cJSON *result = study(*state, "headroom --window 20s", trace, options);
        assert_near(figure_at(item_at(result, "windows", 0), "burst_blocks"), 5000, 100);
        text_add(&text, "90000,5,1\n");
    }
}

/* ---- Advice ---- */

static void the_advice_of_capacity_gives_the_answer_that_it_promises(void **state)
{
    static const char *const questions[] = {
        "--kv-blocks 150 --slo 'prefix_hit_rate>=70%'",
        "--kv-blocks 150 --slo 'prefix_hit_rate>=50%' --router kv-cost --find rate-scale",
        "--kv-blocks 999 --max-model-len 500 --slo 'ttft_s.p95<=1'",
        "--kv-blocks 999 --max-num-seqs 4 --slo 'ttft_s.p50<=0.1'"};
    int followed = 0;
    for (uint64_t seed = 0; seed < COUNT_OF(questions); seed++) {
        const char *trace = traffic(*state, seed, AS_RECORDED);
        const cJSON *result = study(*state, "capacity", trace, questions[seed]);
        for (const cJSON *advice = item_at(result, "advice", 0); advice; advice = advice->next) {
            const char *flags = json_string_at(advice, "flags", "");
            assert_null(strstr(questions[seed], flags));
            assert_near(answer_of(study(*state, "capacity", trace,
                                        text_format(*state, "%s %s", questions[seed], flags))),
                        figure_at(advice, "value"), 0);
            followed++;
        }
    }
    assert_true(followed >= 4);
}

static void the_advice_of_headroom_and_tiers_holds_when_it_is_followed(void **state)
{
    for (uint64_t seed = 0; seed < CASES / 3; seed++) {
        const char *trace = traffic(*state, seed, AS_RECORDED);
        const char *headroom = "headroom --window 1s --kv-blocks 200";
        const cJSON *result = study(*state, headroom, trace, "");
        assert_true(cJSON_IsFalse(json_at(result, "passed")));
        int followed = 0;
        for (const cJSON *remedy = item_at(result, "remedies", 0); remedy; remedy = remedy->next) {
            const char *options = json_string_at(remedy, "options", "");
            const bool helps = cJSON_IsTrue(json_at(remedy, "helps"));
            assert_int_equal(strstr(json_string_at(result, "finding", ""), options) != NULL, helps);
            assert_true(cJSON_Compare(json_at(study(*state, headroom, trace, options), "passed"),
                                      json_at(remedy, "fits"), true));
            followed += helps;
        }
        assert_true(followed > 0);

        result = study(*state, "tiers --kv-blocks 300 --target-hit-rate 60%", trace, "");
        const cJSON *run = first_run(study(*state, "run --kv-blocks 300", trace,
                                           json_string_at(result, "recommended.options", "")));
        assert_near(figure_at(run, "prefix_hit_rate"),
                    figure_at(result, "recommended.prefix_hit_rate"), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(capacity_finds_the_fewest_replicas_that_brute_force_does),
        ARENA_TEST(capacity_finds_clients_wherever_brute_force_does),
        ARENA_TEST(a_working_set_reaches_the_target_and_a_little_less_does_not),
        ARENA_TEST(no_cheaper_dram_reaches_the_target_than_tiers_recommends),
        ARENA_TEST(idle_time_changes_no_diagnosis),
        ARENA_TEST(idle_time_changes_no_capacity),
        ARENA_TEST(idle_time_changes_no_rate_and_no_fitted_workload),
        ARENA_TEST(idle_time_changes_no_reserve),
        ARENA_TEST(idle_time_changes_no_tier),
        ARENA_TEST(a_trickle_does_not_make_the_reserve_fit),
        ARENA_TEST(the_gaps_between_regular_batches_are_not_idle),
        ARENA_TEST(the_advice_of_capacity_gives_the_answer_that_it_promises),
        ARENA_TEST(the_advice_of_headroom_and_tiers_holds_when_it_is_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
