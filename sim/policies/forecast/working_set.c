#include "sim/policies/forecast/working_set.h"

#include "sim/base/list.h"
#include "sim/policies/forecast/fairness.h"
#include "sim/policies/forecast/tier_hits.h"
#include "sim/policies/output_cap.h"
#include "sim/policies/reuse/reuse.h"
#include "sim/timing/step_model.h"

/* A held request queues this many times its allowed wait later. The order is renewed only near the
 * head of the queue, so a finite delay is what brings it back there. */
#define QUEUE_DELAY_FACTOR 4
#define MAX_QUEUE_DELAY_NS (1000000 * NS_PER_S)
/* A chain of misses ends somewhere, even if every recent prompt was a return. */
#define MAX_RETURN_SHARE 0.98
/* A longer queue than this tells of overload, and no more of thrashing. */
#define MAX_COUNTED_QUEUE 16
/* However large the fleet, its router sends some conversations back to where they were. */
#define MAX_UNSEEN_FACTOR 16
/* The shortest is chosen among this many of the oldest held requests. */
#define MAX_CANDIDATES 32

typedef struct {
    Link link;
    const KvsimJob *job; /* NULL unless it is held */
    int64_t deadline_ns, queue_time_ns;
} HoldNotes;

struct WorkingSet {
    KvsimHost *host;
    const KvsimConfig *config;
    const Reuse *reuse;
    const TierHits *tiers;
    Fairness *fairness;
    bool enabled;
    double cached_share, hold_cost;
    /* In a fleet, a conversation that is evicted here may come back to any replica, so this one
     * sees only some of the misses that it causes. */
    double unseen_factor;
    List held;           /* oldest first */
    int64_t held_blocks; /* that their prompts would fill */
    int64_t last_queue_time_ns;
    int32_t longest_tokens;   /* of any request so far */
    const KvsimJob *released; /* let go and not started yet; the next waits for it */
};

static HoldNotes *notes_of(const WorkingSet *set, const KvsimJob *job)
{
    return set->host->notes(set->host, job);
}

bool working_set_holds(const WorkingSet *set, const KvsimJob *job)
{
    return set->held.count > 0 && notes_of(set, job)->job != NULL;
}

int64_t working_set_held_count(const WorkingSet *set)
{
    return set->held.count;
}

int64_t working_set_queue_time_ns(const WorkingSet *set, const KvsimJob *job)
{
    return notes_of(set, job)->queue_time_ns;
}

/* ---- Whether holding pays ---- */

/* The seconds of prefill that each second would bring, for the want of the idle blocks that lie
 * from `first` up to `end` when they are counted from the youngest. */
static double expected_prefill_rate(const WorkingSet *set, int64_t first, int64_t end)
{
    const History *history = set->reuse->history;
    const double block_size = set->config->engine.block_size;
    const int64_t now_ns = reuse_now_ns(set->reuse);
    double rate = 0;
    IdlePrefix idle = {0};
    for (int64_t depth = 0; depth < end && history_older_idle(history, &idle);
         depth += idle.blocks) {
        const int64_t lost_blocks = MIN(depth + idle.blocks, end) - MAX(depth, first);
        if (lost_blocks > 0) {
            const double block_s =
                prefill_cost_s(set->config, idle.end_block * block_size) / idle.end_block;
            rate += (double)lost_blocks * block_s * history_return_rate(history, &idle, now_ns);
        }
    }
    return rate;
}

/* A prefill takes its blocks chunk by chunk. Those under way are the newest requests. */
static int64_t promised_blocks(KvsimHost *host)
{
    int64_t blocks = 0;
    for (const KvsimJob *job = host->running_before(host, NULL);
         job != NULL && job->generated_tokens == 0; job = host->running_before(host, job)) {
        blocks += MAX(blocks_holding(host, job->prompt_tokens) - job->held_blocks, 0);
    }
    return blocks;
}

