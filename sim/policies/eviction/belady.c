/* Belady's rule, a bound that no server could run: the block whose next use is furthest goes first.
 * A use is an arrival at any replica, so it is a true bound only for one cache. */
#include "sim/kv/future.h"
#include "sim/policies/instance.h"

enum {
    QUEUE_LATER,
    QUEUE_WAITING,
    QUEUES
};

/* A use that went to another replica leaves a stale rank behind, so ranks are renewed in rounds. */
enum {
    LEAVES_PER_RELEASE = 4
};

typedef struct {
    KvsimHost *host;
    const Future *future;
    FuturePoint point; /* at the latest release */
    FuturePlace place; /* of the latest run released */
    int64_t released_order, releases_left;
} Belady;

static void *create(KvsimHost *host)
{
    Belady *belady = host->allocate(host, 1, sizeof *belady);
    *belady = (Belady){.host = host, .future = policy_of(host)->setup.future};
    return belady;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    const Belady *belady = state;
    if (event == KVSIM_EVENT_ARRIVED || event == KVSIM_EVENT_PREEMPTED) {
        belady->host->want(belady->host, job);
    }
}

static void start_release(Belady *belady, const KvsimRun *deepest)
{
    belady->released_order = deepest->released_order;
    belady->point = future_now(belady->future);
    belady->place = future_locate(belady->future, deepest->prefix);
    if (belady->releases_left-- == 0) {
        belady->host->rerank(belady->host, NULL);
        belady->releases_left =
            copies_leaf_count(&policy_of(belady->host)->setup.pool->copies) / LEAVES_PER_RELEASE;
    }
}

/* A run's notes hold its place, so that ranking it never walks from the root. */
static void released(void *state, KvsimRun *run, const KvsimJob *job)
{
    (void)job;
    Belady *belady = state;
    if (run->released_order != belady->released_order) {
        start_release(belady, run);
    }
    belady->place = future_shorten(belady->place, run->prefix.blocks);
    *(FuturePlace *)run->notes = belady->place;
}

static KvsimRank rank(void *state, const KvsimRun *run)
{
    const Belady *belady = state;
    if (run->wanted > 0) {
        return (KvsimRank){.queue = QUEUE_WAITING, .rank = -run->wanted_order};
    }
    FuturePlace *place = run->notes;
    *place = future_shorten(*place, run->prefix.blocks);
    const NextUse use = future_next_use(belady->future, belady->point, *place, run->prefix.blocks);
    const int64_t order = use.turn == KVSIM_NEVER ? INT64_MIN + run->released_order : -use.turn;
    return (KvsimRank){QUEUE_LATER, order, use.first_block};
}

const KvsimPart eviction_belady = {
    .name = "belady",
    .summary = "the block that is next needed furthest in the future; a bound",
    .decision = KVSIM_EVICTION,
    .sees_future = true,
    .create = create,
    .notify = notify,
    .eviction = &(const KvsimEviction){.run_bytes = sizeof(FuturePlace),
                                       .queues = QUEUES,
                                       .joins_runs = true,
                                       .joins_released_runs = true,
                                       .rank = rank,
                                       .released = released},
};
