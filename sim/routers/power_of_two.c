#include "sim/fleet/routing.h"

static Member *choose(Routing *routing, const Request *request)
{
    (void)request;
    const size_t count = routing->serving->count;
    Member *const *members = routing->serving->items;
    if (count == 1) {
        return members[0];
    }
    const size_t first = gsl_rng_uniform_int(routing->random, count);
    const size_t second = (first + 1 + gsl_rng_uniform_int(routing->random, count - 1)) % count;
    const bool second_is_lighter = routing_load(routing, members[second]).in_flight <
                                   routing_load(routing, members[first]).in_flight;
    return members[second_is_lighter ? second : first];
}

const Router router_power_of_two = {
    .name = "power-of-two",
    .summary = "the less loaded of two replicas drawn at random",
    .reads_replicas = true,
    .choose = choose,
};
