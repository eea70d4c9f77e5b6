#include "sim/policies/forecast/cohorts.h"

#include "sim/policies/forecast/feedback.h"
#include "sim/policies/forecast/projection.h"
#include "sim/policies/output_cap.h"

enum {
    MAX_HOLDERS = 32
};

typedef struct {
    const KvsimJob *job;
    int64_t until_ns; /* KVSIM_NEVER for a large request */
} Holder;

struct Cohorts {
    KvsimHost *host;
    const KvsimEngine *engine;
    Projection *projection;
    const Feedback *feedback;
    bool enabled;
    int32_t small_tokens, large_tokens, reserve_depth;
    int64_t timeout_ns, max_urgent_blocks;
    int64_t waiting_large;
    Holder holders[MAX_HOLDERS];
    int32_t holder_count;
};

bool cohorts_is_small(const Cohorts *cohorts, const KvsimJob *job)
{
    return known_tokens(job) < cohorts->small_tokens;
}

static bool is_large(const Cohorts *cohorts, const KvsimJob *job)
{
    return job->prompt_tokens > cohorts->large_tokens;
}

int64_t cohorts_set_aside_blocks(const Cohorts *cohorts, const Urgency *urgency,
                                 const KvsimJob *job)
{
    if (!cohorts->enabled || job->priority <= urgency->recent.highest) {
        return 0;
    }
    return MIN(cohorts->max_urgent_blocks,
               blocks_holding(cohorts->host, urgency->recent.longest_prompt_tokens));
}

/* Where several prompts prefill side by side, each must own its blocks, or the free count would
 * promise the same ones to all. */
int64_t cohorts_starting_blocks(const Cohorts *cohorts, const KvsimJob *job)
{
    const bool whole = cohorts->engine->long_prefill_token_threshold > 0 ||
                       job->reserved_blocks > 0 || (cohorts->enabled && is_large(cohorts, job));
    return whole ? blocks_holding(cohorts->host, known_tokens(job)) : 0;
}

/* ---- Holders ---- */

static void set_timer(Cohorts *cohorts)
{
    int64_t first_ns = KVSIM_NEVER;
    for (int32_t i = 0; i < cohorts->holder_count; i++) {
        first_ns = MIN(first_ns, cohorts->holders[i].until_ns);
    }
    cohorts->host->wake_at(cohorts->host, first_ns);
}

static int32_t find_holder(const Cohorts *cohorts, const KvsimJob *job)
{
    int32_t index = cohorts->holder_count - 1;
    while (index >= 0 && cohorts->holders[index].job != job) {
        index--;
    }
    return index;
}

static void hold(Cohorts *cohorts, const KvsimJob *job, int64_t blocks, int64_t until_ns)
{
    if (find_holder(cohorts, job) < 0) {
        if (blocks <= 0 || cohorts->holder_count == MAX_HOLDERS) {
            return;
        }
        cohorts->holders[cohorts->holder_count++] = (Holder){job, until_ns};
    }
    if (MAX(blocks, 0) != job->reserved_blocks) {
        cohorts->host->reserve(cohorts->host, job, blocks);
    }
}

static void forget(Cohorts *cohorts, const KvsimJob *job)
{
    const int32_t index = find_holder(cohorts, job);
    if (index >= 0) {
        cohorts->holders[index] = cohorts->holders[--cohorts->holder_count];
        set_timer(cohorts);
    }
}

/* Drops the reservations that last until `time_ns` at most. Returns the blocks freed. */
static int64_t drop_until(Cohorts *cohorts, int64_t time_ns, const KvsimJob *spared)
{
    int64_t blocks = 0;
    for (int32_t i = cohorts->holder_count - 1; i >= 0; i--) {
        const Holder holder = cohorts->holders[i];
        if (holder.until_ns <= time_ns && holder.job != spared) {
            blocks += holder.job->reserved_blocks;
            cohorts->host->reserve(cohorts->host, holder.job, 0);
            cohorts->holders[i] = cohorts->holders[--cohorts->holder_count];
        }
    }
    return blocks;
}

/* The timer makes the engine look at the queue again. */
bool cohorts_yield_to(Cohorts *cohorts, const KvsimJob *head)
{
    if (drop_until(cohorts, KVSIM_NEVER, head) == 0) {
        return false;
    }
    cohorts->host->wake_at(cohorts->host, 0);
    return true;
}

/* ---- Reserving ---- */

static int64_t uncached_blocks(const Cohorts *cohorts, const KvsimJob *job)
{
    const int32_t hit_tokens = cohorts->host->hit_tokens(cohorts->host, job);
    return blocks_holding(cohorts->host, known_tokens(job) - hit_tokens);
}

