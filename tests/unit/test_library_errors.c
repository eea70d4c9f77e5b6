/* What a program that calls kvsim_run() is told when its configuration or its requests are wrong.
 */
#include "sim/base/numbers.h"
#include "sim/fleet/simulate.h"
#include "tests/support/testing.h"

typedef struct {
    KvsimRequest requests[2];
    size_t given;
    Arena *exhausted; /* if set, the second request runs out of memory in it */
} TwoRequests;

static KvsimNext next_of_pair(void *context, KvsimRequest *request, KvsimError *error)
{
    (void)error;
    TwoRequests *pair = context;
    if (pair->given == COUNT_OF(pair->requests)) {
        return KVSIM_NEXT_END;
    }
    if (pair->given == 1 && pair->exhausted != NULL) {
        arena_alloc(pair->exhausted, SIZE_MAX, 2);
    }
    *request = pair->requests[pair->given++];
    return KVSIM_NEXT_REQUEST;
}

static KvsimConfig small_config(void)
{
    KvsimConfig config = kvsim_default_config();
    config.engine.kv_blocks = 100;
    config.engine.block_bytes = 1024;
    config.step.fixed_s = 0.01;
    return config;
}

static const KvsimRequest PLAIN = {
    .id = 7, .arrival_ns = 5, .prompt_tokens = 40, .output_tokens = 2};

static void assert_refused(const KvsimConfig *config, KvsimRequest second, const char *part)
{
    TwoRequests pair = {.requests = {PLAIN, second}};
    KvsimError error;
    assert_null(kvsim_run(config, &(KvsimSource){&pair, next_of_pair, NULL}, NULL, &error));
    assert_contains(error.message, part);
}

static void a_wrong_request_is_named(void **state)
{
    (void)state;
    const KvsimConfig config = small_config();
    KvsimRequest request = PLAIN;
    request.output_tokens = 0;
    assert_refused(&config, request, "request 7: its prompt and output");
    request = PLAIN;
    request.arrival_ns = 4;
    assert_refused(&config, request, "request 7 arrives before");
    request.arrival_ns = INT64_MAX;
    assert_refused(&config, request, "from 0 to 100 years");
    request = PLAIN;
    request.segments = (const KvsimSegment[]){{1, 30}, {2, 20}};
    request.segment_count = 2;
    assert_refused(&config, request, "segment 1 ends before");
}

static void a_wrong_configuration_is_named(void **state)
{
    (void)state;
    KvsimConfig config = small_config();
    config.step.window_tokens = -1;
    assert_refused(&config, PLAIN, "window_tokens");
    config = small_config();
    config.fleet.event_count = 1;
    assert_refused(&config, PLAIN, "event_count");
    config = small_config();
    config.tier_count = 1;
    config.tiers[0].capacity_bytes = -1;
    assert_refused(&config, PLAIN, "tier 1");
    config = small_config();
    config.policy = "belady";
    assert_refused(&config, PLAIN, "rewound");
}

static void a_wrong_policy_is_explained(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"predictive:feedback=often", "feedback must be one of off|rule|learned"},
        {"predictive:alpha=2", "alpha must be a number from"},
        {"predictive:window=2.5", "window must be a whole number"},
        {"predictive:alpah=0.5", "alpha"},
        {"lru:order=shortets", "shortest"},
        {"lru:order", "key=value"},
        {"lru:order=fcfs:order=priority", "order is set twice"},
    };
    KvsimConfig config = small_config();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        config.policy = cases[i][0];
        assert_refused(&config, PLAIN, cases[i][1]);
    }
}

static bool simulate_until_exhausted(Arena *arena, void *context, KvsimError *error)
{
    (void)context;
    const KvsimConfig config = small_config();
    TwoRequests pair = {.requests = {PLAIN, PLAIN}, .exhausted = arena};
    const KvsimSource source = {&pair, next_of_pair, NULL};
    return fleet_simulate(arena_child(arena), &config, &source, NULL, error) != NULL;
}

/* LeakSanitizer sees to the run's own memory. */
static void a_source_that_runs_out_of_memory_ends_the_run(void **state)
{
    (void)state;
    KvsimError error;
    assert_false(arena_run(simulate_until_exhausted, NULL, &error));
    assert_contains(error.message, "out of memory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_request_is_named),
        cmocka_unit_test(a_wrong_configuration_is_named),
        cmocka_unit_test(a_wrong_policy_is_explained),
        cmocka_unit_test(a_source_that_runs_out_of_memory_ends_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
