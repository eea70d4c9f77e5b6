/* Folding against the same pool without it, on conversations that grow, branch and overlap. */
#include "sim/base/random.h"
#include "sim/policies/instance.h"
#include "tests/support/testing.h"

enum {
    CONVERSATIONS = 3,
    USERS = 2,
    TURNS = 600,
    POOL_BLOCKS = 150
};

typedef struct {
    Pool pool;
    Policy policy;
    Holding holdings[USERS];
} TestCache;

static TestCache *cache_under(Arena *arena, const char *eviction, const int64_t *now_ns,
                              int64_t blocks)
{
    Registry registry;
    PolicySpec *spec = ARENA_NEW(arena, PolicySpec);
    KvsimError error;
    assert_true(registry_load(arena, NULL, 0, &registry, &error) &&
                policy_spec_parse_eviction(arena, &registry, eviction, spec, &error));
    *spec = policy_spec_eviction_only(spec);
    TestCache *cache = ARENA_NEW(arena, TestCache);
    pool_init(&cache->pool, arena, blocks, policy_eviction(spec), now_ns);
    cache->pool.keeps_runs_apart = true;
    const PolicySetup setup = {
        .spec = spec, .pool = &cache->pool, .block_size = 1, .now_ns = now_ns};
    policy_init(&cache->policy, arena, &setup);
    return cache;
}

/* Releases the user's last prompt and holds this one, of which it hits `max_hit` blocks at most. */
static int32_t hold(TestCache *cache, int32_t user, Path *path, int32_t blocks, int32_t max_hit)
{
    Pool *pool = &cache->pool;
    Holding *holding = &cache->holdings[user];
    pool_release(pool, holding, 0, NULL);
    const int32_t found = pool_match(pool, path, max_hit, KVSIM_NEVER).blocks;
    pool_pin(pool, holding, path, found, NULL);
    const int32_t added = (int32_t)MIN(blocks - found, pool->free_blocks);
    pool_take(pool, added);
    pool_store(pool, holding, path, found + added, 0, NULL);
    return found;
}

static int32_t below(gsl_rng *random, int32_t limit)
{
    return (int32_t)gsl_rng_uniform_int(random, (unsigned long)limit);
}

/* Returns the turns after which the folding cache had the smaller tree. */
static int32_t compare_turns(Arena *arena, const char *eviction, uint64_t seed)
{
    int64_t now_ns = 0;
    TestCache *folding = cache_under(arena, eviction, &now_ns, POOL_BLOCKS);
    TestCache *plain = cache_under(arena, eviction, &now_ns, POOL_BLOCKS);
    plain->pool.copies.folding.is_allowed = false;
    gsl_rng *random = random_stream(arena, seed, "folds", 0);
    PathMaker paths;
    path_maker_init(&paths, arena, 1);
    int32_t lengths[CONVERSATIONS] = {0};
    int32_t folded_turns = 0;
    for (int32_t turn = 0; turn < TURNS; turn++, now_ns++) {
        const int32_t id =
            below(random, 4) == 0 ? below(random, CONVERSATIONS) : turn / 40 % CONVERSATIONS;
        lengths[id] = lengths[id] % 90 + 1 + below(random, 2);
        const int32_t shared =
            below(random, 12) == 0 ? 1 + below(random, lengths[id]) : lengths[id];
        const KvsimSegment segments[] = {{0, 2}, {1 + (uint64_t)id, 2 + shared}};
        Path *path =
            path_create(&paths, &(KvsimRequest){.segments = segments, .segment_count = 2}, turn);
        const int32_t blocks = 2 + lengths[id];
        const int32_t max_hit = below(random, 20) == 0 ? below(random, blocks) : blocks;
        const int32_t user = below(random, 10) == 0;
        const int32_t held = below(random, 2) == 0 && user == 1 ? 0 : blocks;
        assert_int_equal(hold(folding, user, path, held, MIN(max_hit, held)),
                         hold(plain, user, path, held, MIN(max_hit, held)));
        const int32_t cached = pool_match(&plain->pool, path, blocks, KVSIM_NEVER).blocks;
        const int64_t before_ns = now_ns - below(random, 30);
        assert_int_equal(pool_stored_before(&folding->pool, path, cached, before_ns),
                         pool_stored_before(&plain->pool, path, cached, before_ns));
        assert_int_equal(folding->pool.evictions, plain->pool.evictions);
        folded_turns += folding->pool.copies.tree.node_count < plain->pool.copies.tree.node_count;
        path_drop(path);
    }
    assert_true(plain->pool.evictions > 0);
    return folded_turns;
}

static const char *const EVICTIONS[] = {"lru",
                                        "fifo",
                                        "lfu",
                                        "arc",
                                        "slru:protected_share=0.5",
                                        "s3fifo",
                                        "tlru:threshold_tokens=20:next_prompt_tokens=2"};

static void folding_changes_no_hit_and_no_eviction(void **state)
{
    for (size_t i = 0; i < COUNT_OF(EVICTIONS); i++) {
        int32_t folded_turns = 0;
        for (uint64_t seed = 0; seed < 12; seed++) {
            folded_turns += compare_turns(*state, EVICTIONS[i], seed);
        }
        assert_true(folded_turns > TURNS);
    }
}

static void a_long_conversation_stays_a_few_nodes(void **state)
{
    for (size_t i = 0; i < COUNT_OF(EVICTIONS); i++) {
        int64_t now_ns = 0;
        TestCache *cache = cache_under(*state, EVICTIONS[i], &now_ns, TURNS);
        PathMaker paths;
        path_maker_init(&paths, *state, 1);
        for (int32_t blocks = 1; blocks <= TURNS; blocks++, now_ns++) {
            const KvsimRequest turn = {.segments = &(KvsimSegment){1, blocks}, .segment_count = 1};
            assert_int_equal(hold(cache, 0, path_create(&paths, &turn, blocks), blocks, blocks),
                             blocks - 1);
        }
        assert_true(cache->pool.copies.tree.node_count < 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(folding_changes_no_hit_and_no_eviction),
        ARENA_TEST(a_long_conversation_stays_a_few_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
