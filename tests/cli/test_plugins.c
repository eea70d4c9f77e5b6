/* Policies and routers that users build themselves. */
#include <math.h>
#include <string.h>

#include "sim/base/text.h"
#include "tests/support/command.h"

#define EXAMPLE "examples/plugins/loyalty.c"
#define ROUTER_EXAMPLE "examples/plugins/short_queue.c"

/* Compiles an example, after `sed` has had its way with it. */
static const char *build_from(Arena *arena, const char *source, const char *edit)
{
    const char *library = temporary_path(arena, "plugin.so");
    const Ran ran = command_shell(
        arena, "sed -e '%s' %s | ${CC:-cc} -std=c11 -shared -fPIC -I sim -x c - -o %s", edit,
        source, library);
    assert_string_equal(ran.err, "");
    assert_int_equal(ran.status, 0);
    return library;
}

static const char *build(Arena *arena, const char *edit)
{
    return build_from(arena, EXAMPLE, edit);
}

/* One block each: a a b c a. In two blocks LRU loses a, which its hit keeps for 30 s more. */
static const char *trace(Arena *arena)
{
    return temporary_file(arena, "trace.csv",
                          "arrival_s,prompt_tokens,output_tokens,prefix_id,prefix_tokens\n"
                          "0,20,1,a,16\n1,20,1,a,16\n2,20,1,b,16\n3,20,1,c,16\n4,20,1,a,16\n");
}

static const char *checksum_of(const cJSON *result)
{
    return json_string_at(item_at(result, "plugins", 0), "checksum", "");
}

static void the_example_decides_in_the_engine_and_in_a_bare_cache(void **state)
{
    const char *common =
        text_format(*state, "--trace %s --plugin %s --policy loyalty,loyalty:bonus_s=0",
                    trace(*state), build(*state, ""));
    const cJSON *run = command_json(*state, "run %s --step-time 0.01 --kv-blocks 3", common);
    const cJSON *cache = command_json(*state, "cache %s --kv-blocks 2", common);
    const double expected[] = {0.32, 0.16};
    for (int i = 0; i < 2; i++) {
        const cJSON *points = json_at(item_at(cache, "curves", i), "points");
        assert_near(figure_at(cJSON_GetArrayItem(points, 0), "prefix_hit_rate"), expected[i],
                    1e-12);
        assert_near(figure_at(item_at(run, "runs", i), "prefix_hit_rate"), expected[i], 1e-12);
    }
    assert_int_equal(strlen(checksum_of(run)), 16);
    assert_string_equal(checksum_of(run), checksum_of(cache));
}

static void a_changed_plugin_has_another_checksum(void **state)
{
    const char *path = trace(*state);
    const cJSON *before =
        command_json(*state, "cache --trace %s --plugin %s", path, build(*state, ""));
    const cJSON *after =
        command_json(*state, "cache --trace %s --plugin %s", path, build(*state, "s/= 30,/= 31,/"));
    assert_string_not_equal(checksum_of(before), checksum_of(after));
}

static void its_parts_are_listed_even_without_their_help(void **state)
{
    const Ran ran = command_run(*state, "list policies --plugin %s",
                                build(*state, "/summary/d; s/, .help = \"[^\"]*\"//"));
    assert_int_equal(ran.status, 0);
    assert_contains(ran.out, "bonus_s");
}

static void a_faulty_plugin_is_refused_with_the_cause(void **state)
{
    static const char *const faults[][2] = {
        {"s/= KVSIM_POLICY_ABI/= 99/", "ABI version 99"},
        {"s/kvsim_plugin/other/", "must define"},
        {"s/\"loyalty\"/\"lru\"/", "already a component"},
        {"s/.rank = rank}/.queues = 1}/", "lacks the functions"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        command_refused(*state, faults[i][1], "list policies --plugin %s",
                        build(*state, faults[i][0]));
    }
}

static void a_file_that_is_no_plugin_is_refused(void **state)
{
    const char *cut = temporary_path(*state, "cut.so");
    assert_int_equal(command_shell(*state, "head -c 5000 %s >%s", build(*state, ""), cut).status,
                     0);
    command_refused(*state, "cut short", "list policies --plugin %s", cut);
    command_refused(*state, "-shared", "list policies --plugin " EXAMPLE);
    command_refused(*state, "absent.so", "list policies --plugin absent.so");
}

/* The first request prefills 1,000 tokens for ten steps, and the next three bring 30 in all. */
static const char *router_run(Arena *arena, const char *edit)
{
    const char *path = temporary_file(arena, "trace.csv",
                                      "arrival_s,prompt_tokens,output_tokens\n"
                                      "0,1000,1\n1,10,1\n1,10,1\n1,10,1\n");
    return text_format(
        arena,
        "run --trace %s --step-time 1 --kv-blocks 100 --max-num-batched-tokens 100 "
        "--max-num-seqs 8 --replicas 2 --policy lru --plugin %s --router short-queue",
        path, build_from(arena, ROUTER_EXAMPLE, edit));
}

static double busiest_replicas_requests(const cJSON *result)
{
    const cJSON *run = item_at(result, "runs", 0);
    return fmax(figure_at(item_at(run, "replicas", 0), "requests"),
                figure_at(item_at(run, "replicas", 1), "requests"));
}

static void a_router_sees_the_prefill_that_is_outstanding_without_declaring_it(void **state)
{
    const char *run = router_run(*state, "");
    assert_near(busiest_replicas_requests(command_json(*state, "%s", run)), 3, 0);
    assert_near(busiest_replicas_requests(command_json(*state, "%s:running_tokens=5000", run)), 2,
                0);
    const Ran listed =
        command_run(*state, "list routers --plugin %s", build_from(*state, ROUTER_EXAMPLE, ""));
    assert_contains(listed.out, "running_tokens");
}

static void a_faulty_router_is_refused_with_the_cause(void **state)
{
    static const char *const faults[][2] = {
        {"s/follows_prefixes/ignores_replicas/", "must not set ignores_replicas"},
        {"s/host->highest_score(host)/7/", "chose member 7"},
        {"/.choose =/d", "has no choose()"},
        {"s/\"short-queue\"/\"random\"/", "already a router"},
        {"s/^KVSIM_ROUTER_PLUGIN.*/const KvsimRouterPlugin kvsim_router_plugin = {99};/",
         "ABI version 99"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        command_refused(*state, faults[i][1], "%s", router_run(*state, faults[i][0]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_example_decides_in_the_engine_and_in_a_bare_cache),
        ARENA_TEST(a_changed_plugin_has_another_checksum),
        ARENA_TEST(its_parts_are_listed_even_without_their_help),
        ARENA_TEST(a_faulty_plugin_is_refused_with_the_cause),
        ARENA_TEST(a_router_sees_the_prefill_that_is_outstanding_without_declaring_it),
        ARENA_TEST(a_faulty_router_is_refused_with_the_cause),
        ARENA_TEST(a_file_that_is_no_plugin_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
