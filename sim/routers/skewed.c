/* A fault to test against. The hot replica gets its exact share, evenly spread, and the others take
 * turns at the rest. */
#include <math.h>

#include "sim/fleet/check.h"
#include "sim/fleet/routing.h"

enum {
    SHARE,
    REPLICA
};

static const KvsimParameter parameters[] = {
    [SHARE] = {.name = "share",
               .fallback = 0.5,
               .most = 1,
               .help = "of the requests, for the hot replica"},
    [REPLICA] = {.name = "replica",
                 .most = KVSIM_MAX_REPLICAS - 1,
                 .whole = true,
                 .help = "the hot replica's number"},
    {0},
};

static bool check(const double *values, const KvsimFleet *fleet, KvsimError *error)
{
    return values[REPLICA] < fleet->replicas || fleet_may_grow(fleet) ||
           FAIL(error, "router skewed: this fleet's replicas are numbered from 0 to %d",
                fleet->replicas - 1);
}

static double hot_requests_among(const Routing *routing, int64_t requests)
{
    return floor((double)requests * routing_value(routing, SHARE) + 0.5);
}

static Member *choose(Routing *routing, const Request *request)
{
    (void)request;
    Member *hot = routing_numbered(routing, (size_t)routing_value(routing, REPLICA));
    if (hot == NULL) {
        return routing_next_in_turn(routing);
    }
    if (hot_requests_among(routing, routing->choices + 1) >
        hot_requests_among(routing, routing->choices)) {
        return hot;
    }
    Member *next = routing_next_in_turn(routing);
    return next != hot ? next : routing_next_in_turn(routing);
}

const Router router_skewed = {
    .name = "skewed",
    .summary = "a chosen share to one replica, and the rest to the others in turn",
    .parameters = parameters,
    .check = check,
    .choose = choose,
};
