/* Eviction by expected reuse. What waiting requests need goes last, and of the rest, the blocks
 * with the fewest expected hits per block-second go first. reuse/ learns what to expect. */
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/policies/instance.h"
#include "sim/policies/reuse/history.h"

#define MIN_RELEASE_GAP_NS (NS_PER_S / 64)

enum {
    QUEUE_UNWANTED,
    QUEUE_WANTED,
    QUEUES
};

enum {
    /* Worth moves with age, so all leaves are ranked again in rounds, this many in the time that it
     * takes to release as many new ones. */
    ROUNDS_PER_TURNOVER = 6,
    /* Shorter rounds than this cost more than they tell, so a small cache has fewer. */
    SHORT_ROUND_RELEASES = 16,
    MIN_ROUNDS_PER_TURNOVER = 3,
    ROUNDS_AVERAGED = 8,
    /* To judge an age, the history must reach well past what is cached. */
    STRETCHES_PER_LEAF = 8,
    MIN_HISTORY_DIVISOR = 8, /* one part in this is kept however old it is */
    WATCHED_PROMPTS = 1024
};

typedef struct {
    KvsimHost *host;
    bool bare, learns, spares;
    /* Until some prompt repeats there is nothing to learn: only the starts of prompts are watched,
     * the history is NULL, and the order is LRU's. */
    uint32_t *watched;
    History *history;
    int64_t max_stretches;
    int64_t lead_ns, last_release_ns; /* of the history's clock */
    int64_t released_order, ticket;   /* of the latest release */
    int64_t round;                    /* of ranking; counts from 1 */
    int64_t round_start_ns, round_ns; /* the length is a running mean */
    int64_t releases_left;            /* until the next round */
} Predictive;

/* A rank holds for a whole round, so that it cannot depend on when it is asked for. */
typedef struct {
    int64_t ticket, round;
    Worth worth;
} RunNotes;

static void *create(KvsimHost *host)
{
    Predictive *predictive = host->allocate(host, 1, sizeof *predictive);
    *predictive = (Predictive){
        .host = host,
        .bare = policy_of(host)->setup.extend_host == NULL,
        .learns = host->parameter(host, "learn_reuse") != 0,
        .spares = host->parameter(host, "spare_queued") != 0,
        .watched = host->allocate(host, WATCHED_PROMPTS, sizeof(uint32_t)),
        .max_stretches = (int64_t)host->parameter(host, "reuse_history"),
        .round = 1,
    };
    return predictive;
}

/* The history's clock keeps time, but also moves on at each release. Otherwise nothing would age in
 * a flood of requests, or in a trace without times. */
static int64_t read_clock(Predictive *predictive, int64_t min_step_ns)
{
    const int64_t now_ns = predictive->host->now_ns(predictive->host);
    const int64_t lacking_ns =
        predictive->last_release_ns + min_step_ns - now_ns - predictive->lead_ns;
    predictive->lead_ns += MAX(0, lacking_ns);
    return now_ns + predictive->lead_ns;
}

static void start_learning(Predictive *predictive)
{
    KvsimHost *host = predictive->host;
    predictive->history =
        history_create(policy_of(host)->arena, host->parameter(host, "reuse_memory"));
    predictive->round_start_ns = host->now_ns(host);
    host->release(host, predictive->watched);
    predictive->watched = NULL;
}

static void see_prompt(Predictive *predictive, KvsimPrefix prompt, uint64_t user)
{
    if (!predictive->learns || prompt.blocks == 0) {
        return;
    }
    if (predictive->history != NULL) {
        if (history_ask(predictive->history, prompt, user, read_clock(predictive, 0))) {
            predictive->releases_left = 0;
        }
        return;
    }
    const uint64_t name = path_block_name(prompt.path, 0);
    uint32_t *slot = &predictive->watched[name % WATCHED_PROMPTS];
    if (*slot == (uint32_t)(name >> 32)) {
        start_learning(predictive);
    } else {
        *slot = (uint32_t)(name >> 32);
    }
}

