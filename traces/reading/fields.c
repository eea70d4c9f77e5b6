#include "traces/reading/fields.h"

#include <string.h>
#include <strings.h>

#include "traces/reading/scalars.h"

enum {
    SHOWN_NAME_BYTES = 200,
    LONGEST_NULL_BYTES = 4
};

static bool has(const Reader *reader, Field field)
{
    return reader_value(reader, field) != NULL;
}

static bool mentions_any(const Value *value, const char *const *words, size_t count)
{
    for (size_t at = 0; value != NULL && at < value->length; at++) {
        for (size_t i = 0; i < count; i++) {
            const size_t length = strlen(words[i]);
            const char *after = value->text + at + MIN(length, value->length - at);
            const bool in_number = is_digit(words[i][0]) &&
                                   ((at > 0 && is_digit(value->text[at - 1])) || is_digit(*after));
            if (length <= value->length - at && !in_number &&
                strncasecmp(value->text + at, words[i], length) == 0) {
                return true;
            }
        }
    }
    return false;
}

/* From 400 up: "503", "503.0" or "503 Service Unavailable". */
static bool is_http_error(const Value *status)
{
    size_t digits = 0;
    while (status != NULL && digits < status->length && is_digit(status->text[digits])) {
        digits++;
    }
    return digits == 3 && status->text[0] >= '4';
}

LoggedEnd fields_logged_end(Reader *reader)
{
    static const char *const limited[] = {
        "429",        "rate limit", "rate_limit",       "ratelimit",
        "rate-limit", "throttl",    "too many requests"};
    static const char *const failed[] = {"err",   "fail",       "timeout", "timed", "cancel",
                                         "abort", "incomplete", "reject",  "refuse"};
    const Value *status = reader_value(reader, FIELD_STATUS);
    const Value *problem = reader_value(reader, FIELD_ERROR);
    if (mentions_any(status, limited, COUNT_OF(limited)) ||
        mentions_any(problem, limited, COUNT_OF(limited))) {
        return LOGGED_RATE_LIMITED;
    }
    const bool has_problem =
        problem != NULL && !value_is(problem, "false") && !value_is(problem, "0");
    return is_http_error(status) || has_problem || mentions_any(status, failed, COUNT_OF(failed))
               ? LOGGED_FAILED
               : LOGGED_NO_FAILURE;
}

/* How databases, spreadsheets and scripts write "no value". */
static bool spells_null(const Value *value)
{
    static const char *const words[] = {"n/a", "#n/a", "na", "null", "none", "-", "\\n"};
    for (size_t i = 0; value->length <= LONGEST_NULL_BYTES && i < COUNT_OF(words); i++) {
        if (value_is(value, words[i])) {
            return true;
        }
    }
    return false;
}

/* In a count or a time, NaN and -1 are more likely to be a fault than a gap. */
static bool is_placeholder(Reader *reader, Field field)
{
    const uint64_t names = FIELD_BIT(FIELD_PREFIX_ID) | FIELD_BIT(FIELD_SESSION) |
                           FIELD_BIT(FIELD_REPLICA) | FIELD_BIT(FIELD_ADAPTER) |
                           FIELD_BIT(FIELD_ERROR);
    const Value *value = reader_value(reader, field);
    if (is_digit(value->text[0]) || value->kind == VALUE_LIST) {
        return false;
    }
    const bool is_null = spells_null(value);
    if (!is_null && !value_is(value, "nan") && !value_is(value, "-1")) {
        return false;
    }
    return (names & FIELD_BIT(field)) != 0 ||
           (is_null && field != FIELD_PROMPT && field != FIELD_OUTPUT) ||
           (field != FIELD_ARRIVAL && field <= FIELD_CACHED_TOKENS &&
            fields_logged_end(reader) != LOGGED_NO_FAILURE);
}

/* Otherwise all the rows whose session is NULL would be one conversation. The error goes first,
 * since only a row that says it failed may lack its lengths. */
