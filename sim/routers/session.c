/* Rendezvous hashing: it needs no table of sessions, and a replica that joins or leaves moves only
 * its own share of them. Requests with no session take turns. */
#include "sim/base/hash.h"
#include "sim/router.h"

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    KvsimRouterHost *host = state;
    if (request->session == 0) {
        return host->next_in_turn(host);
    }
    const uint64_t session = hash_chain(host->seed, request->session);
    int32_t best = 0;
    uint64_t highest = 0;
    for (int32_t i = 0; i < host->serving_count; i++) {
        const uint64_t affinity = hash_chain(session, (uint64_t)host->serving[i]);
        if (affinity >= highest) {
            best = host->serving[i];
            highest = affinity;
        }
    }
    return best;
}

const KvsimRouter router_session = {
    .name = "session",
    .summary = "every turn of a conversation to the same replica",
    .ignores_replicas = true,
    .follows_sessions = true,
    .choose = choose,
};
