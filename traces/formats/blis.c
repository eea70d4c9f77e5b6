/* BLIS trace v2: a CSV file, and beside it a YAML header of which three keys matter here. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "traces/reading/scalars.h"
#include "traces/text/yaml.h"

#define FIELD_GROUP OWN_FIELD(0)
#define FIELD_GROUP_TOKENS OWN_FIELD(1)
#define FIELD_SERVER_TOKENS OWN_FIELD(2)
#define FIELD_RESET_TOKENS OWN_FIELD(3)
#define FIELD_ROUND OWN_FIELD(4)
#define FIELD_SENT OWN_FIELD(5)
#define FIELD_FIRST_CHUNK OWN_FIELD(6)
#define FIELD_LAST_CHUNK OWN_FIELD(7)
#define FIELD_REQUEST_ID OWN_FIELD(8)

static const Column columns[] = {
    {FIELD_ARRIVAL, "arrival_time_us", MICROSECONDS},
    {FIELD_PROMPT, "input_tokens", NO_UNIT},
    {FIELD_OUTPUT, "output_tokens", NO_UNIT},
    {FIELD_SESSION, "session_id", NO_UNIT},
    {FIELD_THINK, "think_time_us", MICROSECONDS},
    {FIELD_PRIORITY, "vllm_priority", NO_UNIT},
    {FIELD_ADAPTER, "adapter", NO_UNIT},
    {FIELD_STATUS, "status", NO_UNIT},
    {FIELD_ERROR, "error_message", NO_UNIT},
    {FIELD_MODEL, "model", NO_UNIT},
    {FIELD_TENANT, "tenant_id", NO_UNIT},
    {FIELD_KIND, "slo_class", NO_UNIT},
    {FIELD_STREAMED, "streaming", NO_UNIT},
    {FIELD_REQUEST_ID, "request_id", NO_UNIT},
    {FIELD_GROUP, "prefix_group", NO_UNIT},
    {FIELD_GROUP_TOKENS, "prefix_length", NO_UNIT},
    {FIELD_SERVER_TOKENS, "server_input_tokens", NO_UNIT},
    {FIELD_RESET_TOKENS, "input_tokens_reset", NO_UNIT},
    {FIELD_ROUND, "round_index", NO_UNIT},
    {FIELD_SENT, "send_time_us", NO_UNIT},
    {FIELD_FIRST_CHUNK, "first_chunk_time_us", NO_UNIT},
    {FIELD_LAST_CHUNK, "last_chunk_time_us", NO_UNIT},
};

typedef struct {
    int64_t
        warmup_requests; /* those with a lower request_id, which `observe` has already dropped */
    int64_t first_row;   /* of the file */
} Blis;

/* NAME.yaml beside NAME.csv, or the "header" that goes with a "data"; NULL if there is none. */
static const char *find_header(Arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    const char *ending = strstr(name, ".csv");
    const char *data = strstr(name, "data");
    const int stem = (int)((ending != NULL ? ending : name + strlen(name)) - path);
    const char *const candidates[] = {
        text_format(arena, "%.*s.yaml", stem, path),
        text_format(arena, "%.*s.yml", stem, path),
        text_format(arena, "%.*sheader.yaml", (int)((data != NULL ? data : name) - path), path),
    };
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        if (access(candidates[i], F_OK) == 0) {
            return candidates[i];
        }
    }
    return NULL;
}

static bool read_header(Reader *reader, Arena *arena, const char *path, KvsimError *error)
{
    Blis *blis = reader_state(reader, sizeof(Blis));
    cJSON *documents = NULL;
    if (!yaml_read_file(arena, path, &documents, error)) {
        error_prefix(error, "its YAML header");
        return false;
    }
    const cJSON *header = documents->child;
    const char *warmup = yaml_text(json_at(header, "warm_up_requests"));
    const char *unit = json_string_at(header, "time_unit", "us");
    if (strcmp(unit, "us") != 0 && strcmp(unit, "microseconds") != 0 &&
        reader->options->time_unit_ns == NO_UNIT) {
        return FAIL(error, "its YAML header's time_unit is not microseconds, as its columns say; "
                           "give --time-unit");
    }
    blis->warmup_requests = warmup != NULL ? strtoll(warmup, NULL, 10) : 0;
    reader->increments |=
        strcmp(json_string_at(header, "session_context_growth", ""), "accumulate") == 0;
    return true;
}

