#include "sim/policies/reuse/reuse.h"

#include "sim/base/numbers.h"
#include "sim/policies/instance.h"
#include "sim/policies/output_cap.h"

#define MIN_RELEASE_GAP_NS (NS_PER_S / 64)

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
    MIN_HISTORY_DIVISOR = 8, /* this fraction of the history is kept however old it is */
    WATCHED_PROMPTS = 1024
};

/* The history's clock keeps time, but also moves on at each release. Otherwise nothing would age in
 * a flood of requests, or in a trace without times. */
static int64_t advance_clock(Reuse *reuse, int64_t min_step_ns)
{
    const int64_t now_ns = reuse_now_ns(reuse);
    const int64_t lacking_ns = MAX(0, reuse->last_release_ns + min_step_ns - now_ns);
    reuse->lead_ns += lacking_ns;
    return now_ns + lacking_ns;
}

static void start_learning(Reuse *reuse)
{
    KvsimHost *host = reuse->host;
    reuse->history = history_create(policy_of(host)->arena, host->parameter(host, "reuse_memory"));
    reuse->round_start_ns = host->now_ns(host);
    host->release(host, reuse->watched);
    reuse->watched = NULL;
}

static void see_prompt(Reuse *reuse, KvsimPrefix prompt, uint64_t user)
{
    if (prompt.blocks == 0) {
        return;
    }
    if (reuse->history != NULL) {
        if (history_ask(reuse->history, prompt, user, advance_clock(reuse, 0))) {
            reuse->releases_left = 0;
        }
        return;
    }
    const uint64_t name = path_block_name(prompt.path, 0);
    uint32_t *slot = &reuse->watched[name % WATCHED_PROMPTS];
    if (*slot == (uint32_t)(name >> 32)) {
        start_learning(reuse);
    } else {
        *slot = (uint32_t)(name >> 32);
    }
}

static int64_t releases_per_round(int64_t leaves)
{
    return MAX(leaves / ROUNDS_PER_TURNOVER,
               MIN(SHORT_ROUND_RELEASES, leaves / MIN_ROUNDS_PER_TURNOVER));
}

static void start_round(Reuse *reuse, int64_t now_ns)
{
    const int64_t leaves = copies_leaf_count(&policy_of(reuse->host)->setup.pool->copies);
    reuse->round_ns += (now_ns - reuse->round_start_ns - reuse->round_ns) / ROUNDS_AVERAGED;
    reuse->round_start_ns = now_ns;
    reuse->releases_left = releases_per_round(leaves);
    reuse->rounds++;
    const int64_t min_stretches =
        MAX(STRETCHES_PER_LEAF * leaves, reuse->max_stretches / MIN_HISTORY_DIVISOR);
    history_review(reuse->history, min_stretches, reuse->max_stretches, reuse->round_ns);
}

int64_t reuse_release(Reuse *reuse, KvsimPrefix held, const KvsimJob *job)
{
    const uint64_t user = path_owner(job != NULL ? job->prompt.path : held.path);
    if (reuse->bare) {
        see_prompt(reuse, held, user);
    }
    if (reuse->history == NULL) {
        return 0;
    }
    const int64_t now_ns = reuse->last_release_ns = advance_clock(reuse, MIN_RELEASE_GAP_NS);
    const int64_t ticket = history_release(reuse->history, held, user, job, now_ns);
    if (reuse->releases_left-- == 0) {
        start_round(reuse, now_ns);
    }
    return ticket;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    Reuse *reuse = state;
    if (event == KVSIM_EVENT_ARRIVED && !reuse->bare) {
        see_prompt(reuse, job->prompt, path_owner(job->prompt.path));
    } else if (reuse->history == NULL) {
        if (event == KVSIM_EVENT_ADMITTED && job->cached_tokens > 0) {
            start_learning(reuse);
        }
    } else if (event == KVSIM_EVENT_FINISHED && !reuse->fed_by_eviction) {
        const int32_t blocks = (known_tokens(job) - 1) / reuse->host->state(reuse->host).block_size;
        if (blocks > 0) {
            reuse_release(reuse, (KvsimPrefix){job->prompt.path, blocks}, job);
        }
    }
}

/* A replica looks its tiers up as a request arrives. A tier that learned of returns only as they
 * ended would take the time that they queued for part of their pause. */
static void note_lookup(void *state, KvsimEvent event, const KvsimJob *job)
{
    Reuse *reuse = state;
    reuse->bare = false;
    notify(reuse, event, job);
}

static void *create(KvsimHost *host)
{
    Reuse *reuse = host->allocate(host, 1, sizeof *reuse);
    *reuse = (Reuse){
        .host = host,
        .bare = policy_of(host)->setup.extend_host == NULL,
        .watched = host->allocate(host, WATCHED_PROMPTS, sizeof(uint32_t)),
        .max_stretches = (int64_t)host->parameter(host, "reuse_history"),
    };
    policy_of(host)->lookups = (Listener){note_lookup, reuse};
    return reuse;
}

const KvsimPart common_reuse = {
    .name = "reuse",
    .summary = "learns when prefixes come back, from block names and times alone",
    .decision = KVSIM_COMMON,
    .parameters =
        (const KvsimParameter[]){
            {"reuse_history", 4096, 16, 1e8, true,
             .help = "the most prefixes remembered, unless the cache itself needs more"},
            {"reuse_memory", 256, 1, 1e9, true,
             .help = "returns that each estimate is averaged over"},
            {0}},
    .create = create,
    .notify = notify,
};
