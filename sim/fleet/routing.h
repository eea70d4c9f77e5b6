/* A router at work, and all that it may know: the replicas that serve, their load and caches as of
 * its last poll, and its own earlier choices. With no lag, every choice has a poll of its own. */
#ifndef SIM_FLEET_ROUTING_H
#define SIM_FLEET_ROUTING_H

#include "sim/fleet/members.h"
#include "sim/fleet/router.h"

typedef struct Routing {
    RouterSpec spec;
    World *world;
    const MemberList *all, *serving;
    gsl_rng *random;
    int64_t lag_ns, polled_ns;
    Event poll;
    int64_t choices; /* before the one that is being made */
    int64_t turn;    /* the router's own, for taking turns */
    VECTOR(double) scores;
} Routing;

/* ---- For the fleet ---- */

bool routing_init(Fleet *fleet, KvsimError *error);
void routing_start(Fleet *fleet);
void routing_sent(Routing *routing, Request *request, Member *member);
/* Drops what the router knows of a replica that serves no more. */
void routing_forget(Member *member);

static inline Member *routing_choose(Routing *routing, const Request *request)
{
    Member *member = routing->spec.router->choose(routing, request);
    member->last_chosen = ++routing->choices;
    return member;
}

/* ---- For routers ---- */

static inline double routing_value(const Routing *routing, int parameter)
{
    return routing->spec.values[parameter];
}

static inline int32_t routing_block_size(const Routing *routing)
{
    return routing->world->config.engine.block_size;
}

/* The full blocks of its prompt that another request could have too. */
int32_t routing_shareable_blocks(const Routing *routing, const Request *request);

/* `kv_usage` is left out, as it costs more to find. */
static inline Load routing_load(const Routing *routing, const Member *member)
{
    if (routing->lag_ns > 0) {
        return member->polled_load;
    }
    return (Load){member->in_flight, member->replica->waiting, member->prompt_tokens,
                  member->prefill_tokens, 0};
}

double routing_kv_usage(const Routing *routing, const Member *member);

/* How many of the prompt's first blocks the replica has reported on its GPU, or in a tier. */
int32_t routing_gpu_blocks(Routing *routing, const Member *member, const Request *request);
int32_t routing_tier_blocks(Routing *routing, const Member *member, int32_t level,
                            const Request *request);

/* The router's own index of the prompts that it has sent to a replica, which never hears of the
 * replica's evictions. It keeps the `capacity_blocks` most recently sent. */
int32_t routing_recall(const Member *member, const Request *request, int32_t blocks);
void routing_remember(Routing *routing, Member *member, const Request *request, int32_t blocks,
                      int64_t capacity_blocks);

/* The replica of that number, or NULL if none serves under it. */
Member *routing_numbered(const Routing *routing, size_t number);
Member *routing_next_in_turn(Routing *routing);
/* Room for a score for each replica that serves; and the one with the highest, ties at random. */
NEVER_NULL double *routing_scores(Routing *routing);
Member *routing_best(Routing *routing);

#endif
