/* How an engine divides a model's layers into KV groups, and what one block of its pool holds.
 *
 * vLLM gives layers of one type one group, whose block is the sum of their pages. For a mix of
 * types it makes all pages equal and all groups equally long, so that one pool serves them all.
 * The other engines page only one group, and keep recurrent states in a pool of their own. */
#ifndef MODELS_POOL_LAYOUT_H
#define MODELS_POOL_LAYOUT_H

#include "models/engine_settings.h"

typedef struct {
    KvsimKvGroup groups[KVSIM_MAX_KV_GROUPS];  /* each with its own block size */
    int32_t group_layers[KVSIM_MAX_KV_GROUPS]; /* 0 where options gave the groups */
    int32_t group_count;
    int32_t block_size; /* tokens, as the scheduler counts them */
    /* On one GPU of each pipeline stage. */
    int64_t block_bytes[MAX_LAYERS];
} PoolLayout;

/* Fails where the engine could not lay the model out. */
bool pool_layout_plan(const Deployment *deployment, const EngineSettings *settings,
                      PoolLayout *layout, KvsimError *error);

bool pool_layout_has(const PoolLayout *layout, KvsimKvType type);
/* Whether it is just one group of full attention. */
bool pool_layout_is_plain(const PoolLayout *layout);

/* The most blocks that one request of that length can hold, as the engine reckons at start-up. */
int64_t pool_layout_request_blocks(const PoolLayout *layout, const Deployment *deployment,
                                   const EngineSettings *settings, int64_t tokens);
/* What it holds once its prompt is computed, and its windows have let go of the earlier tokens. */
int64_t pool_layout_decode_blocks(const PoolLayout *layout, const Deployment *deployment,
                                  const EngineSettings *settings, int64_t tokens);
/* The free blocks that a prompt of that length may need to be admitted and computed. */
int64_t pool_layout_admission_blocks(const PoolLayout *layout, const Deployment *deployment,
                                     const EngineSettings *settings, int64_t tokens);

/* The groups as the simulator takes them, whose blocks are never smaller than `block_size`.
 * Returns their count. */
int32_t pool_layout_replay_groups(const PoolLayout *layout,
                                  KvsimKvGroup groups[KVSIM_MAX_KV_GROUPS]);

/* "full", "window", "chunked" or "state". */
const char *kv_type_name(KvsimKvType type);
/* From "full", "window:1024", "chunked:8192" or "state". */
bool kv_group_parse(const char *text, KvsimKvGroup *group);

#endif
