/* The lowest number wins a tie. */
#include <math.h>

#include "sim/router.h"

enum {
    WAITING_WEIGHT
};

static const KvsimParameter parameters[] = {
    [WAITING_WEIGHT] = {.name = "waiting_weight",
                        .fallback = 1,
                        .most = 1e6,
                        .help = "running requests that a waiting one counts as"},
    {0},
};

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    (void)request;
    KvsimRouterHost *host = state;
    const double weight = host->parameters[WAITING_WEIGHT];
    const double *in_flight = host->gauge(host, KVSIM_GAUGE_IN_FLIGHT);
    const double *waiting = weight != 1 ? host->gauge(host, KVSIM_GAUGE_WAITING) : in_flight;
    int32_t best = 0;
    double min_load = INFINITY;
    for (int32_t i = 0; i < host->serving_count && min_load > 0; i++) {
        const int32_t member = host->serving[i];
        const double load = in_flight[member] - waiting[member] + weight * waiting[member];
        if (load < min_load) {
            best = member;
            min_load = load;
        }
    }
    return best;
}

const KvsimRouter router_least_loaded = {
    .name = "least-loaded",
    .summary = "the replica with the fewest requests in flight",
    .parameters = parameters,
    .choose = choose,
};
