/* The router API, for built-in routers and plugins alike.
 *
 * A router sends each request to one member of a group of replicas. A member is a replica or, under
 * data parallelism, one of its ranks. Members are numbered from 0 within their group, and each
 * group has an instance of its own.
 *
 * All that a router sees is what a live one would know: no true output length and no future
 * arrival. Under a router lag, gauges and caches are as of the last poll. */
#ifndef KVSIM_ROUTER_H
#define KVSIM_ROUTER_H

#include "policy.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The structs below gain fields only at their ends, and this number rises when they do. A plugin
 * loads in every kvsim whose number is at least its own. */
#define KVSIM_ROUTER_ABI 1

/* A request, as its router sees it. The pointer is good only during the call. */
typedef struct {
    int64_t id;
    int64_t arrival_ns;
    uint64_t session, adapter; /* 0 is none */
    int32_t priority;          /* lower is more urgent */
    int32_t prompt_tokens;
    int32_t max_tokens;       /* the client's cap; 0 is none */
    int32_t generated_tokens; /* that have been streamed; current only once it has ended */
    int32_t recorded_member;  /* where the trace says that it went; negative is unknown */
    KvsimPrefix prompt;       /* its full blocks */
} KvsimRouterRequest;

typedef enum {
    KVSIM_GAUGE_IN_FLIGHT,      /* requests that are running or waiting */
    KVSIM_GAUGE_PROMPT_TOKENS,  /* of the requests in flight */
    KVSIM_GAUGE_PREFILL_TOKENS, /* of those with no first token yet, less their expected hits */
    KVSIM_GAUGE_WAITING,
    KVSIM_GAUGE_KV_USAGE, /* the share of blocks that running requests hold */
    /* Never above that, and equal to it where nothing is in flight. It is quicker to read for a
     * large fleet; the host's kv_usage() then gives the figure for those that could still win. */
    KVSIM_GAUGE_MIN_KV_USAGE,
    /* The queue and the usage as the engine's /metrics shows them. It does not count an arrival
     * that its scheduler has yet to see, and it shows a step's prefills only once that step has
     * ended. */
    KVSIM_GAUGE_PUBLISHED_WAITING,
    KVSIM_GAUGE_PUBLISHED_KV_USAGE,
    KVSIM_GAUGE_COUNT
} KvsimRouterGauge;

/* A cache level is the GPU, or a tier counted from 1 downwards. */
#define KVSIM_LEVEL_GPU 0

/* A router's own record of the prompts that it has sent. It never hears of evictions. */
typedef struct KvsimPromptIndex KvsimPromptIndex;

/* What a router may know and ask. Every array but `serving` is indexed by member, is meaningful for
 * those that serve, and lasts until the same thing is asked again or the router returns. */
typedef struct KvsimRouterHost KvsimRouterHost;
struct KvsimRouterHost {
    const double *parameters; /* in the order that they were declared; a choice gives its index */
    uint64_t seed;
    KvsimRole role;
    int32_t ranks;      /* of a replica: a member's number is replica x ranks + rank */
    int32_t block_size; /* in tokens */
    int64_t kv_blocks;  /* of one member */
    int32_t tier_count;
    int64_t tier_blocks[KVSIM_MAX_TIERS]; /* top down */
    int32_t max_members;                  /* INT32_MAX in a fleet that can grow */

    int32_t member_count;   /* numbers that have been in use so far */
    const int32_t *serving; /* the members that take requests now, in ascending order */
    int32_t serving_count;  /* at least 1 in choose() */
    void *member_notes;     /* the router's `member_bytes` for each member, zero at first */
    double *scores;         /* for the router to fill; see highest_score() */

    /* For create() to set: it then sees the gauges only this often, unless the run sets a lag. */
    int64_t poll_ns;

    /* Memory is zeroed, never NULL, and released when the run ends if not before. */
    void *(*allocate)(KvsimRouterHost *host, size_t count, size_t item_bytes);
    void (*release)(KvsimRouterHost *host, void *memory);
    double (*random)(KvsimRouterHost *host); /* in (0, 1), from the run's seed */
    int32_t (*random_below)(KvsimRouterHost *host, int32_t limit);
    int64_t (*now_ns)(KvsimRouterHost *host);
    /* Ends the run with this message once the router returns. */
    void (*fail)(KvsimRouterHost *host, const KvsimError *error);

