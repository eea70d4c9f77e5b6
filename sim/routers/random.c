#include "sim/fleet/routing.h"

static Member *choose(Routing *routing, const Request *request)
{
    (void)request;
    return routing->serving->items[gsl_rng_uniform_int(routing->random, routing->serving->count)];
}

const Router router_random = {
    .name = "random",
    .summary = "any replica, with equal chances",
    .choose = choose,
};
