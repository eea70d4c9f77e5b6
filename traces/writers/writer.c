#include "traces/writers/writer.h"

#include "sim/base/numbers.h"
#include "traces/text/input.h"
#include "traces/writers/hash_ids.h"

typedef enum {
    WRITTEN_ARRIVAL,
    WRITTEN_PROMPT,
    WRITTEN_OUTPUT,
    WRITTEN_SESSION,
    WRITTEN_THINK,
    WRITTEN_FOLLOWS,
    WRITTEN_PREFIX_ID,
    WRITTEN_PREFIX_TOKENS,
    WRITTEN_REPLICA,
    WRITTEN_PRIORITY,
    WRITTEN_ADAPTER,
    WRITTEN_MAX_TOKENS,
    WRITTEN_QUEUE_DELAY,
    WRITTEN_TTFT,
    WRITTEN_LATENCY,
    WRITTEN_CACHED,
    WRITTEN_WARMUP,
    WRITTEN_SOURCE_ROW,
    WRITTEN_HASH_SIZE,
    WRITTEN_HASH_IDS,
    WRITTEN_SEGMENT_IDS,
    WRITTEN_SEGMENT_ENDS,
    WRITTEN_COUNT
} WrittenField;

#define BIT(field) (UINT32_C(1) << (field))
#define BIT_IF(condition, field) ((condition) ? BIT(field) : 0)

static const char *const field_names[WRITTEN_COUNT] = {
    [WRITTEN_ARRIVAL] = "arrival_s",
    [WRITTEN_PROMPT] = "prompt_tokens",
    [WRITTEN_OUTPUT] = "output_tokens",
    [WRITTEN_SESSION] = "session",
    [WRITTEN_THINK] = "think_s",
    [WRITTEN_FOLLOWS] = "follows",
    [WRITTEN_PREFIX_ID] = "prefix_id",
    [WRITTEN_PREFIX_TOKENS] = "prefix_tokens",
    [WRITTEN_REPLICA] = "replica",
    [WRITTEN_PRIORITY] = "priority",
    [WRITTEN_ADAPTER] = "adapter",
    [WRITTEN_MAX_TOKENS] = "max_tokens",
    [WRITTEN_QUEUE_DELAY] = "observed_queue_delay_s",
    [WRITTEN_TTFT] = "observed_ttft_s",
    [WRITTEN_LATENCY] = "observed_latency_s",
    [WRITTEN_CACHED] = "observed_cached_tokens",
    [WRITTEN_WARMUP] = "warmup",
    [WRITTEN_SOURCE_ROW] = "source_row",
    [WRITTEN_HASH_SIZE] = "hash_block_size",
    [WRITTEN_HASH_IDS] = "hash_ids",
    [WRITTEN_SEGMENT_IDS] = "segment_ids",
    [WRITTEN_SEGMENT_ENDS] = "segment_ends",
};

/* ---- Which fields a request needs ---- */

static int32_t recorded_block_size(const TraceWriter *writer)
{
    return writer->trace != NULL ? trace_facts(writer->trace)->hash_block_size : 0;
}

/* Whether a reader would make just these segments of the session and a named prefix. */
static bool names_say_it_all(const KvsimRequest *request, int32_t *prefixes)
{
    const KvsimSegment *segments = request->segments;
    *prefixes = request->segment_count - (request->session != 0);
    if (*prefixes < 0 || *prefixes > 1 ||
        (*prefixes == 1 &&
         (segments[0].id == 0 || segments[0].end_token > request->prompt_tokens))) {
        return false;
    }
    return request->session == 0 ||
           (segments[*prefixes].id == trace_session_segment_id(request->session) &&
            segments[*prefixes].end_token == request->prompt_tokens + request->output_tokens);
}

static uint32_t identity_fields(const TraceWriter *writer, const KvsimRequest *request)
{
    int32_t prefixes = 0;
    if (writer->hash_block_size > 0 || segments_are_blocks(request, recorded_block_size(writer))) {
        return BIT(WRITTEN_HASH_SIZE) | BIT(WRITTEN_HASH_IDS);
    }
    if (names_say_it_all(request, &prefixes) &&
        (request->session == 0 || writer->turns_are_in_order)) {
        return prefixes > 0 ? BIT(WRITTEN_PREFIX_ID) | BIT(WRITTEN_PREFIX_TOKENS) : 0;
    }
    return BIT(WRITTEN_SEGMENT_IDS) | BIT(WRITTEN_SEGMENT_ENDS);
}

