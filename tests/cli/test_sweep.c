/* `sweep` and `merge`, end to end. */

#include "scenarios/parse/files.h"
#include "sim/base/numbers.h"
#include "tests/support/command.h"

/* One request at a time, for ten steps of 10 ms: a replica serves 10 a second. */
#define SERIAL                                                                                     \
    "--prompt-tokens 32 --output-tokens 10 --arrivals even --count 400 --kv-blocks 100 "           \
    "--step-time 10ms --max-num-seqs 1 --no-async-scheduling --policy lru "
#define SWEEP "\"$KVSIM\" sweep --trace t.csv --step-time 10ms --policy lru,fifo "
#define GRID SWEEP "--vary kv-blocks=10..40:10 --vary rate-scale=1,2,3 "

/* Runs a script in a folder that holds t.csv. */
static Ran in_folder(Arena *arena, const char *script)
{
    Text trace = {.arena = arena};
    text_add(&trace, CSV_HEADER);
    for (int i = 0; i < 40; i++) {
        text_add(&trace, "%.6f,%d,20\n", i * 0.051337, 20 + i * 37 % 100);
    }
    return command_shell(arena, "cd '%s' && { %s; }",
                         path_folder(arena, temporary_file(arena, "t.csv", trace.bytes)), script);
}

static void assert_succeeds(Ran ran)
{
    if (ran.status != 0) {
        fail_msg("exit %d: %s%s", ran.status, ran.out, ran.err);
    }
}

static const char *first_series(Arena *arena, const cJSON *result, const char *list)
{
    return json_print(arena, json_at(item_at(result, list, 0), "points"), false);
}

static void each_point_is_the_run_of_its_values(void **state)
{
    const cJSON *sweep = in_folder(*state, GRID "--json").json;
    const cJSON *run = in_folder(*state, "\"$KVSIM\" run --trace t.csv --step-time 10ms --json "
                                         "--policy lru,fifo --kv-blocks 20 --rate-scale 3")
                           .json;
    const cJSON *point = item_at(sweep, "points", 5);
    assert_int_equal(cJSON_GetArraySize(json_at(sweep, "points")), 12);
    assert_string_equal(json_print(*state, json_at(point, "values"), false),
                        "{\"kv_blocks\":20,\"rate_scale\":3}");
    cJSON *policy = NULL;
    cJSON_ArrayForEach (policy, json_at(run, "runs")) {
        /* A point keeps no series. */
        cJSON_DeleteItemFromObject(policy, "timeline");
        cJSON_DeleteItemFromObject(policy, "curves");
    }
    assert_true(cJSON_Compare(json_at(point, "runs"), json_at(run, "runs"), true));
}

static void threads_shards_and_the_echoed_config_give_the_same_bytes(void **state)
{
    assert_succeeds(in_folder(
        *state,
        "set -e;" GRID "--jobs 1 --out a.json --csv a.csv >a.txt;" GRID "--jobs 5 --out b.json;"
        "cmp a.json b.json; \"$KVSIM\" sweep a.json --out c.json; cmp a.json c.json;"
        "for i in 1 2 3 4 5; do " GRID "--shard $i/5 --out p$i; done;"
        "\"$KVSIM\" merge p4 p2 p5 p1 p3 --out m.json --csv m.csv >m.txt;"
        "cmp a.json m.json; cmp a.csv m.csv; cmp a.txt m.txt; test $(wc -l <a.csv) = 25"));
}

/* Standard input can be read only once. */
static void the_trace_is_read_once(void **state)
{
    const Ran ran = in_folder(*state, "cat t.csv | " GRID "--trace - --vary seed=1,2 --json");
    const cJSON *last = item_at(item_at(ran.json, "points", 23), "runs", 1);
    assert_near(figure_at(last, "requests.offered"), 40, 0);
}

