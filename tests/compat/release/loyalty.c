/* An example plugin: LRU in which every hit that a prefix has had keeps it a while longer.
 *
 *     cc -O2 -shared -fPIC -I sim examples/plugins/loyalty.c -o loyalty.so
 *     kvsim cache --preset chat --plugin loyalty.so --policy lru,loyalty,loyalty:bonus_s=10
 */
#include "policy.h"

/* One for each replica or tier. Runs go on in several threads, so keep nothing in globals. */
typedef struct {
    int64_t bonus_ns;
    int32_t most_hits;
} Loyalty;

static void *create(KvsimHost *host)
{
    Loyalty *loyalty = host->allocate(host, 1, sizeof *loyalty);
    loyalty->bonus_ns = (int64_t)(host->parameter(host, "bonus_s") * 1e9);
    loyalty->most_hits = (int32_t)host->parameter(host, "most_hits");
    return loyalty;
}

/* The lowest rank is evicted first. */
static KvsimRank rank(void *state, const KvsimRun *run)
{
    const Loyalty *loyalty = state;
    const int32_t hits = run->hits < loyalty->most_hits ? run->hits : loyalty->most_hits;
    return (KvsimRank){.rank = run->released_ns + hits * loyalty->bonus_ns};
}

static const KvsimParameter PARAMETERS[] = {
    {.name = "bonus_s", .fallback = 30, .most = 86400, .help = "the time that each hit earns"},
    {.name = "most_hits", .fallback = 4, .most = 1000, .whole = true, .help = "hits that count"},
    {0},
};

static const KvsimPart LOYALTY = {
    .name = "loyalty",
    .summary = "LRU, with extra time for each hit",
    .decision = KVSIM_EVICTION,
    .parameters = PARAMETERS,
    .create = create,
    .eviction = &(const KvsimEviction){.rank = rank},
};

const KvsimPlugin kvsim_plugin = {
    .abi = KVSIM_POLICY_ABI,
    .parts = (const KvsimPart *const[]){&LOYALTY, NULL},
};