static uint32_t observed_fields(const KvsimObserved *observed)
{
    return BIT_IF(observed->queue_delay_ns >= 0, WRITTEN_QUEUE_DELAY) |
           BIT_IF(observed->ttft_ns >= 0, WRITTEN_TTFT) |
           BIT_IF(observed->latency_ns >= 0, WRITTEN_LATENCY) |
           BIT_IF(observed->cached_tokens >= 0, WRITTEN_CACHED);
}

static uint32_t fields_of(const TraceWriter *writer, const KvsimRequest *request, int64_t row)
{
    return BIT_IF(!writer->lacks_times, WRITTEN_ARRIVAL) | BIT(WRITTEN_PROMPT) |
           BIT(WRITTEN_OUTPUT) | BIT_IF(request->session != 0, WRITTEN_SESSION) |
           BIT_IF(request->follows, WRITTEN_THINK) | BIT_IF(request->follows, WRITTEN_FOLLOWS) |
           BIT_IF(request->replica >= 0, WRITTEN_REPLICA) |
           BIT_IF(request->priority != 0, WRITTEN_PRIORITY) |
           BIT_IF(request->adapter != 0, WRITTEN_ADAPTER) |
           BIT_IF(request->max_tokens > 0, WRITTEN_MAX_TOKENS) |
           BIT_IF(request->warmup, WRITTEN_WARMUP) |
           BIT_IF(request->id != row, WRITTEN_SOURCE_ROW) |
           (request->has_observed ? observed_fields(&request->observed) : 0) |
           identity_fields(writer, request);
}

void writer_survey(TraceWriter *writer, const KvsimRequest *request, int64_t row)
{
    writer->columns |= fields_of(writer, request, row);
}

/* ---- Native rows ---- */

/* A name is kept if it is the same text in JSON and in CSV, and no formula in a spreadsheet. Any
 * other is written as its id, which reads back the same. */
static void put_adapter(const TraceWriter *writer, uint64_t adapter)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "-_./:";
    const char *name = writer->trace != NULL ? trace_adapter_name(writer->trace, adapter) : NULL;
    const char *quote = writer->format == WRITE_CSV ? "" : "\"";
    const size_t length = name != NULL ? strspn(name, plain) : 0;
    if (length == 0 || length > SINK_BYTES || name[length] != '\0' || name[0] < 'A' ||
        trace_name_id(name, length) != adapter) {
        sink_unsigned(writer->sink, adapter);
        return;
    }
    sink_text(writer->sink, quote);
    sink_text(writer->sink, name);
    sink_text(writer->sink, quote);
}

static void put_list(const TraceWriter *writer, WrittenField field, const KvsimRequest *request)
{
    const bool csv = writer->format == WRITE_CSV;
    const char *separator = csv ? " " : ",";
    const bool rehashed = field == WRITTEN_HASH_IDS && writer->hash_block_size > 0;
    const bool bracketed = !csv || (request->segment_count == 0 && !rehashed);
    sink_text(writer->sink, bracketed ? "[" : "");
    if (rehashed) {
        hash_ids_write(writer->sink, request, writer->hash_block_size, writer->rows, separator);
    } else if (field != WRITTEN_SEGMENT_ENDS) {
        segment_ids_write(writer->sink, request, separator);
    } else {
        for (int32_t i = 0; i < request->segment_count; i++) {
            sink_text(writer->sink, i > 0 ? separator : "");
            sink_signed(writer->sink, request->segments[i].end_token);
        }
    }
    sink_text(writer->sink, bracketed ? "]" : "");
}

static int64_t number_of(const TraceWriter *writer, WrittenField field, const KvsimRequest *request)
{
    switch (field) {
    case WRITTEN_ARRIVAL:
        return request->arrival_ns;
    case WRITTEN_PROMPT:
        return request->prompt_tokens;
    case WRITTEN_OUTPUT:
        return request->output_tokens;
    case WRITTEN_THINK:
        return request->think_ns;
    case WRITTEN_PREFIX_TOKENS:
        return request->segments[0].end_token;
    case WRITTEN_REPLICA:
        return request->replica;
    case WRITTEN_PRIORITY:
        return request->priority;
    case WRITTEN_MAX_TOKENS:
        return request->max_tokens;
    case WRITTEN_QUEUE_DELAY:
        return request->observed.queue_delay_ns;
    case WRITTEN_TTFT:
        return request->observed.ttft_ns;
    case WRITTEN_LATENCY:
        return request->observed.latency_ns;
    case WRITTEN_CACHED:
        return request->observed.cached_tokens;
    case WRITTEN_HASH_SIZE:
        return writer->hash_block_size > 0 ? writer->hash_block_size : recorded_block_size(writer);
    default:
        return request->id;
    }
}

