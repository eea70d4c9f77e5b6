/* The state of reading one trace, and what a format's own functions may do with it.
 *
 * The file's records are bound to fields (columns.h), read into a row (fields.h), counted
 * (census.h) and stored. */
#ifndef TRACES_READING_READER_H
#define TRACES_READING_READER_H

#include "traces/cursor.h"
#include "traces/reading/census.h"
#include "traces/reading/columns.h"
#include "traces/reading/replica_names.h"
#include "traces/text/date.h"
#include "traces/text/number.h"

enum {
    READER_SCANNERS = 8
};

struct Reader {
    Arena *arena; /* ends with the reading; the trace's own is `trace_arena` */
    Arena *trace_arena;
    Trace *trace;
    const TraceOptions *options;
    const Format *format;
    void *format_state;
    Columns columns;
    Bindings bindings;
    uint64_t fields_seen;
    Store store; /* in the file's order */
    Census census;

    /* Where the record is, for messages. */
    const char *file_name;
    int64_t file_number, line;
    bool in_folder;
    const Value *record;   /* if it is JSON */
    const char *first_bad; /* the message of the first row that was skipped */
    int64_t next_id;

    bool expects_times;
    bool increments; /* the file says so itself */
    NumberStyle numbers;
    int64_t first_guess_line; /* of the decimal mark */
    DateMemo last_date;
    TraceDateOrder date_order;
    const char *first_ambiguous_date; /* its message */
    ReplicaNames replicas;

    int64_t runs;
    char run_number[24];
    Value run;

    /* Scratch. A format's `expand` takes one scanner for each level of lists that it walks. */
    JsonScanner scanners[READER_SCANNERS];
    Ids ids;
    Text text;
};

/* Starts reading in this format. */
bool reader_use_format(Reader *reader, const Format *format, KvsimError *error);

/* Adds the members of an object to the bindings; NULL adds nothing. */
void reader_bind(Reader *reader, const Value *object);
/* Binds a value as if a record had it under `name`. It must last until the row is emitted. */
void reader_bind_as(Reader *reader, const char *name, const Value *value);
/* Labels the rows that follow with the number of their benchmark run, from 0, under `name`. */
void reader_bind_next_run(Reader *reader, const char *name);
/* Makes a row of what is bound. False only if reading cannot go on. */
bool reader_emit(Reader *reader, KvsimError *error);
/* Emits each item of a list on top of the present bindings, which it leaves as they were. */
bool reader_emit_each(Reader *reader, JsonScanner *scanner, const Value *list, KvsimError *error);
/* Counts the row that `error` describes as bad. True if bad rows are to be skipped. */
bool reader_skip_bad_row(Reader *reader, KvsimError *error);

/* Records that a session is a sub-agent in the conversation of another. */
void reader_set_top_session(Reader *reader, uint64_t session, uint64_t top_session);

/* The format's own state: zeroed at first, and kept from file to file. */
NEVER_NULL void *reader_state(Reader *reader, size_t bytes);

static inline const Value *reader_value(const Reader *reader, Field field)
{
    return bound(&reader->bindings, field);
}

/* Each adds a sentence to the trace's facts, unless it is there. */
void reader_note(Reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);
void reader_warn(Reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
