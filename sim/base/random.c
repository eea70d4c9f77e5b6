#include "sim/base/random.h"

#include <string.h>

#include "sim/base/hash.h"

gsl_rng *random_stream(Arena *arena, uint64_t seed, const char *name, uint64_t index)
{
    /* Not gsl_rng_alloc(), whose failure goes to a process-wide handler that aborts. */
    gsl_rng *stream = ARENA_NEW(arena, gsl_rng);
    stream->type = gsl_rng_taus2;
    stream->state = arena_alloc(arena, 1, stream->type->size);
    const uint64_t mixed = hash_chain(hash_chain(hash_text(name, strlen(name)), seed), index);
    gsl_rng_set(stream, (uint32_t)(mixed >> 32));
    return stream;
}
