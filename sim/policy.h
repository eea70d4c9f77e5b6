/* The policy API, for built-in policies and plugins alike.
 *
 * A policy is a choice of one component, a KvsimPart, for each of five decisions:
 *
 *     eviction     which idle cached blocks go?
 *     allocation   may this request start, and what is set aside for it?
 *     order        who is next in the queue?
 *     victim       who is preempted?
 *     prefetch     what moves up a tier early?
 *
 * Each replica has its own instance of each component. Components share state through a common
 * component that they name in `uses`. All that a component sees is what a live server would know:
 * no true output length and no future arrival.
 *
 * A component is asked only when something has happened: a request arrived, started, ended or was
 * preempted, a prefill advanced, or a timer fired. One whose answer depends on the time alone must
 * set a timer. Every function in a table may be NULL unless it says otherwise. */
#ifndef KVSIM_POLICY_H
#define KVSIM_POLICY_H

#include "kvsim.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KVSIM_POLICY_ABI 1
#define KVSIM_NEVER INT64_MAX

/* ---- What a policy sees ---- */

/* The first `blocks` blocks of some request's tokens. KvsimHost reads it. */
typedef struct {
    const void *path;
    int32_t blocks;
} KvsimPrefix;

/* A request on this replica. The pointer is good until its FINISHED or LEFT event. The counts of a
 * running request are current when the engine hands it over. */
typedef struct {
    int64_t id;
    int64_t arrival_ns;
    int64_t order; /* of arrival; unique */
    uint64_t session, adapter;
    int32_t priority; /* lower is more urgent */
    int32_t prompt_tokens;
    int32_t max_tokens; /* the client's cap; 0 is none */
    int32_t generated_tokens;
    int32_t computed_tokens; /* those that have KV, or are scheduled to get it */
    int32_t cached_tokens;   /* found when it was first scheduled */
    int32_t swapped_tokens;  /* kept on the host while it waits */
    int32_t preemptions;
    int64_t held_blocks, reserved_blocks;
    bool running;
    KvsimPrefix prompt; /* its full blocks */
    /* Since 0.2.0. What its blocks are worth against the usual request's, for eviction on the GPU
     * and in the tiers to heed. It is 1 unless KvsimHost.set_retention has changed it. */
    double retention;
} KvsimJob;

/* Consecutive cached blocks with one history. A run is split where requests part ways. */
typedef struct {
    KvsimPrefix prefix; /* from the start of the prompt to the end of the run */
    int32_t first_block, blocks;
    int32_t hits;
    int32_t wanted;       /* by this many waiting requests; see KvsimHost.want */
    int64_t wanted_order; /* the lowest `order` among those that have wanted it since none did */
    int64_t stored_order, released_order; /* these count up over the pool */
    int64_t stored_ns, released_ns;
    void *notes; /* the eviction component's `run_bytes`: zero at first, copied in a split */
} KvsimRun;

/* The replica, or the bare cache, that a component serves. */
typedef struct {
    int64_t now_ns;
    int32_t block_size;
    int64_t total_blocks;
    int64_t free_blocks;     /* empty, or cached and idle */
    int64_t reserved_blocks; /* set aside and still empty */
    int64_t waiting_blocks;  /* that the known tokens of all waiting requests would fill */
    int64_t running, waiting;
    const KvsimConfig *config; /* NULL for a bare cache */
    int64_t steps;             /* that have ended */
} KvsimState;

typedef struct KvsimHost KvsimHost;
typedef struct KvsimPart KvsimPart;

/* What a component may ask of the simulator. In a bare cache (a lower tier, or the `cache` command)
 * nothing runs or waits, so the functions about requests find none. */
struct KvsimHost {
    /* Memory is zeroed, never NULL, and released when the run ends if not before. */
    void *(*allocate)(KvsimHost *host, size_t count, size_t item_bytes);
    void (*release)(KvsimHost *host, void *memory);
    double (*random)(KvsimHost *host); /* in [0, 1), from the run's seed */
    /* One of the component's own parameters. A choice gives its index. */
    double (*parameter)(KvsimHost *host, const char *name);
    void *(*state_of)(KvsimHost *host, const KvsimPart *used);
    void *(*notes)(KvsimHost *host,
                   const KvsimJob *job); /* the component's `job_bytes`, zero at first */
    int64_t (*now_ns)(KvsimHost *host);
    KvsimState (*state)(KvsimHost *host);
    /* Sets the component's one timer. On a replica with no requests it fires late, at the next
     * arrival.
     */
    void (*wake_at)(KvsimHost *host, int64_t time_ns);

    /* A name for one block of a prefix: equal names mean equal tokens up to the block's end. */
    uint64_t (*block_name)(KvsimHost *host, KvsimPrefix prefix, int32_t block);