static void drop_placeholders(Reader *reader)
{
    uint64_t left = reader->bindings.present & (FIELD_BIT(FIELD_ERROR + 1) - 1);
    while (left != 0) {
        const Field field = (Field)(63 - __builtin_clzll(left));
        left &= ~FIELD_BIT(field);
        if (is_placeholder(reader, field)) {
            unbind(&reader->bindings, field);
        }
    }
}

/* A failed request may lack its lengths. */
static bool read_lengths(Reader *reader, Row *row, KvsimError *error)
{
    if (!read_tokens(reader, FIELD_PROMPT, &row->prompt_tokens, error) ||
        !read_tokens(reader, FIELD_OUTPUT, &row->output_tokens, error)) {
        return false;
    }
    const bool complete = has(reader, FIELD_PROMPT) && has(reader, FIELD_OUTPUT);
    const bool logged_no_output = !has(reader, FIELD_OUTPUT) &&
                                  (reader->bindings.blank & reader->format->blank_if_failed) != 0;
    return complete || logged_no_output || fields_logged_end(reader) != LOGGED_NO_FAILURE ||
           field_fail(reader, has(reader, FIELD_PROMPT) ? FIELD_OUTPUT : FIELD_PROMPT, error,
                      "is missing or empty, and no status or error field says that it failed");
}

static bool read_turn(Reader *reader, Row *row, KvsimError *error)
{
    row->session = read_name(reader, FIELD_SESSION);
    row->waits = row->session != 0 &&
                 (has(reader, FIELD_THINK) || (reader->format->may_hold_increments && !row->timed));
    return read_duration(reader, FIELD_THINK, &row->think_ns, error) &&
           read_flag(reader, FIELD_FOLLOWS, &row->follows, error);
}

/* Sets `since_ns`, unless it is known, to the time from the arrival to a later instant. */
static bool read_since_arrival(Reader *reader, Field field, const Row *row, int64_t *since_ns,
                               KvsimError *error)
{
    if (!has(reader, field) || !row->timed || *since_ns >= 0) {
        return true;
    }
    int64_t time_ns = 0;
    int64_t day_first_ns = 0;
    if (!read_instant(reader, field, &time_ns, &day_first_ns, error)) {
        return false;
    }
    /* Across midnight, the right reading of two ambiguous dates is the one that keeps them close.
     */
    const int64_t month_first = time_ns - row->arrival_ns;
    const int64_t day_first = month_first + day_first_ns - row->day_first_ns;
    const int64_t since =
        month_first < 0 || (day_first >= 0 && day_first < month_first) ? day_first : month_first;
    *since_ns = since >= 0 && since <= KVSIM_MAX_TIME_NS ? since : -1;
    return true;
}

static bool read_arrival_from_end(Reader *reader, Row *row, KvsimError *error)
{
    if (row->timed || !has(reader, FIELD_END) ||
        (!has(reader, FIELD_LATENCY) && !row_failed(row))) {
        return true;
    }
    if (!read_instant(reader, FIELD_END, &row->arrival_ns, &row->day_first_ns, error)) {
        return false;
    }
    row->arrival_ns -= MAX(row->observed.latency_ns, INT64_C(0));
    row->timed = true;
    return true;
}

static bool read_observed(Reader *reader, Row *row, KvsimError *error)
{
    KvsimObserved *observed = &row->observed;
    return read_duration(reader, FIELD_QUEUE_DELAY, &observed->queue_delay_ns, error) &&
           read_duration(reader, FIELD_TTFT, &observed->ttft_ns, error) &&
           read_duration(reader, FIELD_LATENCY, &observed->latency_ns, error) &&
           (!has(reader, FIELD_CACHED_TOKENS) ||
            read_tokens(reader, FIELD_CACHED_TOKENS, &observed->cached_tokens, error)) &&
           read_arrival_from_end(reader, row, error) &&
           read_since_arrival(reader, FIELD_END, row, &observed->latency_ns, error) &&
           read_since_arrival(reader, FIELD_FIRST_TOKEN, row, &observed->ttft_ns, error);
}