static void put_value(const TraceWriter *writer, WrittenField field, const KvsimRequest *request)
{
    switch (field) {
    case WRITTEN_ARRIVAL:
    case WRITTEN_THINK:
    case WRITTEN_QUEUE_DELAY:
    case WRITTEN_TTFT:
    case WRITTEN_LATENCY:
        sink_seconds(writer->sink, number_of(writer, field, request));
        break;
    case WRITTEN_SESSION:
        sink_unsigned(writer->sink, request->session);
        break;
    case WRITTEN_PREFIX_ID:
        sink_unsigned(writer->sink, request->segments[0].id);
        break;
    case WRITTEN_ADAPTER:
        put_adapter(writer, request->adapter);
        break;
    case WRITTEN_FOLLOWS:
    case WRITTEN_WARMUP:
        sink_text(writer->sink, "true");
        break;
    case WRITTEN_HASH_IDS:
    case WRITTEN_SEGMENT_IDS:
    case WRITTEN_SEGMENT_ENDS:
        put_list(writer, field, request);
        break;
    default:
        sink_signed(writer->sink, number_of(writer, field, request));
    }
}

/* The lowest field of a set. */
static WrittenField first_of(uint32_t fields)
{
    return (WrittenField)__builtin_ctz(fields);
}

static void add_json_line(const TraceWriter *writer, const KvsimRequest *request)
{
    const uint32_t fields = fields_of(writer, request, writer->rows);
    for (uint32_t left = fields; left != 0; left &= left - 1) {
        sink_bytes(writer->sink, left == fields ? "{\"" : ",\"", 2);
        sink_text(writer->sink, field_names[first_of(left)]);
        sink_text(writer->sink, "\":");
        put_value(writer, first_of(left), request);
    }
    sink_text(writer->sink, "}\n");
}

static void add_csv_row(const TraceWriter *writer, const KvsimRequest *request)
{
    const uint32_t fields = fields_of(writer, request, writer->rows);
    for (uint32_t left = writer->columns; left != 0; left &= left - 1) {
        if ((fields & BIT(first_of(left))) != 0) {
            put_value(writer, first_of(left), request);
        }
        sink_bytes(writer->sink, (left & (left - 1)) != 0 ? "," : "\n", 1);
    }
}

/* ---- Mooncake rows ---- */

static void add_mooncake_line(const TraceWriter *writer, const KvsimRequest *request)
{
    Sink *sink = writer->sink;
    const int32_t block_size = writer->hash_block_size;
    if (!writer->lacks_times) {
        sink_text(sink, "{\"timestamp\":");
        sink_signed(sink, (request->arrival_ns - writer->first_ns + NS_PER_MS / 2) / NS_PER_MS);
    }
    sink_text(sink, writer->lacks_times ? "{\"input_length\":" : ",\"input_length\":");
    sink_signed(sink, request->prompt_tokens);
    sink_text(sink, ",\"output_length\":");
    sink_signed(sink, request->output_tokens);
    sink_text(sink, ",\"hash_ids\":[");
    if (writer->ids_are_chained) {
        segment_ids_write(sink, request, ",");
    } else {
        hash_ids_write(sink, request, block_size, writer->rows, ",");
    }
    sink_text(sink, "]}\n");
}

void writer_start(TraceWriter *writer, Sink *sink)
{
    writer->sink = sink;
    for (uint32_t left = writer->format == WRITE_CSV ? writer->columns : 0; left != 0;
         left &= left - 1) {
        sink_text(sink, field_names[first_of(left)]);
        sink_text(sink, (left & (left - 1)) != 0 ? "," : "\n");
    }
}

bool writer_add(TraceWriter *writer, const KvsimRequest *request, KvsimError *error)
{
    const Sink *sink = writer->sink;
    const size_t start = sink->drained_bytes + sink->used;
    writer->first_ns = writer->rows == 0 ? request->arrival_ns : writer->first_ns;
    switch (writer->format) {
    case WRITE_JSON_LINES:
        add_json_line(writer, request);
        break;
    case WRITE_CSV:
        add_csv_row(writer, request);
        break;
    case WRITE_MOONCAKE:
        add_mooncake_line(writer, request);
        break;
    }
    writer->rows++;
    /* The reader keeps a CSV header, or the rows that it finds the format by, beside the row. */
    const size_t max_mib = INPUT_MAX_RECORD_MIB - INPUT_MAX_LOOK_AHEAD_MIB;
    return sink->drained_bytes + sink->used - start < max_mib << 20 ||
           FAIL(error,
                "request %lld makes a row of over %zu MiB, which could not be read back; give a "
                "larger --out-hash-block-size",
                (long long)writer->rows, max_mib);
}
