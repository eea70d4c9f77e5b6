/* The lowest number wins a tie. With a `waiting_weight` of 4 it is vLLM's data-parallel rule. */
#include "sim/fleet/routing.h"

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

static double weigh(const Routing *routing, const Member *member)
{
    const Load load = routing_load(routing, member);
    return (double)(load.in_flight - load.waiting) +
           routing_value(routing, WAITING_WEIGHT) * (double)load.waiting;
}

static Member *choose(Routing *routing, const Request *request)
{
    (void)request;
    Member *best = routing->serving->items[0];
    double least = weigh(routing, best);
    for (size_t i = 1; i < routing->serving->count && least > 0; i++) {
        const double weight = weigh(routing, routing->serving->items[i]);
        if (weight < least) {
            best = routing->serving->items[i];
            least = weight;
        }
    }
    return best;
}

const Router router_least_loaded = {
    .name = "least-loaded",
    .summary = "the replica with the fewest requests in flight",
    .parameters = parameters,
    .reads_replicas = true,
    .choose = choose,
};
