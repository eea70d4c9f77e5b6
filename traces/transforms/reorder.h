/* The stages that move requests later, and so must hold some back to stay in order of arrival.
 * Memory follows the requests that have been moved past the input's latest arrival. */
#ifndef TRACES_TRANSFORMS_REORDER_H
#define TRACES_TRANSFORMS_REORDER_H

#include "traces/transforms/stream.h"

/* Delays each chain by a uniform draw from 0 up to `jitter_ns`. */
KvsimSource with_jitter(Arena *arena, KvsimSource input, int64_t jitter_ns, uint64_t seed);

/* Keeps what arrives from `from_ns` up to `until_ns`, with `from_ns` as the new time 0. A chain
 * that began earlier starts at its first follower inside. */
KvsimSource with_slice(Arena *arena, KvsimSource input, int64_t from_ns, int64_t until_ns);

/* Makes each follower an ordinary request at its estimated time. */
KvsimSource with_followers_timed(Arena *arena, KvsimSource input);

#endif
