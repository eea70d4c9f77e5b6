/* The stages that make one stream of several, or of one stream several times. Each part has
 * prefixes and sessions of its own, so that no part finds another's blocks. */
#ifndef TRACES_TRANSFORMS_COMBINE_H
#define TRACES_TRANSFORMS_COMBINE_H

#include "traces/transforms/stream.h"

typedef struct {
    KvsimSource source;
    int64_t start_ns; /* its time that becomes 0 */
} MixInput;

/* Merges the parts by arrival, the earlier part first in a tie, and numbers the requests anew. */
KvsimSource with_mix(Arena *arena, const MixInput *inputs, size_t count);

/* Plays an input that can rewind `passes` times, with its mean gap between two passes. */
KvsimSource with_loop(Arena *arena, KvsimSource input, int64_t passes);

#endif