static void the_knee_is_the_last_rate_that_keeps_up(void **state)
{
    const cJSON *result = command_json(*state, "sweep " SERIAL "--vary rate=3..18:3");
    assert_near(figure_at(item_at(result, "curves", 0), "knee"), 2, 0);
    assert_true(cJSON_IsTrue(json_at(item_at(item_at(result, "points", 2), "marks", 0), "knee")));
    assert_contains(json_string_at(result, "summary", ""), "knee is at rate=9 ");
}

/* 25 a second need three replicas, and a fourth makes no one faster. */
static void the_frontier_has_the_cheapest_fleet_that_keeps_up(void **state)
{
    const cJSON *result = command_json(
        *state,
        "sweep " SERIAL "--rate 25 --vary replicas=1..4 --gpu-price 3.6 --slo 'ttft_s.p95<=1'");
    assert_string_equal(first_series(*state, result, "frontiers"), "[2]");
    assert_contains(json_string_at(result, "summary", ""), "meets the SLO is replicas=3 ");
    /* 3 GPUs at 0.001 a second give 250 tokens a second. */
    assert_near(figure_at(item_at(item_at(result, "points", 2), "marks", 0), "cost"), 12, 0.1);
}

/* At a constant step time the GPUs do the same work, so only the price tells them apart. */
static void each_gpu_has_its_own_price(void **state)
{
    const char *sweep = "sweep " SERIAL "--rate 5 --model llama-3.1-8b --vary gpu=h200,h100-sxm";
    const cJSON *result = command_json(*state, "%s --gpu-prices h100-sxm=2,h200=3", sweep);
    assert_string_equal(first_series(*state, result, "frontiers"), "[1]");
    assert_contains(command_run(*state, "%s --gpu-price 2", sweep).err, "every GPU alike");
}

static void a_point_that_rejects_requests_is_not_marked(void **state)
{
    const cJSON *result = in_folder(*state, SWEEP "--vary kv-blocks=4,20 --json").json;
    const cJSON *small = item_at(item_at(result, "points", 0), "marks", 0);
    assert_true(cJSON_IsTrue(json_at(small, "loses_requests")));
    assert_string_equal(first_series(*state, result, "frontiers"), "[1]");
}

static void a_point_that_cannot_run_is_reported(void **state)
{
    const char *sweep = "sweep --preset chat --count 20 --gpu h100-sxm --policy lru";
    const cJSON *result = command_json(*state,
                                       "%s --vary model=llama-3.1-70b,llama-3.1-8b --vary "
                                       "gpu-memory-utilization=0.8",
                                       sweep);
    assert_contains(json_string_at(item_at(result, "points", 0), "error", ""), "does not fit");
    assert_non_null(item_at(item_at(result, "points", 1), "runs", 0));
    command_refused(*state, "no point can run", "%s --vary model=llama-3.1-70b --shard 2/2", sweep);
    command_refused(*state, "--vary", "%s --model llama-3.1-8b", sweep);
    command_refused(*state, "more than 10000 points", "%s --vary seed=1..200 --vary rate=1..200",
                    sweep);
    command_refused(*state, "twice", "%s --vary seed=1 --vary seed=2", sweep);
}

static void a_file_that_is_missing_costs_only_its_points(void **state)
{
    const Ran ran = in_folder(*state, SWEEP "--kv-blocks 20 --vary trace=absent.csv,t.csv --csv -");
    assert_succeeds(ran);
    assert_contains(ran.err, "1 of 2 points could not run");
    assert_contains(ran.out, "t.csv,fifo,20,");
}

/* A limit on the size of files stops the sweep within a line, after a few points. */
#define INTERRUPT "(ulimit -f 40;" GRID "--jobs 1 --out r.json); test ! -e r.json || exit 9;"

static void an_interrupted_sweep_resumes_to_the_same_bytes(void **state)
{
    const Ran ran =
        in_folder(*state, INTERRUPT GRID "--out r.json &&" GRID "--out whole.json &&"
                                         "cmp r.json whole.json && test ! -e r.json.partial");
    assert_succeeds(ran);
    assert_contains(ran.err, "Resuming from");
}

#define PLANT_A_FIGURE "sed -i 's/\"swaps\":0/\"swaps\":777/' r.json.partial;"

