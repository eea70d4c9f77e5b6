#include "traces/text/read_ahead.h"

#include <string.h>

#include "sim/base/crew.h"
#include "sim/base/numbers.h"

enum {
    PIECES_PER_BUFFER = 16
};

typedef struct {
    unsigned char *bytes;
    size_t count, taken;
    bool ended, failed; /* after these bytes */
    KvsimError error;
} AheadBuffer;

typedef struct {
    ByteReader *read;
    void *context;
    size_t piece_bytes;
    Crew *crew;
    AheadBuffer ready, filling;
} ReadAhead;

static void fill(void *context, int32_t helper)
{
    (void)helper;
    ReadAhead *ahead = context;
    AheadBuffer *buffer = &ahead->filling;
    buffer->count = buffer->taken = 0;
    for (int piece = 0; piece < PIECES_PER_BUFFER && !buffer->ended; piece++) {
        size_t bytes = ahead->piece_bytes;
        buffer->failed =
            !ahead->read(ahead->context, buffer->bytes + buffer->count, &bytes, &buffer->error);
        buffer->ended = buffer->failed || bytes == 0;
        buffer->count += buffer->failed ? 0 : bytes;
    }
}

void *read_ahead_start(Arena *arena, ByteReader *read, void *context, size_t piece_bytes)
{
    ReadAhead *ahead = ARENA_NEW(arena, ReadAhead);
    *ahead = (ReadAhead){.read = read, .context = context, .piece_bytes = piece_bytes};
    ahead->ready.bytes = arena_resize(arena, NULL, PIECES_PER_BUFFER, piece_bytes);
    ahead->filling.bytes = arena_resize(arena, NULL, PIECES_PER_BUFFER, piece_bytes);
    ahead->crew = crew_create(arena, 1);
    crew_start(ahead->crew, fill, ahead);
    return crew_size(ahead->crew) > 0 ? ahead : NULL;
}

bool read_ahead_read(void *context, unsigned char *room, size_t *bytes, KvsimError *error)
{
    ReadAhead *ahead = context;
    AheadBuffer *ready = &ahead->ready;
    if (ready->taken == ready->count && !ready->ended) {
        crew_wait(ahead->crew);
        unsigned char *spent = ready->bytes;
        *ready = ahead->filling;
        ahead->filling.bytes = spent;
        if (!ready->ended) {
            crew_start(ahead->crew, fill, ahead);
        }
    }
    *bytes = MIN(*bytes, ready->count - ready->taken);
    memcpy(room, ready->bytes + ready->taken, *bytes);
    ready->taken += *bytes;
    if (*bytes == 0 && ready->failed) {
        *error = ready->error;
        return false;
    }
    return true;
}
