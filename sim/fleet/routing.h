/* Hosts the router of one group of replicas: tells it what happens to its members and requests, and
 * answers what it asks. With no lag, every choice sees the replicas as they are. */
#ifndef SIM_FLEET_ROUTING_H
#define SIM_FLEET_ROUTING_H

#include "sim/fleet/members.h"
#include "sim/routers/registry.h"

typedef struct Routing {
    KvsimRouterHost host;
    const KvsimRouter *router;
    void *state; /* the router's */
    Fleet *fleet;
    gsl_rng *random;
    bool tracks_requests; /* false if the router could not tell */

    /* Each array by member has room for `capacity`. */
    int32_t capacity;
    Member **members;   /* NULL for one that does not serve */
    Replica **replicas; /* theirs */
    int32_t *serving;
    double *live[KVSIM_GAUGE_COUNT];   /* counts are kept current, and the rest read when asked */
    double *polled[KVSIM_GAUGE_COUNT]; /* under a lag */
    int32_t *min_cached_blocks, *max_cached_blocks;
    VECTOR(KvsimPromptIndex *) indexes;
    int32_t turn;
    bool is_indexed;
    Holders holders[1 + KVSIM_MAX_TIERS]; /* by level */

    int64_t lag_ns, polled_ns;
    bool caches_lag;
    Event poll;
} Routing;

/* The router that a group's configuration names. */
bool routing_parse(Arena *arena, const KvsimConfig *config, RouterSpec *spec, KvsimError *error);

/* Before the group's replicas are created. The routing must not move afterwards. */
bool routing_init(Routing *routing, Fleet *fleet, const EngineGroup *engines, KvsimError *error);

/* A member starts and stops serving. Its `routing` and `group_number` are set. */
void routing_join(Member *member);
void routing_leave(Member *member);

/* Some member must serve. */
NEVER_NULL Member *routing_choose(Routing *routing, const Request *request);
/* The prompt tokens that the member's router believes it to have cached. */
int32_t routing_expected_hit_tokens(const Member *member, const Request *request);

/* A request's stay on a member. `*prefill_tokens` is its part of that gauge. */
void routing_sent(const Member *member, const Request *request, int32_t *prefill_tokens);
void routing_first_token(const Member *member, const Request *request, int32_t *prefill_tokens);
void routing_ended(const Member *member, const Request *request, int32_t prefill_tokens);

/* ---- router_host.c ---- */

/* Fills in the functions of the host. */
void router_host_init(KvsimRouterHost *host);
/* Brings one of `live` up to date. */
const double *routing_read_gauge(Routing *routing, KvsimRouterGauge gauge);

/* ---- router_caches.c ---- */

/* Of a member that serves, as far as it had reported them by the last poll. */
int32_t routing_cached_blocks(const Routing *routing, KvsimPrefix prompt, int32_t member,
                              int32_t level);
/* Fills `min_cached_blocks` and `max_cached_blocks`. Some member must serve. */
void routing_bound_cached_blocks(Routing *routing, KvsimPrefix prompt);
/* In a large fleet, starts the lookups of a request that has just been routed, and of the next. */
void routing_prefetch(const Routing *routing, const Request *request, int32_t member);
void routing_index_member(Routing *routing, int32_t member, bool serves);

#endif
