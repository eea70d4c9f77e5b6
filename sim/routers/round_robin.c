#include "sim/router.h"

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    (void)request;
    KvsimRouterHost *host = state;
    return host->next_in_turn(host);
}

const KvsimRouter router_round_robin = {
    .name = "round-robin",
    .summary = "each replica in turn",
    .ignores_replicas = true,
    .choose = choose,
};