static bool read_segments(Reader *reader, KvsimError *error)
{
    const Ids *ids = &reader->ids;
    if (!read_ids(reader, FIELD_SEGMENT_IDS, error)) {
        return false;
    }
    const size_t count = ids->count;
    if (!read_ids(reader, FIELD_SEGMENT_ENDS, error)) {
        return false;
    }
    bool good = ids->count == 2 * count;
    for (size_t i = count; good && i < ids->count; i++) {
        good = ids->items[i] > (i > count ? ids->items[i - 1] : 0) &&
               ids->items[i] <= UINT64_C(2) * KVSIM_MAX_TOKENS;
    }
    return good || field_fail(reader, FIELD_SEGMENT_ENDS, error,
                              "must hold a rising token count for each segment id");
}

static bool read_token_ids(Reader *reader, const Row *row, KvsimError *error)
{
    if (!read_ids(reader, FIELD_PROMPT_TOKEN_IDS, error)) {
        return false;
    }
    /* The output's ids have a place only after a prompt that is wholly known. */
    reader->ids.count = MIN(reader->ids.count, (size_t)row->prompt_tokens);
    return reader->ids.count < (size_t)row->prompt_tokens ||
           read_ids(reader, FIELD_OUTPUT_TOKEN_IDS, error);
}

static bool read_hash_ids(Reader *reader, Row *row, KvsimError *error)
{
    int64_t block_size = 0;
    const bool good =
        read_integer(reader, FIELD_HASH_BLOCK_SIZE, 1, KVSIM_MAX_TOKENS, &block_size, error);
    row->hash_block_size = good ? (int32_t)block_size : 0;
    return good && read_ids(reader, FIELD_HASH_IDS, error);
}

static bool read_prefix(Reader *reader, Row *row, KvsimError *error)
{
    row->prefix_id = read_name(reader, FIELD_PREFIX_ID);
    if (!read_tokens(reader, FIELD_PREFIX_TOKENS, &row->prefix_tokens, error)) {
        return false;
    }
    if (row->prefix_id != 0 && !has(reader, FIELD_PREFIX_TOKENS)) {
        return field_fail(reader, FIELD_PREFIX_TOKENS, error, "is missing for a named prefix");
    }
    if (row->prefix_id == 0 && row->prefix_tokens > 0) {
        return field_fail(reader, FIELD_PREFIX_ID, error, "is missing for a prefix with a length");
    }
    return row->prefix_tokens <= row->prompt_tokens || row_failed(row) ||
           field_fail(reader, FIELD_PREFIX_TOKENS, error, "is longer than the prompt");
}

static bool read_identity(Reader *reader, Row *row, KvsimError *error)
{
    bool good = true;
    reader->ids.count = 0;
    if (has(reader, FIELD_SEGMENT_IDS)) {
        row->id_kind = ROW_SEGMENTS;
        good = read_segments(reader, error);
    } else if (has(reader, FIELD_PROMPT_TOKEN_IDS)) {
        row->id_kind = ROW_TOKEN_IDS;
        good = read_token_ids(reader, row, error);
    } else if (has(reader, FIELD_HASH_IDS)) {
        row->id_kind = ROW_HASH_IDS;
        good = read_hash_ids(reader, row, error);
    }
    row->ids = reader->ids.items;
    row->id_count = reader->ids.count;
    row->id_kind = row->id_count > 0 || row->id_kind == ROW_SEGMENTS ? row->id_kind : ROW_NO_IDS;
    return good && (row->id_kind != ROW_NO_IDS || read_prefix(reader, row, error));
}

static bool read_replica(Reader *reader, Row *row, KvsimError *error)
{
    const Value *value = reader_value(reader, FIELD_REPLICA);
    Decimal decimal;
    if (value == NULL) {
        return true;
    }
    if (!reader->format->names_replicas && number_parse(value, true, &reader->numbers, &decimal)) {
        int64_t number = 0;
        const bool good =
            read_integer(reader, FIELD_REPLICA, -1, KVSIM_MAX_REPLICAS - 1, &number, error);
        row->replica = good ? (int32_t)number : -1;
        return good;
    }
    return replica_names_read(reader, row, error);
}