CacheClaims working_set_claims(const WorkingSet *set)
{
    const KvsimState state = set->host->state(set->host);
    const int64_t promised = promised_blocks(set->host);
    const int64_t claimed =
        state.total_blocks - state.free_blocks + promised + state.waiting_blocks - set->held_blocks;
    return (CacheClaims){set->held_blocks, promised,
                         tier_hits_capacity_blocks(set->tiers) - claimed};
}

/* What the request's new blocks would push out. The history counts only the first KV group. */
static double expected_loss(const WorkingSet *set, const KvsimJob *job, int32_t cached_tokens)
{
    const int64_t room = working_set_claims(set).idle_room_blocks;
    const int64_t needed = blocks_holding(set->host, job->prompt_tokens - cached_tokens);
    const double group_share =
        job->prompt.blocks / (double)blocks_holding(set->host, job->prompt_tokens);
    const double first = group_share * (double)MAX(room - needed, 0);
    return expected_prefill_rate(set, (int64_t)first,
                                 (int64_t)(first + group_share * (double)needed));
}

/* Quick to reckon, and no less than expected_loss(). */
static double max_loss(const WorkingSet *set, const KvsimJob *job, int32_t cached_tokens)
{
    const double token_s = prefill_cost_s(set->config, set->longest_tokens) / set->longest_tokens;
    return (job->prompt_tokens - cached_tokens + set->config->engine.block_size) * token_s *
           history_max_return_rate(set->reuse->history);
}

/* A miss evicts in its turn, so it starts a chain, which is as long as returns are common. A queue
 * makes each miss delay more requests, and shows that the chain has begun. Against that, a hold
 * lasts until the batch has drained, which takes a large batch very long. */
static bool holding_pays(const WorkingSet *set, const KvsimJob *job, int32_t cached_tokens)
{
    const KvsimState state = set->host->state(set->host);
    const double returns = MIN(history_return_share(set->reuse->history), MAX_RETURN_SHARE);
    const double queue = 1 + 2 * (double)MIN(state.waiting, MAX_COUNTED_QUEUE);
    const double weight = set->unseen_factor * returns / (1 - returns) * queue * queue;
    const double cost = set->hold_cost * (double)state.running * (double)state.running;
    return weight * max_loss(set, job, cached_tokens) > cost &&
           weight * expected_loss(set, job, cached_tokens) > cost;
}

static bool misses(const WorkingSet *set, const KvsimJob *job, int32_t cached_tokens)
{
    return cached_tokens < set->cached_share * job->prompt_tokens;
}

/* ---- Holding and letting go ---- */

static void hold(WorkingSet *set, const KvsimJob *job)
{
    const int64_t now_ns = set->host->now_ns(set->host);
    const int64_t deadline_ns = fairness_deadline_ns(set->fairness, set->held.count);
    const int64_t delay_ns = QUEUE_DELAY_FACTOR * MIN(deadline_ns - now_ns, MAX_QUEUE_DELAY_NS);
    set->last_queue_time_ns = MAX(set->last_queue_time_ns, now_ns + delay_ns);
    HoldNotes *notes = notes_of(set, job);
    *notes = (HoldNotes){
        .job = job, .deadline_ns = deadline_ns, .queue_time_ns = set->last_queue_time_ns};
    list_append(&set->held, &notes->link);
    set->held_blocks += blocks_holding(set->host, job->prompt_tokens);
    /* What is left of its prefix is not worth keeping for so long. */
    set->host->set_retention(set->host, job, 0);
}

static void stop_holding(WorkingSet *set, const KvsimJob *job)
{
    HoldNotes *notes = notes_of(set, job);
    list_remove(&set->held, &notes->link);
    set->held_blocks -= blocks_holding(set->host, job->prompt_tokens);
    notes->job = NULL;
    set->host->set_retention(set->host, job, 1);
}

void working_set_arrive(WorkingSet *set, const KvsimJob *job, bool urgent)
{
    if (!set->enabled || urgent || set->reuse->history == NULL) {
        return;
    }
    fairness_note_arrival(set->fairness, job, set->held.count > 0);
    const int32_t cached_tokens = tier_hits_cached_tokens(set->tiers, job);
    if (misses(set, job, cached_tokens) &&
        (set->held.count > 0 || holding_pays(set, job, cached_tokens))) {
        hold(set, job);
    }
}