static bool is_watching(const Predictive *predictive)
{
    return predictive->learns && predictive->history == NULL;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    Predictive *predictive = state;
    const bool arrived = event == KVSIM_EVENT_ARRIVED;
    if (arrived && !predictive->bare) {
        see_prompt(predictive, job->prompt, path_owner(job->prompt.path));
    }
    if (event == KVSIM_EVENT_ADMITTED && job->cached_tokens > 0 && is_watching(predictive)) {
        start_learning(predictive);
    }
    const bool may_be_cached =
        event == KVSIM_EVENT_PREEMPTED || (arrived && !is_watching(predictive));
    if (predictive->spares && may_be_cached) {
        predictive->host->want(predictive->host, job);
    }
}

static int64_t releases_per_round(int64_t leaves)
{
    return MAX(leaves / ROUNDS_PER_TURNOVER,
               MIN(SHORT_ROUND_RELEASES, leaves / MIN_ROUNDS_PER_TURNOVER));
}

static void start_round(Predictive *predictive, int64_t now_ns)
{
    const Pool *pool = policy_of(predictive->host)->setup.pool;
    const int64_t leaves = copies_leaf_count(&pool->copies);
    const int64_t took_ns = now_ns - predictive->round_start_ns;
    predictive->round_ns += (took_ns - predictive->round_ns) / ROUNDS_AVERAGED;
    predictive->round_start_ns = now_ns;
    predictive->releases_left = releases_per_round(leaves);
    const int64_t min_stretches =
        MAX(STRETCHES_PER_LEAF * leaves, predictive->max_stretches / MIN_HISTORY_DIVISOR);
    history_review(predictive->history, min_stretches, predictive->max_stretches,
                   predictive->round_ns);
    /* While half the pool is empty, ranks decide nothing. */
    if (pool->empty_blocks <= pool->total_blocks / 2) {
        predictive->round++;
        predictive->host->rerank(predictive->host, NULL);
    }
}

static void record_release(Predictive *predictive, KvsimPrefix held, const KvsimJob *job)
{
    const uint64_t user = path_owner(job != NULL ? job->prompt.path : held.path);
    if (predictive->bare) {
        see_prompt(predictive, held, user);
    }
    if (predictive->history == NULL) {
        return;
    }
    const int64_t now_ns = predictive->last_release_ns = read_clock(predictive, MIN_RELEASE_GAP_NS);
    predictive->ticket = history_release(predictive->history, held, user, job, now_ns);
    if (predictive->releases_left-- == 0) {
        start_round(predictive, now_ns);
    }
}

/* A request's runs are released deepest first, so the first call has all that it held. */
static void released(void *state, KvsimRun *run, const KvsimJob *job)
{
    Predictive *predictive = state;
    if (run->released_order != predictive->released_order) {
        predictive->released_order = run->released_order;
        record_release(predictive, run->prefix, job);
    }
    *(RunNotes *)run->notes = (RunNotes){.ticket = predictive->ticket};
}

static void appraise(Predictive *predictive, const KvsimRun *run, RunNotes *notes)
{
    const bool current = notes->round == predictive->round;
    if (current && run->prefix.blocks > notes->worth.first_block) {
        return;
    }
    const float min_worth = current ? notes->worth.hits_per_s : 0;
    notes->worth = history_worth(predictive->history, notes->ticket, run->prefix.blocks);
    notes->worth.hits_per_s = MAX(notes->worth.hits_per_s, min_worth);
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
    {"reuse_history", 4096, 16, 1e8, true,
     .help = "the most prefixes remembered, unless the cache itself needs more"},
    {"reuse_memory", 256, 1, 1e9, true, .help = "returns that each estimate is averaged over"},
    {0},
};

const KvsimPart eviction_predictive = {
    .name = "predictive",
    .summary = "fewest expected hits per block-second first, and what the queue needs last",
    .decision = KVSIM_EVICTION,
    .parameters = PARAMETERS,
    .create = create,
    .notify = notify,
    .eviction = &(const KvsimEviction){.run_bytes = sizeof(RunNotes),
                                       .queues = QUEUES,
                                       .joins_runs = true,
                                       .joins_released_runs = true,
                                       .rank = rank,
                                       .released = released},
};
