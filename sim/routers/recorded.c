/* Replays a real router's choices. While the named replica is away, the others take turns. */
#include <inttypes.h>

#include "sim/base/error.h"
#include "sim/router.h"

static bool check_number(const KvsimRouterHost *host, const KvsimRouterRequest *request,
                         KvsimError *error)
{
    const int32_t number = request->recorded_member;
    if (number < 0) {
        return FAIL(error,
                    "request %" PRId64 " names no replica, which the recorded router needs; give "
                    "the trace a replica field, or choose another router",
                    request->id);
    }
    return number < host->max_members ||
           FAIL(error,
                "request %" PRId64 " was recorded on %s %d, counting from 0, so the recorded "
                "router needs at least %" PRId64 " replicas",
                request->id, host->ranks > 1 ? "rank" : "replica", number,
                (int64_t)number / host->ranks + 1);
}

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    KvsimRouterHost *host = state;
    if (host->serves(host, request->recorded_member)) {
        return request->recorded_member;
    }
    KvsimError error;
    if (!check_number(host, request, &error)) {
        host->fail(host, &error);
    }
    return host->next_in_turn(host);
}

const KvsimRouter router_recorded = {
    .name = "recorded",
    .summary = "the replica that the trace names",
    .ignores_replicas = true,
    .choose = choose,
};