static void finished_points_are_not_repeated(void **state)
{
    const Ran ran = in_folder(*state, INTERRUPT PLANT_A_FIGURE GRID "--out r.json --json");
    assert_near(figure_at(item_at(item_at(ran.json, "points", 0), "runs", 0), "swaps"), 777, 0);
}

static void a_changed_trace_starts_afresh(void **state)
{
    const Ran ran = in_folder(*state, INTERRUPT PLANT_A_FIGURE "echo 9,9,9 >>t.csv;" GRID
                                                               "--out r.json --json");
    assert_near(figure_at(item_at(item_at(ran.json, "points", 0), "runs", 0), "swaps"), 0, 0);
    assert_contains(ran.err, "starts afresh");
}

static void another_file_is_never_taken_for_a_checkpoint(void **state)
{
    const Ran ran = in_folder(*state, "echo mine >notes;" GRID "--checkpoint notes; cat notes");
    assert_contains(ran.err, "no checkpoint");
    assert_string_equal(ran.out, "mine\n");
}

static void merge_refuses_missing_repeated_and_foreign_shards(void **state)
{
    const Ran ran =
        in_folder(*state, "{ " GRID "--shard 1/2 --out a;" GRID "--shard 2/2 --out b;" GRID
                          "--out whole;" GRID "--shard 2/3 --out third;" GRID
                          "--shard 2/2 --seed 1 --out seeded;"
                          "echo 9,9,9 >>t.csv;" GRID "--shard 2/2 --out longer; } >/dev/null;"
                          "sed 's/\"index\":.1,/\"index\":7,/' b >edited;"
                          "for other in '' 'b a' whole third seeded longer edited; do "
                          "\"$KVSIM\" merge a $other --out m; printf $?; done; test ! -e m");
    static const char *const reasons[] = {
        "missing: 2/2",   "1/2 is repeated",    "whole is no shard", "one of 3 shards",
        "differ in seed", "content of a trace", "edited is damaged"};
    assert_succeeds(ran);
    assert_string_equal(ran.out, "2222222");
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        assert_contains(ran.err, reasons[i]);
    }
}

static void shards_from_other_folders_and_empty_ones_merge(void **state)
{
    assert_succeeds(in_folder(
        *state, "set -e; for i in 1 2 3; do mkdir $i; cp t.csv $i; (cd $i;" SWEEP
                "--vary kv-blocks=20,30 --shard $i/3 --out part); done; \"$KVSIM\" merge ?/part"));
}

static void its_config_repeats_a_sweep_of_older_engines(void **state)
{
    assert_succeeds(in_folder(*state,
                              SWEEP "--model llama-3.1-8b --gpu h100-sxm "
                                    "--vary engine=vllm,vllm-0.19 --out a.json && "
                                    "\"$KVSIM\" sweep a.json --out b.json && cmp a.json b.json"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_point_is_the_run_of_its_values),
        ARENA_TEST(threads_shards_and_the_echoed_config_give_the_same_bytes),
        ARENA_TEST(the_trace_is_read_once),
        ARENA_TEST(the_knee_is_the_last_rate_that_keeps_up),
        ARENA_TEST(the_frontier_has_the_cheapest_fleet_that_keeps_up),
        ARENA_TEST(each_gpu_has_its_own_price),
        ARENA_TEST(a_point_that_rejects_requests_is_not_marked),
        ARENA_TEST(a_point_that_cannot_run_is_reported),
        ARENA_TEST(a_file_that_is_missing_costs_only_its_points),
        ARENA_TEST(an_interrupted_sweep_resumes_to_the_same_bytes),
        ARENA_TEST(finished_points_are_not_repeated),
        ARENA_TEST(a_changed_trace_starts_afresh),
        ARENA_TEST(another_file_is_never_taken_for_a_checkpoint),
        ARENA_TEST(merge_refuses_missing_repeated_and_foreign_shards),
        ARENA_TEST(shards_from_other_folders_and_empty_ones_merge),
        ARENA_TEST(its_config_repeats_a_sweep_of_older_engines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
