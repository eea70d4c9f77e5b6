/* Small traces for a bare cache whose blocks hold one token. */
#ifndef TESTS_UNIT_PROMPTS_H
#define TESTS_UNIT_PROMPTS_H

#include "sim/cache/replay.h"
#include "tests/support/streams.h"

/* A word is a prompt and a letter is a block, one prompt a second: "ab ac | ab". Those before a bar
 * are the warm-up. */
StreamRequests prompts_of(Arena *arena, const char *words);
/* Adds a prompt of one segment. It stays valid until the next is added. */
KvsimRequest *prompts_add(Arena *arena, StreamRequests *prompts, double arrival_s, uint64_t id,
                          int32_t blocks);

KvsimSource prompts_source(Arena *arena, StreamRequests prompts);
CacheCounts prompts_replay(Arena *arena, StreamRequests prompts, const char *policy,
                           int64_t blocks);

#endif