static bool begin(Reader *reader, const char *path, KvsimError *error)
{
    Arena *arena = arena_child(reader->arena);
    *(Blis *)reader_state(reader, sizeof(Blis)) = (Blis){.first_row = reader->next_id};
    const char *header = path != NULL ? find_header(arena, path) : NULL;
    if (header == NULL && reader->options->turns == TRACE_TURNS_AUTO) {
        reader_note(reader, "No YAML header was found beside the trace. If its header says "
                            "session_context_growth: accumulate, give --turns increments.");
    }
    const bool good = header == NULL || read_header(reader, arena, header, error);
    arena_destroy(arena);
    return good;
}

/* `input_tokens` leaves out the shared prefix. The server's own count, where there is one, has it.
 */
static bool adjust_prompt(Reader *reader, Row *row, int64_t round, KvsimError *error)
{
    const TraceTurns turns = reader->options->turns;
    const bool accumulates =
        turns == TRACE_TURNS_AUTO ? reader->increments : turns == TRACE_TURNS_INCREMENTS;
    int32_t prefix_tokens = 0;
    int32_t server_tokens = 0;
    if (!read_tokens(reader, FIELD_GROUP_TOKENS, &prefix_tokens, error) ||
        !read_tokens(reader, FIELD_SERVER_TOKENS, &server_tokens, error) ||
        !read_tokens(reader, FIELD_RESET_TOKENS, &row->prompt_tokens, error)) {
        return false;
    }
    row->stands_alone = !accumulates;
    row->restarts = reader_value(reader, FIELD_RESET_TOKENS) != NULL;
    if (accumulates && round > 0 && !row->restarts) {
        return true;
    }
    row->prefix_id = read_name(reader, FIELD_GROUP);
    row->prefix_tokens = row->prefix_id != 0 ? prefix_tokens : 0;
    row->prompt_tokens = server_tokens > 0 && prefix_tokens == 0
                             ? server_tokens
                             : row->prompt_tokens + prefix_tokens;
    return true;
}

/* Times of 0 were not recorded. The others may be on another clock than the arrival's. */
static bool adjust_observed(Reader *reader, Row *row, KvsimError *error)
{
    const int64_t latest_us = KVSIM_MAX_TIME_NS / MICROSECONDS;
    int64_t sent_us = 0;
    int64_t first_us = 0;
    int64_t last_us = 0;
    if (!read_integer(reader, FIELD_SENT, -latest_us, latest_us, &sent_us, error) ||
        !read_integer(reader, FIELD_FIRST_CHUNK, 0, latest_us, &first_us, error) ||
        !read_integer(reader, FIELD_LAST_CHUNK, 0, latest_us, &last_us, error)) {
        return false;
    }
    sent_us = sent_us > 0 ? sent_us : row->arrival_ns / MICROSECONDS;
    row->observed.ttft_ns = first_us > sent_us ? (first_us - sent_us) * MICROSECONDS : -1;
    row->observed.latency_ns = last_us > sent_us ? (last_us - sent_us) * MICROSECONDS : -1;
    return true;
}

static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    const Blis *blis = reader_state(reader, sizeof(Blis));
    int64_t round = 0;
    int64_t request_id = row->id - blis->first_row;
    if (!read_integer(reader, FIELD_ROUND, 0, INT32_MAX, &round, error) ||
        (blis->warmup_requests > 0 &&
         !read_integer(reader, FIELD_REQUEST_ID, 0, INT64_MAX, &request_id, error))) {
        return false;
    }
    row->warmup = request_id < blis->warmup_requests;
    row->waits &= round > 0 && row->think_ns > 0;
    return adjust_prompt(reader, row, round, error) && adjust_observed(reader, row, error);
}

const Format format_blis = {
    .info = {"blis", "BLIS trace v2 (CSV, with its YAML header beside it)", false},
    .signature = "arrival_time_us",
    COLUMNS(columns),
    .begin = begin,
    .adjust = adjust,
};
