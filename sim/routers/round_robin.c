#include "sim/fleet/routing.h"

static Member *choose(Routing *routing, const Request *request)
{
    (void)request;
    return routing_next_in_turn(routing);
}

const Router router_round_robin = {
    .name = "round-robin",
    .summary = "each replica in turn",
    .choose = choose,
};
