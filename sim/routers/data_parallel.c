/* vLLM's balancer among the data-parallel ranks of one replica, behind replicas that take turns.
 *
 * A replica has several front ends, and a request reaches any of them. Each sees the ranks' counts
 * ten times a second. In between, it takes every request that it sends to stand for one from each
 * of the others too. */
#include <math.h>

#include "sim/base/hash.h"
#include "sim/base/numbers.h"
#include "sim/router.h"

/* In vLLM 0.19 a waiting request counts as this many running ones. */
#define WAITING_WEIGHT 4
/* In later versions it counts for more only as the KV cache fills beyond this share. */
#define PRESSURE_FROM_USAGE 0.5
#define PRESSURE_WEIGHT 6

enum {
    VERSION,
    FRONT_ENDS
};

static const KvsimParameter parameters[] = {
    [VERSION] = {.name = "version",
                 .choices = "current|0.19",
                 .help = "of vLLM, whose score it uses"},
    [FRONT_ENDS] = {.name = "front_ends",
                    .most = KVSIM_MAX_DATA_PARALLEL_RANKS,
                    .whole = true,
                    .help = "API servers of each replica; 0 is one for each rank"},
    {0},
};

/* What one front end knows of one rank. */
typedef struct {
    int64_t poll;      /* at which `sent` started */
    int32_t sent;      /* since then */
    int32_t in_flight; /* of its own requests */
    int32_t rotation;  /* at a replica's first rank: how far its search has moved on */
} RankCounts;

typedef struct {
    KvsimRouterHost *host;
    int32_t front_ends;
    int32_t turn;
    int64_t polls;
} Balancer;

static void *create(KvsimRouterHost *host)
{
    Balancer *balancer = host->allocate(host, 1, sizeof *balancer);
    const int32_t front_ends = (int32_t)host->parameters[FRONT_ENDS];
    host->poll_ns = 100 * NS_PER_MS;
    *balancer = (Balancer){.host = host, .front_ends = front_ends > 0 ? front_ends : host->ranks};
    return balancer;
}

static int32_t front_end_of(const Balancer *balancer, const KvsimRouterRequest *request)
{
    return (int32_t)(hash_chain(balancer->host->seed, (uint64_t)request->id) %
                     (uint64_t)balancer->front_ends);
}

static RankCounts *counts_of(const Balancer *balancer, int32_t front_end, int32_t member)
{
    KvsimRouterHost *host = balancer->host;
    RankCounts **by_front_end = (RankCounts **)host->member_notes + member;
    if (*by_front_end == NULL) {
        *by_front_end = host->allocate(host, (size_t)balancer->front_ends, sizeof(RankCounts));
    }
    RankCounts *counts = *by_front_end + front_end;
    if (counts->poll != balancer->polls) {
        counts->poll = balancer->polls;
        counts->sent = 0;
    }
    return counts;
}

static int32_t least_loaded_rank(const Balancer *balancer, int32_t front_end, int32_t first_member)
{
    KvsimRouterHost *host = balancer->host;
    const double *in_flight = host->gauge(host, KVSIM_GAUGE_IN_FLIGHT);
    const double *polled_waiting = host->gauge(host, KVSIM_GAUGE_WAITING);
    const double *kv_usage = host->gauge(host, KVSIM_GAUGE_KV_USAGE);
    const bool is_old = host->parameters[VERSION] != 0;
    int32_t *rotation = &counts_of(balancer, front_end, first_member)->rotation;
    const int32_t start = host->ranks * front_end / balancer->front_ends + *rotation;
    *rotation = is_old ? 0 : (*rotation + 1) % host->ranks;
    int32_t best = first_member;
    double min_score = INFINITY;
    for (int32_t i = 0; i < host->ranks; i++) {
        const int32_t member = first_member + (start + i) % host->ranks;
        const RankCounts *counts = counts_of(balancer, front_end, member);
        const double running = in_flight[member] - polled_waiting[member];
        const double waiting = polled_waiting[member] + (double)counts->sent * balancer->front_ends;
        const double pressure = MAX(kv_usage[member] - PRESSURE_FROM_USAGE, 0);
        const double score =
            is_old ? WAITING_WEIGHT * waiting + running
                   : MAX((double)counts->in_flight * balancer->front_ends, waiting + running) +
                         PRESSURE_WEIGHT * waiting * pressure;
        if (score < min_score && host->serves(host, member)) {
            best = member;
            min_score = score;
        }
    }
    return best;
}

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    Balancer *balancer = state;
    const KvsimRouterHost *host = balancer->host;
    balancer->turn = balancer->turn < host->serving_count ? balancer->turn : 0;
    const int32_t replica = host->serving[balancer->turn] / host->ranks;
    balancer->turn += host->ranks;
    return least_loaded_rank(balancer, front_end_of(balancer, request), replica * host->ranks);
}

static void notify(void *state, KvsimRouterEvent event, const KvsimRouterRequest *request,
                   int32_t member)
{
    Balancer *balancer = state;
    if (event == KVSIM_ROUTER_POLLED) {
        balancer->polls++;
    } else if (event == KVSIM_ROUTER_SENT || event == KVSIM_ROUTER_ENDED) {
        RankCounts *counts = counts_of(balancer, front_end_of(balancer, request), member);
        counts->sent += event == KVSIM_ROUTER_SENT;
        counts->in_flight += event == KVSIM_ROUTER_SENT ? 1 : -1;
    }
}

const KvsimRouter router_data_parallel = {
    .name = "data-parallel",
    .summary = "vLLM's: each replica in turn, and then its least loaded data-parallel rank",
    .parameters = parameters,
    .member_bytes = sizeof(RankCounts *),

    .create = create,
    .choose = choose,
    .notify = notify,
};
