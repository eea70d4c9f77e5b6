#include "sim/policies/forecast/fairness.h"

#include <math.h>

#include "sim/base/numbers.h"
#include "sim/policies/forecast/tier_hits.h"
#include "sim/policies/output_cap.h"
#include "sim/timing/step_model.h"

#define MAX_WAIT_S 1e8 /* keeps times within 64 bits */

/* Who else would be ahead in a thrashing cache: some of the cached requests that wait now, and some
 * conversations that the GPU or a tier now serves without a queue. */
#define CACHED_WAITING_SHARE 0.16
#define GPU_HITS_PER_HELD 0.55
#define MAX_GPU_HITS 4.0
#define TIER_HITS_PER_HELD_SQUARED 0.4
#define UNDER_WAY_SHARE 0.75 /* what is left of the prefill that is running */

/* In multiples of the wait until a request is overdue. */
#define PASSABLE_LATENESS 0.5
#define STEADY_LATENESS 1.5 /* pressure rises while requests start later, and falls otherwise */

#define MIN_HELD_SHARE 0.3
/* Retention is a power of a prompt's prefill time. About its root is the cost of one block, since
 * attention makes a long prefill quadratic. */
#define MIN_RETENTION_POWER 0.42
#define PRESSED_RETENTION_POWER 1.5
#define NEGLIGIBLE_CROWDING 0.01

enum {
    ARRIVALS_AVERAGED = 1024,
    ARRIVALS_CROWDED = 64, /* for about this long, it counts that a request was held */
    HOLDS_AVERAGED = 256,
    STARTS_AVERAGED = 76
};

/* Means over recent prompts, each as if it were computed whole. */
typedef struct {
    double count, blocks, prefill_s, prefill_squared;
} RecentPrompts;

struct Fairness {
    KvsimHost *host;
    const KvsimConfig *config;
    bool enabled;
    double patience, held_share;
    double tier_blocks; /* that the largest cache has over the GPU */
    RecentPrompts recent;
    double usual_held;     /* that a newly held request finds ahead of it */
    double crowding;       /* 1 while requests are held, and then fading */
    double pressure;       /* from 0 to 1 */
    int64_t next_start_ns; /* of an overdue request */
};

void fairness_note_arrival(Fairness *fairness, const KvsimJob *job, bool any_held)
{
    RecentPrompts *recent = &fairness->recent;
    const double prefill_s = prefill_cost_s(fairness->config, job->prompt_tokens);
    const double blocks = (double)blocks_holding(fairness->host, job->prompt_tokens);
    recent->count = MIN(recent->count + 1, ARRIVALS_AVERAGED);
    recent->blocks += (blocks - recent->blocks) / recent->count;
    recent->prefill_s += (prefill_s - recent->prefill_s) / recent->count;
    recent->prefill_squared += (prefill_s * prefill_s - recent->prefill_squared) / recent->count;
    const double faded = fairness->crowding * (1 - 1.0 / ARRIVALS_CROWDED);
    fairness->crowding = MAX(faded > NEGLIGIBLE_CROWDING ? faded : 0, any_held);
}

/* A tier rides out a small overflow, and fails as a whole under a large one. */
static double ahead_if_thrashing(const Fairness *fairness, double held, double cached_waiting)
{
    const double in_tier = share_of(fairness->tier_blocks, fairness->recent.blocks);
    return held + CACHED_WAITING_SHARE * cached_waiting +
           MIN(GPU_HITS_PER_HELD * held, MAX_GPU_HITS) +
           MIN(TIER_HITS_PER_HELD_SQUARED * held * held, in_tier);
}

/* In a thrashing cache, a request waits for the whole prefill of all that are ahead of it. The tail
 * of those waits is what counts: so long prompts weigh more, and a lull shortens no deadline. */
