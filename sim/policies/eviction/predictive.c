/* Eviction by expected reuse. What waiting requests need goes last, and of the rest, the blocks
 * with the fewest expected hits per block-second go first. reuse/ learns what to expect. */
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/policies/instance.h"
#include "sim/policies/reuse/reuse.h"

enum {
    QUEUE_UNWANTED,
    QUEUE_WANTED,
    QUEUES
};

typedef struct {
    KvsimHost *host;
    Reuse *reuse;
    bool learns, spares;
    int64_t released_order, ticket; /* of the latest release */
    int64_t round;                  /* of ranking; counts from 1 */
} Predictive;

/* A rank holds for a whole round, so that it cannot depend on when it is asked for. */
typedef struct {
    int64_t ticket, round;
    Worth worth;
    float retention;
} RunNotes;

static void *create(KvsimHost *host)
{
    Predictive *predictive = host->allocate(host, 1, sizeof *predictive);
    *predictive = (Predictive){
        .host = host,
        .reuse = host->state_of(host, &common_reuse),
        .learns = host->parameter(host, "learn_reuse") != 0,
        .spares = host->parameter(host, "spare_queued") != 0,
        .round = 1,
    };
    predictive->reuse->fed_by_eviction = predictive->learns;
    return predictive;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    const Predictive *predictive = state;
    const Reuse *reuse = predictive->reuse;
    const bool may_be_cached =
        event == KVSIM_EVENT_PREEMPTED ||
        (event == KVSIM_EVENT_ARRIVED && (reuse->history != NULL || !predictive->learns) &&
         job->retention > 0);
    if (predictive->spares && may_be_cached) {
        predictive->host->want(predictive->host, job);
    }
}

/* While half the pool is empty, ranks decide nothing. */
static void start_round(Predictive *predictive)
{
    const Pool *pool = policy_of(predictive->host)->setup.pool;
    if (pool->empty_blocks <= pool->total_blocks / 2) {
        predictive->round++;
        predictive->host->rerank(predictive->host, NULL);
    }
}

/* A request's runs are released deepest first, so the first call has all that it held. */
static void released(void *state, KvsimRun *run, const KvsimJob *job)
{
    Predictive *predictive = state;
    if (predictive->learns && run->released_order != predictive->released_order) {
        const int64_t rounds = predictive->reuse->rounds;
        predictive->released_order = run->released_order;
        predictive->ticket = reuse_release(predictive->reuse, run->prefix, job);
        if (predictive->reuse->rounds != rounds) {
            start_round(predictive);
        }
    }
    *(RunNotes *)run->notes = (RunNotes){.ticket = predictive->ticket,
                                         .retention = job != NULL ? (float)job->retention : 1};
}

static void appraise(Predictive *predictive, const KvsimRun *run, RunNotes *notes)
{
    const bool current = notes->round == predictive->round;
    if (current && run->prefix.blocks > notes->worth.first_block) {
        return;
    }
    const float min_worth = current ? notes->worth.hits_per_s : 0;
    notes->worth = history_worth(predictive->reuse->history, notes->ticket, run->prefix.blocks);
    notes->worth.hits_per_s = MAX(notes->worth.hits_per_s * notes->retention, min_worth);
    notes->round = predictive->round;
}

static KvsimRank rank(void *state, const KvsimRun *run)
{
    Predictive *predictive = state;
    RunNotes *notes = run->notes;
    if (run->wanted > 0) {
        return (KvsimRank){.queue = QUEUE_WANTED, .rank = -run->wanted_order};
    }
    if (notes->ticket > 0) {
        appraise(predictive, run, notes);
    }
    /* Floats that are not negative sort as their bits do. Equal worths go in order of release. */
    uint32_t bits = 0;
    memcpy(&bits, &notes->worth.hits_per_s, sizeof bits);
    const int64_t order = (int64_t)(bits >> 8) << 40 | run->released_order;
    return (KvsimRank){QUEUE_UNWANTED, order, notes->worth.first_block};
}

static const KvsimParameter PARAMETERS[] = {
    {"learn_reuse", 1, .choices = "off|on", .help = "evict by expected reuse, rather than as LRU"},
    {"spare_queued", 1, .choices = "off|on", .help = "evict last what waiting requests need"},
    {0},
};

const KvsimPart eviction_predictive = {
    .name = "predictive",
    .summary = "fewest expected hits per block-second first, and what the queue needs last",
    .decision = KVSIM_EVICTION,
    .parameters = PARAMETERS,
    .uses = (const KvsimPart *const[]){&common_reuse, NULL},
    .create = create,
    .notify = notify,
    .eviction = &(const KvsimEviction){.run_bytes = sizeof(RunNotes),
                                       .queues = QUEUES,
                                       .joins_runs = true,
                                       .joins_released_runs = true,
                                       .rank = rank,
                                       .released = released},
};
