/* Usage logs in OpenAI's style, and LiteLLM's spend table and logging payload. They follow no
 * standard, so each field has several usual names, and the native names work beside them. */
#include <string.h>

#include "traces/reading/scalars.h"

#define FIELD_CACHE_READ OWN_FIELD(0)
#define FIELD_CACHE_WRITE OWN_FIELD(1)
#define FIELD_USAGE OWN_FIELD(2)
#define FIELD_GATEWAY_HIT OWN_FIELD(3)

static const Column columns[] = {
    {FIELD_ARRIVAL, "startTime", SECONDS},
    {FIELD_ARRIVAL, "timestamp", SECONDS},
    {FIELD_ARRIVAL, "timestamp_ms", MILLISECONDS},
    {FIELD_ARRIVAL, "created_at", SECONDS},
    {FIELD_ARRIVAL, "created", SECONDS},
    {FIELD_ARRIVAL, "response.created", SECONDS},
    {FIELD_PROMPT, "prompt_tokens", NO_UNIT},
    {FIELD_PROMPT, "usage.prompt_tokens", NO_UNIT},
    {FIELD_PROMPT, "response.usage.prompt_tokens", NO_UNIT},
    {FIELD_PROMPT, "input_tokens", NO_UNIT},
    {FIELD_PROMPT, "usage.input_tokens", NO_UNIT},
    {FIELD_OUTPUT, "completion_tokens", NO_UNIT},
    {FIELD_OUTPUT, "usage.completion_tokens", NO_UNIT},
    {FIELD_OUTPUT, "response.usage.completion_tokens", NO_UNIT},
    {FIELD_OUTPUT, "usage.output_tokens", NO_UNIT},
    {FIELD_OUTPUT, "output_tokens", NO_UNIT},
    /* An embedding logs only its prompt and a total. */
    {FIELD_OUTPUT, "total_tokens", NO_UNIT},
    {FIELD_OUTPUT, "usage.total_tokens", NO_UNIT},
    {FIELD_OUTPUT, "response.usage.total_tokens", NO_UNIT},
    {FIELD_USAGE, "usage", NO_UNIT},
    {FIELD_USAGE, "response.usage", NO_UNIT},
    {FIELD_END, "endTime", SECONDS},
    {FIELD_FIRST_TOKEN, "completionStartTime", SECONDS},
    {FIELD_STREAMED, "stream", NO_UNIT},
    {FIELD_GATEWAY_HIT, "cache_hit", NO_UNIT},
    {FIELD_TTFT, "ttft_ms", MILLISECONDS},
    {FIELD_LATENCY, "latency_ms", MILLISECONDS},
    {FIELD_CACHED_TOKENS, "cached_tokens", NO_UNIT},
    {FIELD_CACHED_TOKENS, "prompt_tokens_details.cached_tokens", NO_UNIT},
    {FIELD_CACHED_TOKENS, "usage.prompt_tokens_details.cached_tokens", NO_UNIT},
    {FIELD_CACHED_TOKENS, "usage.input_tokens_details.cached_tokens", NO_UNIT},
    {FIELD_CACHED_TOKENS, "response.usage.prompt_tokens_details.cached_tokens", NO_UNIT},
    {FIELD_CACHED_TOKENS, "metadata.usage_object.prompt_tokens_details.cached_tokens", NO_UNIT},
    {FIELD_CACHED_TOKENS, "cache_read_input_tokens", NO_UNIT},
    {FIELD_CACHED_TOKENS, "usage.cache_read_input_tokens", NO_UNIT},
    {FIELD_CACHE_READ, "cache_read_input_tokens", NO_UNIT},
    {FIELD_CACHE_READ, "usage.cache_read_input_tokens", NO_UNIT},
    {FIELD_CACHE_WRITE, "cache_creation_input_tokens", NO_UNIT},
    {FIELD_CACHE_WRITE, "usage.cache_creation_input_tokens", NO_UNIT},
    {FIELD_SESSION, "session_id", NO_UNIT},
    {FIELD_SESSION, "conversation_id", NO_UNIT},
    {FIELD_STATUS, "status_code", NO_UNIT},
    {FIELD_STATUS, "http_status", NO_UNIT},
    {FIELD_ERROR, "error_information.error_code", NO_UNIT},
    {FIELD_ERROR, "metadata.error_information.error_code", NO_UNIT},
    {FIELD_ERROR, "error_str", NO_UNIT},
    {FIELD_MODEL, "model", NO_UNIT},
    {FIELD_MODEL, "response.model", NO_UNIT},
    {FIELD_TENANT, "team_id", NO_UNIT},
    {FIELD_KIND, "call_type", NO_UNIT},
};

static bool is_read_from(const Reader *reader, Field field, const char *name)
{
    return reader_value(reader, field) != NULL &&
           strstr(reader->bindings.columns[field]->name, name) != NULL;
}

/* In LiteLLM's logs, `cache_hit` is its own cache of replies. In others it may be the server's. */
static bool is_answered_by_gateway(const Reader *reader)
{
    const Value *hit = reader_value(reader, FIELD_GATEWAY_HIT);
    return (value_is(hit, "true") || value_is(hit, "1") || value_is(hit, "t")) &&
           (is_read_from(reader, FIELD_ARRIVAL, "startTime") ||
            is_read_from(reader, FIELD_KIND, "call_type"));
}

/* Beside counts of cache reads and writes, `input_tokens` is only the rest of the prompt. */
static bool adjust_prompt(Reader *reader, Row *row, KvsimError *error)
{
    int32_t hit_tokens = 0;
    int32_t written_tokens = 0;
    if (!is_read_from(reader, FIELD_PROMPT, "input_tokens")) {
        return true;
    }
    if (!read_tokens(reader, FIELD_CACHE_READ, &hit_tokens, error) ||
        !read_tokens(reader, FIELD_CACHE_WRITE, &written_tokens, error)) {
        return false;
    }
    row->prompt_tokens += hit_tokens + written_tokens;
    return true;
}

static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    if (!adjust_prompt(reader, row, error)) {
        return false;
    }
    if (!is_read_from(reader, FIELD_OUTPUT, "total_tokens") ||
        (reader->columns.mapped & FIELD_BIT(FIELD_OUTPUT)) != 0) {
        return true;
    }
    row->output_tokens -= row->prompt_tokens;
    return row->output_tokens >= 0 ||
           field_fail(reader, FIELD_OUTPUT, error, "is less than the prompt");
}

const Format format_usage = {
    .info = {"usage", "OpenAI-style usage logs, and LiteLLM's (JSON Lines or CSV)", true},
    .signature =
        "completion_tokens|usage.prompt_tokens|usage.input_tokens|response.usage.prompt_tokens|"
        "input_tokens+output_tokens|prompt_tokens+timestamp|prompt_tokens+startTime",
    COLUMNS(columns),
    .blank_if_failed = FIELD_BIT(FIELD_OUTPUT) | FIELD_BIT(FIELD_USAGE),
    .has_native_fields = true,
    .is_answered_by_gateway = is_answered_by_gateway,
    .adjust = adjust,
};
