/* A recorded trace, in any known format, as a stream of requests.
 *
 *     file -> text -> records -> a format's reader -> rows -> packed store -> cursor -> requests
 *
 * trace_load() parses the file once, checks every row and packs them: in memory while they are few,
 * and then in an unnamed temporary file. So every fact and every error is known before a replay
 * starts, and memory does not follow the length of a sorted trace. An unsorted one is sorted
 * stably, in memory. A loaded trace never changes, and any number of threads may each
 * replay it through a source of their own. */
#ifndef TRACES_TRACE_H
#define TRACES_TRACE_H

#include "sim/base/vector.h"

/* What the rows of a conversation hold. */
typedef enum {
    TRACE_TURNS_AUTO,
    TRACE_TURNS_WHOLE,     /* each row is the whole prompt */
    TRACE_TURNS_INCREMENTS /* a later row is only what was added to all inputs and outputs so far */
} TraceTurns;

typedef enum {
    TRACE_DATES_AUTO,
    TRACE_DATES_DAY_FIRST,
    TRACE_DATES_MONTH_FIRST
} TraceDateOrder;

/* Zero is the default of each. */
typedef struct {
    const char *format;       /* a name from trace_format_at(); NULL detects it */
    const char *columns;      /* "arrival_s=ts,prompt_tokens=usage.input" */
    int64_t time_unit_ns;     /* of arrival times that are plain numbers */
    const char *const *where; /* each FIELD=VALUE */
    size_t where_count;
    bool skip_bad_rows;
    int32_t hash_block_size;
    TraceTurns turns;
    TraceDateOrder date_order;
    char decimal_mark; /* '.' or ',' */
    int32_t threads;   /* with more than one, gzip is unpacked beside the parser */
} TraceOptions;

/* The kinds of prefix identity, as bits: a trace may mix them. */
enum {
    TRACE_HASH_IDS = 1,
    TRACE_TOKEN_IDS = 2,
    TRACE_NAMED_PREFIXES = 4,
    TRACE_CONVERSATIONS = 8,
    TRACE_SEGMENTS = 16
};

/* The rows that have one value of a label: a model, a run, a tenant or a kind of request. */
typedef struct {
    const char *field, *value; /* as --where takes them; the value is printable and short */
    int64_t requests, prompt_tokens, output_tokens; /* as written */
} TraceCohort;

typedef VECTOR(const char *) TraceMessages;

/* Counts and sums are over every request row that --where keeps, failed ones too. */
typedef struct {
    const char *format;
    int64_t requests;
    int64_t failed;       /* no output, or an error: not replayed */
    int64_t rate_limited; /* of the failed ones: demand that the real server turned away */
    int64_t bad_rows;     /* passed over under skip_bad_rows; not among `requests` */
    int64_t filtered;     /* dropped by --where; not among `requests` */
    int64_t gateway_hits; /* answered from a gateway's own cache; not among `requests` */
    int64_t out_of_order; /* rows that arrive before the row above them */
    int64_t followers;    /* turns that wait for another to end */
    int64_t observed;     /* rows with a measurement */
    int64_t written_prompt_tokens;
    int64_t prompt_tokens; /* as replayed: more than as written, for increments */
    int64_t output_tokens;
    /* Of the rows that log their cached tokens: those, and their prompts. */
    int64_t logged_cached_tokens, logged_prompt_tokens;

    bool has_times; /* without them, every request arrives at 0 */
    double
        stated_rate_per_s; /* a benchmark's own setting, where it has no times; may be infinite */
    int64_t first_arrival_ns, last_arrival_ns; /* as replayed, followers aside */
    int64_t origin_ns;                         /* what was taken off each time in the file */
    int64_t time_step_ns;   /* the largest that divides every gap between arrivals; 0 if no gaps */
    int64_t coarse_step_ns; /* of a clock that is coarse enough to make false bursts, or 0 */
    int64_t tied_arrivals;  /* rows that arrive with the row above them */
    bool has_sessions;
    bool sessions_start_together; /* the format does not say when each conversation began */
    bool has_replicas;            /* recorded routing */

    unsigned identity;       /* TRACE_HASH_IDS and so on; 0 is none */
    int32_t hash_block_size; /* of hash ids; 0 if there are none, or several sizes */
    bool names_outputs;      /* a later prompt can reuse an earlier output */
    bool increments;

    uint64_t checksum; /* of the rows as read: the same however the file was saved */
    VECTOR(TraceCohort) cohorts;
    TraceMessages warnings; /* what may make results mislead */
    TraceMessages notes;    /* how the file was read */
} TraceFacts;

typedef struct Trace Trace;

/* `path` is a file, a folder of them, or "-" for standard input. The trace lasts as long as the
 * arena. */
bool trace_load(Arena *arena, const char *path, const TraceOptions *options, Trace **trace,
                KvsimError *error);
/* The same from bytes in memory. `name` is for messages. */
bool trace_load_bytes(Arena *arena, const char *name, const void *bytes, size_t length,
                      const TraceOptions *options, Trace **trace, KvsimError *error);

const TraceFacts *trace_facts(const Trace *trace);

/* A new, rewindable replay: in order of arrival, each follower directly after the request that it
 * waits for, without the failed rows. It allocates from `arena` as it goes. */
KvsimSource trace_source(Arena *arena, const Trace *trace);
/* The same with the failed rows, whose lengths may be 0. For statistics, not for the engine. */
KvsimSource trace_source_with_failed(Arena *arena, const Trace *trace);

/* The id of a session, an adapter or a prefix. A positive decimal integer is its own id, so an id
 * that is written out reads back the same. Never 0. */
uint64_t trace_name_id(const char *name, size_t length);
/* A row with a session and no ids has the segments [its named prefix, if any], [this id, to the end
 * of its output], for as long as each turn holds the last one's prompt and output. */
uint64_t trace_session_segment_id(uint64_t session);
/* The conversation that a session is part of: for a sub-agent its top agent's, and otherwise
 * itself. */
uint64_t trace_conversation_of(const Trace *trace, uint64_t session);
/* The name that the file gave an adapter, or NULL. */
const char *trace_adapter_name(const Trace *trace, uint64_t adapter);

typedef struct {
    const char *name;
    const char *summary;
    bool checked_on_real_files; /* or only against a description */
} TraceFormatInfo;

/* The formats in the order in which they are tried; NULL past the last. */
const TraceFormatInfo *trace_format_at(size_t index);

#endif