    /* Eviction: the idle leaf of lowest rank in a queue, or NULL; and asking for ranks again. */
    KvsimRun *(*lowest)(KvsimHost *host, int32_t queue);
    void (*rerank)(KvsimHost *host, KvsimRun *run); /* NULL is every idle leaf */
    /* Only inside stored(): splits the run before a block that lies within it, and returns the
     * upper part. The run itself keeps the rest. */
    KvsimRun *(*split)(KvsimHost *host, KvsimRun *run, int32_t block);

    /* The running request admitted before `job`; NULL gives the newest. */
    const KvsimJob *(*running_before)(KvsimHost *host, const KvsimJob *job);
    /* The waiting request after `job`; NULL gives the head. Sees the first KVSIM_QUEUE_WINDOW. */
    const KvsimJob *(*waiting_after)(KvsimHost *host, const KvsimJob *job);
    /* Asks the order component again for the ranks of the first KVSIM_QUEUE_WINDOW. */
    void (*reorder)(KvsimHost *host);
    /* What a waiting request would find on the GPU now. */
    int32_t (*hit_tokens)(KvsimHost *host, const KvsimJob *job);
    /* Marks a waiting request's prefix as wanted, until it starts or leaves. */
    void (*want)(KvsimHost *host, const KvsimJob *job);
    /* Sets a waiting request's reservation, as far as free blocks allow, and returns it. Reserving
     * evicts. Reservations are dropped if they would leave the replica with nothing to run. */
    int64_t (*reserve)(KvsimHost *host, const KvsimJob *job, int64_t blocks);
    /* Starts to load up to `most_blocks` of a waiting request's prefix or swapped state into the
     * GPU's cache. Returns the blocks on their way. */
    int64_t (*prefetch)(KvsimHost *host, const KvsimJob *job, int64_t most_blocks);
    /* States a forecast of active plus waiting blocks, which the result scores. */
    void (*forecast)(KvsimHost *host, int64_t horizon_ns, double blocks);

    /* For a component that declares `sees_future`; -1 for any other. */
    int32_t (*true_output_tokens)(KvsimHost *host, const KvsimJob *job);

    /* Since 0.2.0. What a waiting request would find now in one of the configuration's `tiers`,
     * counted from the start of its prompt; 0 if there is no such tier. */
    int32_t (*tier_hit_tokens)(KvsimHost *host, const KvsimJob *job, int32_t tier);
    /* As want(), in every tier. */
    void (*want_in_tiers)(KvsimHost *host, const KvsimJob *job);
    void (*set_retention)(KvsimHost *host, const KvsimJob *job, double retention);
    /* The blocks that a decoding request holds with KV for this many tokens, over all KV groups.
     * Runs and prefixes count only those of the first group of full attention. */
    int64_t (*blocks_for)(KvsimHost *host, int64_t tokens);
};

#define KVSIM_QUEUE_WINDOW 128

typedef enum {
    KVSIM_EVENT_ARRIVED,   /* it has joined the queue */
    KVSIM_EVENT_ADMITTED,  /* it has started or resumed */
    KVSIM_EVENT_PREEMPTED, /* it is back in the queue */
    KVSIM_EVENT_FINISHED,  /* its output is complete and its blocks are released */
    KVSIM_EVENT_LEFT,      /* it arrived, and then was rejected or cancelled */
    KVSIM_EVENT_SHORTAGE,  /* it is running and lacks blocks: drop reservations, or see a victim */
    KVSIM_EVENT_TIMER      /* no job; told only to the component that set it */
} KvsimEvent;

/* ---- The decisions ---- */

typedef struct {
    int32_t queue;
    int64_t rank; /* the lowest goes first; on a tie, the deepest */
    /* Trimming stops when the prefix is down to this many blocks, and the rank is asked again. */
    int32_t keep_blocks;
} KvsimRank;

/* Only a leaf can be evicted: an idle run that no cached block depends on. It is trimmed from its
 * end. `job` is NULL where no request is behind the call, as in a write-back.
 *
 * The evictions of many decode steps are made together, later. So that this changes nothing,
 * rank(), choose() and evicted() must not read the clock, and trimming in pieces must equal
 * trimming once. */