int64_t fairness_deadline_ns(Fairness *fairness, int64_t held)
{
    if (!fairness->enabled) {
        return KVSIM_NEVER;
    }
    const KvsimState state = fairness->host->state(fairness->host);
    fairness->usual_held += ((double)held - fairness->usual_held) / HOLDS_AVERAGED;
    const double ahead = ahead_if_thrashing(fairness, MAX((double)held, fairness->usual_held),
                                            (double)(state.waiting - held));
    const double prefill_s = share_of(fairness->recent.prefill_squared, fairness->recent.prefill_s);
    const double wait_s = fairness->patience * (UNDER_WAY_SHARE + ahead) * prefill_s;
    return state.now_ns + s_to_ns(MIN(wait_s, MAX_WAIT_S));
}

/* 1 at the deadline. */
static double lateness(const Fairness *fairness, const KvsimJob *job, int64_t deadline_ns)
{
    const int64_t waited_ns = fairness->host->now_ns(fairness->host) - job->arrival_ns;
    return (double)waited_ns / (double)MAX(deadline_ns - job->arrival_ns, 1);
}

bool fairness_keeps_place(const Fairness *fairness, const KvsimJob *job, int64_t deadline_ns)
{
    return lateness(fairness, job, deadline_ns) >= PASSABLE_LATENESS;
}

int64_t fairness_due_ns(const Fairness *fairness, int64_t deadline_ns)
{
    return MAX(deadline_ns, fairness->next_start_ns);
}

/* A larger share costs more hits than a shift of retention does, so it comes later. */
void fairness_note_start(Fairness *fairness, const KvsimJob *job, int64_t deadline_ns)
{
    const double excess = MIN(lateness(fairness, job, deadline_ns) / STEADY_LATENESS - 1, 1);
    const double pressure = MIN(MAX(fairness->pressure + excess / STARTS_AVERAGED, 0), 1);
    const double min_share = MIN(MIN_HELD_SHARE, fairness->held_share);
    const double share = min_share + (fairness->held_share - min_share) * pressure * pressure;
    const double prefill_s = prefill_cost_s(fairness->config, job->prompt_tokens) -
                             prefill_cost_s(fairness->config, job->cached_tokens);
    fairness->pressure = pressure;
    fairness->next_start_ns =
        fairness->host->now_ns(fairness->host) + s_to_ns(MIN(prefill_s / share, MAX_WAIT_S));
}

void fairness_set_retention(const Fairness *fairness, const KvsimJob *job)
{
    if (fairness->crowding > 0) {
        const double slowness = share_of(prefill_cost_s(fairness->config, job->prompt_tokens),
                                         fairness->recent.prefill_s);
        const double power = MIN_RETENTION_POWER + PRESSED_RETENTION_POWER * fairness->pressure;
        fairness->host->set_retention(fairness->host, job,
                                      pow(slowness, power * fairness->crowding));
    }
}

static void *create(KvsimHost *host)
{
    Fairness *fairness = host->allocate(host, 1, sizeof *fairness);
    const KvsimState state = host->state(host);
    const TierHits *tiers = host->state_of(host, &common_tier_hits);
    *fairness = (Fairness){
        .host = host,
        .config = state.config,
        .enabled = host->parameter(host, "fairness") != 0,
        .patience = host->parameter(host, "patience"),
        .held_share = host->parameter(host, "held_share"),
        .tier_blocks = (double)(tier_hits_capacity_blocks(tiers) - state.total_blocks),
    };
    return fairness;
}

const KvsimPart common_fairness = {
    .name = "fairness",
    .summary = "starts overdue held requests, at a pace that does not make the cache thrash",
    .decision = KVSIM_COMMON,
    .parameters =
        (const KvsimParameter[]){
            {"fairness", 1, .choices = "off|on",
             .help = "off holds a request for as long as that pays"},
            {"patience", 0.46, 0, 1000,
             .help = "a held request is overdue after this many times a long wait in a thrashing "
                     "cache"},
            {"held_share", 0.45, 0.01, 1,
             .help = "the most GPU time that is set aside for the prefills of overdue requests"},
            {0}},
    .uses = (const KvsimPart *const[]){&common_tier_hits, NULL},
    .create = create,
};
