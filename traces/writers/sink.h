/* Buffered text on its way to a file, through gzip if asked. A trace is mostly numbers, so they are
 * written without printf. */
#ifndef TRACES_WRITERS_SINK_H
#define TRACES_WRITERS_SINK_H

#include <stdio.h>
#include <string.h>

#include "sim/base/arena.h"

enum {
    SINK_BYTES = 1 << 16
};

typedef struct {
    FILE *file;
    struct z_stream_s *gzip; /* NULL for plain text */
    size_t used, drained_bytes;
    char bytes[SINK_BYTES];
} Sink;

/* A failed write shows in ferror(file). */
NEVER_NULL Sink *sink_create(Arena *arena, FILE *file, bool gzip);
void sink_drain(Sink *sink);
void sink_finish(Sink *sink);

/* `length` is at most SINK_BYTES. */
static inline void sink_bytes(Sink *sink, const char *bytes, size_t length)
{
    if (sink->used + length > SINK_BYTES) {
        sink_drain(sink);
    }
    memcpy(sink->bytes + sink->used, bytes, length);
    sink->used += length;
}

static inline void sink_text(Sink *sink, const char *text)
{
    sink_bytes(sink, text, strlen(text));
}

void sink_unsigned(Sink *sink, uint64_t value);
void sink_signed(Sink *sink, int64_t value);
/* In seconds, exactly, without trailing zeros. The time is not negative. */
void sink_seconds(Sink *sink, int64_t time_ns);

#endif