    bool (*serves)(KvsimRouterHost *host, int32_t member);
    int32_t (*next_in_turn)(KvsimRouterHost *host);
    /* The serving member with the highest of `scores`. A tie is broken at random. */
    int32_t (*highest_score)(KvsimRouterHost *host);

    const double *(*gauge)(KvsimRouterHost *host, KvsimRouterGauge gauge);
    double (*kv_usage)(KvsimRouterHost *host, int32_t member);

    /* How many of the prompt's first blocks a member holds at a level, as its KV events tell. */
    int32_t (*cached_blocks)(KvsimRouterHost *host, const KvsimRouterRequest *request,
                             int32_t member, int32_t level);
    /* For each member, a number that cached_blocks() does not exceed at any level. It is much
     * quicker than asking them all, so ask only those that could still win. */
    const int32_t *(*max_cached_blocks)(KvsimRouterHost *host, const KvsimRouterRequest *request);
    /* For the request of the last such call: a number that each member's GPU is sure to reach. */
    const int32_t *(*min_cached_blocks)(KvsimRouterHost *host);

    /* An index keeps the most recently added `capacity_blocks` of each member, until it leaves. */
    KvsimPromptIndex *(*index_create)(KvsimRouterHost *host, int64_t capacity_blocks);
    void (*index_add)(KvsimPromptIndex *index, KvsimPrefix prefix, int32_t member);
    /* How many of the prefix's first blocks it has for one member, and for each. */
    int32_t (*index_match)(KvsimPromptIndex *index, KvsimPrefix prefix, int32_t member);
    const int32_t *(*index_match_all)(KvsimPromptIndex *index, KvsimPrefix prefix);

    /* A name for one block of a prefix: equal names mean equal tokens up to the block's end. */
    uint64_t (*block_name)(KvsimRouterHost *host, KvsimPrefix prefix, int32_t block);
};

typedef enum {
    KVSIM_ROUTER_SENT,        /* admission control has let the request through to the member */
    KVSIM_ROUTER_FIRST_TOKEN, /* it has come from the member */
    KVSIM_ROUTER_ENDED,       /* the request has left the member, finished or not */
    KVSIM_ROUTER_MEMBER_LEFT, /* no request: it serves no more, and its number may be used again */
    /* No request or member: the gauges were renewed, under a lag. A poll that no request could see
     * may be left out. */
    KVSIM_ROUTER_POLLED
} KvsimRouterEvent;

/* Only `name` and `choose` are required. */
typedef struct {
    const char *name;
    const char *summary;
    const KvsimParameter *parameters; /* ends with a NULL name */
    size_t member_bytes;

    /* It never asks for a gauge or a cache, so replicas may be replayed out of step, which is
     * faster. The run fails if it asks all the same. */
    bool ignores_replicas;
    bool follows_prefixes; /* results then say so if the trace has none */
    bool follows_sessions; /* results then count the requests that have none */

    /* Refuses parameters that make no sense together, or for a group of this size. */
    bool (*check)(const double *parameters, int32_t max_members, KvsimError *error);
    void *(*create)(KvsimRouterHost *host); /* the state; without it, the state is the host */
    /* Returns a member that serves. Admission control may still refuse the request. */
    int32_t (*choose)(void *state, const KvsimRouterRequest *request);
    /* The prompt tokens that the router believes a member to have cached; 0 without this. It feeds
     * KVSIM_GAUGE_PREFILL_TOKENS, and the choice between a local and a remote prefill. */
    int32_t (*expected_hit_tokens)(void *state, const KvsimRouterRequest *request, int32_t member);
    /* It must not ask for a cache, since a replica may be in the middle of a step. */
    void (*notify)(void *state, KvsimRouterEvent event, const KvsimRouterRequest *request,
                   int32_t member);
} KvsimRouter;

typedef struct KvsimRouterPlugin {
    int32_t abi;
    size_t router_bytes;
    const KvsimRouter *const *routers; /* ends with NULL */
} KvsimRouterPlugin;

/* A plugin lists its routers: KVSIM_ROUTER_PLUGIN(&FIRST, &SECOND); */
#define KVSIM_ROUTER_PLUGIN(...)                                                                   \
    static const KvsimRouter *const kvsim_routers[] = {__VA_ARGS__, NULL};                         \
    extern const KvsimRouterPlugin kvsim_router_plugin;                                            \
    const KvsimRouterPlugin kvsim_router_plugin = {KVSIM_ROUTER_ABI, sizeof(KvsimRouter),          \
                                                   kvsim_routers}

#ifdef __cplusplus
}
#endif

#endif
