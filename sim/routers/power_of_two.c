#include "sim/router.h"

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    (void)request;
    KvsimRouterHost *host = state;
    const int32_t count = host->serving_count;
    if (count == 1) {
        return host->serving[0];
    }
    const int32_t place = host->random_below(host, count);
    const int32_t first = host->serving[place];
    const int32_t second = host->serving[(place + 1 + host->random_below(host, count - 1)) % count];
    const double *in_flight = host->gauge(host, KVSIM_GAUGE_IN_FLIGHT);
    return in_flight[second] < in_flight[first] ? second : first;
}

const KvsimRouter router_power_of_two = {
    .name = "power-of-two",
    .summary = "the less loaded of two replicas drawn at random",
    .choose = choose,
};
