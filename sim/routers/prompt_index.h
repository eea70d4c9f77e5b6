/* A router's record of the prompts that it has sent: for each member, a cache of its own that keeps
 * the most recently sent blocks. sim/router.h describes the functions. */
#ifndef SIM_ROUTERS_PROMPT_INDEX_H
#define SIM_ROUTERS_PROMPT_INDEX_H

#include "sim/kv/path.h"
#include "sim/router.h"

/* The blocks of a prefix that some other request could have too. */
static inline int32_t prefix_shareable_blocks(KvsimPrefix prefix)
{
    const int32_t named_blocks = path_shared_blocks(prefix.path);
    return prefix.blocks < named_blocks ? prefix.blocks : named_blocks;
}

NEVER_NULL KvsimPromptIndex *prompt_index_create(Arena *arena, const KvsimRouterHost *host,
                                                 int64_t capacity_blocks);
void prompt_index_add(KvsimPromptIndex *index, KvsimPrefix prefix, int32_t member);
int32_t prompt_index_match(KvsimPromptIndex *index, KvsimPrefix prefix, int32_t member);
const int32_t *prompt_index_match_all(KvsimPromptIndex *index, KvsimPrefix prefix);
void prompt_index_forget(KvsimPromptIndex *index, int32_t member);
/* These start to bring what a match will need into the processor's cache: for all, and for one. */
void prompt_index_prefetch_all(const KvsimPromptIndex *index, const Path *path);
void prompt_index_prefetch(const KvsimPromptIndex *index, const Path *path, int32_t member);

#endif
