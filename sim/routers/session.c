/* Rendezvous hashing: it needs no table of sessions, and a replica that joins or leaves moves only
 * its own share of them. Requests with no session take turns. */
#include "sim/fleet/fleet.h"

static Member *choose(Routing *routing, const Request *request)
{
    if (request->job.view.session == 0) {
        request->fleet->result.sessionless += !request->job.warmup;
        return routing_next_in_turn(routing);
    }
    const uint64_t session = hash_chain(routing->world->config.seed, request->job.view.session);
    Member *best = NULL;
    uint64_t highest = 0;
    for (size_t i = 0; i < routing->serving->count; i++) {
        const uint64_t affinity = hash_chain(session, (uint64_t)routing->serving->items[i]->number);
        if (affinity >= highest) {
            best = routing->serving->items[i];
            highest = affinity;
        }
    }
    return best;
}

const Router router_session = {
    .name = "session",
    .summary = "every turn of a conversation to the same replica",
    .choose = choose,
};
