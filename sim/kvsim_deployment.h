/* How a model is deployed: the layout of its KV cache, its scheduler, and the split of prefill from
 * decode. Part of kvsim.h. Every feature is off while its fields are zero. */
#ifndef KVSIM_DEPLOYMENT_H
#define KVSIM_DEPLOYMENT_H

#include <stdbool.h>
#include <stdint.h>

#define KVSIM_MAX_KV_GROUPS 128
#define KVSIM_MAX_PIPELINE_STAGES 64
#define KVSIM_MAX_DATA_PARALLEL_RANKS 1024

typedef enum {
    KVSIM_KV_FULL,    /* full attention keeps every token */
    KVSIM_KV_WINDOW,  /* a sliding window keeps the last `span_tokens` */
    KVSIM_KV_CHUNKED, /* chunked-local attention keeps the current chunk of `span_tokens` */
    KVSIM_KV_STATE    /* a recurrent state, of one block */
} KvsimKvType;

/* Layers that share a block table. All groups take blocks of the same bytes from one pool. */
typedef struct {
    KvsimKvType type;
    int32_t span_tokens;
    int32_t block_size; /* a multiple of the engine's, for layers with smaller pages; 0 is that */
} KvsimKvGroup;

/* Which of a request's recurrent states stay in the prefix cache. */
typedef enum {
    KVSIM_STATE_CACHE_NONE, /* none, so there are no hits */
    KVSIM_STATE_CACHE_ALL,  /* the one at the end of every block */
    KVSIM_STATE_CACHE_ALIGN /* those at which a step ends; chunks are cut to whole blocks */
} KvsimStateCache;

typedef enum {
    KVSIM_SCHEDULER_VLLM, /* V1, or V0 if the engine is `prefill_first` */
    KVSIM_SCHEDULER_SGLANG,
    KVSIM_SCHEDULER_TRTLLM
} KvsimScheduler;

/* Its other settings are the engine's: `block_size` is the page size, `max_num_batched_tokens` the
 * chunked prefill size, `max_num_seqs` the running limit, `async_scheduling` the overlap, and
 * `enable_prefix_caching` the radix cache. */
typedef struct {
    int32_t max_prefill_tokens;       /* of one step; 0 is no limit */
    int32_t prefill_max_requests;     /* in one step; 0 is no limit */
    double schedule_conservativeness; /* scales the reserve for outputs; SGLang's default is 1 */
    bool enable_mixed_chunk;          /* decodes ride along in prefill steps */
} KvsimSglang;

typedef enum {
    KVSIM_GUARANTEED_NO_EVICT,
    KVSIM_MAX_UTILIZATION
} KvsimCapacityPolicy;

typedef enum {
    KVSIM_ROLE_BOTH,
    KVSIM_ROLE_PREFILL,
    KVSIM_ROLE_DECODE
} KvsimRole;

const char *kvsim_role_name(KvsimRole role);

/* A copy of a prompt's KV takes `time_ns`, plus its bytes over the links at both ends. Copies that
 * use the same link take turns. */
typedef struct {
    int64_t time_ns;
    double send_bytes_per_s;    /* of one prefiller, over all its GPUs; 0 is no limit */
    double receive_bytes_per_s; /* of one decoder, likewise */
    int64_t block_bytes;        /* on the wire; 0 is the decoders' `engine.block_bytes` */
} KvsimKvTransfer;

/* A request is prefilled on its decoder if its prompt is short, or if little of it is missing from
 * the decoder's cache as the router knows it: under both of the limits that are not 0. */
typedef struct {
    int32_t below_prompt_tokens;
    int32_t below_uncached_tokens;
    double below_uncached_share;
} KvsimLocalPrefill;

#endif