typedef struct {
    size_t run_bytes;
    int32_t queues; /* 0 counts as 1 */
    /* Only for a component whose rank is `released_order` and that has no other function: blocks
     * that no request can hit, empty ones too unless `reuse_empty_blocks_first`, wait their turn by
     * it. */
    bool queues_empty_blocks;
    /* Blocks that one request stores in turn may join its last run, unannounced. It is faster. */
    bool joins_runs;
    /* Runs that are released together may become one, unannounced, with the deepest one's counts
     * and notes. A long conversation then costs no more per turn than a short one. */
    bool joins_released_runs;
    /* Required. Asked when a run becomes an idle leaf, and when it is split, joined or wanted as
     * one. */
    KvsimRank (*rank)(void *state, const KvsimRun *run);
    /* The leaf to trim. NULL takes the lowest of the first queue that has any. Lower `*most_blocks`
     * to be asked again after that many. */
    KvsimRun *(*choose)(void *state, int64_t *most_blocks);
    void (*stored)(void *state, KvsimRun *run, const KvsimJob *job);
    void (*hit)(void *state, KvsimRun *run, const KvsimJob *job);
    void (*released)(void *state, KvsimRun *run, const KvsimJob *job); /* its last user has gone */
    void (*split)(void *state, KvsimRun *upper, KvsimRun *lower);      /* `upper` is new */
    void (*evicted)(void *state, const KvsimRun *run,
                    int32_t last_blocks); /* just before they go */
} KvsimEviction;

typedef enum {
    KVSIM_START,     /* counts as HOLD if the request does not fit */
    KVSIM_HOLD,      /* nobody behind it starts either; counts as START if nothing is running */
    KVSIM_PASS_OVER, /* try the next one; counts as START if nothing is running */
    KVSIM_REFUSE
} KvsimAction;

typedef struct {
    KvsimAction action;
    int64_t total_blocks; /* START: reserve until it holds this many, as far as free blocks allow */
    int64_t back_off_ns;  /* REFUSE: when the client should try again */
} KvsimVerdict;

typedef struct {
    bool fits; /* by the engine's own test */
    int32_t hit_tokens;
    int64_t needed_blocks;    /* free blocks that its known tokens would take, idle hits included */
    int64_t available_blocks; /* free, or reserved for it */
    int32_t passed_over;      /* requests ahead of it in this pass */
} KvsimOffer;

typedef struct {
    /* Before the request joins the queue. Only REFUSE has an effect. */
    KvsimVerdict (*arrive)(void *state, const KvsimJob *job);
    /* NULL starts whatever fits. */
    KvsimVerdict (*admit)(void *state, const KvsimJob *job, const KvsimOffer *offer);
} KvsimAllocation;

typedef struct {
    /* Required. Asked when a request joins the queue. The lowest goes first, then the earliest. */
    int64_t (*rank)(void *state, const KvsimJob *job);
    void (*before_pass)(void *state); /* the place to call reorder() */
} KvsimOrder;

typedef struct {
    /* Required. Any running request, `needy` included. `*swap` starts as the engine's setting;
     * with no room on the host, the victim is recomputed. To be sure of progress, spare the oldest
     * request unless it is alone. */
    const KvsimJob *(*choose)(void *state, const KvsimJob *needy, bool *swap);
} KvsimVictim;

/* ---- Components, policies and plugins ---- */

typedef enum {
    KVSIM_EVICTION,
    KVSIM_ALLOCATION,
    KVSIM_ORDER,
    KVSIM_VICTIM,
    KVSIM_PREFETCH, /* has no table: it listens, and calls prefetch() */
    KVSIM_COMMON    /* decides nothing: other components use it */
} KvsimDecision;

/* Set as NAME:key=value. A name that ends in "_s" also takes "500ms", and a range that ends at
 * 1 takes "50%". */
typedef struct {
    const char *name;
    double fallback, least, most;
    bool whole;
    const char *choices; /* "off|on": the value is then an index, and the range is unused */
    const char *help;
} KvsimParameter;

struct KvsimPart {
    const char *name;
    const char *summary;
    KvsimDecision decision;
    bool sees_future;                 /* only for components named "oracle" or "belady" */
    const KvsimParameter *parameters; /* ends with a NULL name */
    const KvsimPart *const *uses;     /* ends with NULL; they are created and told first */
    size_t job_bytes;
    void *(*create)(KvsimHost *host); /* the state; without it, the state is the host */
    void (*notify)(void *state, KvsimEvent event, const KvsimJob *job);
    /* The table for its decision. */
    const KvsimEviction *eviction;
    const KvsimAllocation *allocation;
    const KvsimOrder *order;
    const KvsimVictim *victim;
};

/* A named choice of components. NULL is what "lru" uses. Each eviction component is a policy too.
 */
typedef struct {
    const char *name;
    const char *summary;
    const char *eviction, *allocation, *order, *victim, *prefetch;
} KvsimPolicy;

/* A plugin defines `const KvsimPlugin kvsim_plugin`. */
typedef struct KvsimPlugin {
    int32_t abi;                        /* KVSIM_POLICY_ABI */
    const KvsimPart *const *parts;      /* ends with NULL */
    const KvsimPolicy *const *policies; /* ends with NULL; may be NULL */
} KvsimPlugin;

#ifdef __cplusplus
}
#endif

#endif
