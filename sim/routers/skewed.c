/* A fault to test against. The hot replica gets its exact share, evenly spread, and the others take
 * turns at the rest. */
#include <math.h>

#include "sim/base/error.h"
#include "sim/router.h"

enum {
    SHARE,
    REPLICA
};

static const KvsimParameter parameters[] = {
    [SHARE] = {.name = "share",
               .fallback = 0.5,
               .most = 1,
               .help = "of the requests, for the hot replica"},
    [REPLICA] = {.name = "replica",
                 .most = KVSIM_MAX_REPLICAS - 1,
                 .whole = true,
                 .help = "the hot replica's number"},
    {0},
};

typedef struct {
    KvsimRouterHost *host;
    int64_t routed;
} Skewed;

static bool check(const double *values, int32_t max_members, KvsimError *error)
{
    return values[REPLICA] < max_members ||
           FAIL(error, "this fleet's replicas are numbered from 0 to %d", max_members - 1);
}

static void *create(KvsimRouterHost *host)
{
    Skewed *skewed = host->allocate(host, 1, sizeof *skewed);
    skewed->host = host;
    return skewed;
}

static double hot_requests_among(const KvsimRouterHost *host, int64_t requests)
{
    return floor((double)requests * host->parameters[SHARE] + 0.5);
}

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    (void)request;
    Skewed *skewed = state;
    KvsimRouterHost *host = skewed->host;
    const int32_t hot = (int32_t)host->parameters[REPLICA];
    const int64_t routed = skewed->routed++;
    if (host->serves(host, hot) &&
        hot_requests_among(host, routed + 1) > hot_requests_among(host, routed)) {
        return hot;
    }
    const int32_t next = host->next_in_turn(host);
    return next != hot ? next : host->next_in_turn(host);
}

const KvsimRouter router_skewed = {
    .name = "skewed",
    .summary = "a chosen share to one replica, and the rest to the others in turn",
    .parameters = parameters,
    .ignores_replicas = true,
    .check = check,
    .create = create,
    .choose = choose,
};
