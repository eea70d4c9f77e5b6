#include "sim/router.h"

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    (void)request;
    KvsimRouterHost *host = state;
    return host->serving[host->random_below(host, host->serving_count)];
}

const KvsimRouter router_random = {
    .name = "random",
    .summary = "any replica, with equal chances",
    .ignores_replicas = true,
    .choose = choose,
};