static void read_adapter(Reader *reader, Row *row)
{
    row->adapter = read_name(reader, FIELD_ADAPTER);
    Map *names = &reader->trace->adapter_names;
    if (row->adapter != 0 && map_find(names, row->adapter) == NULL) {
        const char *name = value_printable(reader->trace_arena, reader_value(reader, FIELD_ADAPTER),
                                           SHOWN_NAME_BYTES);
        if (trace_name_id(name, strlen(name)) != row->adapter) {
            name = text_format(reader->trace_arena, "%llu", (unsigned long long)row->adapter);
        }
        map_put(reader->trace_arena, names, row->adapter)->pointer = (void *)name;
    }
}

static bool read_routing(Reader *reader, Row *row, KvsimError *error)
{
    int64_t priority = 0;
    read_adapter(reader, row);
    if (!read_integer(reader, FIELD_PRIORITY, INT32_MIN, INT32_MAX, &priority, error)) {
        return false;
    }
    row->priority =
        (int32_t)(reader->format->high_priority_first ? MIN(-priority, INT32_MAX) : priority);
    return read_replica(reader, row, error) &&
           read_tokens(reader, FIELD_MAX_TOKENS, &row->max_tokens, error) &&
           read_flag(reader, FIELD_WARMUP, &row->warmup, error) &&
           read_integer(reader, FIELD_SOURCE_ROW, 0, INT64_MAX / 2, &row->id, error);
}

static bool check_arrival(Reader *reader, const Row *row, KvsimError *error)
{
    if (row->timed && !reader->expects_times) {
        return field_fail(reader, FIELD_ARRIVAL, error, "is given here, but not in the first rows");
    }
    if (row->timed || !reader->expects_times || row->waits || row->follows || row_failed(row)) {
        return true;
    }
    return has(reader, FIELD_END) ? field_fail(reader, FIELD_LATENCY, error,
                                               "is needed to find the arrival from the end")
                                  : field_fail(reader, FIELD_ARRIVAL, error, "is missing or empty");
}

static bool is_measured(const KvsimObserved *observed)
{
    return observed->queue_delay_ns >= 0 || observed->ttft_ns >= 0 || observed->latency_ns >= 0 ||
           observed->cached_tokens >= 0;
}

/* A reply that was not streamed comes all at once, so its time to first token was not measured. */
static void drop_unstreamed_ttft(Reader *reader, Row *row)
{
    KvsimObserved *observed = &row->observed;
    const Value *streamed = reader_value(reader, FIELD_STREAMED);
    if (observed->ttft_ns > 0 && row->output_tokens > 1 &&
        (observed->ttft_ns == observed->latency_ns || value_is(streamed, "false"))) {
        observed->latency_ns = MAX(observed->latency_ns, observed->ttft_ns);
        observed->ttft_ns = -1;
        reader->census.unstreamed++;
    }
}

bool fields_read(Reader *reader, Row *row, KvsimError *error)
{
    if (!has_only_basics(&reader->bindings)) {
        drop_placeholders(reader);
    }
    row->timed = has(reader, FIELD_ARRIVAL);
    if (!read_instant(reader, FIELD_ARRIVAL, &row->arrival_ns, &row->day_first_ns, error) ||
        !read_lengths(reader, row, error)) {
        return false;
    }
    if (!has_only_basics(&reader->bindings) &&
        !(read_turn(reader, row, error) && read_observed(reader, row, error) &&
          read_identity(reader, row, error) && read_routing(reader, row, error))) {
        return false;
    }
    if (reader->format->adjust != NULL && !reader->format->adjust(reader, row, error)) {
        return false;
    }
    drop_unstreamed_ttft(reader, row);
    row->has_observed = !row_failed(row) && is_measured(&row->observed);
    return check_arrival(reader, row, error) &&
           (row->prompt_tokens <= KVSIM_MAX_TOKENS ||
            field_fail(reader, FIELD_PROMPT, error, "makes a prompt longer than the limit of %d",
                       KVSIM_MAX_TOKENS));
}