/* With room for all that can happen, a reservation would change nothing and is not made. */
static void reserve_for_small(Cohorts *cohorts, const KvsimJob *job)
{
    const KvsimState state = cohorts->host->state(cohorts->host);
    const int64_t room = state.free_blocks - state.waiting_blocks;
    if (room <= 0 || state.running == 0 ||
        room >= projection_max_growth_blocks(cohorts->projection) ||
        room < projection_growth_blocks(cohorts->projection, NULL, 0,
                                        feedback_caution(cohorts->feedback))) {
        return;
    }
    hold(cohorts, job, uncached_blocks(cohorts, job), state.now_ns + cohorts->timeout_ns);
    set_timer(cohorts);
}

/* In queue order, each takes from what those ahead leave. Its cached prefix is counted as taken, so
 * that reserving does not evict it. */
static void reserve_for_large(Cohorts *cohorts)
{
    KvsimHost *host = cohorts->host;
    int64_t spare =
        host->state(host).free_blocks - projection_max_growth_blocks(cohorts->projection);
    const KvsimJob *job = host->waiting_after(host, NULL);
    for (int32_t place = 0; job != NULL && place < cohorts->reserve_depth; place++) {
        spare += job->reserved_blocks + job->held_blocks -
                 blocks_holding(cohorts->host, known_tokens(job));
        if (is_large(cohorts, job) && job->held_blocks == 0) {
            hold(cohorts, job, uncached_blocks(cohorts, job) + MIN(spare, 0), KVSIM_NEVER);
        }
        job = spare > 0 ? host->waiting_after(host, job) : NULL;
    }
}

/* A request's note says whether it is counted in `waiting_large`. */
static void count_large(Cohorts *cohorts, const KvsimJob *job, bool waits)
{
    bool *counted = cohorts->host->notes(cohorts->host, job);
    cohorts->waiting_large += waits - *counted;
    *counted = waits;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    Cohorts *cohorts = state;
    if (!cohorts->enabled) {
        return;
    }
    if (event == KVSIM_EVENT_SHORTAGE || event == KVSIM_EVENT_TIMER) {
        KvsimHost *host = cohorts->host;
        drop_until(cohorts, event == KVSIM_EVENT_TIMER ? host->now_ns(host) : KVSIM_NEVER, NULL);
        set_timer(cohorts);
        return;
    }
    const bool waits = event == KVSIM_EVENT_ARRIVED || event == KVSIM_EVENT_PREEMPTED;
    if (is_large(cohorts, job)) {
        count_large(cohorts, job, waits);
    } else if (event == KVSIM_EVENT_ARRIVED && cohorts_is_small(cohorts, job)) {
        reserve_for_small(cohorts, job);
    }
    if (!waits) {
        forget(cohorts, job);
    }
    if (cohorts->waiting_large > 0 && event != KVSIM_EVENT_PREEMPTED) {
        reserve_for_large(cohorts);
    }
}

static void *create(KvsimHost *host)
{
    Cohorts *cohorts = host->allocate(host, 1, sizeof(Cohorts));
    cohorts->host = host;
    cohorts->engine = &host->state(host).config->engine;
    cohorts->projection = host->state_of(host, &common_projection);
    cohorts->feedback = host->state_of(host, &common_feedback);
    cohorts->enabled = host->parameter(host, "cohorts") != 0;
    cohorts->small_tokens = (int32_t)host->parameter(host, "small_tokens");
    cohorts->large_tokens = (int32_t)host->parameter(host, "large_tokens");
    cohorts->reserve_depth = (int32_t)host->parameter(host, "reserve_depth");
    cohorts->timeout_ns = s_to_ns(host->parameter(host, "reserve_timeout_s"));
    cohorts->max_urgent_blocks =
        (int64_t)(host->parameter(host, "urgent_share") * (double)cohorts->engine->kv_blocks);
    return cohorts;
}

const KvsimPart common_cohorts = {
    .name = "cohorts",
    .summary = "sets blocks aside for small, large and urgent requests",
    .decision = KVSIM_COMMON,
    .parameters =
        (const KvsimParameter[]){
            {"cohorts", 0, 0, 0, true, "off|on", "off sets nothing aside"},
            {"small_tokens", 1024, 0, KVSIM_MAX_TOKENS, true, NULL,
             "a request with fewer tokens is small"},
            {"large_tokens", 32768, 0, KVSIM_MAX_TOKENS, true, NULL,
             "a request with a longer prompt is large"},
            {"reserve_timeout_s", 0.1, 0, 3600, false, NULL,
             "how long a small request keeps an unused reservation"},
            {"reserve_depth", 5, 0, MAX_HOLDERS, true, NULL,
             "a large request reserves while it is among this many at the head of the queue"},
            {"urgent_share", 0.05, 0, 0.9, false, NULL,
             "the most of the pool that is set aside for the highest priority"},
            {0}},
    .uses = (const KvsimPart *const[]){&common_projection, &common_feedback, NULL},
    .job_bytes = sizeof(bool),
    .create = create,
    .notify = notify,
};