/* A short prompt evicts less and delays the others less, so it goes first while there is time. */
static const KvsimJob *next_to_start(const WorkingSet *set)
{
    const Link *link = set->held.first;
    const HoldNotes *oldest = OWNER_OF(link, HoldNotes, link);
    const KvsimJob *next = oldest->job;
    if (fairness_keeps_place(set->fairness, next, oldest->deadline_ns)) {
        return next;
    }
    for (int32_t place = 0; link != NULL && place < MAX_CANDIDATES; place++, link = link->next) {
        const KvsimJob *job = OWNER_OF(link, HoldNotes, link)->job;
        next = job->prompt_tokens < next->prompt_tokens ? job : next;
    }
    return next;
}

static void review_held(WorkingSet *set)
{
    KvsimHost *host = set->host;
    const KvsimState state = host->state(host);
    const int64_t due_ns =
        fairness_due_ns(set->fairness, OWNER_OF(set->held.first, HoldNotes, link)->deadline_ns);
    const KvsimJob *job = next_to_start(set);
    const bool others_can_run = state.running > 0 || state.waiting > set->held.count;
    if (others_can_run && state.now_ns < due_ns) {
        const int32_t cached_tokens = tier_hits_cached_tokens(set->tiers, job);
        if (misses(set, job, cached_tokens) && holding_pays(set, job, cached_tokens)) {
            host->wake_at(host, due_ns);
            return;
        }
    }
    stop_holding(set, job);
    set->released = job;
    host->reorder(host);
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    WorkingSet *set = state;
    if (event == KVSIM_EVENT_FINISHED) {
        set->longest_tokens = MAX(set->longest_tokens, known_tokens(job));
    }
    if (event == KVSIM_EVENT_ADMITTED || event == KVSIM_EVENT_LEFT) {
        const bool held = working_set_holds(set, job);
        if (event == KVSIM_EVENT_ADMITTED && (held || job == set->released)) {
            fairness_note_start(set->fairness, job, notes_of(set, job)->deadline_ns);
        }
        if (held) {
            stop_holding(set, job);
        }
        set->released = job != set->released ? set->released : NULL;
    }
    if (event == KVSIM_EVENT_ADMITTED) {
        fairness_set_retention(set->fairness, job);
    }
    if (set->held.count > 0 && set->released == NULL && event != KVSIM_EVENT_SHORTAGE) {
        review_held(set);
    }
}

static void *create(KvsimHost *host)
{
    WorkingSet *set = host->allocate(host, 1, sizeof *set);
    const KvsimConfig *config = host->state(host).config;
    *set = (WorkingSet){
        .host = host,
        .config = config,
        .reuse = host->state_of(host, &common_reuse),
        .tiers = host->state_of(host, &common_tier_hits),
        .fairness = host->state_of(host, &common_fairness),
        .longest_tokens = 1,
        .unseen_factor = MIN(MAX(config->fleet.replicas, 1), MAX_UNSEEN_FACTOR),
        .enabled =
            host->parameter(host, "working_set") != 0 && config->engine.enable_prefix_caching,
        .cached_share = host->parameter(host, "cached_share"),
        .hold_cost = host->parameter(host, "hold_cost"),
    };
    return set;
}

const KvsimPart common_working_set = {
    .name = "working-set",
    .summary = "holds back a request that would evict prefixes that are expected back soon",
    .decision = KVSIM_COMMON,
    .parameters =
        (const KvsimParameter[]){
            {"working_set", 1, .choices = "off|on", .help = "off holds no request back"},
            {"cached_share", 0.65, 0, 1,
             .help = "a request with this share of its prompt cached is never held"},
            {"hold_cost", 0.1, 0, 1e6,
             .help = "the weight of a held request's wait, against the delay that it would cause"},
            {0}},
    .uses = (const KvsimPart *const[]){&common_reuse, &common_tier_hits, &common_fairness, NULL},
    .job_bytes = sizeof(HoldNotes),
    .create = create,
    .notify = notify,
};
