#include "sim/policies/forecast/fairness.h"

#include <math.h>

#include "sim/base/numbers.h"
#include "sim/timing/step_model.h"

#define MAX_WAIT_S 1e8 /* keeps times within 64 bits */
/* Conversations that are cached now would queue too if the cache thrashed: about this many for
 * each that waits, up to a limit. */
#define CACHED_PER_WAITING 0.5
#define MAX_CACHED_CONVERSATIONS 10.0
/* When every held request is late, retention is this power of a prompt's prefill time. */
#define MAX_RETENTION_POWER 3.0
#define NEGLIGIBLE_LATE_SHARE 0.01

enum {
    ARRIVALS_AVERAGED = 256,
    STARTS_AVERAGED = 64
};

struct Fairness {
    KvsimHost *host;
    const KvsimConfig *config;
    bool enabled;
    double patience, held_share;
    double arrivals, mean_prefill_s; /* of recent prompts, computed whole */
    double late_share;               /* of the held requests that started lately */
    int64_t next_start_ns;
};

void fairness_note_arrival(Fairness *fairness, const KvsimJob *job, bool any_held)
{
    const double prefill_s = prefill_cost_s(fairness->config, job->prompt_tokens);
    fairness->arrivals = MIN(fairness->arrivals + 1, ARRIVALS_AVERAGED);
    fairness->mean_prefill_s += (prefill_s - fairness->mean_prefill_s) / fairness->arrivals;
    if (!any_held) {
        const double faded = fairness->late_share * (1 - 1.0 / STARTS_AVERAGED);
        fairness->late_share = faded > NEGLIGIBLE_LATE_SHARE ? faded : 0;
    }
}

/* In a thrashing cache, a request waits for the whole prefill of all that are ahead of it. */
int64_t fairness_deadline_ns(const Fairness *fairness)
{
    if (!fairness->enabled) {
        return KVSIM_NEVER;
    }
    const KvsimState state = fairness->host->state(fairness->host);
    const double waiting = (double)state.waiting;
    const double ahead = 1 + waiting + MIN(waiting * CACHED_PER_WAITING, MAX_CACHED_CONVERSATIONS);
    return state.now_ns +
           s_to_ns(MIN(fairness->patience * ahead * fairness->mean_prefill_s, MAX_WAIT_S));
}

int64_t fairness_due_ns(const Fairness *fairness, int64_t deadline_ns)
{
    return MAX(deadline_ns, fairness->next_start_ns);
}

void fairness_note_start(Fairness *fairness, const KvsimJob *job, int64_t deadline_ns)
{
    const int64_t now_ns = fairness->host->now_ns(fairness->host);
    const double prefill_s = prefill_cost_s(fairness->config, job->prompt_tokens) -
                             prefill_cost_s(fairness->config, job->cached_tokens);
    fairness->next_start_ns = now_ns + s_to_ns(MIN(prefill_s / fairness->held_share, MAX_WAIT_S));
    fairness->late_share += ((now_ns >= deadline_ns) - fairness->late_share) / STARTS_AVERAGED;
}

void fairness_set_retention(const Fairness *fairness, const KvsimJob *job)
{
    if (fairness->late_share > 0) {
        const double slowness = share_of(prefill_cost_s(fairness->config, job->prompt_tokens),
                                         fairness->mean_prefill_s);
        const double retention = pow(slowness, MAX_RETENTION_POWER * fairness->late_share);
        fairness->host->set_retention(fairness->host, job, retention);
    }
}

static void *create(KvsimHost *host)
{
    Fairness *fairness = host->allocate(host, 1, sizeof *fairness);
    *fairness = (Fairness){
        .host = host,
        .config = host->state(host).config,
        .enabled = host->parameter(host, "fairness") != 0,
        .patience = host->parameter(host, "patience"),
        .held_share = host->parameter(host, "held_share"),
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
            {"patience", 1.1, 0, 1000,
             .help = "a held request is overdue after this many times the wait in a thrashing "
                     "cache"},
            {"held_share", 0.5, 0.01, 1,
             .help = "the share of GPU time that the prefills of overdue requests are sure of"},
            {0}},
    .create = create,
};
