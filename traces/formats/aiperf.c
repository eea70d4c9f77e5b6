/* AIPerf's profile_export.jsonl, in its early and its present spelling. */
#include "traces/reading/reader.h"

static const Column columns[] = {
    {FIELD_ARRIVAL, "metadata.request_start_ns", NANOSECONDS},
    {FIELD_ARRIVAL, "metadata.timestamp_ns", NANOSECONDS},
    {FIELD_PROMPT, "metrics.input_sequence_length.value", NO_UNIT},
    {FIELD_PROMPT, "metrics.usage_prompt_tokens.value", NO_UNIT},
    /* Not output_token_count, which leaves out reasoning. */
    {FIELD_OUTPUT, "metrics.output_sequence_length.value", NO_UNIT},
    {FIELD_OUTPUT, "metrics.usage_completion_tokens.value", NO_UNIT},
    {FIELD_TTFT, "metrics.time_to_first_token.value", MILLISECONDS},
    {FIELD_TTFT, "metrics.ttft.value", MILLISECONDS},
    {FIELD_LATENCY, "metrics.request_latency.value", MILLISECONDS},
    {FIELD_CACHED_TOKENS, "metrics.usage_prompt_cache_read_tokens.value", NO_UNIT},
    {FIELD_SESSION, "metadata.x_correlation_id", NO_UNIT},
    {FIELD_ERROR, "error", NO_UNIT},
    {FIELD_ERROR, "metadata.was_cancelled", NO_UNIT},
    {FIELD_KIND, "metadata.benchmark_phase", NO_UNIT},
    {FIELD_KIND, "metadata.credit_phase", NO_UNIT},
};

static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    (void)error;
    row->warmup = value_is(reader_value(reader, FIELD_KIND), "warmup");
    return true;
}

const Format format_aiperf = {
    .info = {"aiperf", "AIPerf's profile_export.jsonl", true},
    .signature = "metadata.request_start_ns|metadata.timestamp_ns|metrics.input_sequence_length",
    COLUMNS(columns),
    .arbitrary_origin = true,
    .adjust = adjust,
};
