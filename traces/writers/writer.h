/* Writes a stream of requests as a trace file. A native file keeps all that the engine is given, to
 * the nanosecond, in the plainest fields that can hold it. */
#ifndef TRACES_WRITERS_WRITER_H
#define TRACES_WRITERS_WRITER_H

#include "traces/trace.h"
#include "traces/writers/sink.h"

enum {
    MOONCAKE_BLOCK_SIZE = 512
};

typedef enum {
    WRITE_JSON_LINES,
    WRITE_CSV,
    WRITE_MOONCAKE /* has no followers: give it a timed source */
} WriteFormat;

typedef struct {
    WriteFormat format;
    /* Writes identity as hash ids of this many tokens, which is coarser. Mooncake needs it; in a
     * native file, 0 keeps the identity exact. */
    int32_t hash_block_size;
    /* Where the requests came from, for its hash size and its adapters' names; may be NULL. */
    const Trace *trace;
    bool lacks_times;     /* so no arrival is written */
    bool ids_are_chained; /* so a Mooncake file can keep them */
    /* No turn has passed another of its session, so the session's name says what they share. */
    bool turns_are_in_order;

    /* The writer's own: start them at zero. */
    Sink *sink;
    uint32_t columns;
    int64_t rows, first_ns;
} TraceWriter;

/* A CSV file has only the columns that it needs: show it every request before it starts. */
void writer_survey(TraceWriter *writer, const KvsimRequest *request, int64_t row);

void writer_start(TraceWriter *writer, Sink *sink);
/* Fails on a row that is too long to be read back. */
bool writer_add(TraceWriter *writer, const KvsimRequest *request, KvsimError *error);

#endif
