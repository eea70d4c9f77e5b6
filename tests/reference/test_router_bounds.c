/* The index of who holds a prefix, against a walk of each member's cache, in fleets large enough to
 * have one. A router does the checking, as it is the one who is promised these things. */
#include "sim/base/error.h"
#include "sim/kv/holders.h"
#include "sim/router.h"
#include "tests/reference/property.h"
#include "tests/reference/random_trial.h"

typedef struct {
    KvsimRouterHost *host;
    KvsimPromptIndex *sent;
} Inspector;

/* How often a bound said more than the prompt's length alone would have. */
static int64_t tight_maxima, assured_hits;

static void *create(KvsimRouterHost *host)
{
    Inspector *inspector = host->allocate(host, 1, sizeof *inspector);
    *inspector = (Inspector){host, host->index_create(host, host->kv_blocks / 2)};
    return inspector;
}

static const char *broken_promise(const Inspector *inspector, const KvsimRouterRequest *request)
{
    KvsimRouterHost *host = inspector->host;
    const int32_t *max_blocks = host->max_cached_blocks(host, request);
    const int32_t *min_blocks = host->min_cached_blocks(host);
    const int32_t *matches = host->index_match_all(inspector->sent, request->prompt);
    const double *min_usage = host->gauge(host, KVSIM_GAUGE_MIN_KV_USAGE);
    const double *in_flight = host->gauge(host, KVSIM_GAUGE_IN_FLIGHT);
    for (int32_t i = 0; i < host->serving_count; i++) {
        const int32_t member = host->serving[i];
        const double usage = host->kv_usage(host, member);
        REQUIRE(in_flight[member] > 0 ? min_usage[member] <= usage : min_usage[member] == usage);
        REQUIRE(matches[member] == host->index_match(inspector->sent, request->prompt, member));
        REQUIRE(min_blocks[member] <= host->cached_blocks(host, request, member, KVSIM_LEVEL_GPU));
        for (int32_t level = 0; level <= host->tier_count; level++) {
            REQUIRE(host->cached_blocks(host, request, member, level) <= max_blocks[member]);
        }
        tight_maxima += max_blocks[member] < max_blocks[host->serving[0]];
        assured_hits += min_blocks[member] > 0;
    }
    return NULL;
}

/* It uses few members, so that their caches fill. */
static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    const Inspector *inspector = state;
    KvsimRouterHost *host = inspector->host;
    const char *broken = broken_promise(inspector, request);
    if (broken != NULL) {
        KvsimError error;
        error_set(&error, KVSIM_BAD_INPUT, "%s", broken);
        (host->fail)(host, &error); /* the brackets keep it from cmocka's macro */
    }
    const int32_t member = host->serving[host->random_below(host, 3) % host->serving_count];
    host->index_add(inspector->sent, request->prompt, member);
    return member;
}

static const KvsimRouter INSPECTOR = {.name = "inspector", .create = create, .choose = choose};

KVSIM_ROUTER_PLUGIN(&INSPECTOR);

static void prepare(Arena *arena, Trial *trial, void *context)
{
    static const KvsimRouterPlugin *const plugins[] = {&kvsim_router_plugin};
    (void)context;
    random_trial_add_anything(arena, trial);
    KvsimConfig *config = &trial->config;
    config->router_plugins = plugins;
    config->router_plugin_count = 1;
    config->fleet.router = "inspector";
    config->fleet.replicas = HOLDERS_WORTH_ABOVE + (int32_t)(config->seed % 3);
    config->fleet.autoscaler.max_replicas = 2 * HOLDERS_WORTH_ABOVE;
    config->check_invariants = false;
}

static const char *replays(Arena *arena, const Trial *trial, void *context)
{
    (void)context;
    return trial_try(arena, trial, (TrialWatch){0}).failure;
}

static void the_index_bounds_what_every_member_holds(void **state)
{
    property_holds(*state, (Property){prepare, replays, NULL}, 500);
    assert_true(tight_maxima > 0 && assured_hits > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_index_bounds_what_every_member_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
