/* Replays a real router's choices. While the named replica is away, the others take turns. */
#include <inttypes.h>

#include "sim/fleet/check.h"
#include "sim/fleet/routing.h"

static bool check_number(const Routing *routing, const Request *request, KvsimError *error)
{
    const KvsimFleet *fleet = &routing->world->config.fleet;
    const int32_t number = request->recorded_replica;
    if (number < 0) {
        return FAIL(error,
                    "request %" PRId64 " names no replica, which the recorded router needs; give "
                    "the trace a replica field, or choose another router",
                    request->job.view.id);
    }
    return number < fleet->replicas || fleet_may_grow(fleet) ||
           FAIL(error,
                "request %" PRId64 " was recorded on replica %d, counting from 0, so the recorded "
                "router needs at least %" PRId64 " replicas",
                request->job.view.id, number, (int64_t)number + 1);
}

static Member *choose(Routing *routing, const Request *request)
{
    World *world = routing->world;
    Member *recorded = routing_numbered(routing, (size_t)request->recorded_replica);
    if (recorded != NULL) {
        return recorded;
    }
    world->failed = world->failed || !check_number(routing, request, world->error);
    return routing_next_in_turn(routing);
}

const Router router_recorded = {
    .name = "recorded",
    .summary = "the replica that the trace names",
    .choose = choose,
};
