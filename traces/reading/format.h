/* A trace format: the names that identify it, and which of its columns or keys fills each field.
 * A new one is a file under traces/formats/ and a line in traces/formats/registry.c.
 *
 * Names match whatever their case, spaces and punctuation, so "usage.input" is both the key `input`
 * inside `usage` and the CSV column "Usage Input". */
#ifndef TRACES_READING_FORMAT_H
#define TRACES_READING_FORMAT_H

#include "sim/base/numbers.h"
#include "traces/row.h"
#include "traces/text/json_scan.h"
#include "traces/trace.h"

enum {
    MAX_OWN_FIELDS = 10,
    MAX_FILTERS = 16
};

typedef enum {
    FIELD_ARRIVAL,
    FIELD_PROMPT,
    FIELD_OUTPUT,
    FIELD_END,         /* with FIELD_LATENCY it gives the arrival, and with that the latency */
    FIELD_FIRST_TOKEN, /* a time, which gives the TTFT */
    FIELD_QUEUE_DELAY,
    FIELD_TTFT,
    FIELD_LATENCY,
    FIELD_CACHED_TOKENS,
    FIELD_HASH_IDS,
    FIELD_HASH_BLOCK_SIZE,
    FIELD_PROMPT_TOKEN_IDS,
    FIELD_OUTPUT_TOKEN_IDS,
    FIELD_SEGMENT_IDS,
    FIELD_SEGMENT_ENDS,
    FIELD_PREFIX_ID,
    FIELD_PREFIX_TOKENS,
    FIELD_SESSION,
    FIELD_THINK,
    FIELD_FOLLOWS,
    FIELD_REPLICA,
    FIELD_RANK, /* data-parallel, within a named replica */
    FIELD_PRIORITY,
    FIELD_ADAPTER,
    FIELD_MAX_TOKENS,
    FIELD_WARMUP,
    FIELD_STREAMED,
    FIELD_SOURCE_ROW,
    FIELD_STATUS, /* a word or an HTTP code */
    FIELD_ERROR,  /* present only on a failure */
    /* Labels, by which rows are counted. A trace should not mix models or runs. */
    FIELD_MODEL,
    FIELD_RUN,
    FIELD_TENANT,
    FIELD_KIND,
    FIELD_OWN,                                 /* the first of those for a format's own functions */
    FIELD_FILTER = FIELD_OWN + MAX_OWN_FIELDS, /* the first of those that --where reads */
    FIELD_COUNT = FIELD_FILTER + MAX_FILTERS
} Field;

#define OWN_FIELD(number) ((Field)(FIELD_OWN + (number)))

#define SECONDS NS_PER_S
#define MILLISECONDS INT64_C(1000000)
#define MICROSECONDS INT64_C(1000)
#define NANOSECONDS INT64_C(1)
#define NO_UNIT INT64_C(0)

/* Where a row has several columns for one field, the first in the table wins. A time may also be a
 * date, or an epoch in any finer unit. */
typedef struct {
    Field field;
    const char *name;
    int64_t unit_ns; /* of a time; NO_UNIT there means that it should be a date */
} Column;

typedef struct Reader Reader;

typedef struct {
    TraceFormatInfo info;
    const char *signature; /* names that a record has: "a+b|c" is a and b, or else c */
    const Column *columns;
    size_t column_count;
    uint64_t blank_if_failed; /* fields that a request with no output leaves null or empty */
    int32_t hash_block_size;  /* if it has a usual one */
    bool may_hold_increments; /* later turns may be increments, and need not have a time */
    bool arbitrary_origin;    /* its times count from nothing in particular */
    bool has_whole_seconds;   /* by design, however far apart */
    bool names_replicas;      /* even numbers are only names */
    bool high_priority_first; /* Dynamo's sense, which is the opposite of vLLM's */
    bool has_native_fields;   /* beside its own columns */
    bool may_be_csv;          /* though it has an `expand` */

    /* Called before each file. `path` is NULL if it has none. May be NULL. */
    bool (*begin)(Reader *reader, const char *path, KvsimError *error);
    /* For a JSON record that is not simply one request: binds each, and calls reader_emit(). */
    bool (*expand)(Reader *reader, const Value *record, KvsimError *error);
    /* Whether the bound row never reached a server. It is counted and left out. May be NULL. */
    bool (*is_answered_by_gateway)(const Reader *reader);
    /* Changes a row that the columns have filled. Returning false makes it a bad row. */
    bool (*adjust)(Reader *reader, Row *row, KvsimError *error);
} Format;

#define COLUMNS(table) .columns = (table), .column_count = COUNT_OF(table)

/* In the order in which they are tried; NULL past the last. */
const Format *format_at(size_t index);
extern const Format format_native;

#endif
