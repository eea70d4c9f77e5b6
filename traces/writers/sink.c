#include "traces/writers/sink.h"

#include <zlib.h>

#include "sim/base/numbers.h"

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    GZIP_MEMORY_LEVEL = 8,
    GZIP_LEVEL = 3, /* several times as fast as the default, for a tenth more bytes */
    LONGEST_NUMBER = 20
};

static void end_gzip(void *stream)
{
    deflateEnd(stream);
}

Sink *sink_create(Arena *arena, FILE *file, bool gzip)
{
    Sink *sink = ARENA_NEW(arena, Sink);
    sink->file = file;
    if (gzip) {
        sink->gzip = ARENA_NEW(arena, z_stream);
        if (deflateInit2(sink->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                         Z_DEFAULT_STRATEGY) != Z_OK) {
            arena_out_of_memory(arena);
        }
        arena_defer(arena, end_gzip, sink->gzip);
    }
    return sink;
}

static void drain(Sink *sink, int flush)
{
    z_stream *gzip = sink->gzip;
    if (gzip == NULL) {
        fwrite(sink->bytes, 1, sink->used, sink->file);
    } else {
        unsigned char packed[SINK_BYTES / 4];
        gzip->next_in = (unsigned char *)sink->bytes;
        gzip->avail_in = (unsigned)sink->used;
        do {
            gzip->next_out = packed;
            gzip->avail_out = sizeof packed;
            deflate(gzip, flush);
            fwrite(packed, 1, sizeof packed - gzip->avail_out, sink->file);
        } while (gzip->avail_out == 0);
    }
    sink->drained_bytes += sink->used;
    sink->used = 0;
}

void sink_drain(Sink *sink)
{
    drain(sink, Z_NO_FLUSH);
}

void sink_finish(Sink *sink)
{
    drain(sink, Z_FINISH);
}

/* With leading zeros up to `min_digits`. */
static void put_digits(Sink *sink, uint64_t value, size_t min_digits)
{
    char digits[LONGEST_NUMBER];
    size_t count = 0;
    do {
        digits[LONGEST_NUMBER - ++count] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0 || count < min_digits);
    sink_bytes(sink, digits + LONGEST_NUMBER - count, count);
}

void sink_unsigned(Sink *sink, uint64_t value)
{
    put_digits(sink, value, 1);
}

void sink_signed(Sink *sink, int64_t value)
{
    if (value < 0) {
        sink_text(sink, "-");
    }
    put_digits(sink, value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
}

void sink_seconds(Sink *sink, int64_t time_ns)
{
    sink_signed(sink, time_ns / NS_PER_S);
    uint64_t fraction = (uint64_t)(time_ns % NS_PER_S);
    if (fraction == 0) {
        return;
    }
    size_t digits = 9;
    for (; fraction % 10 == 0; fraction /= 10) {
        digits--;
    }
    sink_text(sink, ".");
    put_digits(sink, fraction, digits);
}
